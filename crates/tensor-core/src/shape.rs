//! The size of a cubical tensor.

use crate::Error;

/// The lowest order of a stored tensor: a matrix.
pub const MIN_ORDER: usize = 2;
/// The highest order of a stored tensor.
pub const MAX_ORDER: usize = 8;

/// A tensor with k modes of length n.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shape {
    n: usize,
    order: usize,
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
        Ok(Self { n, order })
    }

    /// The length n of each mode.
    pub fn n(self) -> usize {
        self.n
    }

    /// The number k of modes.
    pub fn order(self) -> usize {
        self.order
    }

    /// The n^k entries of the full tensor, or `u64::MAX` if they are more.
    pub fn cells(self) -> u64 {
        (self.n as u64).saturating_pow(self.order as u32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn impossible_shapes_are_refused() {
        assert!(matches!(Shape::new(5, 1), Err(Error::Order(1))));
        assert!(matches!(Shape::new(5, 9), Err(Error::Order(9))));
        assert!(matches!(Shape::new(1, 3), Err(Error::Side(1))));
    }
}
