//! Traces of the rest, whose mean is zero if its cells are independent.
//!
//! Sums over samples have a structure that sums of squares hardly see. A covariance or a raw moment leaves
//! the cells with two equal indices moving together, and the triangles of a covariance have one sign.

use std::iter::repeat_n;

use itertools::{iproduct, izip};
use power_iter::Deflated;
use tensor_core::{Data, Error, Missing, Operator, Residual, Vectors, add_scaled, dot, multiply};

use super::{NoisyRest, sample_size};
use crate::chance::MeanSquare;

/// For some slabs i, the cells R[i, …, i, j, j] of a rest. A matrix has only its diagonal.
pub(super) struct Diagonals<'a> {
    rest: NoisyRest<'a>,
    cells: Vectors,
}

impl<'a> Diagonals<'a> {
    /// Collective: reads them from `data`, unless they are missing.
    pub(super) fn read(data: &mut dyn Data, rest: NoisyRest<'a>) -> Result<Self, Error> {
        let (n, order) = (rest.n(), rest.noise.order());
        let slabs = if order == 2 { 1 } else { n.min(sample_size(n) / n) };
        if slabs == 0 || rest.noise.model.missing == Missing::Repeated {
            return Ok(Self { rest, cells: Vectors::new(n) });
        }
        let indices =
            iproduct!(0..slabs, 0..n).flat_map(|(i, j)| repeat_n(i, order - 2).chain([j, j]));
        let mut cells = Vectors::from_flat(n, data.cells(&indices.collect::<Vec<_>>())?);
        for (beta, u) in rest.spikes.iter() {
            let squares: Vec<f64> = u.iter().map(|u| u * u).collect();
            for (diagonal, u) in cells.iter_mut().zip(u) {
                add_scaled(diagonal, -beta * u.powi(order as i32 - 2), &squares);
            }
        }
        Ok(Self { rest, cells })
    }

    /// By how many standard deviations their sums exceed chance, but for a spike of the strength `excused`.
    /// The rest was `measured`.
    pub(super) fn score(&self, measured: &Residual, excused: f64) -> f64 {
        let (noise, energy) = (self.rest.noise, measured.squares.iter().sum::<f64>());
        let (side, later) = (noise.side as f64, noise.order() as i32 - 2);
        // A diagonal is too short to show rare events, so it counts as at least as loud as its rows.
        // That of a matrix repeats the index of its row, where symmetric noise is louder.
        let cell = if later == 0 { noise.coherence() } else { 1.0 } * side / noise.columns();
        let by_rows = cell * dot(&measured.squares, &measured.squares) / energy;
        let (mut squares, mut variances) = (0.0, Vec::new());
        for (diagonal, own) in self.cells.iter().zip(&measured.squares) {
            let trace: f64 = diagonal.iter().sum();
            let scatter = dot(diagonal, diagonal) - trace * trace / side;
            squares += trace * trace;
            variances.push(scatter.max(by_rows * (own * side / energy).powi(later)));
        }
        let total: f64 = variances.iter().sum();
        let expected = total * noise.restoring(self.rest.spikes.count());
        let law = MeanSquare::new(2.0 * dot(&variances, &variances) / (total * total));
        law.score((squares.sqrt() - excused).max(0.0).powi(2) / expected)
    }

    /// Collective: the same for the sum over the triangles of a matrix, as some `probes` x with E x xᵀ = I
    /// show it. `pause` is called before each pass.
    pub(super) fn triangle_score(
        &self,
        data: &mut dyn Data,
        (probes, excused): (&Vectors, f64),
        mut pause: impl FnMut(&mut dyn Data) -> Result<(), Error>,
    ) -> Result<f64, Error> {
        let (NoisyRest { noise, spikes }, mut walks) = (self.rest, probes.clone());
        for _ in 0..3 {
            pause(data)?;
            let mut stayed = std::mem::take(&mut walks);
            Deflated { operator: data, spikes, missing: noise.model.missing }
                .apply(&stayed, &mut walks)?;
            for (diagonal, (walk, stayed)) in
                self.cells.iter().cycle().zip(walks.iter_mut().zip(stayed.iter_mut()))
            {
                multiply(stayed, diagonal);
                add_scaled(walk, -1.0, stayed);
            }
        }
        let mut at_corners = vec![0.0; self.rest.n()];
        for (x, walk) in probes.iter().zip(walks.iter()) {
            izip!(&mut at_corners, x, walk).for_each(|(sum, x, walk)| *sum += x * walk);
        }
        tensor_core::scale(&mut at_corners, (probes.count() as f64).recip());
        let sum: f64 = at_corners.iter().sum();
        // Each triangle is counted at its three corners.
        let variance = 3.0 * (dot(&at_corners, &at_corners) - sum * sum / noise.side as f64);
        Ok((sum.abs() - excused.powi(3)) / (variance * noise.restoring(spikes.count())).sqrt())
    }
}
