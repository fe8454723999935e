//! Where a cell lies in a folded row, and how many such places there are.

mod columns;
mod insertion;

pub use self::columns::{ColumnRun, Columns, Indices, factorial, orderings};
pub(crate) use self::{
    columns::multisets,
    insertion::{Scattered, Stretch, Tuples},
};
use crate::{Error, Shape};

/// At eight bytes each, this many cells still have offsets that fit an `i64`.
const MAX_CELLS: u64 = 1 << 60;
/// Rows are padded to a multiple of the widest SIMD vector, 16 `f32`, so kernels have no tails.
pub(crate) const ROW_ALIGNMENT: usize = 16;

/// The sizes of folded storage. They mean something only for a [`foldable`](Self::foldable) shape.
impl Shape {
    /// This shape, unless its cells are too many to be numbered, as a dense storage must.
    pub fn foldable(self) -> Result<Self, Error> {
        let (n, order) = (self.n(), self.order());
        if self.cells() <= MAX_CELLS { Ok(self) } else { Err(Error::TooLarge { n, order }) }
    }

    /// The M = C(n+k-2, k-1) entries of a folded row.
    pub fn columns(self) -> usize {
        multisets(self.n(), self.order() - 1)
    }

    /// The distance between stored rows: [`columns`](Self::columns) and a padding of zeros.
    pub fn stride(self) -> usize {
        self.columns().next_multiple_of(ROW_ALIGNMENT)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_past_32_bits_are_exact() {
        let shape = Shape::new(100_000, 3).unwrap();
        assert_eq!(shape.cells(), 10u64.pow(15));
        assert_eq!(shape.columns(), 5_000_050_000);
    }

    #[test]
    fn a_shape_may_be_too_large_to_fold() {
        for (n, order) in [(1 << 8, 8), (1 << 31, 2), (1 << 30, 8)] {
            assert!(matches!(
                Shape::new(n, order).unwrap().foldable(),
                Err(Error::TooLarge { .. })
            ));
        }
    }
}
