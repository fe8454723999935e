//! One pass over R = X - Σ β u^⊗k, which is formed a chunk at a time and never kept.

use std::ops::Range;

use bytemuck::cast_slice_mut;
use pulp::{Simd, WithSimd};
use rayon::prelude::*;

use crate::{
    Columns, Element, Error, Instructions, Monomials, Run, Spikes, Tensor, Vectors, add_scaled,
    contraction::PARALLEL_WORK,
    factorial,
    leftover::{Leftover, ROWS},
    ranges::{cut, pieces},
    rows::Block,
    simd::Aligned,
    tensor::with_rows,
};

/// Enough tasks for any node's threads, and few enough that their results take little memory.
const TASKS: usize = 64;
/// Tasks and panels are whole numbers of this many columns.
const CHUNK: usize = 512;
/// The monomials and sums that are held at once: a part of L2.
const PANEL_VALUES: usize = 1 << 15;

/// What is left of a tensor once some spikes are taken out.
#[derive(Debug, Clone, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Residual {
    /// For each spike u, `D_i = Σ_m R[i,m]² w_m(u)²`: the variance of R[u^(k-1)]_i, were R noise.
    pub variances: Vectors,
    /// The diagonal of R's Gram matrix; see [`Tensor::apply_gram`].
    pub gram_diagonal: Vec<f64>,
    /// The size of the largest folded entry in each row.
    pub peaks: Vec<f64>,
    /// The part of the [`energy`](Self::energy) in cells with a repeated index. It is measured only
    /// where there are no spikes.
    pub repeated: f64,
}

impl Residual {
    /// The sum of the squares of R, symmetrised in all modes but the first.
    pub fn energy(&self) -> f64 {
        self.gram_diagonal.iter().sum()
    }
}

impl Tensor<'_> {
    /// Measures what `spikes` leave of the tensor.
    pub fn residual(&mut self, spikes: &Spikes) -> Result<Residual, Error> {
        Ok(self.residual_and_images(spikes, &Vectors::new(self.shape().n()))?.0)
    }

    /// The [`residual`](Self::residual), and in the same pass the images of `vectors` under the whole
    /// tensor. Those agree with [`apply`](crate::Operator::apply) to rounding.
    pub fn residual_and_images(
        &mut self,
        spikes: &Spikes,
        vectors: &Vectors,
    ) -> Result<(Residual, Vectors), Error> {
        let n = self.shape().n();
        assert_eq!(vectors.dim(), n, "vectors of the wrong length");
        let all = Vectors::from_rows(n, spikes.vectors.iter().chain(vectors.iter()));
        let weighted = all.count();
        // One sum over the ranks carries all the results.
        let mut values = vec![0.0; (weighted + 2) * n + 1];
        self.analyse(&mut values, |tensor, values| {
            let Tensor { columns, instructions, rows, .. } = tensor;
            let monomials = Monomials::new(columns, &all, 0..weighted);
            let pass = Pass { columns, spikes, monomials, weighted };
            with_rows!(rows, rows => rows.visit(|block| pass.add_block(*instructions, block, values)))
        })?;
        let repeated = values.pop().unwrap_or_default();
        let peaks = values.split_off((weighted + 1) * n);
        let gram_diagonal = values.split_off(weighted * n);
        let images = Vectors::from_flat(n, values.split_off(spikes.count() * n));
        let variances = Vectors::from_flat(n, values);
        Ok((Residual { variances, gram_diagonal, peaks, repeated }, images))
    }
}

struct Pass<'a> {
    columns: &'a Columns,
    spikes: &'a Spikes,
    /// Those of the spikes and then of the vectors, and how many these are together.
    monomials: Monomials<'a, f64>,
    weighted: usize,
}

impl Pass<'_> {
    /// Adds to the variances, images, diagonal, peaks and repeated cells' energy in `values`.
    fn add_block<T: Element>(
        &self,
        instructions: Instructions,
        block: Block<'_, T>,
        values: &mut [f64],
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

        let n = self.columns.n();
        let (variances, rest) = values.split_at_mut(self.weighted * n);
        let (diagonal, rest) = rest.split_at_mut(n);
        let (peaks, repeated) = rest.split_at_mut(n);
        for part in parts {
            for (all, part) in variances.chunks_mut(n).zip(part.variances.iter()) {
                add_scaled(&mut all[block.rows()], 1.0, part);
            }
            add_scaled(diagonal, 1.0, &part.gram_diagonal);
            for (peak, squared) in peaks[block.rows()].iter_mut().zip(part.peaks) {
                *peak = peak.max(squared.sqrt());
            }
            repeated[0] += part.repeated;
        }
    }
}

