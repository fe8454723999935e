//! The spikes of the whitened third moment, which are the groups.
//!
//! Edges of three or more fix how far a group overlaps with the others. A group whose edges are
//! nearly all pairs has no spike in M₃, however many triples the other groups have. It takes its spike
//! from Σ_i degree_i e_i^⊗3, which is what M₃ would be if no groups overlapped.

use nalgebra::DMatrix;
use power_iter::{Until, columns};
use tensor_core::{Key, Vectors};

use super::{
    pairs::Scatter,
    spectrum::Second,
    triples::{Cells, contract, node_moment, third_moment},
};
use crate::{
    Error, Run, Stage,
    algebra::Block,
    frame::{Contraction, Frame, fit_frame, new_limits},
};

/// The triples fix a group's spike if they give it this many members for each other group.
const MEMBERS_PER_ANGLE: f64 = 30.0;
/// The spikes are fitted far more finely than a replicate moves them.
const FIT: Until = Until::Converged { tolerance: 1e-9, max_iterations: 1000 };

/// The third moments in the directions of a basis, and which of them fixes each group.
pub(super) struct Third {
    /// M₃.
    triples: DMatrix<f64>,
    /// The moment of groups that do not overlap.
    separate: DMatrix<f64>,
    pub(super) has_triples: Vec<bool>,
}

impl Third {
    /// Finds the spikes under `whitening`. `sizes` is the row that gives Σ_j A_jc from a spike.
    pub(super) fn fit(
        second: &Second,
        basis: &Block,
        whitening: &DMatrix<f64>,
        sizes: &DMatrix<f64>,
        key: Key,
        run: &mut Run,
    ) -> Result<(Self, Frame), Error> {
        let (edges, rank) = (second.edges, whitening.ncols());
        (run.observe)(Stage::Iteration)?;
        let weight = |edge: usize| edges.weights[edge];
        let triples = third_moment(edges, &mut Scatter::parallel(edges), weight, basis, Cells::All);
        let mut weighted = Block::zeros(basis.rows(), basis.columns);
        for (z, weighted) in basis.panels.iter().zip(&mut weighted.panels) {
            weighted.update(|i, _| z[i] * second.degrees[i] as f32);
        }
        let separate = node_moment(basis, &weighted, Cells::All);
        drop(weighted);

        // Every group has a spike in this moment, near its own.
        let mut operator = Contraction(3, |u: &DMatrix<f64>| {
            (run.observe)(Stage::Iteration)?;
            Ok(step(&separate, whitening, u))
        });
        let mut starts = Vectors::new(rank);
        while starts.count() < rank {
            let limits = new_limits(&mut operator, &starts, key.with(starts.count() as u64))?;
            limits.iter().for_each(|limit| starts.push(limit));
        }
        let start = fit_frame(&mut operator, &columns(&starts), &vec![1.0; rank], FIT)?.vectors;

        // A spike's strength, times the cube of its group's size, counts the members behind it.
        let (images, sizes) = (step(&triples, whitening, &start), sizes * &start);
        let members = |c: usize| images.column(c).dot(&start.column(c)) * sizes[c].powi(3);
        let has_triples =
            (0..rank).map(|c| rank == 1 || members(c) >= MEMBERS_PER_ANGLE * (rank - 1) as f64);
        let third = Self { has_triples: has_triples.collect(), triples, separate };
        let mut operator = Contraction(3, |u: &DMatrix<f64>| {
            (run.observe)(Stage::Iteration)?;
            Ok(third.step(whitening, u))
        });
        let frame = fit_frame(&mut operator, &start, &vec![1.0; rank], FIT)?;
        Ok((third, frame))
    }

    /// The image of each group's spike under the moment that fixes it.
    pub(super) fn step(&self, whitening: &DMatrix<f64>, spikes: &DMatrix<f64>) -> DMatrix<f64> {
        let mut images = spikes.clone();
        for (tensor, wanted) in [(&self.triples, true), (&self.separate, false)] {
            let groups =
                Vec::from_iter((0..spikes.ncols()).filter(|&c| self.has_triples[c] == wanted));
            let part = step(tensor, whitening, &spikes.select_columns(&groups));
            groups
                .iter()
                .zip(part.column_iter())
                .for_each(|(&c, image)| images.set_column(c, &image));
        }
        images
    }
}

/// T[W u, W u, W] for each column u.
fn step(tensor: &DMatrix<f64>, whitening: &DMatrix<f64>, u: &DMatrix<f64>) -> DMatrix<f64> {
    whitening.transpose() * contract(tensor, &(whitening * u))
}
