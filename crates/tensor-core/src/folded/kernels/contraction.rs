//! The contraction of a block of rows, cut into tasks for the threads.

mod kernel;

use std::ops::Range;

use itertools::iproduct;
use rayon::prelude::*;

use self::kernel::{CHUNK_BYTES, Product, TILE_ROWS, TILE_VECTORS};
use super::monomials::Monomials;
use crate::{
    Columns, Instructions, Vectors,
    element::Entry,
    folded::{ranges::cut, streaming::Block},
};

/// The most vectors of one task, and its most rows times vectors: their sums then fit in L2.
const TASK_VECTORS: usize = 32;
const TASK_SUMS: usize = 192 * TASK_VECTORS;
/// The vectors whose tables and partial sums are held at once.
const BATCH_VECTORS: usize = 2 * TASK_VECTORS;
/// A segment is long enough for the hardware's prefetcher, and there are few enough of them that
/// a batch's partial sums are small beside the rows.
const SEGMENT: usize = 8192;
const MAX_SEGMENTS: usize = 64;
/// With this many tasks for each thread, it no longer matters that they divide evenly.
const PLENTY: usize = 16;
/// A task of this many entries is long enough to be cut for the sake of balance.
const LARGE_TASK: usize = 1 << 21;
/// Below this many multiplications, waking a second thread takes longer than the work.
pub(crate) const PARALLEL_WORK: usize = 1 << 20;
/// Loading an entry from beyond L2 takes as long as this many multiplications.
const LOAD_COST: usize = 3;

/// Adds `Σ_m block[i][m] · w_m(u_b)` to `images[b][i]`, for each row i of the block.
pub(crate) fn contract<E: Entry>(
    instructions: Instructions,
    block: Block<'_, E>,
    (columns, all): (&Columns, &Vectors),
    images: &mut Vectors,
) {
    for vectors in cut(0..all.count(), all.count().div_ceil(BATCH_VECTORS), TILE_VECTORS) {
        let monomials = &Monomials::new(columns, all, vectors.clone());
        let parallel = block.entries() * (LOAD_COST + vectors.len()) >= PARALLEL_WORK;
        let threads = if parallel { rayon::current_num_threads() } else { 1 };
        let tasks = tasks(block, vectors, threads);
        let run = |task: &Task| {
            let (rows, columns, vectors) = task.clone();
            instructions.dispatch(Product {
                block: block.narrow(rows),
                columns,
                monomials,
                vectors,
            })
        };
        let sums: Vec<_> = if parallel {
            // Left to itself, rayon hands out runs of tasks that no idle thread can take from.
            tasks.par_iter().with_max_len(1).map(run).collect()
        } else {
            tasks.iter().map(run).collect()
        };
        for ((rows, _, vectors), sums) in tasks.into_iter().zip(sums) {
            for (row, sums) in rows.zip(sums.chunks(vectors.len())) {
                vectors.clone().zip(sums).for_each(|(vector, sum)| images[vector][row] += sum);
            }
        }
    }
}

/// Some rows, columns and vectors.
type Task = (Range<usize>, Range<usize>, Range<usize>);

fn tasks<E: Entry>(block: Block<'_, E>, vectors: Range<usize>, threads: usize) -> Vec<Task> {
    // Segments depend on the length of a row alone, which fixes the order of its sum.
    // A power of two of them divides evenly among most numbers of threads.
    let count = 1 << (block.stride() / SEGMENT).clamp(1, MAX_SEGMENTS).ilog2();
    let segments = cut(0..block.stride(), count, CHUNK_BYTES / size_of::<E::Value>());
    let groups = cut(vectors.clone(), vectors.len().div_ceil(TASK_VECTORS), TILE_VECTORS);
    // Rows are cut only as far as they must be: each cut forms the monomials once more.
    let mut bands = (block.rows().len() * vectors.len()).div_ceil(groups.len() * TASK_SUMS);
    let per_band = segments.len() * groups.len();
    // A thread that is held up then leaves little undone.
    bands = bands.max((PLENTY * threads / per_band).min(block.entries() / per_band / LARGE_TASK));
    while !(bands * per_band).is_multiple_of(threads) && bands * per_band < PLENTY * threads {
        bands += 1;
    }
    // A single sweep waits for memory, so there even shares matter more than whole tiles.
    let unit = if vectors.len() > TILE_VECTORS { TILE_ROWS } else { 1 };
    iproduct!(cut(block.rows(), bands, unit), segments, groups).collect()
}
