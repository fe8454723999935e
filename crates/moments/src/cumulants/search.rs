//! Which sources are there: directions are found in one half of the samples and tested in the other.
//!
//! In the samples that chose it, the best direction of Gaussian data always looks like a source.

use nalgebra::DMatrix;
use power_iter::{Until, columns};
use statrs::function::erf::erfc;
use tensor_core::{Key, Vectors};

use super::samples::{Samples, Source, Weighted};
use crate::{
    Error, Run, Stage,
    frame::{Contraction, Frame, fit_frame, new_limits},
};

/// The chance of a false source that each half is allowed.
const FALSE_ALARMS: f64 = 0.002;
/// The sampling error that the whitening adds to every angle, as a variance times the rows.
const WHITENING_NOISE: f64 = 0.25;
/// No source's pull is weighted below this share of the strongest, so that the frame stays sound.
const LEAST_PULL: f64 = 1e-3;
/// The frame is fitted to this share of a sampling error, which is about 1 / √rows.
const TOLERANCE: f64 = 0.01;
/// What single precision can resolve.
const ROUNDING: f64 = 1e-6;
const MOST_STEPS: usize = 100;

/// The sources, as orthonormal directions among the whitened samples.
pub(super) struct Found {
    pub(super) frame: Frame,
    /// What each direction counts for in the joint fit.
    pub(super) weights: Vec<f64>,
    /// The chance that so strong a direction is noise, allowing for the others that were tried. The
    /// directions that only fill up a given rank come last, and have none.
    pub(super) p_values: Vec<f64>,
    /// Whether the search ended at the most that were allowed.
    pub(super) is_capped: bool,
}

/// When the joint fit of so many `rows` ends, if `size` times a sampling error is to be resolved.
pub(super) fn until(rows: f64, size: f64) -> Until {
    let tolerance = (TOLERANCE * size / rows.sqrt()).max(ROUNDING);
    Until::Converged { tolerance, max_iterations: MOST_STEPS }
}

/// Finds the sources that pass the test, up to `most`, and further directions up to `least`.
pub(super) fn search(
    samples: &Samples,
    order: usize,
    (least, most): (usize, usize),
    key: Key,
    run: &mut Run,
) -> Result<Found, Error> {
    let (all, dim) = (samples.all(), samples.dim);
    let (mut known, mut p_values) = (Vectors::new(dim), Vec::new());
    let (mut round, most) = (0, most.min(dim));
    let mut limits = |samples: &Weighted, known: &Vectors, run: &mut Run| {
        round += 1;
        new_limits(&mut watched(samples, order, run), known, key.with(round))
    };
    let mut fitted = (Frame { vectors: DMatrix::zeros(dim, 0), converged: true }, Vec::new());
    let halves = (most > 0).then(|| [samples.half(0), samples.half(1)]);
    for (finder, judge) in halves.iter().flat_map(|[a, b]| [(a, b), (b, a)]) {
        while known.count() < most {
            let (candidates, before) = (limits(finder, &known, run)?, known.count());
            let tests = test(finder, judge, order, &columns(&candidates));
            for (candidate, p_value) in candidates.iter().zip(tests) {
                if p_value < FALSE_ALARMS && known.count() < most {
                    known.push(candidate);
                    p_values.push((2.0 * p_value).min(1.0));
                }
            }
            if known.count() == before {
                break;
            }
        }
        if known.count() > fitted.1.len() {
            fitted = refine(&all, order, &known, run)?;
            known = Vectors::from_flat(dim, fitted.0.vectors.as_slice().to_vec());
        }
    }
    let is_capped = known.count() == most && most < dim;
    if known.count() < least {
        while known.count() < least {
            let further = limits(&all, &known, run)?;
            further.iter().take(least - known.count()).for_each(|limit| known.push(limit));
        }
        fitted = refine(&all, order, &known, run)?;
    }
    Ok(Found { frame: fitted.0, weights: fitted.1, p_values, is_capped })
}

/// The cumulant of `samples`, with the observer called before each pass.
fn watched(samples: &Weighted, order: usize, run: &mut Run) -> impl tensor_core::Operator {
    Contraction(order, move |u: &DMatrix<f64>| {
        (run.observe)(Stage::Iteration)?;
        Ok(samples.cumulant(order, u))
    })
}

/// Fits all directions at once. Two sources share the angle between them, and each has a say in it
/// by the inverse of its variance.
fn refine(
    all: &Weighted,
    order: usize,
    known: &Vectors,
    run: &mut Run,
) -> Result<(Frame, Vec<f64>), Error> {
    let start = columns(known);
    let sources = all.sources(order, &start);
    let say = |s: &Source| s.beta().powi(2) / (s.noise() + WHITENING_NOISE * s.beta().powi(2));
    let least = LEAST_PULL * sources.iter().map(say).fold(f64::MIN_POSITIVE, f64::max);
    // No cumulant is known to be smaller than its sampling error.
    let size = |s: &Source| s.beta().abs().max(all.total.sqrt().recip());
    let weights: Vec<f64> = sources.iter().map(|s| say(s).max(least) / size(s)).collect();
    let frame = fit_frame(&mut watched(all, order, run), &start, &weights, until(all.total, 1.0))?;
    Ok((frame, weights))
}

/// For each direction that `finder` chose, the chance of a cumulant as far out in `judge`, on the
/// same side. Direction j, counted from 1, is charged j (j + 1) times that, so the charges share
/// out one false alarm.
fn test(finder: &Weighted, judge: &Weighted, order: usize, candidates: &DMatrix<f64>) -> Vec<f64> {
    let (claims, sources) = (finder.sources(order, candidates), judge.sources(order, candidates));
    let p_value = |(j, influence): (usize, super::samples::Influence)| {
        let (beta, rows) = (sources[j].beta(), judge.total / influence.inflation);
        let z = match order {
            // A symmetric source need not be Gaussian, and heavy tails make its skewness noisy.
            3 => beta / influence.se.max((sources[j].symmetric_variance() / rows).sqrt()),
            _ => kurtosis_score(beta, rows),
        };
        let tail = erfc(z * claims[j].beta().signum() / std::f64::consts::SQRT_2) / 2.0;
        tail * ((j + 1) * (j + 2)) as f64
    };
    judge.influences(candidates, &sources).into_iter().enumerate().map(p_value).collect()
}

/// The excess kurtosis of `n` Gaussian numbers as a standard normal one, after Anscombe and Glynn.
/// Its own law is far from normal even in thousands.
fn kurtosis_score(excess: f64, n: f64) -> f64 {
    let n = n.max(8.0);
    let variance = 24.0 * n * (n - 2.0) * (n - 3.0) / ((n + 1.0).powi(2) * (n + 3.0) * (n + 5.0));
    let standard = (excess + 6.0 / (n + 1.0)) / variance.sqrt();
    let skewness = 6.0 * (n * n - 5.0 * n + 2.0) / ((n + 7.0) * (n + 9.0))
        * (6.0 * (n + 3.0) * (n + 5.0) / (n * (n - 2.0) * (n - 3.0))).sqrt();
    let shape = 6.0 + 8.0 / skewness * (2.0 / skewness + (1.0 + 4.0 / skewness.powi(2)).sqrt());
    let scaled = (1.0 + standard * (2.0 / (shape - 4.0)).sqrt()).max(f64::EPSILON);
    (1.0 - 2.0 / (9.0 * shape) - ((1.0 - 2.0 / shape) / scaled).cbrt())
        / (2.0 / (9.0 * shape)).sqrt()
}
