//! Sums of products over all sorted tuples of indices, in time that is linear in n.
//!
//! They are the coefficients of a product with one power series for each index.

use crate::{MAX_ORDER, Missing, factorial};

/// For each length up to `degree`, Σ c_m^`power` w_m(`values`) over the observed sorted tuples m, where
/// c_m counts the orderings of m, and w_m is the product over it.
pub fn tuple_sums(
    values: impl Iterator<Item = f64>,
    degree: usize,
    power: i32,
    missing: Missing,
) -> [f64; MAX_ORDER + 1] {
    let weights: [f64; MAX_ORDER + 1] =
        std::array::from_fn(|times| (factorial(times) as f64).powi(power));
    let inverses = weights.map(f64::recip);
    let most = if missing == Missing::Repeated { 1 } else { degree };
    let mut sums = [0.0; MAX_ORDER + 1];
    sums[0] = 1.0;
    for value in values {
        for length in (1..=degree).rev() {
            let mut product = 1.0;
            for times in 1..=most.min(length) {
                product *= value;
                sums[length] += product * inverses[times] * sums[length - times];
            }
        }
    }
    std::array::from_fn(|length| sums[length] * weights[length])
}

/// For each length, the sum of the products of so many distinct values: the coefficients of Π (1 + v t).
#[derive(Debug, Clone, Copy)]
pub(crate) struct Distinct(pub(crate) [f64; MAX_ORDER]);

impl Distinct {
    pub(crate) fn of(values: &[f64], degree: usize) -> Self {
        let mut sums = Self([0.0; MAX_ORDER]);
        sums.0[0] = 1.0;
        values.iter().for_each(|&value| sums.include(value, degree));
        sums
    }

    #[inline(always)]
    pub(crate) fn include(&mut self, value: f64, degree: usize) {
        (1..=degree).rev().for_each(|length| self.0[length] += value * self.0[length - 1]);
    }

    /// The sums without one of the values.
    #[inline(always)]
    pub(crate) fn without(mut self, value: f64, degree: usize) -> Self {
        (1..=degree).for_each(|length| self.0[length] -= value * self.0[length - 1]);
        self
    }
}

/// For each index i: Σ_(j≠i) x_j times the sum of the products of `degree` distinct `values` at other
/// indices than i and j.
pub(crate) fn across_distinct(x: &[f64], values: &[f64], degree: usize) -> Vec<f64> {
    // The second series is the derivative of the first, were each factor 1 + v t + ε x.
    let (mut plain, mut marked) = (Distinct::of(&[], degree), Distinct([0.0; MAX_ORDER]));
    for (&x, &value) in x.iter().zip(values) {
        marked.include(value, degree);
        (0..=degree).for_each(|length| marked.0[length] += x * plain.0[length]);
        plain.include(value, degree);
    }
    let without = |(&x, &value): (&f64, &f64)| {
        let step = |(shorter, sum): (f64, f64), length: usize| {
            let others = plain.0[length] - value * shorter;
            (others, marked.0[length] - x * others - value * sum)
        };
        (0..=degree).fold((0.0, 0.0), step).1
    };
    x.iter().zip(values).map(without).collect()
}

#[cfg(test)]
mod tests {
    use itertools::{Itertools, iproduct};

    use super::*;
    use crate::orderings;

    #[test]
    fn the_sums_are_those_over_the_tuples() {
        let values = [0.3, 1.5, 0.2, 0.9, 0.7];
        for (degree, power, missing) in iproduct!(1..=4, 1..=3, [Missing::None, Missing::Repeated])
        {
            let tuples = (0..5).combinations_with_replacement(degree);
            let term = |tuple: Vec<usize>| {
                tuple
                    .iter()
                    .fold((orderings(&tuple) as f64).powi(power), |term, &j| term * values[j])
            };
            let expected: f64 = tuples.filter(|tuple| !missing.contains(tuple)).map(term).sum();
            let found = tuple_sums(values.into_iter(), degree, power, missing)[degree];
            approx::assert_relative_eq!(found, expected, max_relative = 1e-12);
        }
    }
}
