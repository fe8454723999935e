//! Tensors made cell by cell, apart from the model that the crates themselves draw from.

use inference::{Component, Fit, Options, Quantity, fit};
use itertools::{Itertools, iproduct};
use rand::RngExt;
use rand_distr::{StandardNormal, StudentT};
use rayon::prelude::*;
use spiked_model::{Key, Purpose, random_spikes};
use tensor_core::{
    Alone, Error, Shape, Storage, Tensor, Vectors, add_scaled, dot, normalize, scale,
};
use tensor_io::{Input, Symmetrize};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Law {
    None,
    Normal,
    /// Student's t with three degrees of freedom.
    HeavyTailed,
    /// Normal, on a scale that grows threefold along each of the first so many modes.
    Unequal(usize),
    /// Normal, and three times as large for each index that is 0.
    Hub,
    /// Each cell is 1 with the chance that the spikes give it, which are then positive.
    Bernoulli,
    /// The same, once for each set of distinct indices.
    Hypergraph,
}

#[derive(Debug, Clone)]
pub(crate) struct Scenario {
    pub(crate) n: usize,
    pub(crate) order: usize,
    pub(crate) strengths: Vec<f64>,
    pub(crate) law: Law,
    /// The noise is averaged over the orderings of the first so many modes.
    pub(crate) symmetric_modes: usize,
    /// The overlap of the first two spikes.
    pub(crate) overlap: f64,
    /// The deviation of further independent noise, in units of 1/√n.
    pub(crate) blur: f64,
    /// If not 0, the first spike is flat on so many coordinates, and zero elsewhere.
    pub(crate) support: usize,
    /// Multiplies the whole tensor.
    pub(crate) scale: f64,
}

/// A fit, beside what was planted.
pub(crate) struct Trial {
    pub(crate) fit: Fit,
    strengths: Vec<f64>,
    spikes: Vectors,
    order: usize,
}

impl Scenario {
    pub(crate) fn new(n: usize, order: usize, strengths: &[f64]) -> Self {
        let strengths = strengths.to_vec();
        Self {
            n,
            order,
            strengths,
            law: Law::Normal,
            symmetric_modes: 1,
            overlap: 0.0,
            blur: 0.0,
            support: 0,
            scale: 1.0,
        }
    }

    pub(crate) fn law(self, law: Law) -> Self {
        Self { law, ..self }
    }

    pub(crate) fn symmetric(self) -> Self {
        Self { symmetric_modes: self.order, ..self }
    }

    pub(crate) fn spikes(&self, key: Key) -> Vectors {
        let mut spikes = random_spikes(self.n, self.strengths.len(), key);
        if matches!(self.law, Law::Bernoulli | Law::Hypergraph) {
            // Equal communities, whose members differ a little.
            let count = spikes.count();
            for (community, spike) in spikes.iter_mut().enumerate() {
                for (i, x) in spike.iter_mut().enumerate() {
                    *x = if i % count == community { 1.0 + *x } else { 0.0 };
                }
                normalize(spike);
            }
        } else if self.support > 0 {
            spikes[0].fill(0.0);
            spikes[0][..self.support].fill((self.support as f64).sqrt().recip());
        } else if self.overlap != 0.0 {
            let first = spikes[0].to_vec();
            scale(&mut spikes[1], (1.0 - self.overlap.powi(2)).sqrt());
            add_scaled(&mut spikes[1], self.overlap, &first);
        }
        spikes
    }

    pub(crate) fn cells(&self, spikes: &Vectors, key: Key) -> Vec<f64> {
        let (n, order) = (self.n, self.order);
        let indices = |cell: usize| (0..order as u32).rev().map(move |mode| cell / n.pow(mode) % n);
        let place = |indices: &[usize]| indices.iter().fold(0, |cell, i| cell * n + i);
        let mut signal = vec![0.0; n.pow(order as u32)];
        for (&beta, v) in self.strengths.iter().zip(spikes.iter()) {
            let outer = |power: Vec<f64>, _| {
                power.iter().flat_map(|p| v.iter().map(move |v| p * v)).collect()
            };
            add_scaled(&mut signal, beta, &(0..order).fold(vec![1.0], outer));
        }

        let (mut random, sd) = (key.stream(Purpose::Noise, 0), (n as f64).sqrt().recip());
        let mut draw = |(cell, &mean): (usize, &f64)| match self.law {
            Law::None => 0.0,
            Law::Normal => sd * random.sample::<f64, _>(StandardNormal),
            Law::HeavyTailed => sd * random.sample(StudentT::new(3.0).unwrap()),
            Law::Unequal(modes) => {
                let scales = indices(cell).take(modes).map(|i| 0.5 + i as f64 / (n - 1) as f64);
                sd * scales.product::<f64>() * random.sample::<f64, _>(StandardNormal)
            }
            Law::Hub => {
                let scale = 3_f64.powi(indices(cell).filter(|&i| i == 0).count() as i32);
                sd * scale * random.sample::<f64, _>(StandardNormal)
            }
            Law::Bernoulli | Law::Hypergraph => f64::from(random.random_bool(mean)) - mean,
        };
        let noise: Vec<f64> = signal.iter().enumerate().map(&mut draw).collect();

        // Cells that share their noise are known by the first of them.
        let hypergraph = self.law == Law::Hypergraph;
        let mut tuple = vec![0; order];
        let mut first_of = |cell| {
            tuple.iter_mut().set_from(indices(cell));
            tuple[..if hypergraph { order } else { self.symmetric_modes }].sort_unstable();
            (place(&tuple), tuple.windows(2).all(|pair| pair[0] != pair[1]))
        };
        let firsts: Vec<_> = (0..signal.len()).map(&mut first_of).collect();
        let mut sums = vec![(0.0, 0.0); signal.len()];
        for (&(first, _), z) in firsts.iter().zip(&noise) {
            sums[first] = (sums[first].0 + z, sums[first].1 + 1.0);
        }
        let entry = |&(first, distinct): &(usize, bool)| match hypergraph {
            true => f64::from(distinct) * (signal[first] + noise[first]).round(),
            false => signal[first] + sums[first].0 / sums[first].1,
        };
        let mut blur = || self.blur * sd * random.sample::<f64, _>(StandardNormal);
        firsts.iter().map(|first| self.scale * (entry(first) + blur())).collect()
    }

