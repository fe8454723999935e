//! The top eigenpairs of the second moment: M₂ z = λ diag(m) z, for the nodes' masses m.
//!
//! That is D M₂ D u = λ u for D = diag(m)^(-1/2) and z = D u. A whole block of vectors is iterated,
//! with Chebyshev's acceleration: sixteen cost one pass over the edges, as one would, and groups of
//! equal strength, which a single Krylov vector cannot tell apart, come out together.

use std::mem::{replace, swap};

use nalgebra::DMatrix;
use rand::Rng;
use tensor_core::{Key, Purpose};

use super::{
    floor::patience,
    hypergraph::{Edges, mix},
    masses::masses,
    pairs::Scatter,
    repeats::{Laws, deviations, own_pairs},
};
use crate::{
    Error, Run, Settings, Stage,
    algebra::{Block, LANES, Line, Panel, eigen, inverse_root, scale_columns},
};

/// The columns beyond those wanted. They set the pace, and show the top of the noise.
const SPARE: usize = 3;
/// A vector has converged when its residual is this share of the floor, which is the size of its
/// sampling error.
pub(super) const TOLERANCE: f64 = 0.01;
/// What single precision can resolve, relative to the top eigenvalue.
const ROUNDING: f64 = 2e-5;
/// The most that a sweep may amplify one direction over another before rounding hides the weaker.
const AMPLIFICATION: f64 = 1e3;
/// The most that the diagonal may add to an eigenvalue, as a factor: what it adds for three equal
/// nodes. Without a bound, a node's diagonal feeds on itself until it passes for a group.
const MOST_FILLED: f64 = 1.5;
/// Each filling of the diagonal divides its error by about the size of a group.
const MOST_FILLS: usize = 3;
const MOST_DEGREE: usize = 8;
const MOST_SWEEPS: usize = 60;

/// The second moment, and the masses that scale it.
pub(super) struct Second<'a> {
    pub(super) edges: &'a Edges,
    /// Each node's weight in edges of two or more.
    pub(super) degrees: Vec<f64>,
    /// See [`own_pairs`].
    pub(super) own_pairs: Vec<f64>,
    pub(super) masses: Vec<f32>,
    /// The standard deviation of each edge's weight, were there no groups to explain its repeats.
    pub(super) deviations: Vec<f32>,
    /// The diagonal, over the mass. Where no edge repeats a node, the fit has to supply it.
    fill: Vec<f32>,
}

impl<'a> Second<'a> {
    pub(super) fn new(edges: &'a Edges) -> Self {
        let degrees = edges.degrees(|edge| edges.weights[edge]);
        let total: f64 = degrees.iter().sum();
        let one_group = Laws { shares: &[1.0], chance: |node: usize, _| degrees[node] / total };
        let deviations = deviations(edges, &one_group);
        Self::with(edges, degrees, deviations)
    }

    /// The same for the `reweighted` edges, whose repeats come together as these do.
    pub(super) fn reweighted<'b>(&self, reweighted: &'b Edges) -> Second<'b> {
        let factors =
            reweighted.weights.iter().zip(&self.edges.weights).map(|(new, old)| new / old);
        let deviations = self.deviations.iter().zip(factors).map(|(old, by)| old * by.sqrt());
        let degrees = reweighted.degrees(|edge| reweighted.weights[edge]);
        Second::with(reweighted, degrees, deviations.collect())
    }

    fn with(edges: &'a Edges, degrees: Vec<f64>, deviations: Vec<f32>) -> Self {
        let own_pairs = own_pairs(edges);
        let masses = masses(edges, &degrees, &own_pairs, &deviations);
        Self { edges, degrees, own_pairs, masses, deviations, fill: vec![0.0; edges.nodes] }
    }

    /// Replaces line i of `out` with `finish(i, (M₂ x)_i / m_i, out_i)`.
    pub(super) fn apply(
        &self,
        scatter: &mut Scatter,
        x: &[Line],
        out: &mut Panel,
        finish: impl Fn(usize, Line, Line) -> Line + Sync,
    ) {
        scatter.run(
            &|edge: usize| self.edges.weights[edge],
            x,
            out,
            #[inline(always)]
            |i, sum, old| finish(i, sum * self.masses[i].recip() + x[i] * self.fill[i], old),
        );
    }

    /// No eigenvalue is lower, since M₂ with each member also paired with itself is positive.
    fn lowest(&self) -> f64 {
        let factor = |size: usize| if size > 1 { 1.0 / (size - 1) as f64 } else { 0.0 };
        let own = self.edges.node_sums(|edge| self.edges.weights[edge], factor);
        -own.iter().zip(&self.masses).map(|(own, &mass)| own / f64::from(mass)).fold(0.0, f64::max)
    }

    /// Takes the diagonal from the eigenpairs with these `values`, and returns the old one.
    fn refill(&mut self, vectors: &Block, values: &[f64]) -> Vec<f32> {
        let old = replace(&mut self.fill, vec![0.0; self.masses.len()]);
        for (panel, values) in vectors.panels.iter().zip(values.chunks(LANES)) {
            let z = &panel[..];
            let filled = Panel::sum(z.len(), |i| z[i] * z[i] * (self.masses[i] * old[i]));
            let bounded =
                |l: usize, value: f64| value.min(MOST_FILLED * (value - filled[l])).max(0.0);
            let values = Line::from_fn(|l| values.get(l).map_or(0.0, |&value| bounded(l, value)));
            for ((fill, &z), &mass) in self.fill.iter_mut().zip(&panel[..]).zip(&self.masses) {
                *fill += mass * (z * z * values).0.iter().sum::<f32>();
            }
        }
        old
    }
}

