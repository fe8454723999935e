//! An operator with some spikes taken out, at no cost in memory.

use tensor_core::{Error, Missing, Operator, Spikes, Vectors};

/// The operator of X - Σ β v^⊗k.
#[derive(Debug)]
pub struct Deflated<'a, O: ?Sized> {
    /// The operator of X.
    pub operator: &'a mut O,
    /// What to take out.
    pub spikes: &'a Spikes,
    /// The cells that X lacks, from which nothing is taken.
    pub missing: Missing,
}

impl<O: Operator + ?Sized> Operator for Deflated<'_, O> {
    fn order(&self) -> usize {
        self.operator.order()
    }

    fn apply(&mut self, vectors: &Vectors, images: &mut Vectors) -> Result<(), Error> {
        self.operator.apply(vectors, images)?;
        self.missing.deflate(self.spikes, self.order(), vectors, images);
        Ok(())
    }
}
