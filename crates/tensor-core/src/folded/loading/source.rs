//! Where folded rows come from.

use std::ops::Range;

use crate::{Element, EntrySource, Error, Shape, Structure};

/// Something that can write any of a tensor's folded rows: a file, an array, or a model.
///
/// Entry m of row i is the sum of X[i, j₂, …, jₖ] over the distinct orderings of the tuple of
/// column m; see [`Columns`](crate::Columns).
pub trait RowSource: Send + Sync {
    /// Whether filling a row again is as cheap as reading it from a disk. Rows that do not fit in
    /// memory are then filled anew on each pass, instead of being kept in a scratch file.
    const REGENERATES: bool = false;

    /// The shape of the tensor.
    fn shape(&self) -> Shape;

    /// Its symmetry. A source that may be symmetric must say so, or intervals will be wrong.
    fn structure(&self) -> Structure {
        Structure::INDEPENDENT
    }

    /// Whether the rows are only presumed to be symmetric, as from a sample of the cells. A tensor
    /// then tests them all.
    fn presumes_symmetry(&self) -> bool {
        false
    }

    /// Called if that test fails. From then on, the rows must be those of the symmetrised tensor.
    fn enforce_symmetry(&self) {}

    /// The same tensor as a list, if it was given as one.
    fn list(&self) -> Option<&dyn EntrySource> {
        None
    }

    /// Writes `scale` times the folded `rows` into `out`, each [`Shape::stride`] after the last.
    ///
    /// `out` holds anything at first, except that the padding after each row is zero and must stay
    /// so. The work runs on the current rayon pool. The bits of a row must not depend on the number
    /// of threads, nor on which other rows are asked for.
    ///
    /// Returns the magnitude of the largest unscaled entry met, to within a few powers of ten.
    fn fill<T: Element>(&self, rows: Range<usize>, scale: f64, out: &mut [T])
    -> Result<f64, Error>;
}

impl<S: RowSource> RowSource for &S {
    const REGENERATES: bool = S::REGENERATES;

    fn shape(&self) -> Shape {
        S::shape(self)
    }

    fn structure(&self) -> Structure {
        S::structure(self)
    }

    fn presumes_symmetry(&self) -> bool {
        S::presumes_symmetry(self)
    }

    fn enforce_symmetry(&self) {
        S::enforce_symmetry(self);
    }

    fn list(&self) -> Option<&dyn EntrySource> {
        S::list(self)
    }

    fn fill<T: Element>(
        &self,
        rows: Range<usize>,
        scale: f64,
        out: &mut [T],
    ) -> Result<f64, Error> {
        S::fill(self, rows, scale, out)
    }
}
