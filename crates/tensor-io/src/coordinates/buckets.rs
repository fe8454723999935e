//! The listed cells of a file, in groups small enough to sort in memory.
//!
//! All orderings of a set of indices share a bucket, so that repeats and symmetry can be found one
//! bucket at a time. What exceeds a fixed budget goes to an unnamed scratch file.

use std::{
    fs::File,
    io,
    path::{Path, PathBuf},
};

use bytemuck::{Pod, Zeroable, cast, cast_slice, cast_slice_mut};
use rayon::prelude::*;
use tensor_core::{Indices, MAX_ORDER};
use xxhash_rust::xxh3::xxh3_64;

use crate::{
    disk,
    error::{Cause, scratch},
};

/// The text of one bucket. At the shortest, six bytes a line, its entries take 17 MB.
const TEXT_BYTES: u64 = 2 << 20;
/// The entries that stay in memory, over all buckets: 24 MB.
const HELD: usize = 1 << 19;
/// The fewest entries that are written at once: more than a page.
const MIN_BLOCK: usize = 128;

/// The largest index, counted from 1.
pub(super) const MAX_INDEX: u64 = u32::MAX as u64;
/// The bits that give the place of an index in its set, and those that are left for the line.
const PLACE_BITS: usize = 3;
const LINE_BITS: usize = 64 - PLACE_BITS * MAX_ORDER;

/// A listed cell.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Entry {
    /// Its indices in rising order, and then zeros.
    pub(super) set: [u32; MAX_ORDER],
    /// The first place in the set of each mode's index, and below those its line.
    pub(super) places_and_line: u64,
    pub(super) value: f64,
}

impl Entry {
    #[inline]
    pub(super) fn new(indices: &[usize], line: u64, value: f64) -> Self {
        // A sort by counting has no branches, which would be mispredicted on every line.
        let (mut set, mut places) = ([0; MAX_ORDER], 0);
        for (mode, &index) in indices.iter().enumerate() {
            let place = indices.iter().filter(|&&other| other < index).count();
            let before = indices[..mode].iter().filter(|&&other| other == index).count();
            set[place + before] = index as u32;
            places = places << PLACE_BITS | place as u64;
        }
        Self { set, places_and_line: places << LINE_BITS | line, value }
    }

    pub(super) fn line(&self) -> u64 {
        self.places_and_line & ((1 << LINE_BITS) - 1)
    }

    /// What tells its cell from others. In its order, the cells of a set come together.
    #[inline]
    pub(super) fn cell(&self) -> ([u128; 2], u64) {
        (cast(self.set), self.places_and_line >> LINE_BITS)
    }

    /// The place in the set of the index of each of its `order` modes.
    #[inline]
    pub(super) fn places(&self, order: usize) -> impl Iterator<Item = usize> + use<> {
        let places = (self.places_and_line >> LINE_BITS) as usize;
        (0..order).rev().map(move |mode| places >> (mode * PLACE_BITS) & ((1 << PLACE_BITS) - 1))
    }

    pub(super) fn indices(&self, order: usize) -> Indices {
        self.places(order).map(|place| self.set[place] as usize).collect()
    }

    /// The indices of its set, in rising order.
    #[inline]
    pub(super) fn sorted(&self, order: usize) -> Indices {
        self.set[..order].iter().map(|&index| index as usize).collect()
    }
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
    /// The number of values that are not zero.
    pub(super) nonzeros: u64,
}

impl Buckets {
    /// Buckets for a file of `length` bytes.
    pub(super) fn new(length: u64, folder: &Path) -> Self {
        let count = (length / TEXT_BYTES) as usize + 1;
        let block = (HELD / count).max(MIN_BLOCK);
        // Room that is never touched costs nothing, and growing would copy.
        let bucket = |_| Bucket { blocks: Vec::new(), rest: Vec::with_capacity(block) };
        let buckets = (0..count).map(bucket).collect();
        Self {
            buckets,
            block,
            folder: folder.into(),
            file: None,
            written: 0,
            largest: 0.0,
            nonzeros: 0,
        }
    }

    #[inline]
    pub(super) fn push(&mut self, entry: Entry) -> Result<(), Cause> {
        self.largest = self.largest.max(entry.value.abs());
        self.nonzeros += u64::from(entry.value != 0.0);
        let hash = xxh3_64(cast_slice(&entry.set));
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
            entries.par_sort_unstable_by_key(Entry::cell);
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
