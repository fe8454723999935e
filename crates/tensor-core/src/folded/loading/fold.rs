//! Folding a full array into sums over orderings, one mode at a time.
//!
//! The fold of d modes is built from the folds of its n sub-arrays of d - 1 modes: that of
//! sub-array j is added to the tuples that hold one more j. Those lie mostly side by side, and
//! every level is smaller than the one below it, so the cost per cell does not grow with d.

use std::array::from_fn;

use bytemuck::cast_slice;

use super::lines::Lines;
use crate::{
    Element, Instructions,
    folded::index::{Scattered, Stretch, Tuples},
};

/// The most sub-arrays that are added together, so that the tuples below them all are written
/// in whole cache lines.
const BAND: usize = 8;
/// The most entries that the folds of a band may have: a part of the second-level cache.
const BAND_ENTRIES: usize = 1 << 16;

/// Moves sums between the sorted tuples of one length and those that hold one more index.
/// Tuples are numbered as in [`Columns`](crate::Columns).
#[derive(Debug, Clone)]
pub struct Folding {
    tuples: Tuples,
    instructions: Instructions,
}

impl Folding {
    /// For tuples over `0..n` of at most `degree` indices.
    pub fn new(n: usize, degree: usize) -> Self {
        Self { tuples: Tuples::new(n, degree), instructions: Instructions::best() }
    }

    /// The number of sorted tuples of length `degree`.
    pub fn count(&self, degree: usize) -> usize {
        self.tuples.count(0, degree)
    }

    /// Overwrites `out` with the fold of an array of `degree` ≥ 1 modes. Each call of `read` gives
    /// its next cells, in C order and in whole lines. A cell is `width` values, kept apart.
    pub fn fold<T: Element, C: Element, E>(
        &self,
        degree: usize,
        width: usize,
        read: impl FnMut(&mut [C]) -> Result<(), E>,
        out: &mut [T],
    ) -> Result<(), E> {
        let n = self.tuples.n();
        let mut lines = Lines::new(n * width, n.pow(degree as u32 - 1), BAND, read);
        if degree == 1 {
            let line = lines.next(1)?;
            self.instructions.run(
                #[inline(always)]
                || add_or_assign(out, line, true),
            );
            return Ok(());
        }
        let level = |degree| {
            let length = self.count(degree) * width;
            vec![0.0; length << (BAND_ENTRIES / length).clamp(1, BAND.min(n)).ilog2()]
        };
        let mut levels: Vec<_> = (2..degree).map(level).collect();
        self.fold_lines(width, &mut lines, &mut levels, out)
    }

    /// Folds `levels.len() + 2` modes. Each level has room for a band of folds of its own degree.
    fn fold_lines<T: Element, C: Element, E>(
        &self,
        width: usize,
        lines: &mut Lines<C, impl FnMut(&mut [C]) -> Result<(), E>>,
        levels: &mut [Vec<f64>],
        out: &mut [T],
    ) -> Result<(), E> {
        let (n, degree) = (self.tuples.n(), levels.len() + 2);
        let (length, mut index) = (self.count(degree - 1) * width, 0);
        while index < n {
            let out = &mut *out;
            let taken = if let Some((level, below)) = levels.split_last_mut() {
                let count = (level.len() / length).min(n - index);
                let shorts = &mut level[..count * length];
                for short in shorts.chunks_mut(length) {
                    self.fold_lines(width, lines, below, short)?;
                }
                self.instructions.run(
                    #[inline(always)]
                    move || self.add_all(degree, index, width, shorts, out),
                );
                count
            } else {
                let lines = lines.next(n - index)?;
                // Every cell passes through this level, which a constant degree makes far simpler.
                self.instructions.run(
                    #[inline(always)]
                    move || self.add_all(2, index, width, lines, out),
                );
                lines.len() / length
            };
            index += taken;
        }
        Ok(())
    }

    /// Adds the folds of the sub-arrays from `index` on.
    #[inline(always)]
    fn add_all<T: Element, C: Element>(
        &self,
        degree: usize,
        mut index: usize,
        width: usize,
        mut shorts: &[C],
        out: &mut [T],
    ) {
        let length = self.count(degree - 1) * width;
        while !shorts.is_empty() {
            let count = match shorts.len() / length {
                _ if width > 1 => self.add_wide(degree, index, width, shorts, out),
                BAND.. => self.add_band::<T, C, BAND>(degree, index, shorts, out),
                4.. => self.add_band::<T, C, 4>(degree, index, shorts, out),
                _ => self.add_band::<T, C, 1>(degree, index, shorts, out),
            };
            (index, shorts) = (index + count, &shorts[count * length..]);
        }
    }

