//! The floor: how high the eigenvalues of the second moment reach by chance.
//!
//! A random sign on each member of each edge cancels every group, and keeps all that is local: the
//! degrees, the sizes, and the cliques on which the top eigenvectors of sparse noise sit. One sign
//! for a whole edge would not do, since it turns those cliques upside down.

use nalgebra::DMatrix;
use rand::Rng;
use rayon::prelude::*;
use statrs::statistics::Statistics;
use tensor_core::{Key, Purpose};

use super::{
    hypergraph::{Edges, by_batch, mix},
    masses::probes,
    pairs::{Scatter, Terms},
    repeats::bursts,
    spectrum::{Eigenpairs, Second},
};
use crate::{
    Error, Run, Stage,
    algebra::{Block, HalfLine, LANES, Panel},
};

/// The draws of the signs that are followed at once, one in each lane.
const DRAWS: usize = LANES / 2;
/// Over fewer nodes the draws differ more, and twice as many are made.
const MANY_NODES: usize = 2048;
/// The floor is so many standard deviations above the mean of the draws. Student's law would be
/// passed in 0.1% of cases with 8 draws; the top eigenvalue's own is skewed to the right.
const DEVIATIONS: f64 = 5.0;
/// What Lanczos may still lack of the top eigenvalue after its few steps.
const UNCONVERGED: f64 = 1.03;
/// The entries of a first guess are normal numbers, moved this far from 0.
const EVENNESS: f64 = 5.0;

/// Eight signs for each value of a byte.
static SIGNS: [HalfLine; 256] = {
    let (mut signs, mut bit) = ([HalfLine([1.0; 8]); 256], 0);
    while bit < 256 * 8 {
        if (bit / 8) >> (bit % 8) & 1 == 1 {
            signs[bit / 8].0[bit % 8] = -1.0;
        }
        bit += 1;
    }
    signs
};

/// The steps that lift an eigenvalue a little above the noise out of a random guess.
pub(super) fn patience(nodes: usize) -> usize {
    8 + (nodes as f64).ln() as usize
}

/// How high the top eigenvalue of noise reaches.
pub(super) struct Heights {
    pub(super) usual: f64,
    /// Noise passes this in under 1% of hypergraphs.
    pub(super) floor: f64,
    /// The factor by which the noise is louder than the edges' deviations make it.
    pub(super) inflation: f64,
    /// The sum of the squares of all its eigenvalues.
    energy: f64,
}

impl Heights {
    /// Raises the heights if what the groups leave of M₂ is louder than the noise. Distinct edges
    /// then come together, as when one meeting is logged in several parts.
    pub(super) fn raise_to_rest(&mut self, second: &Second, pairs: &Eigenpairs) {
        if pairs.above < 2 {
            return;
        }
        let (values, masses) = (&pairs.unfilled[..pairs.above], &second.masses);
        let (mut rest, mut image) = (Block::zeros(masses.len(), LANES), Panel::zeros(masses.len()));
        rest.panels[0].update(|i, _| probes(i) * masses[i].sqrt().recip());
        let mut along = pairs.vectors.inner(masses, &rest);
        along.rows_range_mut(values.len()..).fill(0.0);
        rest.add_product(&pairs.vectors, &-along);
        second.apply(
            &mut Scatter::parallel(second.edges),
            &rest.panels[0],
            &mut image,
            |_, y, _| y,
        );
        let y = &image[..];
        let mut energy = Panel::sum(y.len(), |i| y[i] * y[i] * masses[i]).mean();

        // An eigenvalue that falls below the floor joins the rest.
        let factor = |energy: f64| (energy / self.energy).max(1.0).sqrt();
        for value in values[1..].iter().rev() {
            if *value <= factor(energy) * self.floor {
                energy += value * value;
            }
        }
        self.inflation = factor(energy);
        self.usual *= self.inflation;
        self.floor *= self.inflation;
    }
}

pub(super) fn heights(second: &Second, key: Key, run: &mut Run) -> Result<Heights, Error> {
    let (edges, mut all) = (second.edges, Vec::new());
    let mut scatter = Scatter::parallel(edges);
    let bursts = bursts(&second.own_pairs, &second.degrees);
    for round in 0..if edges.nodes > MANY_NODES { 1 } else { 2 } {
        let salt = key.with(round).stream(Purpose::Reweighting, 0).next_u64();
        let noise = Noise { weights: &second.deviations, signs: noise_signs(edges, &bursts, salt) };
        all.extend(lanczos(second, &noise, &mut scatter, key, run)?);
    }
    let tops: Vec<f64> = all.iter().map(|matrix| matrix.symmetric_eigenvalues().max()).collect();
    // The first column is the image of a random unit vector.
    let energy = edges.nodes as f64 * all.iter().map(|t| t.column(0).norm_squared()).mean();
    let usual = UNCONVERGED * tops.iter().mean();
    Ok(Heights { usual, floor: usual + DEVIATIONS * tops.std_dev(), inflation: 1.0, energy })
}

