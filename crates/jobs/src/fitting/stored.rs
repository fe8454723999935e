//! The tensor of a job, in whichever storage is clearly the smaller.

use tensor_core::{
    Communicator, Data, EntrySource, Error, Info, Layout, RowSource, SparseTensor, Storage, Tensor,
    Timings,
};

/// The list of `source`, if it is to be stored as one.
pub(crate) fn sparse_list(source: &impl RowSource) -> Option<&dyn EntrySource> {
    source.list().filter(|list| list.is_sparse())
}

pub(crate) enum Stored<'a> {
    Folded(Box<Tensor<'a>>),
    Sparse(Box<SparseTensor<'a>>),
}

impl<'a> Stored<'a> {
    /// Collective: loads this rank's share of `source`, for work that holds so many `vectors`.
    pub(crate) fn load(
        source: impl RowSource + 'a,
        storage: &Storage,
        ranks: &'a dyn Communicator,
        vectors: usize,
    ) -> Result<Self, Error> {
        Ok(match sparse_list(&source) {
            Some(list) => {
                Self::Sparse(SparseTensor::from_entries(list, storage, ranks, vectors)?.into())
            }
            None => Self::Folded(Tensor::load(source, storage, ranks)?.into()),
        })
    }

    pub(crate) fn data(&mut self) -> &mut dyn Data {
        match self {
            Self::Folded(tensor) => &mut **tensor,
            Self::Sparse(tensor) => &mut **tensor,
        }
    }

    pub(crate) fn info(&self) -> Info {
        match self {
            Self::Folded(tensor) => tensor.info(),
            Self::Sparse(tensor) => tensor.info(),
        }
    }

    pub(crate) fn layout(&self) -> Layout {
        match self {
            Self::Folded(tensor) => tensor.layout(),
            Self::Sparse(tensor) => tensor.layout(),
        }
    }

    pub(crate) fn timings(&self) -> Timings {
        match self {
            Self::Folded(tensor) => tensor.timings(),
            Self::Sparse(tensor) => tensor.timings(),
        }
    }

    /// See [`Tensor::mended`]. The symmetry of a list is never presumed.
    pub(crate) fn mended(&self) -> bool {
        matches!(self, Self::Folded(tensor) if tensor.mended())
    }
}
