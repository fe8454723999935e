//! The listed cells of a file, in groups small enough to sort in memory.
//!
//! All orderings of a set of indices share a bucket, so that repeats and symmetry can be found one
//! bucket at a time. What exceeds a fixed budget goes to an unnamed scratch file.

use std::{
    fs::File,
    io,
    mem::replace,
    path::{Path, PathBuf},
};

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use rayon::prelude::*;
use tensor_core::MAX_ORDER;
use xxhash_rust::xxh3::xxh3_64;

use crate::{
    disk,
    error::{Cause, scratch},
};

/// The text of one bucket. At the shortest, six bytes a line, its entries take 22 MB.
const TEXT_BYTES: u64 = 4 << 20;
/// The entries that stay in memory, over all buckets: 16 MB.
const HELD: usize = 1 << 19;
/// The fewest entries that are written at once: a page.
const MIN_BLOCK: usize = 128;

/// A listed cell.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Entry {
    /// Its indices, sorted and packed.
    pub(super) set: u64,
    /// Its indices, packed.
    pub(super) cell: u64,
    pub(super) line: u64,
    pub(super) value: f64,
}

impl Entry {
    #[inline]
    pub(super) fn new(indices: &[usize], line: u64, value: f64) -> Self {
        // An insertion sort without branches, which would be mispredicted on every line.
        let mut sorted = [0; MAX_ORDER];
        for (count, &index) in indices.iter().enumerate() {
            let carry = |index: usize, held: &mut usize| index.max(replace(held, index.min(*held)));
            sorted[count] = sorted[..count].iter_mut().fold(index, carry);
        }
        Self { set: pack(&sorted[..indices.len()]), cell: pack(indices), line, value }
    }
}

/// The bits of a packed index. A tensor with a larger index has too many cells in any case.
pub(super) fn index_bits(order: usize) -> usize {
    u64::BITS as usize / order
}

fn pack(indices: &[usize]) -> u64 {
    let bits = index_bits(indices.len());
    indices.iter().fold(0, |packed, &index| packed << bits | index as u64)
}

#[inline]
pub(super) fn unpack(packed: u64, order: usize) -> impl Iterator<Item = usize> {
    let bits = index_bits(order);
    (0..order).rev().map(move |place| (packed >> (place * bits)) as usize & ((1 << bits) - 1))
}

#[derive(Debug)]
struct Bucket {
    /// The offsets of its full blocks in the scratch file.
    blocks: Vec<u64>,
    rest: Vec<Entry>,
}

#[derive(Debug)]
pub(super) struct Buckets {
    buckets: Vec<Bucket>,
    block: usize,
    folder: PathBuf,
    file: Option<File>,
    written: u64,
    /// The largest magnitude of a value.
    pub(super) largest: f64,
}

impl Buckets {
    /// Buckets for a file of `length` bytes.
    pub(super) fn new(length: u64, folder: &Path) -> Self {
        let count = (length / TEXT_BYTES) as usize + 1;
        let block = (HELD / count).max(MIN_BLOCK);
        // Room that is never touched costs nothing, and growing would copy.
        let bucket = |_| Bucket { blocks: Vec::new(), rest: Vec::with_capacity(block) };
        let buckets = (0..count).map(bucket).collect();
        Self { buckets, block, folder: folder.into(), file: None, written: 0, largest: 0.0 }
    }

    #[inline]
    pub(super) fn push(&mut self, entry: Entry) -> Result<(), Cause> {
        self.largest = self.largest.max(entry.value.abs());
        let hash = xxh3_64(&entry.set.to_le_bytes());
        let number = hash as usize % self.buckets.len();
        self.buckets[number].rest.push(entry);
        if self.buckets[number].rest.len() == self.block {
            self.spill(number).map_err(scratch(&self.folder))?;
        }
        Ok(())
    }

    fn spill(&mut self, number: usize) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile_in(&self.folder)?),
        };
        let bucket = &mut self.buckets[number];
        disk::write_at(file, self.written, cast_slice(&bucket.rest))?;
        bucket.blocks.push(self.written);
        self.written += size_of_val(&bucket.rest[..]) as u64;
        bucket.rest.clear();
        Ok(())
    }

    /// Visits each bucket, sorted by set and then by cell.
    pub(super) fn visit_sorted(
        &mut self,
        mut visit: impl FnMut(&[Entry]) -> Result<(), Cause>,
    ) -> Result<(), Cause> {
        let mut whole = Vec::new();
        for number in 0..self.buckets.len() {
            let entries = if self.buckets[number].blocks.is_empty() {
                &mut self.buckets[number].rest
            } else {
                self.read(&self.buckets[number], &mut whole)?;
                whole.extend(&self.buckets[number].rest);
                &mut whole
            };
            entries.par_sort_unstable_by_key(|entry| {
                u128::from(entry.set) << 64 | u128::from(entry.cell)
            });
            visit(entries)?;
        }
        Ok(())
    }

    /// Visits all entries, many at a time, in an order that depends on the file alone.
    pub(super) fn visit(&self, mut visit: impl FnMut(&[Entry])) -> Result<(), Cause> {
        let mut spilled = Vec::new();
        for bucket in &self.buckets {
            self.read(bucket, &mut spilled)?;
            visit(&spilled);
            visit(&bucket.rest);
        }
        Ok(())
    }

    /// Makes `entries` those of `bucket` that are in the scratch file.
    fn read(&self, bucket: &Bucket, entries: &mut Vec<Entry>) -> Result<(), Cause> {
        entries.resize(bucket.blocks.len() * self.block, Entry::zeroed());
        let Some(file) = &self.file else { return Ok(()) };
        let blocks = entries.par_chunks_mut(self.block).zip(&bucket.blocks);
        blocks
            .try_for_each(|(block, &offset)| disk::read_at(file, offset, cast_slice_mut(block)))
            .map_err(scratch(&self.folder))
    }
}
