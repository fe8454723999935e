//! A list of cells in memory.

use tensor_core::Indices;

use super::{
    buckets::{Buckets, Entry, MAX_INDEX},
    listing::{Listing, Meaning},
};
use crate::{
    dense::any_cube,
    error::{Cause, LineProblem, tuple},
    input::Options,
    stop,
};

/// About the length of a cell as a line of text, by which buckets are sized.
const LINE_BYTES: u64 = 16;

/// Some cells of a tensor, with their values.
#[derive(Debug, Clone, Copy)]
pub struct CellList<'a> {
    /// The length of each mode.
    pub sides: &'a [usize],
    /// The indices of one cell after another, counted from 0.
    pub indices: &'a [i64],
    /// The value of each.
    pub values: &'a [f64],
    /// Whether the list is a sparse array, in which a cell is the sum of its entries. If not, it is
    /// read as a .tns file is: it may give each edge of a hypergraph once, and no cell twice.
    pub is_array: bool,
}

/// What is wrong with a [`CellList`]. Its entries count from 0.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its variant and fields mean")]
pub enum ListProblem {
    #[error("the list has {indices} indices and {values} values, but a cell takes {order} and 1")]
    Lengths { indices: usize, values: usize, order: usize },
    #[error(
        "entry {entry} of the list has the indices {indices:?}, which are not within the shape {}: \
         they count from 0",
        tuple(sides)
    )]
    Outside { entry: usize, indices: Vec<i64>, sides: Vec<u64> },
    #[error(
        "entries {0} and {1} of the list are one cell: keep one, with the sum if they are counts"
    )]
    Repeated(u64, u64),
    #[error(
        "the list gives each set of indices in one order only. If this is a hypergraph or a \
         symmetric tensor, pass `Symmetrize::Always` to copy each value to every ordering. If the \
         other orderings are truly zero, list one of them with the value 0"
    )]
    ListedOnce,
    #[error(
        "entries {0} and {1} of the list have the same indices in two orders, while most are listed \
         in one order only: keep one entry for each edge"
    )]
    Reordered(u64, u64),
}

impl CellList<'_> {
    /// A `cause` that speaks of the lines of a file, as it applies to a list.
    pub(crate) fn reworded(cause: Cause) -> Cause {
        let Cause::Line { line, problem } = &cause else { return cause };
        match *problem {
            LineProblem::Repeated(first) => ListProblem::Repeated(first, *line).into(),
            LineProblem::Reordered(first) => ListProblem::Reordered(first, *line).into(),
            LineProblem::ListedOnce => ListProblem::ListedOnce.into(),
            _ => cause,
        }
    }
}

impl Listing {
    pub(crate) fn of(list: &CellList, options: &Options) -> Result<Self, Cause> {
        let &CellList { sides, indices, values, is_array } = list;
        let sides: Vec<u64> = sides.iter().map(|&side| side as u64).collect();
        let shape = any_cube(&sides)?;
        let (n, order) = (shape.n(), shape.order());
        if n as u64 > MAX_INDEX {
            return Err(tensor_core::Error::TooLarge { n, order }.into());
        }
        if indices.len() != order * values.len() {
            let (indices, values) = (indices.len(), values.len());
            return Err(ListProblem::Lengths { indices, values, order }.into());
        }
        let mut entries = Buckets::new(LINE_BYTES * values.len() as u64, &options.scratch);
        for (entry, (indices, &value)) in indices.chunks_exact(order).zip(values).enumerate() {
            stop::check(&options.stop)?;
            if !indices.iter().all(|index| (0..n as i64).contains(index)) {
                return Err(ListProblem::Outside { entry, indices: indices.into(), sides }.into());
            }
            let cell: Indices = indices.iter().map(|&index| index as usize).collect();
            if !value.is_finite() {
                return Err(Cause::NotFinite { index: cell.to_vec(), value });
            }
            entries.push(Entry::new(&cell, entry as u64, value))?;
        }
        let meaning =
            if is_array { Meaning::Cells { repeats_add_up: true } } else { Meaning::Sized };
        Ok(Self { entries, shape, meaning })
    }
}
