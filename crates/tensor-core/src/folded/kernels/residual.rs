//! One pass over R = X ∘ d^⊗k - Σ β u^⊗k, which is formed a chunk at a time and never kept.

mod kernel;

use std::ops::Range;

use bytemuck::cast_slice_mut;
use pulp::{Simd, WithSimd};
use rayon::prelude::*;

use self::kernel::{ROWS, Tile};
use super::{contraction::PARALLEL_WORK, monomials::Monomials, simd::Aligned};
use crate::{
    ColumnRun, Columns, Element, Instructions, Missing, Residual, Vectors, add_scaled, factorial,
    folded::{
        ranges::{cut, pieces},
        streaming::Block,
    },
};

/// Enough tasks for any node's threads, and few enough that their results take little memory.
const TASKS: usize = 64;
/// Tasks and panels are whole numbers of this many columns.
const CHUNK: usize = 512;
/// The monomials and sums that are held at once: a part of L2.
const PANEL_VALUES: usize = 1 << 15;

pub(crate) struct ResidualPass<'a> {
    columns: &'a Columns,
    strengths: &'a [f64],
    /// The spikes' vectors, and after them the scales d.
    vectors: &'a Vectors,
    missing: Missing,
    monomials: Monomials<'a, f64>,
}

impl<'a> ResidualPass<'a> {
    pub(crate) fn new(
        columns: &'a Columns,
        strengths: &'a [f64],
        vectors: &'a Vectors,
        missing: Missing,
    ) -> Self {
        let monomials = Monomials::new(columns, vectors, 0..vectors.count());
        Self { columns, strengths, vectors, missing, monomials }
    }

    /// Adds the rows of `block` to `sums`.
    pub(crate) fn add_block<T: Element>(
        &self,
        instructions: Instructions,
        block: Block<'_, T>,
        sums: &mut Residual,
    ) {
        let width = (block.stride() / TASKS + 1).next_multiple_of(CHUNK);
        let segments: Vec<_> = pieces(0..block.stride(), width).collect();
        let per_task = PARALLEL_WORK.div_ceil(4 * width * block.rows().len());
        let sum = |columns| instructions.dispatch(Segment { pass: self, block, columns });
        let parts: Vec<_> = segments
            .into_par_iter()
            .with_min_len(per_task)
            .with_max_len(per_task)
            .map(sum)
            .collect();

        for part in parts {
            for (all, part) in sums.variances.iter_mut().zip(part.variances.iter()) {
                add_scaled(&mut all[block.rows()], 1.0, part);
            }
            add_scaled(&mut sums.gram_diagonal, 1.0, &part.gram_diagonal);
            add_scaled(&mut sums.squares[block.rows()], 1.0, &part.squares);
            add_scaled(&mut sums.fourth_powers[block.rows()], 1.0, &part.fourth_powers);
            for (peak, squared) in sums.peaks[block.rows()].iter_mut().zip(part.peaks) {
                *peak = peak.max(squared.sqrt());
            }
            sums.repeated += part.repeated;
        }
    }
}

/// Some columns of a block. In its output, the sums over rows are those of the block's rows alone,
/// and the peaks are squared.
struct Segment<'a, T> {
    pass: &'a ResidualPass<'a>,
    block: Block<'a, T>,
    columns: Range<usize>,
}

