//! Steps that are taken in a sweep. That is several times as slow as a storage's own step, but can do
//! two things that it cannot.
//!
//! - It can average over the free mode. The paper's step leaves the first mode free and ignores the
//!   others. For spikes that overlap, the difference between the modes is noise that decides how their
//!   strengths are shared. Least squares, which is that step on the symmetrised tensor, is free of it.
//! - It sums in `f64`, whatever the storage, so that a huge spike cannot round a weak one away.

use itertools::Itertools;
use tensor_core::{
    Data, Error, FibrePass, Fibres, Instructions, Operator, Vectors, add_scaled, dot, orderings,
};

/// The tensor as an operator.
pub(crate) struct Stepping<'a> {
    pub(crate) data: &'a mut dyn Data,
    pub(crate) symmetrised: bool,
    pub(crate) in_f64: bool,
}

impl Operator for Stepping<'_> {
    fn order(&self) -> usize {
        self.data.order()
    }

    fn apply(&mut self, vectors: &Vectors, images: &mut Vectors) -> Result<(), Error> {
        if !self.symmetrised && !self.in_f64 {
            return self.data.apply(vectors, images);
        }
        let order = self.order();
        let first = if self.symmetrised { (order as f64).recip() } else { 1.0 };
        *images =
            Vectors::from_flat(vectors.dim(), self.data.sweep(&Step { order, first, vectors })?);
        Ok(())
    }
}

/// The images of some vectors.
struct Step<'a> {
    order: usize,
    /// The weight of the first mode as the free one. The later ones share the rest.
    first: f64,
    vectors: &'a Vectors,
}

impl FibrePass for Step<'_> {
    fn own(&self) -> usize {
        0
    }

    fn shared(&self) -> usize {
        self.vectors.as_flat().len()
    }

    fn add_slab(&self, slab: usize, fibres: &Fibres<'_>, _: &mut [f64], shared: &mut [f64]) {
        let n = self.vectors.dim();
        let (mut fibre, mut rows) = (vec![0.0; n], Vectors::zeros(n, self.vectors.count()));
        Instructions::best().run(
            #[inline(always)]
            || {
                for tuple in (0..n).combinations_with_replacement(self.order - 2) {
                    fibres(&tuple, &mut fibre);
                    let cells = orderings(&tuple) as f64;
                    for (u, row) in self.vectors.iter().zip(rows.iter_mut()) {
                        add_scaled(
                            row,
                            tuple.iter().fold(cells, |weight, &j| weight * u[j]),
                            &fibre,
                        );
                    }
                }
            },
        );
        for ((u, row), image) in self.vectors.iter().zip(rows.iter()).zip(shared.chunks_mut(n)) {
            image[slab] += self.first * dot(row, u);
            add_scaled(image, (1.0 - self.first) * u[slab], row);
        }
    }
}
