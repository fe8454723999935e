//! The listed cells of a .tns file, in groups small enough to sort in memory.
//!
//! All orderings of a set of indices share a bucket, so that repeats and symmetry can be found one
//! bucket at a time. What exceeds a fixed budget goes to an unnamed scratch file.

use std::{
    fs::File,
    io,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use tensor_core::Indices;
use xxhash_rust::xxh3::xxh3_64;

use crate::{Cause, error::scratch};

/// The text of one bucket. At the shortest, six bytes a line, its entries take 22 MB.
const TEXT_BYTES: u64 = 4 << 20;
/// The entries that stay in memory, over all buckets: 16 MB.
const HELD: usize = 1 << 19;
/// The fewest entries that are written at once: a page.
const MIN_BLOCK: usize = 128;

/// A listed cell.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Entry {
    /// Its indices, sorted and packed.
    pub(crate) set: u64,
    /// Its indices, packed.
    pub(crate) cell: u64,
    pub(crate) line: u64,
    pub(crate) value: f64,
}

impl Entry {
    pub(crate) fn new(indices: &[usize], line: u64, value: f64) -> Self {
        let mut sorted: Indices = indices.iter().copied().collect();
        sorted.sort_unstable();
        Self { set: pack(&sorted), cell: pack(indices), line, value }
    }
}

/// The bits of a packed index. A tensor with a larger index has too many cells in any case.
pub(crate) fn index_bits(order: usize) -> usize {
    u64::BITS as usize / order
}

fn pack(indices: &[usize]) -> u64 {
    indices.iter().fold(0, |packed, &index| packed << index_bits(indices.len()) | index as u64)
}

#[inline]
pub(crate) fn unpack(packed: u64, order: usize) -> impl Iterator<Item = usize> {
    let bits = index_bits(order);
    (0..order).rev().map(move |place| (packed >> (place * bits)) as usize & ((1 << bits) - 1))
}

#[derive(Debug, Clone, Default)]
struct Bucket {
    /// The offsets of its full blocks in the scratch file.
    blocks: Vec<u64>,
    rest: Vec<Entry>,
}

#[derive(Debug)]
pub(crate) struct Buckets {
    buckets: Vec<Bucket>,
    block: usize,
    folder: PathBuf,
    file: Option<File>,
    written: u64,
}

impl Buckets {
    /// Buckets for a file of `length` bytes.
    pub(crate) fn new(length: u64, folder: &Path) -> Self {
        let count = (length / TEXT_BYTES) as usize + 1;
        let (buckets, block) = (vec![Bucket::default(); count], (HELD / count).max(MIN_BLOCK));
        Self { buckets, block, folder: folder.into(), file: None, written: 0 }
    }

    pub(crate) fn push(&mut self, entry: Entry) -> Result<(), Cause> {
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
        file.write_all_at(cast_slice(&bucket.rest), self.written)?;
        bucket.blocks.push(self.written);
        self.written += size_of_val(&bucket.rest[..]) as u64;
        bucket.rest.clear();
        Ok(())
    }

    pub(crate) fn count(&self) -> usize {
        self.buckets.len()
    }

    /// The entries of bucket `number`, in the order of their lines.
    pub(crate) fn read(&self, number: usize) -> Result<Vec<Entry>, Cause> {
        let Bucket { blocks, rest } = &self.buckets[number];
        let mut entries = Vec::with_capacity(blocks.len() * self.block + rest.len());
        entries.resize(blocks.len() * self.block, Entry::zeroed());
        if let Some(file) = &self.file {
            for (block, &offset) in entries.chunks_mut(self.block).zip(blocks) {
                file.read_exact_at(cast_slice_mut(block), offset).map_err(scratch(&self.folder))?;
            }
        }
        entries.extend(rest);
        Ok(entries)
    }
}
