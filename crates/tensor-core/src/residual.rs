//! One pass over R = X - Σ β u^⊗k, which is formed a chunk at a time and never kept.

use std::ops::Range;

use bytemuck::cast_slice_mut;
use pulp::{Simd, WithSimd};
use rayon::prelude::*;

use crate::{
    Columns, Element, Error, Instructions, Monomials, Run, Spikes, Tensor, Vectors, add_scaled,
    contraction::{PARALLEL_WORK, pieces},
    rows::Block,
    simd::{Aligned, prefetch},
    tensor::with_rows,
};

/// Enough tasks for any node's threads, and few enough that their results take little memory.
const TASKS: usize = 64;
/// The columns that are held at once.
const CHUNK: usize = 512;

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
        let (n, count) = (self.shape().n(), spikes.count());
        // One sum over the ranks carries all the results.
        let mut values = vec![0.0; (count + 2) * n + 1];
        self.analyse(&mut values, |tensor, values| {
            let Tensor { columns, instructions, rows, .. } = tensor;
            let monomials = Monomials::new(columns, &spikes.vectors);
            let pass = Pass { columns, spikes, monomials, instructions: *instructions };
            with_rows!(rows, rows => rows.visit(|block| pass.add_block(block, values)))
        })?;
        let repeated = values.pop().unwrap_or_default();
        let peaks = values.split_off((count + 1) * n);
        let gram_diagonal = values.split_off(count * n);
        Ok(Residual { variances: Vectors::from_flat(n, values), gram_diagonal, peaks, repeated })
    }
}

struct Pass<'a> {
    columns: &'a Columns,
    spikes: &'a Spikes,
    monomials: Monomials<'a, f64>,
    instructions: Instructions,
}

impl Pass<'_> {
    /// Adds to the variances, the diagonal, the peaks and the repeated cells' energy in `values`.
    fn add_block<T: Element>(&self, block: Block<'_, T>, values: &mut [f64]) {
        let width = (block.stride() / TASKS + 1).next_multiple_of(CHUNK);
        let segments: Vec<_> = pieces(0..block.stride(), width).collect();
        let per_task = PARALLEL_WORK.div_ceil(4 * width * block.rows().len());
        let sum = |columns| self.instructions.dispatch(Segment { pass: self, block, columns });
        let parts: Vec<_> = segments.into_par_iter().with_min_len(per_task).map(sum).collect();

        let n = self.columns.n();
        let (variances, rest) = values.split_at_mut(self.spikes.count() * n);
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

    /// The share of one segment of a block. Its variances and squared peaks are those of the
    /// block's rows alone.
    #[inline(always)]
    fn sum<T: Element, S: Simd>(
        &self,
        simd: S,
        block: Block<'_, T>,
        segment: Range<usize>,
    ) -> Residual {
        let count = self.spikes.count();
        let mut sums = Residual {
            variances: Vectors::zeros(block.rows().len(), count),
            gram_diagonal: vec![0.0; self.columns.n()],
            peaks: vec![0.0; block.rows().len()],
            repeated: 0.0,
        };
        let mut scratch = Aligned::default();
        let (folded, rest) =
            scratch.take::<f64>((2 * count + 2) * CHUNK).split_at_mut(count * CHUNK);
        let (squared, rest) = rest.split_at_mut(count * CHUNK);
        let (left, column_sums) = rest.split_at_mut(CHUNK);
        for chunk in pieces(segment, CHUNK) {
            let mut cells = [0.0; CHUNK];
            column_sums.fill(0.0);
            self.columns.fill_orderings(chunk.start, &mut cells);
            self.monomials.fill(simd, 0..count, chunk.start, 1, cast_slice_mut(folded));
            for (folded, squared) in folded.chunks_mut(CHUNK).zip(squared.chunks_mut(CHUNK)) {
                for ((w, square), cells) in folded.iter_mut().zip(squared).zip(cells) {
                    (*w, *square) = (*w * cells, *w * *w);
                }
            }
            let runs: Vec<Run> = self.columns.runs(chunk.clone()).collect();

            let left = &mut left[..chunk.len()];

            for (place, row) in block.rows().enumerate() {
                let entries = &block.row(row)[chunk.clone()];
                left.iter_mut().zip(entries).for_each(|(left, &entry)| *left = entry.into());
                prefetch(&block.row((row + 1).min(block.rows().end - 1))[chunk.clone()]);
                if count == 0 {
                    for columns in repeats(row, &runs) {
                        sums.repeated += columns.map(|m| left[m] * left[m] / cells[m]).sum::<f64>();
                    }
                }
                for ((strength, u), folded) in self.spikes.iter().zip(folded.chunks(CHUNK)) {
                    add_scaled(left, -strength * u[row], folded);
                }
                if self.spikes.hollow {
                    repeats(row, &runs).for_each(|columns| left[columns].fill(0.0));
                }
                // Numbers that are not negative are ordered as their bits, which vectorises.
                let mut peak = sums.peaks[place].to_bits();
                for (left, sum) in left.iter_mut().zip(&mut *column_sums) {
                    *left *= *left;
                    *sum += *left;
                    peak = peak.max(left.to_bits());
                }
                sums.peaks[place] = f64::from_bits(peak);
                for (variances, squared) in sums.variances.iter_mut().zip(squared.chunks(CHUNK)) {
                    variances[place] += self.instructions.dot(left, squared);
                }
            }

            // Each column's energy goes in equal parts to its indices.
            let degree = self.columns.degree() as f64;
            for run in &runs {
                let columns = run.columns.start - chunk.start..run.columns.end - chunk.start;
                let mut total = 0.0;
                for (column, last) in columns.zip(run.tails.clone()) {
                    let part = column_sums[column] / (cells[column] * degree);
                    sums.gram_diagonal[last] += part;
                    total += part;
                }
                run.prefix.iter().for_each(|&j| sums.gram_diagonal[j] += total);
            }
        }
        sums
    }
}

struct Segment<'a, T> {
    pass: &'a Pass<'a>,
    block: Block<'a, T>,
    columns: Range<usize>,
}

impl<T: Element> WithSimd for Segment<'_, T> {
    type Output = Residual;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Residual {
        self.pass.sum(simd, self.block, self.columns)
    }
}

/// The columns of `runs`, counted from their first, whose cells in `row` have a repeated index.
fn repeats(row: usize, runs: &[Run]) -> impl Iterator<Item = Range<usize>> {
    runs.iter().flat_map(move |Run { prefix, columns, tails }| {
        let start = columns.start - runs[0].columns.start;
        let ending_in = |last: usize| {
            let column = tails.contains(&last).then(|| start + last - tails.start);
            column.map(|column| column..column + 1)
        };
        if prefix.contains(&row) || prefix.windows(2).any(|pair| pair[0] == pair[1]) {
            [Some(start..start + columns.len()), None]
        } else {
            [prefix.last().and_then(|&j| ending_in(j)), ending_in(row)]
        }
        .into_iter()
        .flatten()
    })
}
