//! A tensor with given factors, made cell by cell. Its plain laws are those that studies draw from.

use itertools::Itertools;
use nalgebra::DMatrix;
use rand::{
    Rng, RngExt,
    seq::{IndexedRandom, SliceRandom},
};
use rand_distr::{Exp1, Poisson, StandardNormal};
use spiked_model::NoiseLaw;
use tensor_core::{add_scaled, dot, factorial, norm, normalize, scale};

use crate::factors::{Dependence, Factors, Law, Profile, Spread, Symmetry};

/// A strength and a unit vector.
pub(crate) type Spike = (f64, Vec<f64>);

pub(crate) struct Planted {
    pub(crate) cells: Vec<f64>,
    pub(crate) spikes: Vec<Spike>,
}

impl Factors {
    pub(crate) fn plant(&self, random: &mut impl Rng) -> Planted {
        let scales = self.scales(random);
        let mut spikes = self.directions(random);
        let mut cells = match self.is_counted() {
            true => self.counts(&mut spikes, random),
            false => self.signal_and_noise(&mut spikes, &scales, random),
        };
        let size = norm(&cells).max(1.0);
        for _ in 0..self.wild_cells {
            let cell = self.first_copy(random.random_range(0..cells.len()));
            cells[cell] = size * [-10.0, 3.0, 1000.0].choose(random).unwrap();
        }
        let is_there = |cell| self.symmetry != Symmetry::Hollow || self.indices(cell).all_unique();
        let entry = |cell| if is_there(cell) { cells[self.first_copy(cell)] } else { 0.0 };
        Planted {
            cells: (0..cells.len()).map(entry).collect(),
            spikes: if self.order == 2 { eigenpairs(&spikes, self.n) } else { spikes },
        }
    }

    fn indices(&self, cell: usize) -> impl Iterator<Item = usize> {
        (0..self.order as u32).rev().map(move |mode| cell / self.n.pow(mode) % self.n)
    }

    /// The cell whose value this one takes.
    fn first_copy(&self, cell: usize) -> usize {
        match self.symmetry {
            Symmetry::Independent => cell,
            _ => self.indices(cell).sorted().fold(0, |cell, i| cell * self.n + i),
        }
    }

    /// The scale of each coordinate's noise.
    fn scales(&self, random: &mut impl Rng) -> Vec<f64> {
        let scale = |i: usize| match self.profile {
            Profile::Graded | Profile::Slabs => 5_f64.powf(random.random()),
            Profile::LoudNodes if i % 5 == 2 => 8.0,
            Profile::LoudNode if i == 3 => 10.0,
            Profile::Padded if i % 3 == 1 => 0.0,
            _ => 1.0,
        };
        (0..self.n).map(scale).collect()
    }

    /// Spikes whose strengths are right relative to each other.
    fn directions(&self, random: &mut impl Rng) -> Vec<Spike> {
        let mut spikes: Vec<Spike> = Vec::new();
        for spike in 0..self.spikes {
            let mut ranks: Vec<usize> = (0..self.n).collect();
            ranks.shuffle(random);
            let entry = |(i, rank): (usize, usize)| {
                let sign = if self.is_counted() || random.random() { 1.0 } else { -1.0 };
                let size = match self.spread {
                    _ if self.profile == Profile::Padded && i % 3 == 1 => 0.0,
                    // Positive spikes would nearly coincide, unless each keeps to a community.
                    _ if self.is_counted() && i % self.spikes != spike => 0.0,
                    Spread::Normal => random.sample::<f64, _>(StandardNormal).abs(),
                    Spread::Flat => random.random_range(0.99..1.0),
                    Spread::Sparse => f64::from(rank % 3 == 0) + 1e-3,
                    Spread::Zipf => (1.0 + rank as f64).powf(-0.7),
                };
                sign * size
            };
            let mut v: Vec<f64> = ranks.into_iter().enumerate().map(entry).collect();
            normalize(&mut v);
            if spike == 1 && self.overlap > 0.0 {
                let first = &spikes[0].1;
                let along = dot(&v, first);
                add_scaled(&mut v, -along, first);
                normalize(&mut v);
                scale(&mut v, (1.0 - self.overlap.powi(2)).sqrt());
                add_scaled(&mut v, self.overlap, first);
            }
            let sign = if self.mixed_signs && spike % 2 == 1 { -1.0 } else { 1.0 };
            spikes.push((sign * 1.5_f64.powi(spike as i32), v));
        }
        spikes
    }

    /// The strength of the weakest spike, in deviations of one cell's noise. A pair of close spikes
    /// must be stronger, or nothing could tell it from one.
    fn weakest(&self) -> f64 {
        let (n, k) = (self.n as f64, self.order as f64);
        let copies = if self.symmetry == Symmetry::Independent { 1 } else { factorial(self.order) };
        let least = (2.0 * n.sqrt() + 4.0).max(1.3 * n.powf(k / 4.0)) * (copies as f64).sqrt();
        let apart = if self.spikes > 1 { 1.0 - self.overlap.powi(2) } else { 1.0 };
        self.margin * least / apart
    }

