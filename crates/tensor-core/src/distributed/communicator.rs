//! How ranks talk to each other, and which rows each of them owns.

use std::ops::Range;

use crate::{Fault, RemoteError};

/// A group of ranks. All of them must make the same collective calls in the same order.
pub trait Communicator {
    /// This rank, from 0.
    fn rank(&self) -> usize;

    /// The number of ranks.
    fn size(&self) -> usize;

    /// Collective: replaces each value with its sum over the ranks.
    fn sum(&self, values: &mut [f64]);

    /// Collective: every rank's bytes, of any length, in the order of the ranks.
    fn gather(&self, bytes: &[u8]) -> Vec<Vec<u8>>;

    /// Collective: the ranks that passed the same `group` as this one, in their present order.
    fn split(&self, group: usize) -> Box<dyn Communicator + '_>;
}

/// One process on its own.
#[derive(Debug, Clone, Copy, Default)]
pub struct Alone;

impl Communicator for Alone {
    fn rank(&self) -> usize {
        0
    }

    fn size(&self) -> usize {
        1
    }

    fn sum(&self, _: &mut [f64]) {}

    fn gather(&self, bytes: &[u8]) -> Vec<Vec<u8>> {
        vec![bytes.to_vec()]
    }

    fn split(&self, _: usize) -> Box<dyn Communicator + '_> {
        Box::new(Self)
    }
}

/// The items of `0..count` that belong to `part` of `parts`. Shares differ by at most one, and the
/// larger come first: 7 rows on 3 ranks are `0..3`, `3..5` and `5..7`; 2 rows leave the last none.
pub fn share(count: usize, part: usize, parts: usize) -> Range<usize> {
    let start = |part: usize| part * (count / parts) + part.min(count % parts);
    start(part)..start(part + 1)
}

/// Collective: fails on every rank if `result` is a failure on any, so that none is left waiting.
///
/// The lowest rank that failed keeps its own error, and the others get its message.
pub fn agree<T, E: Fault>(ranks: &dyn Communicator, result: Result<T, E>) -> Result<T, E> {
    let mut failures = [f64::from(result.is_err())];
    ranks.sum(&mut failures);
    if failures[0] == 0.0 {
        return result;
    }
    let report = result.as_ref().err().map_or_else(Vec::new, |error| {
        [&[u8::from(error.is_bad_input())], error.to_string().as_bytes()].concat()
    });
    let reports = ranks.gather(&report);
    match reports.iter().enumerate().find_map(|(rank, r)| Some((rank, r.split_first()?))) {
        Some((rank, (&bad_input, message))) if rank != ranks.rank() => {
            let message = String::from_utf8_lossy(message).into_owned();
            Err(RemoteError { rank, message, bad_input: bad_input == 1 }.into())
        }
        _ => result,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_are_even_and_cover_everything() {
        let shares = |count, parts| (0..parts).map(|p| share(count, p, parts)).collect::<Vec<_>>();
        assert_eq!(shares(7, 3), [0..3, 3..5, 5..7]);
        assert_eq!(shares(2, 3), [0..1, 1..2, 2..2]);
    }
}
