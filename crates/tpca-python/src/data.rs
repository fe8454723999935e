//! The caller's data, as the tuples of `tpca._arrays` and `tpca._edges` give it.

use pyo3::prelude::*;
use tpca::{
    Array, Source,
    method_of_moments::{
        cumulants::{self, Values},
        groups::Hypergraph,
    },
    tensor_io::{CellList, EdgeList},
};

use crate::buffer::Buffer;

#[derive(FromPyObject)]
pub(crate) enum Tensor {
    /// An array, and the name of its type.
    Dense(Buffer, String),
    /// The fields of a [`CellList`].
    Listed(Vec<usize>, Buffer, Buffer, bool),
}

impl Tensor {
    pub(crate) fn source(&self) -> Source<'_> {
        match self {
            Self::Dense(cells, dtype) => Array::from_bytes(cells.bytes(), dtype, cells.shape())
                .with_strides(cells.strides())
                .into(),
            Self::Listed(sides, indices, values, is_array) => {
                let (indices, values) = (indices.numbers(), values.numbers());
                Source::List(CellList { sides, indices, values, is_array: *is_array })
            }
        }
    }
}

/// A matrix of `f64` or `f32` with no negative stride, and the names of its columns.
#[derive(FromPyObject)]
pub(crate) struct Table(Buffer, pub Option<Vec<String>>);

impl Table {
    pub(crate) fn table(&self) -> cumulants::Table<'_> {
        let Self(cells, _) = self;
        let values = match cells.item_size() {
            4 => Values::F32(cells.numbers()),
            _ => Values::F64(cells.numbers()),
        };
        let strides = [0, 1].map(|mode| cells.strides()[mode].unsigned_abs() / cells.item_size());
        cumulants::Table { values, rows: cells.shape()[0], columns: cells.shape()[1], strides }
    }
}

/// The members of one edge after another, and where each edge ends.
#[derive(FromPyObject)]
pub(crate) struct Members(Buffer, Buffer);

impl Members {
    pub(crate) fn among(&self, nodes: usize) -> Hypergraph<'_> {
        Hypergraph { nodes, members: self.0.numbers(), ends: self.1.numbers(), weights: None }
    }
}

/// The names of the nodes, the edges, and their weights and names.
#[derive(FromPyObject)]
pub(crate) struct Edges(Vec<String>, Members, Option<Buffer>, Option<Vec<String>>);

impl Edges {
    pub(crate) fn list(&self) -> EdgeList {
        let Self(nodes, members, weights, names) = self;
        let Hypergraph { members, ends, .. } = members.among(nodes.len());
        let mut edges = EdgeList::from_places(nodes, members, ends.to_vec());
        edges.weights = weights.as_ref().map(|weights| weights.numbers().to_vec());
        edges.names = names.as_ref().map(|names| names.iter().collect());
        edges
    }
}
