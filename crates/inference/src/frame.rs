//! How a search sees its tensor: with wild cells set aside, and coordinates scaled to even noise.

use serde::{Deserialize, Serialize};
use tensor_core::{Amendment, Shape, normalize, orderings};

/// How a search sees its tensor. The default is the tensor as it stands.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Frame {
    /// The scale d of each coordinate, where the noise is equalised.
    pub(crate) scales: Option<Vec<f64>>,
    /// A further scale for all of them, where the tensor's unit suited only its wild cells.
    pub(crate) level: f64,
    /// The wild cells, in order.
    pub(crate) set_aside: Vec<SetAside>,
}

/// A wild cell of the tensor, averaged over the orderings of its later indices.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct SetAside {
    pub(crate) index: Vec<usize>,
    pub(crate) value: f64,
    /// What the fit puts there instead.
    pub(crate) filled: f64,
}

impl Default for Frame {
    fn default() -> Self {
        Self { scales: None, level: 1.0, set_aside: Vec::new() }
    }
}

impl Frame {
    pub(crate) fn suits(&self, shape: Shape) -> bool {
        let is_cell = |SetAside { index, .. }: &SetAside| {
            index.len() == shape.order()
                && index[1..].is_sorted()
                && index.iter().all(|&i| i < shape.n())
        };
        self.scales.iter().all(|scales| scales.len() == shape.n())
            && self.set_aside.iter().all(is_cell)
    }

    /// The same with other `scales`.
    pub(crate) fn with_scales(&self, scales: Option<&[f64]>) -> Self {
        Self { scales: scales.map(<[f64]>::to_vec), ..self.clone() }
    }

    /// The factor on coordinate `i`.
    pub(crate) fn scale(&self, i: usize) -> f64 {
        self.level * self.scales.as_ref().map_or(1.0, |scales| scales[i])
    }

    pub(crate) fn amendment(&self, n: usize) -> Amendment {
        let is_scaled = self.scales.is_some() || self.level != 1.0;
        Amendment {
            replaced: self.set_aside.iter().map(|cell| (cell.index.clone(), cell.filled)).collect(),
            scales: is_scaled.then(|| (0..n).map(|i| self.scale(i)).collect()),
            rough: false,
        }
    }

    /// Turns the term `strength` `vector`^⊗`order` of this frame into the same term of `other`.
    pub(crate) fn convert(
        &self,
        other: &Self,
        order: usize,
        strength: &mut f64,
        vector: &mut [f64],
    ) {
        if (&self.scales, self.level) != (&other.scales, other.level) {
            vector.iter_mut().enumerate().for_each(|(i, x)| *x *= other.scale(i) / self.scale(i));
            *strength *= normalize(vector).powi(order as i32);
        }
    }

    /// The share of the squared entries of u^⊗k that lies in the cells set aside.
    pub(crate) fn share_set_aside(&self, u: &[f64]) -> f64 {
        self.set_aside.iter().map(|cell| cell.cells() * cell.product(u).powi(2)).sum()
    }
}

impl SetAside {
    /// The number of cells that it stands for.
    pub(crate) fn cells(&self) -> f64 {
        orderings(&self.index[1..]) as f64
    }

    /// The entry of u^⊗k here.
    pub(crate) fn product(&self, u: &[f64]) -> f64 {
        self.index.iter().map(|&i| u[i]).product()
    }
}
