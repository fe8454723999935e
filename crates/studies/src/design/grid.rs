//! The cells over which a design is repeated.

use serde::Serialize;

use crate::{Error, error::require};

/// One point of a grid.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Cell {
    /// The side of the tensor.
    pub n: u64,
    /// A factor of every strength.
    pub sweep: f64,
    /// <u₀,v> for the first spike, before the design's power of n.
    pub overlap: Option<f64>,
    /// The budget of steps.
    pub max_iter: usize,
}

/// The values whose every combination is a [`Cell`].
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Grid {
    /// The sides.
    pub n: Vec<u64>,
    /// The factors of the strengths.
    pub sweep: Vec<f64>,
    /// The overlaps of the start; none, to start as the design says.
    pub overlap: Vec<f64>,
    /// The budgets of steps.
    pub max_iter: Vec<usize>,
}

impl Grid {
    /// The most cells: every rank keeps a tally for each, and each checkpoint holds them all.
    pub const MAX_CELLS: usize = 100_000;

    /// The grid in which only n varies, with the design's own strengths and 100 steps.
    pub fn over_n(n: impl Into<Vec<u64>>) -> Self {
        Self { n: n.into(), sweep: vec![1.0], overlap: Vec::new(), max_iter: vec![100] }
    }

    /// The cells, with n changing slowest and the budget fastest.
    pub fn cells(&self) -> Result<Vec<Cell>, Error> {
        let mut overlaps: Vec<_> = self.overlap.iter().copied().map(Some).collect();
        overlaps.resize(overlaps.len().max(1), None);
        let axes = [
            ("n", self.n.clone()),
            ("sweep", self.sweep.iter().map(|&sweep| bits(sweep)).collect()),
            ("overlap", overlaps.iter().map(|overlap| overlap.map_or(0, bits)).collect()),
            ("max_iter", self.max_iter.iter().map(|&steps| steps as u64).collect()),
        ];
        let (mut count, most) = (1, Self::MAX_CELLS);
        for (name, mut values) in axes {
            count *= values.len();
            let reason = format_args!("a grid has from 1 to {most} cells: give fewer values");
            require((1..=most).contains(&count), name, reason)?;
            values.sort_unstable();
            require(values.is_sorted_by(|a, b| a < b), name, "give each value once")?;
        }
        let mut cells = Vec::with_capacity(count);
        for &n in &self.n {
            for &sweep in &self.sweep {
                for &overlap in &overlaps {
                    let cell = |&max_iter| Cell { n, sweep, overlap, max_iter };
                    cells.extend(self.max_iter.iter().map(cell));
                }
            }
        }
        Ok(cells)
    }
}

/// The bits of a number, with both zeros alike.
pub(crate) fn bits(value: f64) -> u64 {
    (value + 0.0).to_bits()
}
