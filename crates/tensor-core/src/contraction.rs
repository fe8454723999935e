//! The contraction of a block of rows, cut into tasks for the threads.

use std::ops::Range;

use itertools::iproduct;
use rayon::prelude::*;

use crate::{
    Element, Instructions, Monomials, Vectors,
    kernel::{CHUNK, Product, Scratch, TILE_ROWS},
    rows::Block,
};

/// The most rows and vectors of one task: their running sums then fit in L2.
const TASK_ROWS: usize = 192;
const TASK_VECTORS: usize = 32;
/// The vectors whose partial sums are held at once.
const BATCH_VECTORS: usize = 2 * TASK_VECTORS;
/// A segment is long enough for the hardware's prefetcher, and there are few enough of them that
/// a batch's partial sums are small beside the rows.
const MIN_SEGMENT: usize = 16 * CHUNK;
const MAX_SEGMENTS: usize = 64;
/// Below this many multiplications, waking a second thread takes longer than the work.
pub(crate) const PARALLEL_WORK: usize = 1 << 20;
/// Loading an entry from beyond L2 takes as long as this many multiplications.
const LOAD_COST: usize = 3;

/// Cuts a range into pieces of at most `size`.
pub(crate) fn pieces(
    range: Range<usize>,
    size: usize,
) -> impl ExactSizeIterator<Item = Range<usize>> + Clone {
    range.clone().step_by(size).map(move |start| start..range.end.min(start + size))
}

/// Cuts a row into segments. They depend on its length alone, which fixes the order of its sum.
fn segments(stride: usize) -> impl ExactSizeIterator<Item = Range<usize>> + Clone {
    pieces(0..stride, stride.div_ceil(MAX_SEGMENTS).max(MIN_SEGMENT).next_multiple_of(CHUNK))
}

/// Adds `Σ_m block[i][m] · w_m(u_b)` to `images[b][i]`, for each row i of the block.
pub(crate) fn contract<T: Element>(
    instructions: Instructions,
    block: Block<'_, T>,
    monomials: &Monomials<'_, T>,
    images: &mut Vectors,
) {
    for vectors in pieces(0..monomials.count(), BATCH_VECTORS) {
        contract_batch(instructions, block, monomials, vectors, images);
    }
}

fn contract_batch<T: Element>(
    instructions: Instructions,
    block: Block<'_, T>,
    monomials: &Monomials<'_, T>,
    vectors: Range<usize>,
    images: &mut Vectors,
) {
    let parallel = block.entries() * (LOAD_COST + vectors.len()) >= PARALLEL_WORK;
    let (segments, groups) = (segments(block.stride()), pieces(vectors, TASK_VECTORS));
    // Rows are cut only as far as they must be: each cut forms the monomials once more.
    let wanted = if parallel { 2 * rayon::current_num_threads() } else { 1 };
    let cuts = wanted.div_ceil(segments.len() * groups.len().max(1));
    let height = block.rows().len();
    let height = height.div_ceil(cuts.max(height.div_ceil(TASK_ROWS))).next_multiple_of(TILE_ROWS);
    let tasks: Vec<_> = iproduct!(pieces(block.rows(), height), segments, groups).collect();

    let run = |scratch: &mut Scratch<T>, (rows, columns, vectors)| {
        let block = block.narrow(rows);
        instructions.0.dispatch(Product { block, columns, monomials, vectors, scratch })
    };
    let sums: Vec<_> = if parallel {
        tasks.par_iter().cloned().map_init(Scratch::new, run).collect()
    } else {
        let mut scratch = Scratch::new();
        tasks.iter().map(|task| run(&mut scratch, task.clone())).collect()
    };
    for ((rows, _, vectors), sums) in tasks.into_iter().zip(sums) {
        for ((row, vector), sum) in iproduct!(rows, vectors).zip(sums) {
            images[vector][row] += sum;
        }
    }
}
