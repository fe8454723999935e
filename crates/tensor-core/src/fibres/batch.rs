//! A few fibres of a slab, which a storage writes together.

use crate::{Element, Indices, Vectors, orderings};

/// The most fibres of a [`Batch`].
pub(crate) const BATCH: usize = 16;
/// Two of the widest registers.
const LINE_ALIGNMENT: usize = 32;

/// The fibres X̄[i, c, ·] at some consecutive sorted tuples c, which differ only in their last index.
#[derive(Debug, Clone)]
pub struct Batch {
    pub(crate) first: Indices,
    pub(crate) count: usize,
}

impl Batch {
    /// Those that make up a slab of a tensor of side `n`.
    pub fn all(n: usize, order: usize) -> impl Iterator<Item = Self> {
        let from = move |first: Indices| Self {
            count: first.last().map_or(1, |last| BATCH.min(n - last)),
            first,
        };
        let next = move |batch: &Self| {
            let mut tuple = batch.first.clone();
            *tuple.last_mut()? += batch.count - 1;
            let place = tuple.iter().rposition(|&j| j + 1 < n)?;
            let index = tuple[place] + 1;
            tuple[place..].fill(index);
            Some(from(tuple))
        };
        std::iter::successors(Some(from((2..order).map(|_| 0).collect())), next)
    }

    /// The tuples.
    pub fn tuples(&self) -> impl Iterator<Item = Indices> {
        (0..self.count).map(|place| {
            let mut tuple = self.first.clone();
            tuple.last_mut().into_iter().for_each(|last| *last += place);
            tuple
        })
    }

    /// For each tuple, `factor` times the product of `u` over it.
    #[inline(always)]
    pub(crate) fn products(&self, factor: f64, u: &[f64]) -> [f64; BATCH] {
        let Some((&last, prefix)) = self.first.split_last() else { return [factor; BATCH] };
        let mut products = [prefix.iter().fold(factor, |product, &j| product * u[j]); BATCH];
        products.iter_mut().zip(&u[last..]).for_each(|(product, u)| *product *= u);
        products
    }

    /// The number of orderings of each tuple. Only the first can repeat its last index.
    #[inline(always)]
    pub(crate) fn orderings(&self) -> [f64; BATCH] {
        let prefix = self.first.split_last().map_or(&[][..], |(_, prefix)| prefix);
        let mut counts = [(orderings(prefix) * self.first.len()) as f64; BATCH];
        counts[0] = orderings(&self.first) as f64;
        counts
    }

    /// How often `index` stands in each tuple.
    #[inline(always)]
    pub(crate) fn times(&self, index: usize) -> [usize; BATCH] {
        let Some((&last, prefix)) = self.first.split_last() else { return [0; BATCH] };
        let before = prefix.iter().filter(|&&j| j == index).count();
        std::array::from_fn(|place| before + usize::from(last + place == index))
    }
}

/// Some vectors of one length, each padded with zeros to whole pairs of registers.
#[derive(Debug)]
pub struct Lines<T> {
    /// The values begin at `first`, which is the start of a cache line.
    buffer: Vec<T>,
    first: usize,
    width: usize,
    count: usize,
}

impl<T: Element> Lines<T> {
    /// Room for any [`Batch`] of a tensor of side `n`.
    pub fn for_batches(n: usize, order: usize) -> Self {
        Self::zeros(n, if order == 2 { 1 } else { BATCH.min(n) })
    }

    pub(crate) fn zeros(n: usize, count: usize) -> Self {
        let width = n.next_multiple_of(LINE_ALIGNMENT);
        let buffer = vec![T::zeroed(); count * width + LINE_ALIGNMENT];
        let first = (buffer.as_ptr().addr() / size_of::<T>()).wrapping_neg() % LINE_ALIGNMENT;
        Self { buffer, first, width, count }
    }

    pub(crate) fn of(vectors: &Vectors) -> Self {
        let mut lines = Self::zeros(vectors.dim(), vectors.count());
        for (line, vector) in lines.iter_mut().zip(vectors.iter()) {
            line.iter_mut().zip(vector).for_each(|(x, &v)| *x = T::from_f64(v));
        }
        lines
    }

    /// The lines, with their padding.
    #[inline(always)]
    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut [T]> {
        let width = self.width;
        self.all_mut().chunks_exact_mut(width)
    }

    #[inline(always)]
    pub(crate) fn width(&self) -> usize {
        self.width
    }

    #[inline(always)]
    pub(crate) fn all(&self) -> &[T] {
        &self.buffer[self.first..][..self.count * self.width]
    }

    #[inline(always)]
    pub(crate) fn all_mut(&mut self) -> &mut [T] {
        &mut self.buffer[self.first..][..self.count * self.width]
    }
}
