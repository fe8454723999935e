//! Folding a full array into sums over orderings, one mode at a time.
//!
//! The fold of d modes is built from the folds of its n sub-arrays of d - 1 modes: that of
//! sub-array j is added to the tuples that hold one more j. Those lie mostly side by side, and
//! every level is smaller than the one below it, so the cost per cell does not grow with d.

use crate::{Element, Instructions, columns::multisets};

/// The cells that are read at once: 128 kB stays in the second-level cache beside the sums.
const CHUNK: usize = 1 << 14;
/// The lines of a square that are folded together, so that their lower parts are written in whole
/// cache lines.
const BAND: usize = 16;

/// Moves sums between the sorted tuples of one length and those that hold one more index.
/// Tuples are numbered as in [`Columns`](crate::Columns).
#[derive(Debug, Clone)]
pub struct Folding {
    n: usize,
    /// `counts[d * n + j]` counts the sorted tuples of length `d` over `j..n`.
    counts: Vec<usize>,
}

/// Consecutive short tuples that are still consecutive once an index is put into each.
#[derive(Clone, Copy)]
struct Stretch {
    short: usize,
    long: usize,
    /// How many of their indices are not below the new one.
    after: usize,
    length: usize,
}

impl Folding {
    /// For tuples over `0..n` of at most `degree` indices.
    pub fn new(n: usize, degree: usize) -> Self {
        let counts = (0..=degree).flat_map(|d| (0..n).map(move |j| multisets(n - j, d))).collect();
        Self { n, counts }
    }

    /// The number of sorted tuples of length `degree`.
    pub fn count(&self, degree: usize) -> usize {
        self.count_from(0, degree)
    }

    #[inline(always)]
    fn count_from(&self, first: usize, degree: usize) -> usize {
        self.counts[degree * self.n + first]
    }

    /// Overwrites `out` with the fold of an array of `degree` ≥ 1 modes. Each call of `read` gives
    /// its next cells, in C order and in whole lines. A cell is `width` values, kept apart.
    pub fn fold<T: Element, E>(
        &self,
        degree: usize,
        width: usize,
        read: impl FnMut(&mut [f64]) -> Result<(), E>,
        out: &mut [T],
    ) -> Result<(), E> {
        let mut lines = Lines::new(self.n * width, self.n.pow(degree as u32 - 1), read);
        let mut levels: Vec<_> = (2..degree).map(|d| vec![0.0; self.count(d) * width]).collect();
        match (degree, width) {
            (1, _) => {
                out.iter_mut().zip(lines.next(1)?).for_each(|(out, &x)| *out = T::from_f64(x));
                Ok(())
            }
            _ => self.fold_lines(width, &mut lines, &mut levels, out),
        }
    }

    /// Folds `levels.len() + 2` modes.
    fn fold_lines<T: Element, E>(
        &self,
        width: usize,
        lines: &mut Lines<impl FnMut(&mut [f64]) -> Result<(), E>>,
        levels: &mut [Vec<f64>],
        out: &mut [T],
    ) -> Result<(), E> {
        let degree = levels.len() + 2;
        if (degree, width) == (2, 1) {
            return self.fold_square(lines, out);
        }
        out.fill(T::zeroed());
        for index in 0..self.n {
            let short = match levels.split_last_mut() {
                Some((level, below)) => {
                    self.fold_lines(width, lines, below, level)?;
                    level
                }
                None => lines.next(1)?,
            };
            if width == 1 {
                self.insert(degree, index, short, out);
            } else {
                self.stretches(degree, index, |s| {
                    add(&mut out[s.long * width..], &short[s.short * width..][..s.length * width]);
                });
            }
        }
        Ok(())
    }

