//! Which of a rank's rows stay in memory, and which come back on each pass.

use std::path::PathBuf;

use serde::Serialize;

use crate::{Error, Precision, Shape};

/// Kept free for the program, its vectors and the buffers of a source, and for those of each thread.
const FIXED_RESERVE: u64 = 62 << 20;
const THREAD_RESERVE: u64 = 2 << 20;
/// Sources may also take a twentieth of what they fill.
const PROPORTIONAL_RESERVE: u64 = 20;
/// Streamed blocks of this size amortise their system calls and their monomials.
const BLOCK_BYTES: u64 = 64 << 20;
/// One block is contracted while the next is fetched.
const BLOCKS_IN_FLIGHT: u64 = 2;
/// A tensor with fewer folded entries is in the cache as it is.
const LEAST_FOR_COPY: usize = 1 << 18;

/// How a tensor may be stored.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Storage {
    /// The type of its entries.
    pub precision: Precision,
    /// The bytes that each rank may use in all. Rows beyond that are streamed.
    pub memory_limit: Option<u64>,
    /// The folder for the scratch file of a streamed tensor.
    pub scratch: PathBuf,
    /// Whether to leave room for the [rough copy](crate::Data::roughness) that speeds up a search.
    pub rough_copy: bool,
}

impl Default for Storage {
    fn default() -> Self {
        let scratch = std::env::temp_dir();
        Self { precision: Precision::F64, memory_limit: None, scratch, rough_copy: true }
    }
}

impl Storage {
    /// Whether a rough copy is asked for, and would speed up a tensor of this `shape`.
    pub(crate) fn wants_copy(&self, shape: Shape) -> bool {
        self.rough_copy && shape.order() > 2 && shape.n() * shape.stride() >= LEAST_FOR_COPY
    }
}

/// The memory plan of the ranks that own the most rows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Layout {
    /// The bytes of one folded row.
    pub row_bytes: u64,
    /// The rows that stay in memory.
    pub resident_rows: usize,
    /// The rows that come back on each pass.
    pub streamed_rows: usize,
    /// How many of those come back at a time.
    pub block_rows: usize,
    /// Whether there is room in memory for a rough copy of all the rows.
    pub rough_copy: bool,
    /// The most memory that the rank needs.
    pub bytes_per_rank: u64,
    /// The fewest ranks that would hold every row under the same limit.
    pub ranks_to_hold_all: usize,
    /// Whether only the entries that are not zero are kept. The rows' sizes are then means.
    pub sparse: bool,
}

impl Layout {
    /// The plan for a tensor split over `ranks`, each with the threads of the current pool. Nothing is allocated.
    pub fn plan(shape: Shape, storage: &Storage, ranks: usize) -> Result<Self, Error> {
        let row_bytes = (shape.foldable()?.stride() * storage.precision.bytes()) as u64;
        let row_cost = row_bytes + row_bytes / PROPORTIONAL_RESERVE;
        let limit = storage.memory_limit.unwrap_or(u64::MAX);
        let wanted = FIXED_RESERVE + THREAD_RESERVE * rayon::current_num_threads() as u64;
        let reserve = wanted.min(limit / 2);
        let capacity = (limit - reserve) / row_cost;
        let rows = shape.n().div_ceil(ranks) as u64;

        let least_rows = rows.min(BLOCKS_IN_FLIGHT);
        if capacity < least_rows {
            let needed = least_rows * row_cost;
            return Err(Error::MemoryLimit { limit, needed: needed + needed.min(wanted) });
        }
        // The copy may take most of the room of rows that are streamed anyway, but starts no streaming.
        let stride = shape.stride() as u64;
        let copy_rows = (rows * stride).div_ceil(row_cost);
        let others = if rows <= capacity { rows } else { (capacity / 4).max(BLOCKS_IN_FLIGHT) };
        let rough_copy = storage.wants_copy(shape) && copy_rows + others <= capacity;
        let copy_rows = if rough_copy { copy_rows } else { 0 };

        let room = capacity - copy_rows;
        let (resident_rows, block_rows) = if rows <= room {
            (rows, 0)
        } else {
            let block_rows = (BLOCK_BYTES / row_bytes).clamp(1, room / BLOCKS_IN_FLIGHT);
            (room - BLOCKS_IN_FLIGHT * block_rows, block_rows)
        };
        Ok(Self {
            row_bytes,
            resident_rows: resident_rows as usize,
            streamed_rows: (rows - resident_rows) as usize,
            block_rows: block_rows as usize,
            rough_copy,
            bytes_per_rank: (rows.min(room) + copy_rows) * row_cost + reserve,
            ranks_to_hold_all: (shape.n() as u64).div_ceil(capacity) as usize,
            sparse: false,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan(n: usize, limit: u64, ranks: usize) -> Result<Layout, Error> {
        let storage = Storage { memory_limit: Some(limit), ..Storage::default() };
        Layout::plan(Shape::new(n, 3).unwrap(), &storage, ranks)
    }

    #[test]
    fn the_ranks_named_are_the_fewest_that_stream_nothing() {
        let layout = plan(2000, 1 << 30, 1).unwrap();
        assert!(layout.bytes_per_rank <= 1 << 30);
        assert_eq!(layout.resident_rows + layout.streamed_rows, 2000);
        assert_eq!(plan(2000, 1 << 30, layout.ranks_to_hold_all).unwrap().streamed_rows, 0);
        assert!(plan(2000, 1 << 30, layout.ranks_to_hold_all - 1).unwrap().streamed_rows > 0);
    }

    #[test]
    fn a_refusal_names_a_limit_that_works() {
        for n in [100, 2000, 20_000] {
            let Err(Error::MemoryLimit { needed, .. }) = plan(n, 1000, 1) else { panic!() };
            assert!(plan(n, needed, 1).is_ok());
        }
    }
}
