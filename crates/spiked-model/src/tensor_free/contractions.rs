//! Z[u^m] for one u after another, each drawn given those before it (Lemma 4.1 of the paper).
//!
//! These vectors are jointly Gaussian, with covariance <u_s,u_t>^m I/n. A Cholesky factor of that
//! matrix would give them, but its pivots vanish as the iterates converge, and it then blows up.
//! So we factor the Gram matrix of the *increments* u_t^⊗m - u_(t-1)^⊗m, whose entries can be had
//! to full relative accuracy, and add up the noise of the increments.
//!
//! A trace is one more kind of query, which comes before the others: Sym(I^⊗p) for m = 2p, and
//! Sym(u ⊗ I^⊗p) for m = 2p + 1. With d = m - 2p, two traces have the product N <u,w>^d, where
//! N = Π (n + 2j) / (2j + 1) over the p values of j from d, and a trace and w^⊗m have <u,w>^d.

use tensor_core::{add_scaled, dot};

use super::{
    panels::{self, HEIGHT, Lanes, Panels, products},
    space::Space,
};

/// An increment draws fresh noise only if this share of its squared length is new. A smaller pivot
/// would be mostly rounding, and what is dropped is a millionth of the increment.
const MIN_PIVOT: f64 = 1e-12;
/// The share that is added to each squared pivot. It is well above the rounding of the Gram matrix,
/// which therefore stays positive definite.
const RIDGE: f64 = 1e-13;
/// A step shorter than this is the rounding of a unit vector, and changes no noise.
const MIN_STEP: f64 = 4.0 * f64::EPSILON;

/// The noise that has been looked at. Row s of each matrix belongs to step s of a path from 0.
#[derive(Debug, Clone, Default)]
pub(super) struct Contractions {
    /// m = k - 1.
    degree: usize,
    /// N, the squared length of a trace.
    trace_square: f64,
    /// Whether the queries at hand are traces.
    tracing: bool,
    /// The first so many rows belong to traces.
    traces: usize,
    /// The steps of the path.
    steps: Panels,
    /// The Cholesky factor of the increments' Gram matrix, without its diagonal.
    factor: Panels,
    /// The reciprocals of that diagonal; 0 for a step that only keeps the path unbroken.
    inverse_pivots: Vec<f64>,
    /// The fresh noise ξ_s of each step, in column s.
    draws: Panels,
    /// Where the path ends.
    end: Vec<f64>,
    /// The last vector, up to sign. It is past `end` if the last increments were nothing new.
    anchor: Vec<f64>,
    /// Z[anchor^m].
    noise: Vec<f64>,
    /// From the anchor to the vector at hand.
    step: Vec<f64>,
    /// The increment at hand, in the orthonormal basis of the earlier ones.
    row: Vec<f64>,
    scratch: Vec<f64>,
}

impl Contractions {
    pub(super) fn new(n: u64, degree: usize) -> Self {
        let factor = |j: usize| (n as f64 + 2.0 * j as f64) / (2 * j + 1) as f64;
        let trace_square = (degree % 2..degree.div_ceil(2)).map(factor).product();
        Self { degree, trace_square, ..Self::default() }
    }

    /// Forgets all noise, and keeps the memory.
    pub(super) fn clear(&mut self) {
        let Self { steps, factor, draws, inverse_pivots, end, anchor, noise, .. } = self;
        [steps, factor, draws].into_iter().for_each(Panels::clear);
        [inverse_pivots, end, anchor, noise].into_iter().for_each(Vec::clear);
        (self.tracing, self.traces) = (false, 0);
    }

    /// Makes the queries from now on traces, or else powers, on a path that starts again from 0.
    #[inline(always)]
    pub(super) fn set_tracing(&mut self, tracing: bool) {
        if self.tracing != tracing {
            let is_first = self.traces == self.inverse_pivots.len();
            assert!(is_first, "a trace must come before every other contraction");
            self.tracing = tracing;
            self.anchor.clear();
            self.noise.clear();
        }
    }

