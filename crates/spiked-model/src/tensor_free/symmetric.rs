//! Symmetric noise, drawn one direction at a time.
//!
//! We keep its *core*: the entries of Z whose indices all lie in the basis. Z[u^(k-1)] needs, beside
//! the core, only the entries with exactly one index outside the basis. Those are a matrix of
//! independent normal numbers, with a row for each direction outside and a column for each monomial
//! of degree k - 1, and only the *queries* u^⊗(k-1) have looked at it. The part of a query that is
//! new meets fresh noise there, which becomes the next direction of the basis. So the rows that stay
//! outside are zero along all queries so far, and fresh across them.

use tensor_core::{add_scaled, dot, scale};

use super::{
    monomials::Monomials,
    orthonormal::{LANES, Orthonormal},
    space::Space,
};

/// A part of a unit query that is shorter than this may be rounding, and draws no noise.
const MIN_NEW: f64 = 1e-13;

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
    /// The query at hand, and the entries of the direction at hand.
    query: Vec<f64>,
    block: Vec<f64>,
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
            block: Vec::new(),
        }
    }

    /// Forgets all noise, and keeps the memory.
    pub(super) fn clear(&mut self) {
        self.dim = 0;
        self.coefficients.clear();
        self.queries.clear();
    }

    /// Writes Z[u^(k-1)], for a unit vector `u`, into the zeros of `image`.
    #[inline(always)]
    pub(super) fn contract(&mut self, u: &[f64], space: &mut Space, image: &mut [f64]) {
        self.monomials.reach(space.dim_after(1));
        // Spikes and starts bring directions that the noise had no part in choosing.
        while self.dim < space.dim_after(0) {
            self.draw_block(space);
            self.queries.remove_from([&mut self.block]);
            self.add_direction();
        }
        self.monomials.set(u, self.dim);
        if space.dim_after(1) > self.dim {
            self.look_outside(space);
        }
        self.monomials.add_gradient(&self.coefficients, image);
        scale(image, (self.order as f64).recip());
    }

    /// Adds the direction that the new part of the query at hand brings, if it has one. The entries
    /// in which that direction stands once are its length along this part, and 0 along the queries
    /// before it.
    #[inline(always)]
    fn look_outside(&mut self, space: &mut Space) {
        self.monomials.tensor_power(&mut self.query);
        self.query.resize(self.query.len().next_multiple_of(LANES), 0.0);
        self.queries.remove_from([&mut self.query]);
        if dot(&self.query, &self.query) < MIN_NEW * MIN_NEW {
            return;
        }
        self.draw_block(space);
        // The second sweep of the query removes what rounding left from the first.
        self.queries.remove_from([&mut self.query, &mut self.block]);
        let new = dot(&self.query, &self.query).sqrt();
        scale(&mut self.query, new.recip());
        self.queries.push(&self.query);
        let length = space.next_direction().expect("the basis is not full");
        let drawn = dot(&self.block, &self.query);
        add_scaled(&mut self.block, length - drawn, &self.query);
        self.add_direction();
    }

    /// Draws fresh entries with the next direction among their indices, in an orthonormal basis.
    #[inline(always)]
    fn draw_block(&mut self, space: &mut Space) {
        let count = self.monomials.count(self.dim + 1);
        self.block.clear();
        self.block.resize(count.next_multiple_of(LANES), 0.0);
        space.fill_normal(&mut self.block[..count]);
    }

    /// Adds those entries to the core.
    #[inline(always)]
    fn add_direction(&mut self) {
        let block = &mut self.block[..self.monomials.count(self.dim + 1)];
        self.monomials.weigh_block(self.order, self.dim, block);
        self.coefficients.extend_from_slice(block);
        self.dim += 1;
    }
}
