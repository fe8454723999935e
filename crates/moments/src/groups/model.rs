//! From the eigenpairs to the groups, and how far a reweighting of the edges moves them.
//!
//! With W = Z Λ^(-1/2), the spikes Q of M₃[W, W, W] are orthogonal. Column c of A = diag(m) Z Λ^(1/2) Q
//! lies along group c's law, and A_ic Σ_j A_jc is node i's expected degree in that group.

use nalgebra::DMatrix;
use power_iter::Until;
use tensor_core::Key;

use super::{
    memberships::{explained, project_on_simplex},
    pairs::Scatter,
    repeats::{Laws, deviations},
    spectrum::{Eigenpairs, Second},
    spikes::Third,
    triples::{Cells, third_moment},
};
use crate::{
    Error, Run,
    algebra::{
        Block, LANES, Lanes, Line, Panel, eigen, nearest_orthonormal, scale_columns, sum_in_order,
    },
    frame::{Contraction, fit_frame},
    reweighting::Signs,
};

/// Eigenvectors above the floor that are left out of the fit can still mix into it. So many of them
/// are followed exactly.
const GUARDS: usize = 6;
/// A replicate's spikes stop within this share of ε times a sampling error, or after so many steps.
const REFIT: (f64, usize) = (0.01, 100);
/// The ε of the weights 1 + ε σ in the small matrices. The nodes' vectors are followed to first
/// order.
const EPSILON: f64 = 0.05;
/// A replicate's vectors are solved for to this residual. Their variance is right to its square.
const RESPONSE: (f64, usize) = (0.15, 30);

/// The fitted groups, with what a replicate needs of them.
pub(super) struct Model<'a> {
    second: &'a Second<'a>,
    /// The eigenvectors Z of the groups, and then those of the guards.
    basis: Block,
    values: Vec<f64>,
    third: Third,
    spikes: DMatrix<f64>,
    pub(super) converged: bool,
    /// V = W Q.
    whitened: Block,
    /// Σ_i m_i Z_i, and Σ_e w_e / s Σ_(i in e) Z_i, as rows.
    totals: [DMatrix<f64>; 2],
    /// Each node's Σ_e w_e / s.
    edge_shares: Vec<f64>,
    /// The share of the edges that lie where the fitted groups reach.
    reached: f64,
    /// Takes the fitted groups to those that are reported. The fields below are of those.
    reported: DMatrix<f64>,
    /// Each node's expected degree in each group, over its mass.
    pub(super) degrees: Block,
    /// Each group's share of the edges.
    pub(super) shares: Vec<f64>,
}

impl<'a> Model<'a> {
    pub(super) fn fit(
        second: &'a Second<'a>,
        pairs: Eigenpairs,
        key: Key,
        run: &mut Run,
    ) -> Result<Self, Error> {
        let (edges, rank) = (second.edges, pairs.rank);
        let kept = pairs.above.clamp(rank, rank + GUARDS);
        let basis = pairs.vectors.times(&DMatrix::identity(pairs.vectors.columns, kept));
        let values = pairs.values[..kept].to_vec();
        drop(pairs.vectors);
        let whitening = scale_columns(DMatrix::identity(kept, rank), |c| values[c].sqrt().recip());

        let edge_shares = edges.node_sums(|edge| edges.weights[edge], |size| 1.0 / size as f64);
        let totals =
            [basis.column_sums(|i| second.masses[i]), basis.column_sums(|i| edge_shares[i] as f32)];
        let colouring = scale_columns(DMatrix::identity(kept, rank), |c| values[c].sqrt());
        let sizes = &totals[0] * &colouring;
        let (mut third, frame) = Third::fit(second, &basis, &whitening, &sizes, key, run)?;

        let solve = |q: &DMatrix<f64>| Solution::new(&whitening * q, &colouring * q, &totals);
        let (unordered, mut order) = (solve(&frame.vectors).shares, Vec::from_iter(0..rank));
        order.sort_by(|&a, &b| unordered[b].total_cmp(&unordered[a]));
        let spikes = frame.vectors.select_columns(&order);
        third.has_triples = order.iter().map(|&c| third.has_triples[c]).collect();
        let Solution { to_degrees, mut shares } = solve(&spikes);
        let degrees = basis.times(&to_degrees);
        let reached = reached(second, &degrees, &edge_shares);
        project_on_simplex(&mut shares);
        tensor_core::scale(&mut shares, reached);
        Ok(Self {
            second,
            whitened: basis.times(&(&whitening * &spikes)),
            degrees,
            basis,
            values,
            third,
            spikes,
            converged: pairs.converged && frame.converged,
            totals,
            edge_shares,
            reached,
            reported: DMatrix::identity(rank, rank),
            shares,
        })
    }