/// Ritz pairs, the highest first. The vectors are orthonormal under the masses.
pub(super) struct Eigenpairs {
    pub(super) vectors: Block,
    pub(super) values: Vec<f64>,
    /// The values before the diagonal was filled, which are those that the floor is for.
    pub(super) unfilled: Vec<f64>,
    /// How many of them make the groups.
    pub(super) rank: usize,
    /// How many are known to stand above the floor.
    pub(super) above: usize,
    pub(super) converged: bool,
}

impl Eigenpairs {
    /// How many can whiten.
    pub(super) fn positive(&self) -> usize {
        self.values.partition_point(|&value| value > ROUNDING * self.values[0])
    }
}

/// The number of groups after which the eigenvalues fall by the largest factor. The first says only
/// that the nodes have degrees, and any below the usual height of the `noise` counts as at it.
pub(super) fn clearest_gap(values: &[f64], noise: f64) -> Option<usize> {
    let ratio = |count: usize| values[count - 1] / values[count].max(noise);
    (2..values.len()).max_by(|&a, &b| ratio(a).total_cmp(&ratio(b)))
}

/// Finds the eigenpairs that `settings` ask for, with residuals below `tolerance`, and leaves their
/// diagonal in `second`.
pub(super) fn eigenpairs(
    second: &mut Second,
    tolerance: f64,
    floor: f64,
    settings: &Settings,
    key: Key,
    run: &mut Run,
) -> Result<Eigenpairs, Error> {
    let (nodes, lowest) = (second.edges.nodes, second.lowest());
    second.fill.fill(0.0);
    let mut scatter = Scatter::parallel(second.edges);
    let mut vectors = Block { panels: Vec::new(), columns: 0 };
    let (mut wanted, mut rank, mut steps) = (settings.rank.unwrap_or(1), settings.rank, 0);
    let (mut above, mut fills, mut unfilled) = (0, 0, Vec::new());
    for sweep in 1.. {
        if vectors.columns < nodes.min(wanted + SPARE) {
            widen(&mut vectors, (wanted + SPARE).next_multiple_of(LANES).min(nodes), second, key);
            steps = 0;
        }
        (run.observe)(Stage::Whitening)?;
        let (values, mut images) = rayleigh_ritz(second, &mut scatter, &mut vectors);
        // The floor is that of the matrix as it is, so the count ends before the diagonal is filled.
        if fills == 0 {
            above = values.partition_point(|&value| value > floor);
            unfilled.clone_from(&values);
        }
        let has_looked = steps >= patience(nodes);
        if rank.is_none() && above > settings.max_rank && has_looked {
            // Too many to fit them all.
            rank = clearest_gap(&values[..=settings.max_rank], floor).or(Some(1));
        }
        wanted = rank.unwrap_or(above.clamp(1, settings.max_rank + 1));

        let tolerance = tolerance.max(ROUNDING * values[0]);
        let has_room = vectors.columns >= nodes.min(wanted + SPARE);
        let errors = residuals(&vectors, &images, &values, &second.masses);
        let converged = errors.iter().take(wanted).all(|&error| error < tolerance);
        if has_room && (rank.is_some() || has_looked) && (converged || sweep >= MOST_SWEEPS) {
            rank = Some(wanted);
            let mut is_done = second.edges.repeats_nodes || fills == MOST_FILLS;
            if !is_done {
                // Pairs in the noise would only feed their own diagonal.
                let old = second.refill(&vectors, &values[..wanted.min(above)]);
                let change = |i: usize| second.fill[i] - old[i];
                let top = &vectors.panels[0][..];
                let square = |i: usize| top[i] * top[i] * (second.masses[i] * change(i).powi(2));
                is_done = Panel::sum(nodes, square).columns(0, wanted.min(LANES)).max().sqrt()
                    < tolerance;
                for (image, z) in images.panels.iter_mut().zip(&vectors.panels) {
                    image.update(|i, image| image + z[i] * change(i));
                }
                fills += 1;
            }
            if is_done {
                return Ok(Eigenpairs {
                    vectors,
                    values,
                    unfilled,
                    rank: wanted,
                    above,
                    converged,
                });
            }
        }

        // Damps all from the lowest eigenvalue to the last of the block.
        let cut = values[values.len() - 1].max(ROUNDING * values[0].abs()).max(lowest / 2.0);
        let (centre, radius) = ((cut + lowest) / 2.0, (cut - lowest) / 2.0);
        let top = if sweep == 1 { 1.0 } else { values[0] };
        let growth = ((top - centre) / radius).max(1.0).acosh();
        let degree = ((AMPLIFICATION.acosh() / growth) as usize).clamp(1, MOST_DEGREE);
        let (centre, inverse) = (centre as f32, radius.recip() as f32);
        for (last, image) in vectors.panels.iter_mut().zip(&mut images.panels) {
            image.update(|i, image| (image - last[i] * centre) * inverse);
            swap(last, image);
            let before = image;
            for _ in 1..degree {
                (run.observe)(Stage::Whitening)?;
                let x = &last[..];
                second.apply(
                    &mut scatter,
                    x,
                    before,
                    #[inline(always)]
                    |i, image, before| (image - x[i] * centre) * (2.0 * inverse) - before,
                );
                swap(last, before);
            }
        }
        steps += degree;
    }
    unreachable!("the sweeps end")
}

