//! Steps through [`Data::apply_modes`]. That is several times as slow as a storage's own step,
//! but can do two things that it cannot.
//!
//! - It can average over the free mode. The paper's step leaves the first mode free and ignores the
//!   others. For spikes that overlap, the difference between the modes is noise that decides how their
//!   strengths are shared. Least squares, which is that step on the symmetrised tensor, is free of it.
//! - It sums in `f64`, whatever the storage, so that a huge spike cannot round a weak one away.

use tensor_core::{Data, Error, Operator, Vectors};

/// The tensor as an operator.
pub(crate) struct Stepping<'a> {
    pub(crate) data: &'a mut dyn Data,
    pub(crate) symmetrised: bool,
    pub(crate) in_f64: bool,
}

impl Operator for Stepping<'_> {
    fn order(&self) -> usize {
        self.data.order()
    }

    fn apply(&mut self, vectors: &Vectors, images: &mut Vectors) -> Result<(), Error> {
        if !self.symmetrised && !self.in_f64 {
            return self.data.apply(vectors, images);
        }
        let order = self.order();
        let first = if self.symmetrised { (order as f64).recip() } else { 1.0 };
        *images = self.data.apply_modes(vectors, first)?;
        Ok(())
    }
}