    /// Writes Z[u^m] or its trace, for a unit vector `u`, into the zeros of `image`.
    #[inline(always)]
    pub(super) fn contract(&mut self, u: &[f64], space: &mut Space, image: &mut [f64]) {
        let dim = space.dim_after(0);
        // An iterate may change sign at every step, and converge all the same.
        let sign = if dot(u, &self.anchor) < 0.0 { -1.0 } else { 1.0 };
        self.anchor.resize(dim, 0.0);
        self.step.clear();
        self.step.extend(self.anchor.iter().map(|x| -x));
        add_scaled(&mut self.step, sign, u);
        let squared_step = dot(&self.step, &self.step);
        if squared_step > MIN_STEP * MIN_STEP {
            let cross = dot(&self.anchor, &self.step);
            let dots = [dot(&self.anchor, &self.anchor), cross, cross, squared_step];
            let [squared_length] = match self.tracing {
                true => [self.with_trace(squared_step, true)],
                false => gram(self.degree, dots.map(|dot| [dot])),
            };
            self.project();
            self.add_known_noise(dim);
            let new = squared_length - dot(&self.row, &self.row);
            let is_new = new > MIN_PIVOT * squared_length;
            if is_new {
                self.add_fresh_noise((new + RIDGE * squared_length).sqrt(), space);
            }
            self.anchor.fill(0.0);
            add_scaled(&mut self.anchor, sign, u);
            if is_new {
                self.end.clone_from(&self.anchor);
            }
        }
        add_scaled(image, if self.degree % 2 == 1 { sign } else { 1.0 }, &self.noise);
    }

    /// The product of the increment at hand with one of a trace, from that of their `steps`. A
    /// trace of even degree does not depend on u, so it changes only on a step `from_zero`.
    #[inline(always)]
    fn with_trace(&self, steps: f64, from_zero: bool) -> f64 {
        let product = match self.degree % 2 {
            0 => f64::from(from_zero && self.anchor.iter().all(|&x| x == 0.0)),
            _ => steps,
        };
        if self.tracing { self.trace_square * product } else { product }
    }

    /// Finds `row`, by forward substitution in the increment's Gram entries.
    #[inline(always)]
    fn project(&mut self) {
        let rows = self.inverse_pivots.len();
        self.row.clear();
        // A step starts at the sum of those before it, so its start needs no products of its own.
        let (mut start_anchor, mut start_step) = (0.0, 0.0);
        for (index, inverse_pivots) in self.inverse_pivots.chunks(HEIGHT).enumerate() {
            let [with_anchor, with_step] =
                products(self.steps.panel(index), [&self.anchor, &self.step]);
            let starts_anchor = sums_before(&with_anchor, &mut start_anchor);
            let starts_step = sums_before(&with_step, &mut start_step);
            let mut rest = gram(self.degree, [starts_anchor, with_anchor, starts_step, with_step]);
            for (lane, row) in (index * HEIGHT..self.traces).take(HEIGHT).enumerate() {
                rest[lane] = self.with_trace(with_step[lane], row == 0);
            }

            let (left, triangle) = self.factor.panel(index).split_at(index * HEIGHT);
            let [known] = products(left, [&self.row]);
            panels::add_scaled(&mut rest, -1.0, &known);
            let mut solved = [0.0; HEIGHT];
            for lane in 0..HEIGHT {
                let Some(inverse_pivot) = inverse_pivots.get(lane) else { break };
                solved[lane] = rest[lane] * inverse_pivot;
                let Some(column) = triangle.get(lane) else { break };
                panels::add_scaled(&mut rest, -solved[lane], &column.0);
            }
            self.row.extend_from_slice(&solved);
        }
        self.row.truncate(rows);
    }

    /// Adds the noise of the part of the increment that lies in the span of the earlier ones.
    #[inline(always)]
    fn add_known_noise(&mut self, dim: usize) {
        self.noise.resize((dim + 1).next_multiple_of(HEIGHT), 0.0);
        for (index, noise) in self.noise.as_chunks_mut().0.iter_mut().enumerate() {
            // Earlier draws end above this panel.
            let draws = self.draws.panel(index);
            let [known] = products(draws, [&self.row[self.row.len() - draws.len()..]]);
            panels::add_scaled(noise, 1.0, &known);
        }
    }