    pub(crate) fn trial(&self, seed: u64, options: Options) -> Trial {
        let spikes = self.spikes(Key::new(seed));
        let fit = fit_cells(&self.cells(&spikes, Key::new(seed)), self.n, self.order, options);
        let strengths = self.strengths.iter().map(|beta| beta * self.scale).collect();
        Trial { fit, strengths, spikes, order: self.order }
    }

    /// Fits with default options, from the seeds 1 to `count`.
    pub(crate) fn trials(&self, count: u64) -> Vec<Trial> {
        (1..=count).into_par_iter().map(|seed| self.trial(seed, Options::default())).collect()
    }
}

/// A symmetric matrix, from a `cell` for each pair of rising indices.
pub(crate) fn symmetric_matrix(n: usize, mut cell: impl FnMut(usize, usize) -> f64) -> Vec<f64> {
    let mut cells = vec![0.0; n * n];
    for (i, j) in iproduct!(0..n, 0..n).filter(|(i, j)| i <= j) {
        cells[i * n + j] = cell(i, j);
        cells[j * n + i] = cells[i * n + j];
    }
    cells
}

pub(crate) fn load(cells: &[f64], n: usize, order: usize) -> Result<Tensor<'_>, Error> {
    let input = Input::from_slice(cells, Shape::new(n, order)?, Symmetrize::Auto).unwrap();
    Tensor::load(input, &Storage::default(), &Alone)
}

pub(crate) fn try_fit(
    cells: &[f64],
    n: usize,
    order: usize,
    options: Options,
) -> Result<Fit, Error> {
    fit(&mut load(cells, n, order)?, options)
}

pub(crate) fn fit_cells(cells: &[f64], n: usize, order: usize, options: Options) -> Fit {
    try_fit(cells, n, order, options).unwrap()
}

/// Asserts that two fits agree to within this `tolerance`.
#[track_caller]
pub(crate) fn assert_same_fit(a: &Fit, b: &Fit, tolerance: f64) {
    let summary = |fit: &Fit| (fit.components.len(), fit.stopped, fit.caveat, fit.model.missing);
    assert_eq!(summary(a), summary(b));
    let numbers = |fit: &Fit| {
        let of_fit = [Some(fit.noise_sd), Some(fit.floor), fit.could_miss];
        let of_spike =
            |x: &Component| [Some(x.eigenvalue), Some(x.floor), x.strength.se, x.coordinate(0).se];
        of_fit.into_iter().chain(fit.components.iter().flat_map(of_spike)).flatten().collect_vec()
    };
    approx::assert_relative_eq!(numbers(a)[..], numbers(b), max_relative = tolerance);
    for (a, b) in a.components.iter().zip(&b.components) {
        approx::assert_abs_diff_eq!(a.vector[..], b.vector, epsilon = tolerance);
    }
}

impl Trial {
    /// Each component with the number of the nearest spike, and their overlap.
    pub(crate) fn matches(&self) -> impl Iterator<Item = (&Component, usize, f64)> {
        self.fit.components.iter().filter_map(|found| {
            let overlaps = self.spikes.iter().map(|v| dot(v, &found.vector)).enumerate();
            let (spike, overlap) = overlaps.max_by(|a, b| a.1.abs().total_cmp(&b.1.abs()))?;
            Some((found, spike, overlap))
        })
    }

    /// Whether there is one component for each spike, and no other.
    pub(crate) fn is_exact(&self) -> bool {
        let near = self.matches().filter(|(_, _, overlap)| overlap.abs() > 0.7);
        let spikes = near.map(|(_, spike, _)| spike).unique().count();
        spikes == self.strengths.len() && spikes == self.fit.components.len()
    }

    /// The z-scores of each strength, of its spike's last coordinate, and of its next spike.
    pub(crate) fn z_scores(&self) -> impl Iterator<Item = [f64; 3]> {
        self.matches().map(|(found, spike, overlap)| {
            let (sign, v) = (overlap.signum(), &self.spikes[spike]);
            let next = &self.spikes[(spike + 1) % self.spikes.count()];
            let last = v.iter().rposition(|&x| x != 0.0).unwrap();
            let z = |found: Quantity, truth| {
                found.estimate().map_or(f64::NAN, |found| found.z_score(truth))
            };
            [
                z(found.strength, sign.powi(self.order as i32) * self.strengths[spike]),
                z(found.coordinate(last), sign * v[last]),
                z(found.functional(next), sign * dot(v, next)),
            ]
        })
    }
}
