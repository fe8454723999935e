//! How alike the noise is in cells that differ only in which index comes first.
//!
//! Data that is nearly symmetric, or a mix of symmetric and independent noise, fits neither case.
//! The spikes are symmetric too, so this can be measured only on what they leave.

use itertools::Itertools;
use rand::RngExt;
use tensor_core::{Data, Error, Indices, Key, Missing, Purpose, Spikes, orderings};

use crate::chance::margin;

/// Pairs of cells for each coordinate. A correlation that so many cannot show moves an estimate by
/// a small part of its standard error.
pub(crate) const PAIRS_PER_COORDINATE: usize = 64;

/// A sample of folded entries (i; j, …), each with its mirror image (j; i, …).
#[derive(Debug, Clone, Default)]
pub(crate) struct Mirrors {
    /// The k indices of each pair.
    indices: Vec<usize>,
    /// The two entries of each pair, as the mean of the cells that they sum.
    means: Vec<f64>,
    /// The root of the number of those cells.
    weights: Vec<f64>,
}

impl Mirrors {
    /// Collective: reads the sample from `data`.
    pub(crate) fn sample(data: &mut dyn Data) -> Result<Self, Error> {
        let (n, order) = (data.info().shape.n(), data.order());
        let mut random = Key::new(0).stream(Purpose::Start, 0);
        let draw = |_| {
            let mut pair: Indices = (0..order).map(|_| random.random_range(0..n)).collect();
            pair[2..].sort_unstable();
            (pair[0] < pair[1]).then_some(pair)
        };
        let pairs = (0..2 * PAIRS_PER_COORDINATE * n).filter_map(draw);
        let indices: Vec<usize> = pairs.sorted_unstable().dedup().flatten().collect();

        let (mut both, mut weights) = (Vec::new(), Vec::new());
        for pair in indices.chunks(order) {
            for (first, second) in [(pair[0], pair[1]), (pair[1], pair[0])] {
                let mut rest: Indices = pair[2..].iter().copied().chain([second]).collect();
                rest.sort_unstable();
                weights.push((orderings(&rest) as f64).sqrt());
                both.extend([first].into_iter().chain(rest));
            }
        }
        let means = data.cells(&both)?;
        Ok(Self { indices, means, weights })
    }

    /// The correlation between mirror images in what `spikes` leave, or 0 if it may be chance.
    pub(crate) fn correlation(&self, spikes: &Spikes, missing: Missing, order: usize) -> f64 {
        let (mut products, mut squared_products, mut squares) = (0.0, 0.0, 0.0);
        for ((indices, means), weights) in
            self.indices.chunks(order).zip(self.means.chunks(2)).zip(self.weights.chunks(2))
        {
            // A missing cell is 0 on both sides, whatever the spikes would put there.
            if missing.contains(indices) {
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
        if products > margin() * f64::sqrt(squared_products) {
            (products / squares).min(1.0)
        } else {
            0.0
        }
    }
}