/// The tridiagonal matrix of each draw, by Lanczos's recurrence in all lanes at once.
fn lanczos(
    second: &Second,
    noise: &Noise,
    scatter: &mut Scatter<HalfLine>,
    key: Key,
    run: &mut Run,
) -> Result<Vec<DMatrix<f64>>, Error> {
    let (nodes, masses, steps) = (second.edges.nodes, &second.masses, patience(second.edges.nodes));
    let (mut current, mut other) = (Panel::zeros(nodes), Panel::<HalfLine>::zeros(nodes));
    // Entries of nearly one size weigh all rows alike in the energy, and are orthogonal to no knot.
    let normal = key.unit_vectors(Purpose::Unfolding, nodes, 0..1);
    let level = |x: &f64| x + x.signum() * EVENNESS / (nodes as f64).sqrt();
    let mut guess: Vec<f64> = normal.as_flat().iter().map(level).collect();
    tensor_core::normalize(&mut guess);
    let guess = |i: usize| HalfLine::from_fn(|lane| guess[(i + lane) % nodes]);
    current.update(|i, _| guess(i) * masses[i].sqrt().recip());
    let mut tridiagonals = vec![DMatrix::<f64>::zeros(steps, steps); DRAWS];
    let mut beta = HalfLine([0.0; DRAWS]);
    for step in 0..steps {
        (run.observe)(Stage::Floor)?;
        let x = &current[..];
        scatter.run(noise, x, &mut other, |i, sum, last| sum * masses[i].recip() - last * beta);
        let y = &other[..];
        let along = Panel::sum(nodes, |i| x[i] * y[i] * masses[i]);
        let alpha = HalfLine::from_fn(|lane| along[lane]);
        let squares = Panel::sum(nodes, |i| {
            let rest = y[i] - x[i] * alpha;
            rest * rest * masses[i]
        });
        for (lane, matrix) in tridiagonals.iter_mut().enumerate() {
            matrix[(step, step)] = along[lane];
            if step > 0 {
                matrix[(step, step - 1)] = beta.0[lane].into();
                matrix[(step - 1, step)] = beta.0[lane].into();
            }
        }
        beta = HalfLine::from_fn(|lane| squares[lane].sqrt());
        let inverse = HalfLine(beta.0.map(|beta| if beta > 0.0 { beta.recip() } else { 0.0 }));
        other.update(|i, y| (y - x[i] * alpha) * inverse);
        std::mem::swap(&mut current, &mut other);
    }
    Ok(tridiagonals)
}

/// The edges as noise.
struct Noise<'a> {
    weights: &'a [f32],
    /// For each member, its sign in each lane.
    signs: Vec<u8>,
}

/// In each lane, the copies of a node in an edge have one sign with the chance of its `bursts`.
fn noise_signs(edges: &Edges, bursts: &[f32], salt: u64) -> Vec<u8> {
    let mut signs = vec![0; edges.members.len()];
    by_batch(&edges.batches, &mut signs).for_each(|(batch, mut signs)| {
        let mut member = batch.first_member as u64;
        for (sign, member) in signs.iter_mut().zip(member..) {
            *sign = mix(salt ^ member) as u8;
        }
        let members = edges.of(batch).filter(|_| edges.repeats_nodes).map(|(_, members)| members);
        for run in members.flat_map(|members| members.chunk_by(|a, b| a == b)) {
            if let Some([first, copies @ ..]) = signs.split_off_mut(..run.len())
                && !copies.is_empty()
            {
                let (lots, cut) =
                    (mix(!salt ^ member).to_le_bytes(), 256.0 * bursts[run[0] as usize]);
                let shared =
                    lots.iter().fold(0, |bits, &lot| bits << 1 | u8::from(f32::from(lot) < cut));
                copies.iter_mut().for_each(|sign| *sign = *first & shared | *sign & !shared);
            }
            member += run.len() as u64;
        }
    });
    signs
}

impl Terms<HalfLine> for Noise<'_> {
    #[inline(always)]
    fn weight(&self, edge: usize) -> f32 {
        self.weights[edge]
    }

    #[inline(always)]
    fn signed(&self, member: usize, line: HalfLine) -> HalfLine {
        line * SIGNS[usize::from(self.signs[member])]
    }
}
