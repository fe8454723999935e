//! One rank's folded rows, visited in blocks whether they are resident or streamed.

use std::{
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
};

use bytemuck::{cast_slice, cast_slice_mut};

use super::memory::{Pages, ScratchFile};
use crate::{Element, Error, Layout, RowSource, folded::ranges::pieces};

/// Regenerated rows are still in the last cache when they are used, in blocks of this size.
const REGENERATED_BYTES: usize = 16 << 20;

/// Consecutive folded rows, in memory.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Block<'a, T> {
    first: usize,
    stride: usize,
    entries: &'a [T],
}

impl<'a, T> Block<'a, T> {
    pub(crate) fn new(first: usize, stride: usize, entries: &'a [T]) -> Self {
        Self { first, stride, entries }
    }

    /// The rows of the whole tensor that these are.
    #[inline(always)]
    pub(crate) fn rows(&self) -> Range<usize> {
        self.first..self.first + self.entries.len() / self.stride
    }

    #[inline(always)]
    pub(crate) fn stride(&self) -> usize {
        self.stride
    }

    pub(crate) fn entries(&self) -> usize {
        self.entries.len()
    }

    /// One row, with its padding.
    #[inline(always)]
    pub(crate) fn row(&self, row: usize) -> &'a [T] {
        &self.entries[(row - self.first) * self.stride..][..self.stride]
    }

    pub(crate) fn narrow(&self, rows: Range<usize>) -> Self {
        let entries = &self.entries[(rows.start - self.first) * self.stride..];
        Self {
            first: rows.start,
            stride: self.stride,
            entries: &entries[..rows.len() * self.stride],
        }
    }
}

type Refill<'a, T> = Box<dyn Fn(Range<usize>, &mut [T]) -> Result<f64, Error> + Send + Sync + 'a>;

/// Where the rows that are not resident come back from.
enum Overflow<'a, T> {
    None,
    Regenerated(Refill<'a, T>),
    Scratch(ScratchFile),
}

pub(crate) struct Rows<'a, T> {
    resident: Range<usize>,
    streamed: Range<usize>,
    block_rows: usize,
    stride: usize,
    scratch: PathBuf,
    /// The resident rows, and after them room for a block of regenerated ones.
    pages: Pages<T>,
    overflow: Overflow<'a, T>,
    replaced: Replaced<T>,
}

/// Entries that stand in for the stored ones during a visit: row, column and value, sorted by row.
struct Replaced<T>(Vec<(usize, usize, T)>);

impl<T: Element> Replaced<T> {
    fn within(&mut self, rows: &Range<usize>) -> &mut [(usize, usize, T)] {
        let [start, end] = [rows.start, rows.end].map(|row| self.0.partition_point(|e| e.0 < row));
        &mut self.0[start..end]
    }

    /// Shows `visit` these `rows`, and leaves their `entries` as they were.
    fn show(&mut self, rows: Range<usize>, entries: &mut [T], visit: impl FnOnce(Block<'_, T>)) {
        let (first, stride) = (rows.start, entries.len() / rows.len());
        let mut exchange = |entries: &mut [T]| {
            for (row, column, value) in self.within(&rows) {
                std::mem::swap(&mut entries[(*row - first) * stride + *column], value);
            }
        };
        exchange(entries);
        visit(Block { first, stride, entries });
        exchange(entries);
    }
}

impl<'a, T: Element> Rows<'a, T> {
    pub(crate) fn allocate(
        owned: Range<usize>,
        stride: usize,
        layout: &Layout,
        scratch: PathBuf,
    ) -> Result<Self, Error> {
        let split = owned.end.min(owned.start + layout.resident_rows);
        let (resident, streamed) = (owned.start..split, split..owned.end);
        let pages = Pages::new((resident.len() + layout.block_rows) * stride)?;
        let block_rows = layout.block_rows.max(1);
        Ok(Self {
            resident,
            streamed,
            block_rows,
            stride,
            scratch,
            pages,
            overflow: Overflow::None,
            replaced: Replaced(Vec::new()),
        })
    }

