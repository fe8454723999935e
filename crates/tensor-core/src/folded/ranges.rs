//! Cutting ranges into pieces of work.

use std::ops::Range;

use crate::share;

/// Cuts a range into pieces of at most `size`.
#[inline(always)]
pub(crate) fn pieces(
    range: Range<usize>,
    size: usize,
) -> impl ExactSizeIterator<Item = Range<usize>> + Clone {
    range.clone().step_by(size).map(move |start| start..range.end.min(start + size))
}

/// Cuts a range into `count` pieces of nearly one size, each of whole `unit`s but the last.
pub(crate) fn cut(
    range: Range<usize>,
    count: usize,
    unit: usize,
) -> impl ExactSizeIterator<Item = Range<usize>> + Clone {
    let units = range.len().div_ceil(unit);
    let count = count.min(units);
    (0..count).map(move |piece| {
        let Range { start, end } = share(units, piece, count);
        range.start + start * unit..range.end.min(range.start + end * unit)
    })
}
