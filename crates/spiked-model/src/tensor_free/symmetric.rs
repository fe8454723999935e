//! Symmetric noise, drawn one direction at a time.
//!
//! We keep its *core*: the entries of Z whose indices all lie in the basis. Z[u^(k-1)] needs, beside
//! the core, only the entries with exactly one index outside the basis. Those are a matrix of
//! independent normal numbers, with a row for each direction outside and a column for each monomial
//! of degree k - 1, and only the *queries* u^⊗(k-1) have looked at it. The part of a query that is
//! new meets fresh noise there, which becomes the next direction of the basis. So the rows that stay
//! outside are zero along all queries so far, and fresh across them.

use tensor_core::{add_scaled, dot, scale};

use super::{monomials::Monomials, space::Space};

/// A part of a unit query that is shorter than this may be rounding, and draws no noise.
const MIN_NEW: f64 = 1e-13;
/// One sweep of Gram-Schmidt is accurate to a few roundings if it leaves this much of a unit vector.
const ONE_SWEEP: f64 = 0.25;

/// The symmetric noise that has been looked at.
#[derive(Debug, Clone)]
pub(super) struct Core {
    order: usize,
    /// The directions that the core has.
    dim: usize,
    /// The coefficients of the polynomial Z[u^k], whose gradient is k Z[u^(k-1)].
    coefficients: Vec<f64>,
    queries: Orthonormal,
    monomials: Monomials,
    query: Vec<f64>,
}

impl Core {
    pub(super) fn new(order: usize) -> Self {
        Self {
            order,
            dim: 0,
            coefficients: Vec::new(),
            queries: Orthonormal::default(),
            monomials: Monomials::new(order - 1),
            query: Vec::new(),
        }
    }

    /// Forgets all noise, and keeps the memory.
    pub(super) fn clear(&mut self) {
        self.dim = 0;
        self.coefficients.clear();
        self.queries.entries.clear();
        self.queries.ends.clear();
    }

    /// Writes Z[u^(k-1)], for a unit vector `u`, into the zeros of `image`.
    #[inline(always)]
    pub(super) fn contract(&mut self, u: &[f64], space: &mut Space, image: &mut [f64]) {
        self.monomials.reach(space.dim_after(1));
        // Spikes and starts bring directions that the noise had no part in choosing.
        while self.dim < space.dim_after(0) {
            self.add_direction(space, 0.0);
        }
        self.monomials.set(u, self.dim);
        if space.dim_after(1) > self.dim && self.add_query() {
            let length = space.next_direction().expect("the basis is not full");
            self.add_direction(space, length);
        }
        self.monomials.add_gradient(&self.coefficients, image);
        scale(image, (self.order as f64).recip());
    }

    /// Records the new part of the query at hand, if it has one.
    #[inline(always)]
    fn add_query(&mut self) -> bool {
        self.monomials.tensor_power(&mut self.query);
        self.queries.remove_from(&mut self.query);
        let mut length = dot(&self.query, &self.query).sqrt();
        if length < ONE_SWEEP {
            self.queries.remove_from(&mut self.query);
            length = dot(&self.query, &self.query).sqrt();
        }
        if length > MIN_NEW {
            scale(&mut self.query, length.recip());
            self.queries.push(&self.query);
        }
        length > MIN_NEW
    }

    /// Draws the entries of the core that have the next direction among their indices. Where it
    /// stands once, they are `length` along the last query, and 0 along the others.
    #[inline(always)]
    fn add_direction(&mut self, space: &mut Space, length: f64) {
        let start = self.coefficients.len();
        self.coefficients.resize(start + self.monomials.count(self.dim + 1), 0.0);
        let block = &mut self.coefficients[start..];
        space.fill_normal(block);
        self.queries.remove_from(block);
        if length > 0.0 {
            add_scaled(block, length, &self.query);
        }
        self.monomials.weigh_block(self.order, self.dim, block);
        self.dim += 1;
    }
}

/// Orthonormal vectors of growing lengths, one after another.
#[derive(Debug, Clone, Default)]
struct Orthonormal {
    entries: Vec<f64>,
    ends: Vec<usize>,
}

impl Orthonormal {
    #[inline(always)]
    fn push(&mut self, vector: &[f64]) {
        self.entries.extend_from_slice(vector);
        self.ends.push(self.entries.len());
    }

    /// Takes out of `x` its parts along them.
    #[inline(always)]
    fn remove_from(&self, x: &mut [f64]) {
        let mut start = 0;
        for &end in &self.ends {
            let vector = &self.entries[std::mem::replace(&mut start, end)..end];
            add_scaled(x, -dot(vector, x), vector);
        }
    }
}