    /// The number of groups in the fit, whether or not they are reported.
    fn rank(&self) -> usize {
        self.spikes.ncols()
    }

    /// The least rank that takes in all the reported groups.
    pub(super) fn reported_rank(&self) -> usize {
        let eigenvalue = |c: usize| {
            self.spikes.column(c).iter().zip(&self.values).map(|(q, value)| q * q * value).sum()
        };
        let reported = (0..self.rank()).filter(|&c| self.reported.row(c).sum() > 0.0);
        let least = reported.map(eigenvalue).fold(f64::INFINITY, f64::min);
        (0..self.rank()).filter(|&c| eigenvalue(c) >= least).count()
    }

    /// The standard deviation of each edge's weight, where these groups explain some of its repeats.
    pub(super) fn deviations(&self) -> Vec<f32> {
        let Second { edges, masses, .. } = self.second;
        let totals = self.degrees.column_sums(|i| masses[i]).map(|sum| sum.max(f64::MIN_POSITIVE));
        let chance = |i: usize, c: usize| {
            f64::from(self.degrees.panels[c / LANES][i].0[c % LANES] * masses[i]) / totals[c]
        };
        deviations(edges, &Laws { shares: &self.shares, chance })
    }

    /// Reports only these `groups`. The others stay in the fit, so that their edges distort nothing.
    /// Fewer than two become a single group of everything.
    pub(super) fn report(&mut self, groups: &[usize]) {
        if groups.len() < 2 {
            self.reported = DMatrix::repeat(self.rank(), 1, 1.0);
            self.shares = vec![1.0];
        } else {
            self.reported = self.reported.select_columns(groups);
            self.shares = groups.iter().map(|&c| self.shares[c]).collect();
        }
        self.degrees = self.degrees.times(&self.reported);
    }

    /// Whether the triples fix how far each reported group overlaps with the others.
    pub(super) fn has_triples(&self) -> bool {
        let is_reported = |c: usize| self.shares.len() > 1 && self.reported.row(c).sum() > 0.0;
        (0..self.rank()).all(|c| self.third.has_triples[c] || !is_reported(c))
    }

    /// Pairs the groups with those of an `other` fit to the same nodes, the most alike first.
    pub(super) fn matches(&self, other: &Model) -> Vec<(usize, usize)> {
        let mut overlaps = self.whitened.inner(&self.second.masses, &other.whitened).abs();
        let lengths = |v: &Block| v.inner(&self.second.masses, v).diagonal().map(f64::sqrt);
        overlaps.component_div_assign(
            &(lengths(&self.whitened) * lengths(&other.whitened).transpose()),
        );
        let mut overlaps = self.reported.transpose() * overlaps;
        let best = |_| {
            let (own, other) = overlaps.iamax_full();
            overlaps.row_mut(own).fill(0.0);
            overlaps.column_mut(other).fill(0.0);
            (own, other)
        };
        (0..self.shares.len().min(other.shares.len())).map(best).collect()
    }

    /// The memory of one [`replicate`](Self::replicate).
    pub(super) fn replicate_bytes(&self) -> u64 {
        ((5 * self.basis.panels.len() + 1) * self.basis.rows() * size_of::<Line>()) as u64
    }

