//! The sweeps behind [`Data`](crate::Data)'s step in all modes, its largest entries and its cubes.

use super::{FibrePass, Fibres, for_each_fibre};
use crate::{
    Instructions, Rest, Shape, Vectors, add_scaled, dot, factorial, orderings, rest::Largest,
};

/// The images of some vectors.
pub(crate) struct Step<'a> {
    pub(crate) order: usize,
    /// The weight of the first mode as the free one. The later ones share the rest.
    pub(crate) first: f64,
    pub(crate) vectors: &'a Vectors,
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
        let mut rows = Vectors::zeros(n, self.vectors.count());
        Instructions::best().run(
            #[inline(always)]
            || {
                for_each_fibre(
                    (n, self.order),
                    fibres,
                    #[inline(always)]
                    |tuple, fibre| {
                        let cells = orderings(tuple) as f64;
                        for (u, row) in self.vectors.iter().zip(rows.iter_mut()) {
                            let weight = tuple.iter().fold(cells, |weight, &j| weight * u[j]);
                            add_scaled(row, weight, fibre);
                        }
                    },
                );
            },
        );
        for ((u, row), image) in self.vectors.iter().zip(rows.iter()).zip(shared.chunks_mut(n)) {
            image[slab] += self.first * dot(row, u);
            add_scaled(image, (1.0 - self.first) * u[slab], row);
        }
    }
}

/// The `count` largest entries of each slab.
pub(crate) struct LargestEntries<'a> {
    pub(crate) shape: Shape,
    pub(crate) symmetric: bool,
    pub(crate) rest: Rest<'a>,
    pub(crate) count: usize,
}

impl FibrePass for LargestEntries<'_> {
    fn own(&self) -> usize {
        self.shape.order() * self.count
    }

    fn shared(&self) -> usize {
        0
    }

    fn add_slab(&self, slab: usize, fibres: &Fibres<'_>, own: &mut [f64], _: &mut [f64]) {
        let (n, order) = (self.shape.n(), self.shape.order());
        let mut fibre = vec![0.0; n];
        let mut largest = Largest::new(slab, self.symmetric, self.count);
        let most_weight = (factorial(order - usize::from(!self.symmetric)) as f64).sqrt();
        for_each_fibre((n, order), fibres, |tuple, cells| {
            fibre.copy_from_slice(cells);
            self.rest.subtract(slab, tuple, &mut fibre);
            for last in tuple.last().copied().unwrap_or(0)..n {
                if fibre[last].abs() * most_weight > largest.least && cells[last] != 0.0 {
                    largest.offer(tuple.iter().copied().chain([last]).collect(), fibre[last]);
                }
            }
        });
        largest.write(own);
    }
}

/// See [`Data::cubes`](crate::Data::cubes).
pub(crate) struct Cubes<'a> {
    pub(crate) order: usize,
    pub(crate) rest: Rest<'a>,
}

impl FibrePass for Cubes<'_> {
    fn own(&self) -> usize {
        0
    }

    fn shared(&self) -> usize {
        self.rest.spikes.vectors.as_flat().len()
    }

    fn add_slab(&self, slab: usize, fibres: &Fibres<'_>, _: &mut [f64], shared: &mut [f64]) {
        let vectors = &self.rest.spikes.vectors;
        for_each_fibre((vectors.dim(), self.order), fibres, |tuple, fibre| {
            self.rest.subtract(slab, tuple, fibre);
            fibre.iter_mut().for_each(|r| *r = r.powi(3));
            // A cell counts once more for each ordering of its later indices, which are fewer if one repeats.
            let cells = (orderings(tuple).pow(2) * (self.order - 1)) as f64;
            for same in tuple.chunk_by(|a, b| a == b) {
                fibre[same[0]] /= (same.len() + 1) as f64;
            }
            for (image, u) in shared.chunks_mut(vectors.dim()).zip(vectors.iter()) {
                image[slab] += tuple.iter().fold(cells, |w, &j| w * u[j]) * dot(fibre, u);
            }
        });
    }
}
