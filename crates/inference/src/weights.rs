//! How often a random start leads to each spike: the paper's (25).

use std::{f64::consts::FRAC_2_SQRT_PI, num::NonZero};

use gauss_quad::GaussLegendre;
use statrs::function::erf::erf;
use tensor_core::largest_magnitude;

/// The integral runs over ln x, so that strengths of any ratio are resolved alike. Outside this
/// range the half-normal density holds less than 1e-13.
const LOG_RANGE: std::ops::Range<i32> = -30..2;
/// Nodes for each unit of ln x: enough for 1e-10.
const NODES: NonZero<usize> = NonZero::new(24).unwrap();

/// For each of the `strengths`, the chance that it has the largest |β <u₀,v>^(k-2)| under a random
/// start. For even k and β > 0, each sign of the spike gets half of that.
///
/// ```
/// let weights = inference::mixture_weights(3, &[1.0, 1.2]);
/// assert!((weights[0] - 0.44228).abs() < 1e-5);
/// ```
pub fn mixture_weights(order: usize, strengths: &[f64]) -> Vec<f64> {
    let largest = largest_magnitude(strengths);
    if order == 2 || largest == 0.0 {
        // The strongest wins, and equals share.
        let wins = |beta: &f64| f64::from(beta.abs() == largest);
        let winners: f64 = strengths.iter().map(wins).sum();
        return strengths.iter().map(|beta| wins(beta) / winners).collect();
    }
    let rule = GaussLegendre::new(NODES);
    let weight = |(spike, beta): (usize, &f64)| {
        let ratios: Vec<f64> = (strengths.iter().enumerate())
            .filter(|&(other, rival)| other != spike && *rival != 0.0)
            .map(|(_, rival)| (beta / rival).abs().powf(1.0 / (order - 2) as f64))
            .collect();
        // With x in units of √2, the half-normal law has the CDF erf(x).
        let integrand = |log_x: f64| {
            let x = log_x.exp();
            let beats_all: f64 = ratios.iter().map(|ratio| erf(ratio * x)).product();
            x * FRAC_2_SQRT_PI * (-x * x).exp() * beats_all
        };
        LOG_RANGE.map(f64::from).map(|from| rule.integrate(from, from + 1.0, integrand)).sum()
    };
    strengths.iter().enumerate().map(weight).collect()
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    #[test]
    fn two_spikes_follow_the_arctangent_law() {
        // The ratio of two normals is Cauchy.
        for (order, ratio) in [(3, 1.2_f64), (3, 1e4), (4, 9.0), (16, 1e-3)] {
            let exact = ratio.powf(-1.0 / (order - 2) as f64).atan() * std::f64::consts::FRAC_2_PI;
            let weights = mixture_weights(order, &[1.0, -ratio]);
            assert_abs_diff_eq!(weights[0], exact, epsilon = 1e-9);
            assert_abs_diff_eq!(weights[1], 1.0 - exact, epsilon = 1e-9);
        }
    }

    #[test]
    fn a_matrix_leads_to_its_strongest_spike() {
        assert_eq!(mixture_weights(2, &[3.0, -4.0, 1.0]), [0.0, 1.0, 0.0]);
        assert_eq!(mixture_weights(2, &[4.0, -4.0]), [0.5, 0.5]);
    }

    #[test]
    fn a_spike_of_no_strength_never_wins() {
        assert_abs_diff_eq!(mixture_weights(3, &[0.0, 2.0])[..], [0.0, 1.0], epsilon = 1e-9);
    }
}