    /// Adds the fold of sub-array `index`, whose cells are `width` wide, and returns 1.
    #[inline(always)]
    fn add_wide<T: Element, C: Element>(
        &self,
        degree: usize,
        index: usize,
        width: usize,
        short: &[C],
        long: &mut [T],
    ) -> usize {
        for s in self.tuples.stretches(degree, index) {
            let cells = short[s.scattered.short * width..].chunks_exact(width);
            for (place, terms) in s.scattered.places().zip(cells) {
                add_or_assign(&mut long[place * width..], terms, false);
            }
            let terms = &short[s.short * width..][..s.length * width];
            let (sums, first) = (&mut long[s.long * width..][..terms.len()], s.after == degree - 1);
            if first && size_of::<T>() == size_of::<C>() {
                // A long copy need not fetch what it overwrites.
                sums.copy_from_slice(cast_slice(terms));
            } else {
                add_or_assign(sums, terms, first);
            }
        }
        1
    }

    /// Adds the folds of `COUNT` sub-arrays from `first` on, and returns their number. A tuple
    /// below `first` goes to places side by side, one for each of them.
    #[inline(always)]
    fn add_band<T: Element, C: Element, const COUNT: usize>(
        &self,
        degree: usize,
        first: usize,
        shorts: &[C],
        long: &mut [T],
    ) -> usize {
        let length = self.count(degree - 1);
        for (passed, short) in shorts.chunks(length).take(COUNT).enumerate() {
            for s in self.tuples.stretches(degree, first + passed) {
                let Scattered { short: start, length: count, .. } = s.scattered;
                if passed == 0 {
                    let terms: [&[C]; COUNT] = from_fn(|i| &shorts[i * length + start..][..count]);
                    for (tuple, place) in (0..count).zip(s.scattered.places()) {
                        let terms: [C; COUNT] = from_fn(|i| terms[i][tuple]);
                        add_or_assign(&mut long[place..], &terms, false);
                    }
                } else {
                    scatter(s.scattered.last(passed), short, long);
                }
                add_or_assign(
                    &mut long[s.long..],
                    &short[s.short..][..s.length],
                    s.after == degree - 1,
                );
            }
        }
        COUNT
    }

    /// Adds each entry of `short` to the entry of `long` whose tuple, of length `degree`, holds
    /// `index` once more.
    pub fn insert<T: Element>(&self, degree: usize, index: usize, short: &[T], long: &mut [T]) {
        for s in self.tuples.stretches(degree, index) {
            scatter(s.scattered, short, long);
            add_or_assign(&mut long[s.long..], &short[s.short..][..s.length], false);
        }
    }

    /// The way back from [`insert`](Self::insert): copies those entries of `long` into `short`.
    pub fn extract<T: Element>(&self, degree: usize, index: usize, long: &[T], short: &mut [T]) {
        self.tuples.stretches(degree, index).for_each(|s| gather(&s, long, short));
    }

    /// As [`extract`](Self::extract), with each entry multiplied by how often its long tuple holds
    /// `index`.
    pub fn extract_counted<T: Element>(
        &self,
        degree: usize,
        index: usize,
        long: &[T],
        short: &mut [T],
    ) {
        for s in self.tuples.stretches(degree, index) {
            gather(&s, long, short);
            // Tuples that repeat the index come first, and the more often the earlier.
            for others in 0..s.after {
                let again = &long[s.long..][..self.tuples.count(index, others)];
                add_or_assign(&mut short[s.short..], again, false);
            }
        }
    }
}

/// Adds `terms` to `sums`, or overwrites those if these are their `first`.
#[inline(always)]
pub fn add_or_assign<T: Element>(sums: &mut [T], terms: &[impl Element], first: bool) {
    let pairs = sums[..terms.len()].iter_mut().zip(terms);
    if first {
        pairs.for_each(|(sum, &term)| *sum = T::from_f64(term.into()));
    } else {
        pairs.for_each(|(sum, &term)| *sum += T::from_f64(term.into()));
    }
}

#[inline(always)]
fn scatter<T: Element>(tuples: Scattered, short: &[impl Element], long: &mut [T]) {
    for (place, &term) in tuples.places().zip(&short[tuples.short..]) {
        long[place] += T::from_f64(term.into());
    }
}

#[inline(always)]
fn gather<T: Element>(s: &Stretch, long: &[T], short: &mut [T]) {
    for (place, entry) in s.scattered.places().zip(&mut short[s.scattered.short..]) {
        *entry = long[place];
    }
    short[s.short..][..s.length].copy_from_slice(&long[s.long..][..s.length]);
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
