//! The size of a cubical tensor, and of its folded form.

use crate::{Error, columns::multisets};

/// The lowest order of a stored tensor: a matrix.
pub const MIN_ORDER: usize = 2;
/// The highest order of a stored tensor.
pub const MAX_ORDER: usize = 8;

/// At eight bytes each, this many cells still have offsets that fit an `i64`.
const MAX_CELLS: u64 = 1 << 60;
/// Rows are padded to a multiple of the widest SIMD vector, 16 `f32`, so kernels have no tails.
pub(crate) const ROW_ALIGNMENT: usize = 16;

/// A tensor with k modes of length n, whose sizes are known not to overflow.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shape {
    n: usize,
    order: usize,
    columns: usize,
}

impl Shape {
    /// The shape with `order` modes of length `n`.
    pub fn new(n: usize, order: usize) -> Result<Self, Error> {
        if !(MIN_ORDER..=MAX_ORDER).contains(&order) {
            return Err(Error::Order(order));
        }
        if n < 2 {
            return Err(Error::Side(n));
        }
        match n.checked_pow(order as u32) {
            Some(cells) if cells as u64 <= MAX_CELLS => {
                Ok(Self { n, order, columns: multisets(n, order - 1) })
            }
            _ => Err(Error::TooLarge { n, order }),
        }
    }

    /// The length n of each mode.
    pub fn n(self) -> usize {
        self.n
    }

    /// The number k of modes.
    pub fn order(self) -> usize {
        self.order
    }

    /// The n^k entries of the full tensor.
    pub fn cells(self) -> u64 {
        (self.n as u64).pow(self.order as u32)
    }

    /// The M = C(n+k-2, k-1) entries of a folded row.
    pub fn columns(self) -> usize {
        self.columns
    }

    /// The distance between stored rows: [`columns`](Self::columns) and a padding of zeros.
    pub fn stride(self) -> usize {
        self.columns.next_multiple_of(ROW_ALIGNMENT)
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
    fn impossible_shapes_are_refused() {
        assert!(matches!(Shape::new(5, 1), Err(Error::Order(1))));
        assert!(matches!(Shape::new(5, 9), Err(Error::Order(9))));
        assert!(matches!(Shape::new(1, 3), Err(Error::Side(1))));
        assert!(matches!(Shape::new(1 << 8, 8), Err(Error::TooLarge { .. })));
        assert!(matches!(Shape::new(1 << 31, 2), Err(Error::TooLarge { .. })));
    }
}