    /// How the weights w + ε σ sd(w) move the memberships, node by node, and then the shares, per ε.
    pub(super) fn replicate(&self, deviations: &[f32], signs: &Signs) -> Result<Vec<f32>, Error> {
        let (Second { edges, masses, .. }, basis) = (self.second, &self.basis);
        let (rank, kept) = (self.spikes.ncols(), basis.columns);
        let change = |edge: usize| signs.of(edge) * deviations[edge];
        let mut scatter = Scatter::serial(edges);

        let mut pushes = Block::zeros(basis.rows(), kept);
        for (z, push) in basis.panels.iter().zip(&mut pushes.panels) {
            scatter.run(&change, z, push, |i, sum, _| sum * masses[i].recip());
        }
        let within = basis.inner(masses, &pushes);
        pushes.add_product(basis, &-&within);
        let moves = self.response(&mut scatter, pushes);

        // The new whitening, turned to lie as near the old as it can.
        let moment = DMatrix::from_diagonal(&self.values.clone().into()) + EPSILON * within;
        let (values, vectors) = eigen(&moment);
        let top = vectors.columns(0, rank).into_owned();
        let back = nearest_orthonormal(&top.rows(0, rank).transpose());
        let root = |c: usize| values[c].max(self.values[rank - 1] / 2.0).sqrt();
        let whitening = scale_columns(top.clone(), |c| root(c).recip()) * &back;
        let colouring = scale_columns(top, root) * &back;

        let mut pulls = DMatrix::zeros(rank, rank);
        if self.third.has_triples.contains(&true) {
            let cells = third_moment(edges, &mut scatter, change, &self.whitened, Cells::Pulls);
            let epsilon = |c: usize| EPSILON * f64::from(self.third.has_triples[c]);
            pulls = scale_columns(&self.spikes * cells.transpose(), epsilon);
        }
        let mut operator =
            Contraction(3, |u: &DMatrix<f64>| Ok(self.third.step(&whitening, u) + &pulls));
        let tolerance = REFIT.0 * EPSILON / (edges.weights.len() as f64).sqrt();
        let until = Until::Converged { tolerance, max_iterations: REFIT.1 };
        let spikes = fit_frame(&mut operator, &self.spikes, &vec![1.0; rank], until)?.vectors;

        let reshared = edges.node_sums(change, |size| 1.0 / size as f64);
        let padded = |row: DMatrix<f64>| EPSILON * row.resize_horizontally(kept, 0.0);
        let totals = [
            &self.totals[0] + padded(moves.column_sums(|i| masses[i])),
            &self.totals[1]
                + padded(moves.column_sums(|i| self.edge_shares[i] as f32))
                + padded(basis.column_sums(|i| reshared[i] as f32)),
        ];
        let new = Solution::new(whitening * &spikes, colouring * &spikes, &totals);
        let roots = |power: f64| {
            scale_columns(DMatrix::identity(kept, rank), |c| self.values[c].powf(power))
        };
        let old =
            Solution::new(roots(-0.5) * &self.spikes, roots(0.5) * &self.spikes, &self.totals);
        let mut changes =
            basis.times(&((new.to_degrees - &old.to_degrees) * &self.reported / EPSILON));
        changes.add_product(&moves, &(old.to_degrees.rows(0, rank) * &self.reported));
        drop((moves, scatter));

        let count = self.shares.len();
        let mut errors = Vec::with_capacity((basis.rows() + 1) * count);
        let (mut degrees, mut change) = (vec![0.0; count], vec![0.0; count]);
        for node in 0..basis.rows() {
            self.degrees.row(node, &mut degrees);
            changes.row(node, &mut change);
            let inverse = degrees.iter().sum::<f64>().max(f32::MIN_POSITIVE.into()).recip();
            let growth = change.iter().sum::<f64>() * inverse;
            let error = |(degree, change): (&f64, &f64)| (change - degree * growth) * inverse;
            errors.extend(degrees.iter().zip(&change).map(|pair| error(pair) as f32));
        }
        let moved = DMatrix::from_fn(1, rank, |_, c| (new.shares[c] - old.shares[c]) / EPSILON);
        errors.extend((moved * &self.reported).iter().map(|x| (x * self.reached) as f32));
        Ok(errors)
    }

