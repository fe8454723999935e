//! How alike the noise is in cells that differ only in which index comes first.
//!
//! Data that is nearly symmetric, or a mix of symmetric and independent noise, fits neither case.
//! The spikes are symmetric too, so this can be measured only on what they leave.

use itertools::Itertools;
use rand::RngExt;
use serde::{Deserialize, Serialize};
use spiked_model::{Key, Purpose};
use tensor_core::{Columns, Error, Spikes, Tensor, orderings};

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
        let (mut cells, mut pair) = (Vec::new(), vec![0; order]);
        for _ in 0..2 * PAIRS_PER_COORDINATE * n {
            pair.fill_with(|| random.random_range(0..n));
            if pair[0] < pair[1] {
                pair[2..].sort_unstable();
                cells.push(pair.iter().fold(0, |cell, i| cell * n + i));
            }
        }
        cells.sort_unstable();
        cells.dedup();
        let mut indices = vec![0; cells.len() * order];
        for (pair, mut cell) in indices.chunks_mut(order).zip(cells) {
            pair.iter_mut().rev().for_each(|index| (*index, cell) = (cell % n, cell / n));
        }

        let columns = Columns::new(tensor.shape());
        let (mut places, mut cells, mut rest) = (Vec::new(), Vec::new(), vec![0; order - 1]);
        for pair in indices.chunks(order) {
            for (row, other) in [(pair[0], pair[1]), (pair[1], pair[0])] {
                rest.copy_from_slice(&pair[1..]);
                rest[0] = other;
                rest.sort_unstable();
                places.push((row, columns.position(&rest)));
                cells.push(orderings(&rest) as f64);
            }
        }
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
