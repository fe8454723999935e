//! Polynomials in a growing number of variables.
//!
//! The monomials of one degree are listed by their last variable: block j is x_j times the monomials
//! of one degree less in x_0, …, x_j. So a new variable only appends to each list, and every sum
//! over a block runs over the start of the list below it.

use std::hint::black_box;

use tensor_core::{add_scaled, dot};

/// The monomials of one vector, up to some degree, with the tables that all vectors share.
#[derive(Debug, Clone)]
pub(super) struct Monomials {
    /// `counts[d][j]` is the number of monomials of degree d in j variables.
    counts: Vec<Vec<usize>>,
    /// For each degree, the root of the number of orderings of each monomial's factors.
    roots: Vec<Vec<f64>>,
    /// For each degree, the monomials of the vector at hand.
    values: Vec<Vec<f64>>,
    /// The derivatives of a polynomial by the monomials of two adjacent degrees.
    adjoints: [Vec<f64>; 2],
}

impl Monomials {
    /// For the degrees up to `degree`, which is at least 1.
    pub(super) fn new(degree: usize) -> Self {
        let lists = || (0..=degree).map(|d| vec![1.0; usize::from(d == 0)]).collect();
        let counts = (0..=degree).map(|d| vec![usize::from(d == 0)]).collect();
        Self { counts, roots: lists(), values: lists(), adjoints: Default::default() }
    }

    #[inline(always)]
    fn degree(&self) -> usize {
        self.counts.len() - 1
    }

    /// The number of monomials of the highest degree in so many `variables`.
    #[inline(always)]
    pub(super) fn count(&self, variables: usize) -> usize {
        self.counts[self.degree()][variables]
    }

    /// Makes the tables reach so many `variables`.
    pub(super) fn reach(&mut self, variables: usize) {
        for last in self.counts[0].len() - 1..variables {
            self.counts[0].push(1);
            for degree in 1..=self.degree() {
                let mut block = vec![1.0; self.counts[degree - 1][last + 1]];
                self.weigh_block(degree, last, &mut block);
                self.roots[degree].extend(block);
                self.counts[degree].push(self.roots[degree].len());
            }
        }
    }

    /// Multiplies each entry of block `last` of a `degree` by the root of its orderings.
    #[inline(always)]
    pub(super) fn weigh_block(&self, degree: usize, last: usize, block: &mut [f64]) {
        // The block has the monomials with x_last once, then those with it twice, and so on.
        let (mut rest, mut placings) = (block, 1.0);
        for power in 1..=degree {
            placings = placings * (degree + 1 - power) as f64 / power as f64;
            let (part, later) = rest.split_at_mut(self.counts[degree - power][last]);
            let factor = f64::sqrt(placings);
            part.iter_mut().zip(&self.roots[degree - power]).for_each(|(x, r)| *x *= factor * r);
            rest = later;
        }
    }

    /// Takes up the vector `u`, in so many `variables`.
    #[inline(always)]
    pub(super) fn set(&mut self, u: &[f64], variables: usize) {
        self.values[1].clear();
        self.values[1].extend_from_slice(u);
        self.values[1].resize(variables, 0.0);
        for degree in 2..=self.degree() {
            let (lower, higher) = self.values.split_at_mut(degree);
            let (below, list) = (&lower[degree - 1], &mut higher[0]);
            list.resize(self.counts[degree][variables], 0.0);
            for (ends, x) in self.counts[degree].windows(2).zip(&lower[1]) {
                list[ends[0]..ends[1]].iter_mut().zip(below).for_each(|(out, y)| *out = x * y);
            }
        }
    }

    /// Replaces `power` with the highest tensor power of the vector, in an orthonormal basis of the
    /// symmetric tensors.
    #[inline(always)]
    pub(super) fn tensor_power(&self, power: &mut Vec<f64>) {
        let (values, roots) = (&self.values[self.degree()], &self.roots[self.degree()]);
        power.resize(values.len(), 0.0);
        power.iter_mut().zip(values).zip(roots).for_each(|((out, x), root)| *out = x * root);
    }

    /// Adds to `gradient` that of the polynomial, of one degree above the highest, with these
    /// `coefficients`. Variables that the vector lacks are zero.
    #[inline(always)]
    pub(super) fn add_gradient(&mut self, coefficients: &[f64], gradient: &mut [f64]) {
        let (highest, [above, adjoint]) = (self.degree(), &mut self.adjoints);
        // The chain rule, back through the products of `set`.
        for degree in (1..=highest).rev() {
            let (u, values) = (&self.values[1], &self.values[degree]);
            let mut rest = if degree == highest { coefficients } else { above.as_slice() };
            adjoint.clear();
            adjoint.resize(values.len(), 0.0);
            for (last, &length) in self.counts[degree][1..].iter().enumerate() {
                let Some((block, later)) = rest.split_at_checked(length) else { break };
                gradient[last] += wide_dot(block, values);
                if let Some(&x) = u.get(last) {
                    add_scaled(adjoint, x, block);
                }
                rest = later;
            }
            std::mem::swap(above, adjoint);
        }
        add_scaled(gradient, 1.0, above);
    }
}

/// [`dot`], with enough sums apart to keep wide registers busy on long vectors.
#[inline(always)]
fn wide_dot(a: &[f64], b: &[f64]) -> f64 {
    const SUMS: usize = 16;
    let whole = a.len().min(b.len()) / SUMS * SUMS;
    if whole < 4 * SUMS {
        return dot(a, b);
    }
    let mut sums = [0.0; SUMS];
    for (a, b) in a[..whole].as_chunks::<SUMS>().0.iter().zip(b.as_chunks::<SUMS>().0) {
        for lane in 0..SUMS {
            sums[lane] += a[lane] * b[lane];
        }
    }
    // Left in sight, the sum across lanes leads the compiler to narrow the loop above.
    dot(&black_box(sums), &[1.0; SUMS]) + dot(&a[whole..], &b[whole..])
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;

    fn power(degree: usize, u: &[f64]) -> Vec<f64> {
        let (mut monomials, mut power) = (Monomials::new(degree), Vec::new());
        monomials.reach(u.len());
        monomials.set(u, u.len());
        monomials.tensor_power(&mut power);
        power
    }

    const U: [f64; 4] = [0.3, -1.1, 0.7, 0.2];
    const W: [f64; 5] = [0.9, 0.4, -0.5, 1.3, 0.6];

    #[test]
    fn tensor_powers_multiply_as_the_powers_of_the_inner_product() {
        for degree in 1..=7 {
            let expected = dot(&U, &W).powi(degree as i32);
            assert_relative_eq!(
                dot(&power(degree, &U), &power(degree, &W)),
                expected,
                epsilon = 1e-13
            );
        }
    }

    /// The gradient of <w,u>^k is k <w,u>^(k-1) w, also along a variable that u lacks.
    #[test]
    fn the_gradient_is_that_of_a_power() {
        for k in 2..=7 {
            let mut whole = Monomials::new(k);
            whole.reach(W.len());
            let coefficients: Vec<f64> =
                power(k, &W).iter().zip(&whole.roots[k]).map(|(x, root)| x * root).collect();
            let (mut monomials, mut gradient) = (Monomials::new(k - 1), [0.0; 5]);
            monomials.reach(9);
            monomials.set(&U, U.len());
            monomials.add_gradient(&coefficients, &mut gradient);
            let expected = W.map(|w| k as f64 * dot(&U, &W).powi(k as i32 - 1) * w);
            assert_relative_eq!(gradient[..], expected[..], epsilon = 1e-12);
        }
    }
}