    pub(crate) fn owned(&self) -> Range<usize> {
        self.resident.start..self.streamed.end
    }

    /// The folder for rows that do not fit in memory.
    pub(crate) fn scratch(&self) -> &Path {
        &self.scratch
    }

    /// Takes `scale` times the rows of `source`, and returns the size of the largest entry met.
    pub(crate) fn fill<S: RowSource + 'a>(
        &mut self,
        source: &Arc<S>,
        scale: f64,
    ) -> Result<f64, Error> {
        self.overflow = Overflow::None;
        let mut largest = 0.0_f64;
        let mut fill = |rows: Range<usize>, out: &mut [T]| {
            source.fill(rows, scale, out).map(|met| largest = largest.max(met))
        };
        if S::REGENERATES && !self.streamed.is_empty() {
            if self.resident.is_empty() {
                // One row shows the size of the entries.
                let row = self.streamed.start;
                fill(row..row + 1, &mut self.pages.entries_mut()[..self.stride])?;
            }
            let source = Arc::clone(source);
            self.overflow =
                Overflow::Regenerated(Box::new(move |rows, out| source.fill(rows, scale, out)));
        } else if !self.streamed.is_empty() {
            let row_bytes = self.stride * size_of::<T>();
            let mut file = ScratchFile::new(&self.scratch, self.streamed.clone(), row_bytes)?;
            // All of the memory stages these rows: some sources read a whole file for each piece.
            let staged_rows = self.resident.len() + self.block_rows;
            for rows in pieces(self.streamed.clone(), staged_rows) {
                let staged = &mut self.pages.entries_mut()[..rows.len() * self.stride];
                fill(rows, staged)?;
                file.append(cast_slice(staged))?;
            }
            // Fresh pages give back the block's room, which the file's windows need.
            self.pages = Pages::new(staged_rows * self.stride)?;
            self.overflow = Overflow::Scratch(file);
        }
        if !self.resident.is_empty() {
            let resident = &mut self.pages.entries_mut()[..self.resident.len() * self.stride];
            fill(self.resident.clone(), resident)?;
        }
        Ok(largest)
    }

    /// From now on, visits see these values at these distinct rows and columns.
    pub(crate) fn replace(&mut self, entries: impl Iterator<Item = (usize, usize, f64)>) {
        self.replaced.0 = entries.map(|(row, column, x)| (row, column, T::from_f64(x))).collect();
        self.replaced.0.sort_unstable_by_key(|entry| entry.0);
    }

    /// Calls `visit` on every row once, in order.
    pub(crate) fn visit(&mut self, mut visit: impl FnMut(Block<'_, T>)) -> Result<(), Error> {
        let stride = self.stride;
        let (entries, spare) = self.pages.entries_mut().split_at_mut(self.resident.len() * stride);
        if !entries.is_empty() {
            self.replaced.show(self.resident.clone(), entries, &mut visit);
        }

        match &self.overflow {
            Overflow::None => {}
            Overflow::Regenerated(refill) => {
                let cached =
                    (REGENERATED_BYTES / (stride * size_of::<T>())).clamp(1, self.block_rows);
                for rows in pieces(self.streamed.clone(), cached) {
                    let entries = &mut spare[..rows.len() * stride];
                    refill(rows.clone(), entries)?;
                    self.replaced.show(rows, entries, &mut visit);
                }
            }
            Overflow::Scratch(file) => {
                file.stream(self.block_rows, |rows, window| {
                    if self.replaced.within(&rows).is_empty() {
                        visit(Block::new(rows.start, stride, cast_slice(&window)));
                    } else {
                        drop(window);
                        let mut copy = file.private_window(&rows)?;
                        self.replaced.show(rows, cast_slice_mut(&mut copy), &mut visit);
                    }
                    Ok(())
                })?;
            }
        }
        Ok(())
    }
}