    fn signal(&self, spikes: &[Spike]) -> Vec<f64> {
        let mut signal = vec![0.0; self.n.pow(self.order as u32)];
        spikes.iter().for_each(|(beta, v)| add_scaled(&mut signal, *beta, &power(v, self.order)));
        signal
    }

    fn counts(&self, spikes: &mut [Spike], random: &mut impl Rng) -> Vec<f64> {
        // The weakest spike brings at least so many events, and no chance is above 0.9.
        let events = self.weakest().powi(2);
        let sum = |(_, v): &Spike| v.iter().sum::<f64>().powi(self.order as i32);
        let mut factor = spikes.first().map_or(0.0, |weakest| events / sum(weakest));
        if self.law == Law::Binary {
            factor = factor.min(0.9 / self.signal(spikes).into_iter().fold(0.0, f64::max));
        }
        spikes.iter_mut().for_each(|(beta, _)| *beta *= factor);
        // With no spike, there are a few events at random, too few to show their mean.
        let background =
            if spikes.is_empty() { (self.n as f64).powi(1 - self.order as i32) / 2.0 } else { 0.0 };
        let draw = |mean: f64| match (self.law, mean + background) {
            (_, ..=0.0) => 0.0,
            (Law::Binary, mean) => f64::from(random.random_bool(mean)),
            (_, mean) => random.sample(Poisson::new(mean).unwrap()),
        };
        self.signal(spikes).into_iter().map(draw).collect()
    }

    fn signal_and_noise(
        &self,
        spikes: &mut [Spike],
        scales: &[f64],
        random: &mut impl Rng,
    ) -> Vec<f64> {
        let sd = |cell: usize| match self.profile {
            Profile::Slabs => scales[self.indices(self.first_copy(cell)).next().unwrap()],
            Profile::LoudBlock if self.indices(cell).all(|i| i % 3 == 0) => 5.0,
            _ => self.indices(cell).map(|i| scales[i]).product(),
        };
        let mut cells = self.noise(random);
        cells.iter_mut().enumerate().for_each(|(cell, z)| *z *= sd(cell));
        let typical = ((0..cells.len()).map(|cell| sd(cell).powi(2)).sum::<f64>()
            / cells.len() as f64)
            .sqrt();
        spikes.iter_mut().for_each(|(beta, _)| *beta *= self.weakest() * typical);
        add_scaled(&mut cells, 1.0, &self.signal(spikes));
        cells
    }

    /// Noise of variance 1.
    fn noise(&self, random: &mut impl Rng) -> Vec<f64> {
        let (n, count) = (self.n, self.n.pow(self.order as u32));
        let mut draw = || match self.law {
            Law::Heavy => random.sample(NoiseLaw::StudentT(3.0)),
            Law::Signs => random.sample(NoiseLaw::Signs),
            Law::Skewed => random.sample::<f64, _>(Exp1) - 1.0,
            Law::Sparse if random.random_bool(0.8) => 0.0,
            Law::Sparse => random.sample::<f64, _>(StandardNormal) * 5_f64.sqrt(),
            _ => random.sample(NoiseLaw::Gaussian),
        };
        if self.dependence == Dependence::Moments {
            // The difference of two samples' moments has mean zero.
            let (mut noise, samples) = (vec![0.0; count], 4 * n);
            for sample in 0..samples {
                let z: Vec<f64> = random.sample_iter(StandardNormal).take(n).collect();
                let sign = if sample % 2 == 0 { 1.0 } else { -1.0 };
                add_scaled(&mut noise, sign / (samples as f64).sqrt(), &power(&z, self.order));
            }
            return noise;
        }
        let mut noise: Vec<f64> = (0..count).map(|_| draw()).collect();
        if self.dependence == Dependence::Autoregressive {
            for stride in (0..self.order as u32).map(|mode| n.pow(mode)) {
                for cell in (0..count).filter(|cell| cell / stride % n > 0) {
                    noise[cell] = 0.7 * noise[cell - stride] + 0.51_f64.sqrt() * noise[cell];
                }
            }
        }
        noise
    }
}

/// The cells of v^⊗k.
fn power(v: &[f64], order: usize) -> Vec<f64> {
    let outer =
        |power: Vec<f64>, _| power.iter().flat_map(|p| v.iter().map(move |v| p * v)).collect();
    (0..order).fold(vec![1.0], outer)
}

/// The spikes of a matrix are its eigenpairs, whatever terms it was summed from.
fn eigenpairs(spikes: &[Spike], n: usize) -> Vec<Spike> {
    if spikes.is_empty() {
        return Vec::new();
    }
    let (basis, vectors) = DMatrix::from_fn(n, spikes.len(), |i, j| spikes[j].1[i]).qr().unpack();
    let strengths: Vec<f64> = spikes.iter().map(|(beta, _)| *beta).collect();
    let eigen = (&vectors * DMatrix::from_diagonal(&strengths.into()) * vectors.transpose())
        .symmetric_eigen();
    let vectors = basis * eigen.eigenvectors;
    eigen
        .eigenvalues
        .iter()
        .zip(vectors.column_iter())
        .map(|(&beta, v)| (beta, v.as_slice().to_vec()))
        .collect()
}
