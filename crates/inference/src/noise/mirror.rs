//! How alike the noise is in cells that differ only in which index comes first.
//!
//! Data that is nearly symmetric, or a mix of symmetric and independent noise, fits neither case.
//! The spikes are symmetric too, so this can be measured only on what they leave.

use itertools::{Itertools, izip};
use rand::RngExt;
use tensor_core::{Data, Error, Key, MAX_ORDER, Missing, Purpose, Spikes, orderings};

use crate::chance::{NEGLIGIBLE, margin};

/// Pairs of cells for each coordinate. A correlation that so many cannot show moves an estimate by
/// a small part of its standard error.
const PAIRS_PER_COORDINATE: usize = 64;
/// So many show a correlation of 0.01, which changes no interval.
const MOST_PAIRS: usize = 1 << 18;

/// The cells, or pairs of them, in a sample of a tensor of side `n`.
pub(crate) fn sample_size(n: usize) -> usize {
    (PAIRS_PER_COORDINATE * n).min(MOST_PAIRS)
}

/// The indices of a cell whose first two rise, and whose others are sorted; and then zeros.
type Pair = [u32; MAX_ORDER];

/// A sample of folded entries (i; j, …), each with its mirror image (j; i, …).
#[derive(Debug, Clone, Default)]
pub(crate) struct Mirrors {
    /// The k indices of each pair.
    indices: Vec<usize>,
    /// The two entries of each pair, as the mean of the cells that they sum.
    means: Vec<f64>,
    /// The root of the number of those cells, times that of the share of the tensor that the pair stands for.
    weights: Vec<f64>,
}

impl Mirrors {
    /// Collective: reads the sample from `data`.
    pub(crate) fn sample(data: &mut dyn Data) -> Result<Self, Error> {
        let (n, order) = (data.info().shape.n(), data.order());
        let (mut random, draws) = (Key::new(0).stream(Purpose::Start, 0), 2 * sample_size(n));
        let draw = |_| {
            let mut pair = Pair::default();
            pair[..order].fill_with(|| random.random_range(0..n as u32));
            pair[2..order].sort_unstable();
            (pair[0] < pair[1]).then_some(pair)
        };
        let mut mirrors = Self::default();
        mirrors.read(data, (0..draws).filter_map(draw), |_| 1.0)?;
        let nonzeros = mirrors.means.iter().filter(|&&mean| mean != 0.0).count();
        let are_rare = (nonzeros as f64) < NEGLIGIBLE * mirrors.means.len() as f64;
        let Some(listed) = data.info().listed.filter(|_| are_rare) else { return Ok(mirrors) };

        // Cells drawn at random miss the listed ones, so they stand only for pairs of zeros.
        for (means, weights) in mirrors.means.chunks(2).zip(mirrors.weights.chunks_mut(2)) {
            if means != [0.0; 2] {
                weights.fill(0.0);
            }
        }
        // The draw depends on the set of indices alone, so a pair is no likelier for being listed twice.
        let rate = (sample_size(n) as f64 / listed as f64).min(1.0);
        let is_drawn = |cell: &[usize]| {
            let key = cell.iter().sorted_unstable().fold(Key::new(0), |key, &j| key.with(j as u64));
            key.stream(Purpose::Start, 0).random_bool(rate)
        };
        let cells = data.listed_cells(&is_drawn);
        let pairs = cells.chunks(order).cartesian_product(1..order).filter_map(|(cell, place)| {
            let mut pair = Pair::default();
            pair.iter_mut().zip(cell).for_each(|(index, &j)| *index = j as u32);
            pair[1..=place].rotate_right(1);
            pair[..2].sort_unstable();
            (pair[0] < pair[1]).then_some(pair)
        });
        let per_cell = draws as f64 / (n as f64).powi(order as i32) / rate;
        mirrors.read(data, pairs, |pair| per_cell * orderings(&pair[2..]) as f64)?;
        Ok(mirrors)
    }

    /// Collective: adds some `pairs`, each of which `counts` as so many.
    fn read(
        &mut self,
        data: &mut dyn Data,
        pairs: impl Iterator<Item = Pair>,
        counts: impl Fn(&[usize]) -> f64,
    ) -> Result<(), Error> {
        let (order, mut both) = (data.order(), Vec::new());
        for pair in pairs.sorted_unstable().dedup() {
            let pair = &pair.map(|j| j as usize)[..order];
            for mirrored in [false, true] {
                let first = both.len();
                both.extend_from_slice(pair);
                let cell = &mut both[first..];
                cell.swap(0, mirrored.into());
                cell[1..].sort_unstable();
                self.weights.push((counts(pair) * orderings(&cell[1..]) as f64).sqrt());
            }
            self.indices.extend_from_slice(pair);
        }
        self.means.extend(data.cells(&both)?);
        Ok(())
    }

    /// The correlation between mirror images in what `spikes` leave, or 0 if it may be chance.
    pub(crate) fn correlation(&self, spikes: &Spikes, missing: Missing, order: usize) -> f64 {
        let mut fitted = vec![0.0; self.means.len() / 2];
        for (beta, u) in spikes.iter() {
            for (fitted, indices) in fitted.iter_mut().zip(self.indices.chunks_exact(order)) {
                *fitted += indices.iter().fold(beta, |product, &i| product * u[i]);
            }
        }
        let (means, weights) = (self.means.as_chunks::<2>().0, self.weights.as_chunks::<2>().0);
        let (mut products, mut squared_products, mut squares) = (0.0, 0.0, 0.0);
        for (indices, fitted, means, weights) in
            izip!(self.indices.chunks_exact(order), fitted, means, weights)
        {
            // A missing cell is 0 on both sides, whatever the spikes would put there.
            if missing.contains(indices) {
                continue;
            }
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