    /// The moves x of the groups' eigenvectors out of the basis: (λ - M₂ / m) x = `pushes`, by
    /// conjugate gradients in each lane.
    fn response(&self, scatter: &mut Scatter, pushes: Block) -> Block {
        let (masses, nodes, rank) = (&self.second.masses, pushes.rows(), self.spikes.ncols());
        let product = |a: &[Line], b: &[Line]| Panel::sum(nodes, |i| a[i] * b[i] * masses[i]);
        let solve = |(mut residual, values): (Panel, &[f64])| {
            let (count, mut moves) = (values.len(), Panel::zeros(nodes));
            let values = Line::from_fn(|lane| *values.get(lane).unwrap_or(&0.0));
            let (mut direction, mut image) = (Panel::zeros(nodes), Block::zeros(nodes, count));
            let (mut squares, mut kept) = (product(&residual, &residual), Line::ZERO);
            let mut goals = &squares * RESPONSE.0.powi(2);
            for _ in 0..RESPONSE.1 {
                let r = &residual[..];
                direction.update(|i, direction| r[i] + direction * kept);
                let p = &direction[..];
                // Only M₂ is kept out of the basis, and λ is not. What rounding leaves in the basis
                // would otherwise be divided by zero, and it is all of the push on an isolated group.
                self.second.apply(scatter, p, &mut image.panels[0], |_, y, _| y);
                image.add_product(&self.basis, &-self.basis.inner(masses, &image));
                image.panels[0].update(|i, y| p[i] * values - y);
                let y = &image.panels[0][..];
                let curvatures = product(p, y);
                let goes_on = |l: usize| l < count && curvatures[l] > 0.0 && squares[l] > goals[l];
                let step =
                    Line::from_fn(|l| if goes_on(l) { squares[l] / curvatures[l] } else { 0.0 });
                moves.update(|i, x| x + p[i] * step);
                residual.update(|i, r| r - y[i] * step);
                let new = product(&residual, &residual);
                (0..LANES).filter(|&l| step.0[l] == 0.0).for_each(|l| goals[l] = f64::INFINITY);
                kept = Line::from_fn(|l| if new[l] > goals[l] { new[l] / squares[l] } else { 0.0 });
                squares = new;
                if kept.0 == Line::ZERO.0 {
                    break;
                }
            }
            moves
        };
        let panels = pushes.panels.into_iter().zip(self.values[..rank].chunks(LANES));
        Block { panels: panels.map(solve).collect(), columns: rank }
    }
}

/// The share of the edges that lie where the groups reach, if they give the nodes these `degrees`
/// over their masses.
fn reached(second: &Second, degrees: &Block, edge_shares: &[f64]) -> f64 {
    let sums = sum_in_order(degrees.rows(), 1 << 12, |nodes| {
        let (mut row, mut sums) = (vec![0.0; degrees.columns], DMatrix::zeros(1, 2));
        for i in nodes.filter(|&i| second.degrees[i] > 0.0) {
            degrees.row(i, &mut row);
            let fitted = row.iter().sum::<f64>() * f64::from(second.masses[i]);
            sums[0] += edge_shares[i] * (explained(fitted, second.degrees[i]) / second.degrees[i]);
            sums[1] += edge_shares[i];
        }
        sums
    });
    sums[0] / sums[1]
}

/// The groups in terms of the basis.
struct Solution {
    /// Z times this is each node's expected degree in each group, over its mass.
    to_degrees: DMatrix<f64>,
    shares: Vec<f64>,
}

impl Solution {
    /// From the matrices that give V and A / m.
    ///
    /// The mean of V over an edge of group c is the axis c divided by Σ_j A_jc, whatever the edge's
    /// size. That counts the group's edges.
    fn new(whitening: DMatrix<f64>, colouring: DMatrix<f64>, totals: &[DMatrix<f64>; 2]) -> Self {
        let sizes = &totals[0] * &colouring;
        let counts = sizes.component_mul(&(&totals[1] * whitening));
        let shares = (&counts / counts.sum()).data.into();
        Self { to_degrees: scale_columns(colouring, |c| sizes[c]), shares }
    }
}
