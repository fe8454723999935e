//! One pass over R = X - Σ β u^⊗k, which is formed a chunk at a time and never kept.

use std::{array::from_fn, ops::Range};

use bytemuck::{cast_slice, cast_slice_mut};
use pulp::{Simd, WithSimd};
use rayon::prelude::*;

use crate::{
    Columns, Element, Error, Instructions, Monomials, Run, Spikes, Tensor, Vectors, add_scaled,
    contraction::PARALLEL_WORK,
    factorial,
    ranges::pieces,
    rows::Block,
    shape::ROW_ALIGNMENT,
    simd::{Aligned, CACHE_LINE, prefetch_line},
    tensor::with_rows,
};

/// Enough tasks for any node's threads, and few enough that their results take little memory.
const TASKS: usize = 64;
/// The columns that are held at once.
const CHUNK: usize = 512;
/// How far ahead, in the chunks of the rows that follow, bytes are prefetched.
const AHEAD_BYTES: usize = 8192;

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
            let monomials = Monomials::new(columns, &spikes.vectors, 0..count);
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
        let parts: Vec<_> = segments
            .into_par_iter()
            .with_min_len(per_task)
            .with_max_len(per_task)
            .map(sum)
            .collect();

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
}

/// Some columns of a block. In its output, the variances and the squared peaks are those of the
/// block's rows alone.
struct Segment<'a, T> {
    pass: &'a Pass<'a>,
    block: Block<'a, T>,
    columns: Range<usize>,
}

impl<T: Element> WithSimd for Segment<'_, T> {
    type Output = Residual;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Residual {
        let Self { pass: Pass { columns, spikes, monomials, instructions }, block, .. } = self;
        let (count, ahead) = (spikes.count(), AHEAD_BYTES / (CHUNK * size_of::<T>()));
        let mut sums = Residual {
            variances: Vectors::zeros(block.rows().len(), count),
            gram_diagonal: vec![0.0; columns.n()],
            peaks: vec![0.0; block.rows().len()],
            repeated: 0.0,
        };
        let mut scratch = Aligned::default();
        let (folded, rest) = scratch.take((2 * count + 4) * CHUNK).split_at_mut(count * CHUNK);
        let (squared, rest) = rest.split_at_mut(count * CHUNK);
        let [cells, kept, squares, column_sums] = rest.as_chunks_mut::<CHUNK>().0 else {
            unreachable!()
        };
        let mut factors = vec![0.0; count];
        kept.fill(1.0);
        for chunk in pieces(self.columns, CHUNK) {
            column_sums.fill(0.0);
            columns.fill_orderings(chunk.start, cells);
            monomials.fill(simd, 0..count, chunk.start, 1, cast_slice_mut(folded));
            for (folded, squared) in folded.chunks_mut(CHUNK).zip(squared.chunks_mut(CHUNK)) {
                for ((w, square), cells) in folded.iter_mut().zip(squared).zip(&*cells) {
                    (*w, *square) = (*w * cells, *w * *w);
                }
            }
            let runs: Vec<Run> = columns.runs(chunk.clone()).collect();

            for (place, row) in block.rows().enumerate() {
                factors
                    .iter_mut()
                    .zip(spikes.iter())
                    .for_each(|(f, (beta, u))| *f = -beta * u[row]);
                if spikes.hollow {
                    kept.fill(1.0);
                    repeats(Some(row), &runs).for_each(|columns| kept[columns].fill(0.0));
                }
                let piece = Piece {
                    entries: &block.row(row)[chunk.clone()],
                    upcoming: &block.row((row + ahead).min(block.rows().end - 1))[chunk.clone()],
                    factors: &factors,
                    folded,
                    kept,
                };
                sums.peaks[place] = piece.square(simd, squares, column_sums).max(sums.peaks[place]);
                for (variances, squared) in sums.variances.iter_mut().zip(squared.chunks(CHUNK)) {
                    variances[place] += instructions.dot(&squares[..chunk.len()], squared);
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

/// A chunk of one row, and what the spikes put there.
struct Piece<'a, T> {
    entries: &'a [T],
    upcoming: &'a [T],
    /// -β u_i for each spike.
    factors: &'a [f64],
    /// The fold of u^⊗(k-1), in a chunk for each spike.
    folded: &'a [f64],
    /// 0 for the entries that are missing, and otherwise 1.
    kept: &'a [f64],
}

impl<T: Element> Piece<'_, T> {
    /// Writes the `squares` of what is left, adds them to `sums`, and returns the largest.
    #[inline(always)]
    fn square<S: Simd>(&self, simd: S, squares: &mut [f64], sums: &mut [f64]) -> f64 {
        let mut peak = simd.splat_f64s(0.0);
        let groups = self.entries.as_chunks::<ROW_ALIGNMENT>().0.iter();
        for (number, entries) in groups.enumerate() {
            let group = number * ROW_ALIGNMENT..(number + 1) * ROW_ALIGNMENT;
            self.upcoming[group.clone()]
                .iter()
                .step_by(CACHE_LINE / size_of::<T>())
                .for_each(|x| prefetch_line(x));
            let mut left: [f64; ROW_ALIGNMENT] = from_fn(|i| entries[i].into());
            let left: &mut [S::f64s] = cast_slice_mut(&mut left);
            for (&factor, folded) in self.factors.iter().zip(self.folded.chunks_exact(CHUNK)) {
                for (left, &w) in left.iter_mut().zip(cast_slice(&folded[group.clone()])) {
                    *left = simd.mul_add_e_f64s(simd.splat_f64s(factor), w, *left);
                }
            }
            let kept: &[S::f64s] = cast_slice(&self.kept[group.clone()]);
            let squares: &mut [S::f64s] = cast_slice_mut(&mut squares[group.clone()]);
            let sums: &mut [S::f64s] = cast_slice_mut(&mut sums[group]);
            for (i, &left) in left.iter().enumerate() {
                squares[i] = simd.mul_f64s(simd.mul_f64s(left, kept[i]), left);
                sums[i] = simd.add_f64s(sums[i], squares[i]);
                peak = simd.max_f64s(peak, squares[i]);
            }
        }
        simd.reduce_max_f64s(peak)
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