/// Some columns of a block. In its output, the variances and the squared peaks are those of the
/// block's rows alone, and the images follow the variances.
struct Segment<'a, T> {
    pass: &'a Pass<'a>,
    block: Block<'a, T>,
    columns: Range<usize>,
}

impl<T: Element> WithSimd for Segment<'_, T> {
    type Output = Residual;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Residual {
        let Self { pass: Pass { columns, spikes, monomials, weighted }, block, .. } = self;
        let (count, height) = (spikes.count(), block.rows().len());
        let mut sums = Residual {
            variances: Vectors::zeros(height, *weighted),
            gram_diagonal: vec![0.0; columns.n()],
            peaks: vec![0.0; height],
            repeated: 0.0,
        };
        let buffers = count + weighted + 2 + if spikes.hollow { ROWS } else { 0 };
        let panels = (buffers * self.columns.len()).div_ceil(PANEL_VALUES);
        let mut scratch = Aligned::default();
        let (mut factors, mut lane_sums) =
            (vec![[0.0; ROWS]; count], vec![[simd.splat_f64s(0.0); ROWS]; *weighted]);
        for chunk in cut(self.columns, panels, CHUNK) {
            let width = chunk.len();
            let (folded, rest) = scratch.take(buffers * width).split_at_mut(count * width);
            let (weights, rest) = rest.split_at_mut(weighted * width);
            let (cells, rest) = rest.split_at_mut(width);
            let (column_sums, kept) = rest.split_at_mut(width);
            column_sums.fill(0.0);
            kept.fill(1.0);
            columns.fill_orderings(chunk.start, cells);
            monomials.fill(simd, 0..*weighted, chunk.start, 1, cast_slice_mut(weights));
            for (folded, weights) in folded.chunks_mut(width).zip(weights.chunks_mut(width)) {
                for ((sum, w), cells) in folded.iter_mut().zip(weights).zip(&*cells) {
                    (*sum, *w) = (*w * cells, *w * *w);
                }
            }
            let runs: Vec<Run> = columns.runs(chunk.clone()).collect();

            // A short tile is filled up with rows that hold nothing.
            let zeros = vec![T::zeroed(); width];
            for tile in pieces(block.rows(), ROWS) {
                let mut rows = [&zeros[..]; ROWS];
                factors.fill([0.0; ROWS]);
                lane_sums.fill([simd.splat_f64s(0.0); ROWS]);
                for (r, row) in tile.clone().enumerate() {
                    rows[r] = &block.row(row)[chunk.clone()];
                    factors
                        .iter_mut()
                        .zip(spikes.iter())
                        .for_each(|(f, (beta, u))| f[r] = -beta * u[row]);
                }
                mark_repeats(kept, tile.clone(), &runs, 0.0);
                let ahead = ROWS * block.stride();
                let leftover = Leftover { rows, ahead, factors: &factors, folded, weights, kept };
                let peaks = leftover.square(simd, column_sums, &mut lane_sums);
                mark_repeats(kept, tile.clone(), &runs, 1.0);
                for (r, place) in tile.map(|row| row - block.rows().start).enumerate() {
                    sums.peaks[place] = sums.peaks[place].max(peaks[r]);
                    for (all, lane_sums) in sums.variances.iter_mut().zip(&lane_sums) {
                        all[place] += simd.reduce_sum_f64s(lane_sums[r]);
                    }
                }
            }

            // A column's energy is the sum of its squares over the cells that it holds.
            column_sums.iter_mut().zip(&*cells).for_each(|(sum, cells)| *sum /= cells);
            let share = (columns.degree() as f64).recip();
            for run in &runs {
                let energies = &column_sums[run.columns.start - chunk.start..][..run.columns.len()];
                // It goes in equal parts to the column's indices.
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
fn repeated_energy<T: Element>(block: Block<'_, T>, runs: &[Run], energies: &[f64]) -> f64 {
    let mut energy: f64 = repeats(None, runs).flat_map(|columns| &energies[columns]).sum();
    // In the other columns, they lie in the rows of the column's own indices.
    for Run { prefix, columns, tails } in runs.iter().filter(|run| !has_repeat(&run.prefix)) {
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
fn mark_repeats(marks: &mut [f64], tile: Range<usize>, runs: &[Run], mark: f64) {
    for (row, marks) in tile.zip(marks.chunks_mut((marks.len() / ROWS).max(1))) {
        repeats(Some(row), runs).for_each(|columns| marks[columns].fill(mark));
    }
}

/// The columns of `runs`, counted from their first, whose tuples repeat an index or hold `row`.
fn repeats(row: Option<usize>, runs: &[Run]) -> impl Iterator<Item = Range<usize>> {
    runs.iter().flat_map(move |Run { prefix, columns, tails }| {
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
