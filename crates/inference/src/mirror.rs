//! How alike the noise is in cells that differ only in which index comes first.
//!
//! Data that is nearly symmetric, or a mix of symmetric and independent noise, fits neither case.
//! The spikes are symmetric too, so this can be measured only on what they leave.

use itertools::Itertools;
use rand::RngExt;
use serde::{Deserialize, Serialize};
use spiked_model::{Key, Purpose};
use tensor_core::{Columns, Error, Indices, Spikes, Tensor, orderings};

/// Pairs of cells for each coordinate. A correlation that so many cannot show moves an estimate by
/// a small part of its standard error.
const PAIRS_PER_COORDINATE: usize = 64;
/// Independent noise shows a correlation of this many standard errors once in 30,000 tensors.
const SIGNIFICANT: f64 = 4.0;

/// A sample of folded entries (i; j, …), each with its mirror image (j; i, …).
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Mirrors {
    /// The k indices of each pair.
    indices: Vec<usize>,
    /// The two entries of each pair, as the mean of the cells that they sum.
    means: Vec<f64>,
    /// The root of the number of those cells.
    weights: Vec<f64>,
}

impl Mirrors {
    /// Collective: reads the sample from `tensor`.
    pub(crate) fn sample(tensor: &mut Tensor<'_>) -> Result<Self, Error> {
        let (n, order) = (tensor.shape().n(), tensor.shape().order());
        let mut random = Key::new(0).stream(Purpose::Start, 0);
        let draw = |_| {
            let mut indices: Indices = (0..order).map(|_| random.random_range(0..n)).collect();
            indices[2..].sort_unstable();
            (indices[0] < indices[1]).then(|| indices.iter().fold(0, |cell, i| cell * n + i))
        };
        let mut cells: Vec<usize> = (0..2 * PAIRS_PER_COORDINATE * n).filter_map(draw).collect();
        cells.sort_unstable();
        cells.dedup();
        let mut indices = vec![0; cells.len() * order];
        for (pair, mut cell) in indices.chunks_mut(order).zip(cells) {
            pair.iter_mut().rev().for_each(|index| (*index, cell) = (cell % n, cell / n));
        }

        let columns = Columns::new(tensor.shape());
        let entry = |pair: &[usize], first: usize| {
            let mut rest: Indices = pair[1..].iter().copied().collect();
            rest[0] = pair[1 - first];
            rest.sort_unstable();
            ((pair[first], columns.position(&rest)), orderings(&rest) as f64)
        };
        let (places, cells): (Vec<_>, Vec<_>) =
            indices.chunks(order).flat_map(|pair| [entry(pair, 0), entry(pair, 1)]).unzip();
        let means =
            tensor.entries(&places)?.iter().zip(&cells).map(|(sum, cells)| sum / cells).collect();
        let weights = cells.into_iter().map(f64::sqrt).collect();
        Ok(Self { indices, means, weights })
    }

    /// The correlation between mirror images in what `spikes` leave, or 0 if it may be chance.
    pub(crate) fn correlation(&self, spikes: &Spikes, order: usize) -> f64 {
        let (mut products, mut squared_products, mut squares) = (0.0, 0.0, 0.0);
        for ((indices, means), weights) in
            self.indices.chunks(order).zip(self.means.chunks(2)).zip(self.weights.chunks(2))
        {
            // A missing cell is 0 on both sides, whatever the spikes would put there.
            if spikes.hollow && indices.iter().tuple_combinations().any(|(i, j)| i == j) {
                continue;
            }
            let term =
                |(beta, u): (f64, &[f64])| indices.iter().fold(beta, |product, &i| product * u[i]);
            let fitted: f64 = spikes.iter().map(term).sum();
            let [a, b] = [0, 1].map(|side| weights[side] * (means[side] - fitted));
            products += a * b;
            squared_products += (a * b).powi(2);
            squares += (a * a + b * b) / 2.0;
        }
        if products > SIGNIFICANT * f64::sqrt(squared_products) { products / squares } else { 0.0 }
    }
}