impl<T: Element> WithSimd for Segment<'_, T> {
    type Output = Residual;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Residual {
        let Self {
            pass: ResidualPass { columns, strengths, vectors, missing, monomials },
            block,
            ..
        } = self;
        let (count, height) = (strengths.len(), block.rows().len());
        let mut sums =
            Residual { gram_diagonal: vec![0.0; columns.n()], ..Residual::zeros(height, count) };
        let buffers = 2 * count + 3 + if *missing == Missing::Repeated { ROWS } else { 0 };
        let panels = (buffers * self.columns.len()).div_ceil(PANEL_VALUES);
        let mut scratch = Aligned::default();
        let (mut factors, mut lane_sums) =
            (vec![[0.0; ROWS]; count], vec![[simd.splat_f64s(0.0); ROWS]; count]);
        for chunk in cut(self.columns, panels, CHUNK) {
            let width = chunk.len();
            let (folded, rest) = scratch.take(buffers * width).split_at_mut(count * width);
            let (weights, rest) = rest.split_at_mut((count + 1) * width);
            let (cells, rest) = rest.split_at_mut(width);
            let (column_sums, kept) = rest.split_at_mut(width);
            column_sums.fill(0.0);
            kept.fill(1.0);
            columns.fill_orderings(chunk.start, cells);
            monomials.fill(simd, 0..count + 1, chunk.start, 1, cast_slice_mut(weights));
            let (weights, scales) = weights.split_at_mut(count * width);
            for (scale, cells) in scales.iter_mut().zip(&mut *cells) {
                // The padding has no cells, and its monomials are zero.
                *cells = cells.max(1.0).sqrt();
                *scale /= *cells;
            }
            for (folded, weights) in folded.chunks_mut(width).zip(weights.chunks_mut(width)) {
                for ((entry, w), root) in folded.iter_mut().zip(weights).zip(&*cells) {
                    *entry = *w * root;
                    *w = *entry * *entry;
                }
            }
            let runs: Vec<ColumnRun> = columns.runs(chunk.clone()).collect();

            // A short tile is filled up with rows that hold nothing.
            let zeros = vec![T::zeroed(); width];
            for tile in pieces(block.rows(), ROWS) {
                let (mut rows, mut row_scales) = ([&zeros[..]; ROWS], [0.0; ROWS]);
                factors.fill([0.0; ROWS]);
                lane_sums.fill([simd.splat_f64s(0.0); ROWS]);
                for (r, row) in tile.clone().enumerate() {
                    rows[r] = &block.row(row)[chunk.clone()];
                    row_scales[r] = vectors[count][row];
                    factors
                        .iter_mut()
                        .zip(strengths.iter().zip(vectors.iter()))
                        .for_each(|(f, (beta, u))| f[r] = -beta * u[row]);
                }
                mark_repeats(kept, tile.clone(), &runs, 0.0);
                let ahead = ROWS * block.stride();
                let residual = Tile {
                    rows,
                    ahead,
                    row_scales,
                    scales,
                    factors: &factors,
                    folded,
                    weights,
                    kept,
                };
                let [squares, fourth_powers, peaks] =
                    residual.square(simd, column_sums, &mut lane_sums);
                mark_repeats(kept, tile.clone(), &runs, 1.0);
                for (r, place) in tile.map(|row| row - block.rows().start).enumerate() {
                    sums.squares[place] += squares[r];
                    sums.fourth_powers[place] += fourth_powers[r];
                    sums.peaks[place] = sums.peaks[place].max(peaks[r]);
                    for (all, lane_sums) in sums.variances.iter_mut().zip(&lane_sums) {
                        all[place] += simd.reduce_sum_f64s(lane_sums[r]);
                    }
                }
            }

            let share = (columns.degree() as f64).recip();
            for run in &runs {
                let energies = &column_sums[run.columns.start - chunk.start..][..run.columns.len()];
                // A column's energy goes in equal parts to its indices.
                add_scaled(&mut sums.gram_diagonal[run.tails.clone()], share, energies);
                let total = share * energies.iter().sum::<f64>();
                run.prefix.iter().for_each(|&j| sums.gram_diagonal[j] += total);
            }
            if count == 0 {
                sums.repeated += repeated_energy(block, &runs, column_sums);
            }
        }
        sums
    }
}

/// The energy of the cells with a repeated index in the columns of `runs`, whose `energies` over all
/// the rows of `block` are given.
fn repeated_energy<T: Element>(block: Block<'_, T>, runs: &[ColumnRun], energies: &[f64]) -> f64 {
    let mut energy: f64 = repeats(None, runs).flat_map(|columns| &energies[columns]).sum();
    // In the other columns, they lie in the rows of the column's own indices.
    for ColumnRun { prefix, columns, tails } in runs.iter().filter(|run| !has_repeat(&run.prefix)) {
        let skipped = usize::from(prefix.last() == Some(&tails.start));
        let mut squares = 0.0;
        for (column, last) in columns.clone().zip(tails.clone()).skip(skipped) {
            let rows = prefix.iter().chain([&last]).filter(|row| block.rows().contains(row));
            squares += rows.map(|&row| block.row(row)[column].into().powi(2)).sum::<f64>();
        }
        energy += squares / factorial(prefix.len() + 1) as f64;
    }
    energy
}

/// Writes `mark` at the cells with a repeated index, in a tile's `marks` if it has any.
fn mark_repeats(marks: &mut [f64], tile: Range<usize>, runs: &[ColumnRun], mark: f64) {
    for (row, marks) in tile.zip(marks.chunks_mut((marks.len() / ROWS).max(1))) {
        repeats(Some(row), runs).for_each(|columns| marks[columns].fill(mark));
    }
}

/// The columns of `runs`, counted from their first, whose tuples repeat an index or hold `row`.
fn repeats(row: Option<usize>, runs: &[ColumnRun]) -> impl Iterator<Item = Range<usize>> {
    runs.iter().flat_map(move |ColumnRun { prefix, columns, tails }| {
        let start = columns.start - runs[0].columns.start;
        let ending_in = |last: usize| {
            let column = tails.contains(&last).then(|| start + last - tails.start);
            column.map(|column| column..column + 1)
        };
        if row.is_some_and(|row| prefix.contains(&row)) || has_repeat(prefix) {
            [Some(start..start + columns.len()), None]
        } else {
            [prefix.last().and_then(|&j| ending_in(j)), row.and_then(ending_in)]
        }
        .into_iter()
        .flatten()
    })
}

fn has_repeat(sorted: &[usize]) -> bool {
    sorted.windows(2).any(|pair| pair[0] == pair[1])
}
