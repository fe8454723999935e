//! The lines of an array that is read in chunks.

use crate::Element;

/// What is read at once: it stays in the second-level cache beside the sums.
const CHUNK_BYTES: usize = 128 << 10;

pub(crate) struct Lines<C, R> {
    read: R,
    length: usize,
    unread: usize,
    chunk: Vec<C>,
    next: usize,
}

impl<C: Element, E, R: FnMut(&mut [C]) -> Result<(), E>> Lines<C, R> {
    /// For `count` lines of this `length`, which are best taken a `band` at a time.
    pub(crate) fn new(length: usize, count: usize, band: usize, read: R) -> Self {
        let fitting = CHUNK_BYTES / size_of::<C>() / length;
        let lines = if fitting > band / 4 { fitting.next_multiple_of(band) } else { fitting };
        let chunk = vec![C::zeroed(); lines.clamp(1, count) * length];
        Self { read, length, unread: count * length, next: chunk.len(), chunk }
    }

    /// At least one line, and at `most` so many.
    #[inline]
    pub(crate) fn next(&mut self, most: usize) -> Result<&[C], E> {
        if self.next == self.chunk.len() {
            self.chunk.truncate(self.unread);
            (self.read)(&mut self.chunk)?;
            (self.unread, self.next) = (self.unread - self.chunk.len(), 0);
        }
        let start = self.next;
        self.next = self.chunk.len().min(start + most * self.length);
        Ok(&self.chunk[start..self.next])
    }
}