    /// Folds two modes. Every cell passes through here, and most of the time is spent here.
    fn fold_square<T: Element, E>(
        &self,
        lines: &mut Lines<impl FnMut(&mut [f64]) -> Result<(), E>>,
        out: &mut [T],
    ) -> Result<(), E> {
        let mut first = 0;
        while first < self.n {
            let mut cells = lines.next(self.n - first)?;
            Instructions::best().run(
                #[inline(always)]
                || {
                    while !cells.is_empty() {
                        let count = match cells.len() / self.n {
                            BAND.. => self.fold_band::<T, BAND>(first, cells, out),
                            4.. => self.fold_band::<T, 4>(first, cells, out),
                            _ => self.fold_band::<T, 1>(first, cells, out),
                        };
                        (first, cells) = (first + count, &cells[count * self.n..]);
                    }
                },
            );
        }
        Ok(())
    }

    /// Folds the `LINES` lines of a square from line `first` on, and returns their number. Those
    /// before have been folded into `out`.
    #[inline(always)]
    fn fold_band<T: Element, const LINES: usize>(
        &self,
        first: usize,
        cells: &[f64],
        out: &mut [T],
    ) -> usize {
        let n = self.n;
        // The tuple (j, l) is in place `row(j) + l`.
        let row = |j: usize| j * (2 * n - j - 1) / 2;
        let lower: [&[f64]; LINES] = std::array::from_fn(|line| &cells[line * n..][..first]);
        let mut place = first;
        for j in 0..first {
            let column: [f64; LINES] = std::array::from_fn(|line| lower[line][j]);
            add(&mut out[place..], &column);
            place += n - 1 - j;
        }
        for (i, line) in (first..first + LINES).zip(cells.chunks_exact(n)) {
            let upper = out[row(i) + i..].iter_mut().zip(&line[i..]);
            upper.for_each(|(out, &cell)| *out = T::from_f64(cell));
            (first..i).for_each(|j| out[row(j) + i] += T::from_f64(line[j]));
        }
        LINES
    }

    /// Adds each entry of `short` to the entry of `long` whose tuple, of length `degree`, holds
    /// `index` once more.
    #[inline]
    pub fn insert<T: Element>(&self, degree: usize, index: usize, short: &[f64], long: &mut [T]) {
        self.stretches(degree, index, |s| add(&mut long[s.long..], &short[s.short..][..s.length]));
    }

    /// The way back from [`insert`](Self::insert): copies those entries of `long` into `short`.
    #[inline]
    pub fn extract(&self, degree: usize, index: usize, long: &[f64], short: &mut [f64]) {
        self.stretches(degree, index, |s| {
            short[s.short..][..s.length].copy_from_slice(&long[s.long..][..s.length]);
        });
    }

    /// As [`extract`](Self::extract), with each entry multiplied by how often its long tuple holds
    /// `index`.
    #[inline]
    pub fn extract_counted(&self, degree: usize, index: usize, long: &[f64], short: &mut [f64]) {
        self.stretches(degree, index, |s| {
            short[s.short..][..s.length].copy_from_slice(&long[s.long..][..s.length]);
            // Tuples that repeat the index come first, and the more often the earlier.
            for others in 0..s.after {
                add(&mut short[s.short..], &long[s.long..][..self.count_from(index, others)]);
            }
        });
    }

    /// Visits every tuple of length `degree - 1`, with the place that `index` sends it to.
    #[inline(always)]
    fn stretches(&self, degree: usize, index: usize, mut visit: impl FnMut(Stretch)) {
        match degree {
            1 => visit(Stretch { short: 0, long: index, after: 0, length: 1 }),
            2 => self.pairs(0, index, (0, 0), &mut visit),
            _ => self.longer(degree, 0, index, (0, 0), &mut visit),
        }
    }

    /// The stretches of two-index tuples over `first..n`, which start at `(short, long)`.
    #[inline(always)]
    fn pairs(
        &self,
        first: usize,
        index: usize,
        (mut short, mut long): (usize, usize),
        visit: &mut impl FnMut(Stretch),
    ) {
        for j in first..index {
            visit(Stretch { short, long: long + index - j, after: 0, length: 1 });
            (short, long) = (short + 1, long + self.n - j);
        }
        visit(Stretch { short, long, after: 1, length: self.n - index });
    }