    /// Draws the noise of the rest of the increment, whose length is `pivot`, and records the step.
    #[inline(always)]
    fn add_fresh_noise(&mut self, pivot: f64, space: &mut Space) {
        self.end.resize(self.anchor.len(), 0.0);
        if self.end != self.anchor {
            self.bridge();
        }
        self.steps.set_row(self.row.len(), &self.step);
        self.factor.set_row(self.row.len(), &self.row);
        self.inverse_pivots.push(pivot.recip());
        space.draw(&mut self.scratch);
        self.draws.push_column(&self.scratch);
        add_scaled(&mut self.noise, pivot, &self.scratch);
        if self.tracing {
            self.traces = self.inverse_pivots.len();
        }
    }

    /// Leads the path on to the anchor, by a step with no noise of its own.
    #[cold]
    fn bridge(&mut self) {
        self.scratch.clone_from(&self.anchor);
        add_scaled(&mut self.scratch, -1.0, &self.end);
        self.steps.set_row(self.row.len(), &self.scratch);
        self.factor.set_row(self.row.len(), &self.row);
        self.inverse_pivots.push(0.0);
        self.draws.push_column(&self.scratch);
        self.row.push(0.0);
    }
}

/// The sum of `total` and the values before each lane. `total` moves past them all.
#[inline(always)]
fn sums_before(values: &Lanes, total: &mut f64) -> Lanes {
    values.map(|value| std::mem::replace(total, *total + value))
}

/// <(a+d)^⊗m - a^⊗m, (b+e)^⊗m - b^⊗m> in each lane, from <a,b>, <d,b>, <a,e> and <d,e>.
///
/// Every term that is summed has a factor of d and one of e, so short steps cancel nothing.
#[inline(always)]
fn gram<const N: usize>(degree: usize, [ab, db, ae, de]: [[f64; N]; 4]) -> [f64; N] {
    // At each degree: <a^,b^>, its change with d, its change with e, and what both add to those.
    let (mut base, mut by_d, mut by_e, mut by_both) = (ab, db, ae, de);
    for _ in 1..degree {
        for i in 0..N {
            by_both[i] = by_both[i] * (ab[i] + db[i] + (ae[i] + de[i]))
                + base[i] * de[i]
                + by_d[i] * (ae[i] + de[i])
                + by_e[i] * (db[i] + de[i]);
            by_d[i] = by_d[i] * (ab[i] + db[i]) + base[i] * db[i];
            by_e[i] = by_e[i] * (ab[i] + ae[i]) + base[i] * ae[i];
            base[i] *= ab[i];
        }
    }
    by_both
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;
    use crate::{Key, Purpose};

    #[test]
    fn gram_entries_keep_their_digits_for_short_steps() {
        let power = |x: f64| x.powi(5);
        let expected = power(1.0) - power(0.7) - power(0.6) + power(0.4);
        assert_relative_eq!(gram(5, [[0.4], [0.3], [0.2], [0.1]])[0], expected, epsilon = 1e-15);
        // To first order in each step, it is m <d,e> + m (m-1) <d,b> <a,e>.
        let [short] = gram(5, [[1.0], [2e-14], [3e-14], [1e-28]]);
        assert_relative_eq!(short, 125e-28, epsilon = 0.0, max_relative = 1e-12);
    }

    /// Z is one fixed, linear map: it gives a vector the same image whenever it is asked, and its
    /// quadratic form obeys the parallelogram law.
    #[test]
    fn the_noise_is_that_of_one_tensor() {
        let (key, n) = (Key::new(1), 12);
        let mut space = Space::new(n as u64, n, key.stream(Purpose::TensorFree, 0));
        let mut noise = Contractions::new(n as u64, 2);
        let mut image = |u: &[f64]| {
            let mut image = vec![0.0; n];
            noise.contract(u, &mut space, &mut image);
            image
        };
        // Going back to a vector adds nothing new, so the path needs bridges; 78 vectors span all.
        for round in 0..60 {
            let pair = crate::random_spikes(n, 2, key.with(round));
            let mix = |sign: f64| -> Vec<f64> {
                (0..n).map(|i| (pair[0][i] + sign * pair[1][i]) / 2f64.sqrt()).collect()
            };
            let [a, b, sum, again, difference] =
                [&pair[0], &pair[1], &mix(1.0), &pair[0], &mix(-1.0)].map(&mut image);
            for i in 0..n {
                assert_relative_eq!(a[i], again[i], epsilon = 1e-5);
                assert_relative_eq!(a[i] + b[i], sum[i] + difference[i], epsilon = 1e-5);
            }
        }
    }
}
