//! Where sorted tuples go when one more index is put into each.

use super::multisets;
use crate::MAX_ORDER;

/// The sorted tuples over `0..n` of every length up to some degree. They are numbered as in
/// [`Columns`](crate::Columns).
#[derive(Debug, Clone)]
pub(crate) struct Tuples {
    n: usize,
    /// `counts[d * n + j]` counts those of length `d` over `j..n`.
    counts: Vec<usize>,
}

/// Consecutive short tuples, and the long ones that they become.
pub(crate) struct Stretch {
    /// The first few, whose indices are all below the new one. They go to places apart.
    pub(crate) scattered: Scattered,
    /// The others stay side by side: from here, to there, and so many.
    pub(crate) short: usize,
    pub(crate) long: usize,
    pub(crate) length: usize,
    /// How many of their indices are not below the new one.
    pub(crate) after: usize,
}

/// Consecutive short tuples, whose long places are one less apart each time.
#[derive(Clone, Copy)]
pub(crate) struct Scattered {
    pub(crate) short: usize,
    pub(crate) length: usize,
    long: usize,
    gap: usize,
}

impl Scattered {
    /// The long places.
    #[inline(always)]
    pub(crate) fn places(self) -> impl Iterator<Item = usize> {
        let mut long = self.long;
        (0..self.length).map(move |passed| {
            long += self.gap - passed;
            long - (self.gap - passed)
        })
    }

    /// The last `count` of them, or all.
    #[inline(always)]
    pub(crate) fn last(self, count: usize) -> Self {
        let passed = self.length.saturating_sub(count);
        Self {
            short: self.short + passed,
            length: self.length - passed,
            long: self.long + passed * (2 * self.gap + 1 - passed) / 2,
            gap: self.gap - passed,
        }
    }
}

/// The tuples that share their first few indices.
#[derive(Clone, Copy)]
struct Prefix {
    /// The least that the next index can be.
    least: usize,
    /// Where the short and the long tuples with that next index start.
    short: usize,
    long: usize,
}

impl Tuples {
    pub(crate) fn new(n: usize, degree: usize) -> Self {
        let counts = (0..=degree).flat_map(|d| (0..n).map(move |j| multisets(n - j, d))).collect();
        Self { n, counts }
    }

    #[inline(always)]
    pub(crate) fn n(&self) -> usize {
        self.n
    }

    /// The number of tuples of length `degree` over `least..n`.
    #[inline(always)]
    pub(crate) fn count(&self, least: usize, degree: usize) -> usize {
        self.counts[degree * self.n + least]
    }

    /// All tuples of length `degree - 1` in order, with the places that `index` sends them to.
    #[inline(always)]
    pub(crate) fn stretches(&self, degree: usize, index: usize) -> Stretches<'_> {
        let prefix = Prefix { least: 0, short: 0, long: 0 };
        Stretches {
            tuples: self,
            degree,
            index,
            prefixes: [prefix; MAX_ORDER + 1],
            after: degree - 1,
        }
    }
}

/// A walk over the prefixes below `index`. A recursion could not be compiled into its caller's SIMD
/// instructions.
pub(crate) struct Stretches<'a> {
    tuples: &'a Tuples,
    degree: usize,
    index: usize,
    /// For each number of indices that follow, the prefix to go on from.
    prefixes: [Prefix; MAX_ORDER + 1],
    after: usize,
}

impl Iterator for Stretches<'_> {
    type Item = Stretch;

    #[inline(always)]
    fn next(&mut self) -> Option<Stretch> {
        let &mut Self { tuples, degree, index, mut after, .. } = self;
        if after == degree {
            return None;
        }
        let Prefix { least, short, long } = self.prefixes[after];
        while degree > 2 && after > 1 && least < index {
            self.prefixes[after] = Prefix {
                least: least + 1,
                short: short + tuples.count(least, after - 1),
                long: long + tuples.count(least, after),
            };
            after -= 1;
        }
        self.after = after + 1;
        let apart = if after == 1 { index - least } else { 0 };
        Some(Stretch {
            scattered: Scattered {
                short,
                length: apart,
                long: long + apart,
                gap: tuples.n - 1 - least,
            },
            short: short + apart,
            long: long + tuples.count(least, after + 1) - tuples.count(index, after + 1),
            length: tuples.count(index, after),
            after,
        })
    }
}