    /// The same for tuples of three or more indices.
    fn longer(
        &self,
        degree: usize,
        first: usize,
        index: usize,
        (mut short, mut long): (usize, usize),
        visit: &mut impl FnMut(Stretch),
    ) {
        for j in first..index {
            match degree {
                3 => self.pairs(j, index, (short, long), visit),
                _ => self.longer(degree - 1, j, index, (short, long), visit),
            }
            short += self.count_from(j, degree - 2);
            long += self.count_from(j, degree - 1);
        }
        visit(Stretch {
            short,
            long,
            after: degree - 1,
            length: self.count_from(index, degree - 1),
        });
    }
}

#[inline(always)]
fn add<T: Element>(sums: &mut [T], terms: &[f64]) {
    for (sum, &term) in sums[..terms.len()].iter_mut().zip(terms) {
        *sum += T::from_f64(term);
    }
}

/// Hands out the lines of an array that is read in chunks.
struct Lines<R> {
    read: R,
    length: usize,
    unread: usize,
    chunk: Vec<f64>,
    next: usize,
}

impl<E, R: FnMut(&mut [f64]) -> Result<(), E>> Lines<R> {
    fn new(length: usize, count: usize, read: R) -> Self {
        let fitting = CHUNK / length;
        let lines = if fitting > BAND / 4 { fitting.next_multiple_of(BAND) } else { fitting };
        let chunk = vec![0.0; lines.clamp(1, count) * length];
        Self { read, length, unread: count * length, next: chunk.len(), chunk }
    }

    /// At least one line, and at `most` so many.
    #[inline]
    fn next(&mut self, most: usize) -> Result<&[f64], E> {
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

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use super::*;
    use crate::{Columns, Indices};

    #[test]
    fn folding_sums_the_orderings_of_each_tuple() {
        for (n, degree, width) in
            [(5, 1, 2), (150, 2, 1), (37, 3, 1), (7, 3, 3), (4, 5, 1), (3, 7, 2)]
        {
            let columns = Columns::of_degree(n, degree);
            let mut expected = vec![0.0; columns.count() * width];
            for value in 0..n.pow(degree as u32) * width {
                let digit = |place| value / width / n.pow(place) % n;
                let mut tuple: Indices = (0..degree as u32).map(digit).collect();
                tuple.sort();
                expected[columns.position(&tuple) * width + value % width] += value as f64;
            }
            let mut values = 0..;
            let read = |cells: &mut [f64]| {
                cells.fill_with(|| values.next().unwrap().into());
                Ok::<_, Infallible>(())
            };
            let mut folded = vec![f64::NAN; expected.len()];
            Folding::new(n, degree).fold(degree, width, read, &mut folded).unwrap();
            assert_eq!(folded, expected);
        }
    }

    #[test]
    fn extraction_finds_the_tuples_that_hold_an_index() {
        for (n, degree, index) in [(5, 1, 3), (5, 2, 2), (4, 3, 3), (4, 5, 1), (3, 6, 0)] {
            let (folding, columns) = (Folding::new(n, degree), Columns::of_degree(n, degree));
            let long: Vec<f64> = (1..=columns.count()).map(|m| m as f64).collect();
            let (plain, counted): (Vec<f64>, Vec<f64>) = (long.iter().enumerate())
                .map(|(m, x)| (x, columns.indices(m).iter().filter(|&&j| j == index).count()))
                .filter(|&(_, times)| times > 0)
                .map(|(x, times)| (x, x * times as f64))
                .unzip();
            let mut short = vec![f64::NAN; folding.count(degree - 1)];
            folding.extract(degree, index, &long, &mut short);
            assert_eq!(short, plain);
            folding.extract_counted(degree, index, &long, &mut short);
            assert_eq!(short, counted);
        }
    }
}