/// Adds random columns.
fn widen(vectors: &mut Block, columns: usize, second: &Second, key: Key) {
    for first in (vectors.columns..columns).step_by(LANES) {
        let salt = key.stream(Purpose::Start, first as u64).next_u64();
        let mut panel = Panel::zeros(second.edges.nodes);
        panel.update(|i, _| {
            let halves = [0, 1, 2, 3].map(|part| mix(salt ^ (4 * i as u64 + part)));
            let entries: [i16; LANES] = bytemuck::cast(halves.map(u64::to_le));
            let entry = |lane: usize| f64::from(entries[lane]) * f64::from(first + lane < columns);
            Line::from_fn(entry) * (second.masses[i].sqrt().recip() / f32::from(i16::MAX))
        });
        vectors.panels.push(panel);
    }
    vectors.columns = columns;
}

/// Turns `vectors` into the Ritz vectors of their span. Returns their values and their images.
fn rayleigh_ritz(second: &Second, scatter: &mut Scatter, vectors: &mut Block) -> (Vec<f64>, Block) {
    let mut images = Block::zeros(vectors.rows(), vectors.columns);
    for (x, image) in vectors.panels.iter().zip(&mut images.panels) {
        second.apply(scatter, x, image, |_, image, _| image);
    }
    let gram = vectors.inner(&second.masses, vectors);
    let lengths = gram.diagonal().map(|square| square.max(f64::MIN_POSITIVE).sqrt());
    let unit = DMatrix::from_diagonal(&lengths.map(f64::recip));
    let basis = &unit * inverse_root(&(&unit * gram * &unit), f32::EPSILON.into());
    let (values, turn) =
        eigen(&(basis.transpose() * vectors.inner(&second.masses, &images) * &basis));
    // Signs by a rule, so that rounding cannot flip them.
    let turn = scale_columns(turn.clone(), |c| turn[(turn.column(c).iamax(), c)].signum());
    let turn = basis * turn;
    *vectors = vectors.times(&turn);
    (values.data.into(), images.times(&turn))
}

/// |M₂ z / m - λ z| for each column.
fn residuals(vectors: &Block, images: &Block, values: &[f64], masses: &[f32]) -> Vec<f64> {
    let panels = vectors.panels.iter().zip(&images.panels).zip(values.chunks(LANES));
    let squares = panels.flat_map(|((z, image), values)| {
        let values = Line::from_fn(|lane| *values.get(lane).unwrap_or(&0.0));
        let (z, image) = (&z[..], &image[..]);
        let sums = Panel::sum(z.len(), |i| {
            let error = image[i] - z[i] * values;
            error * error * masses[i]
        });
        Vec::from(sums.data)
    });
    squares.map(f64::sqrt).collect()
}
