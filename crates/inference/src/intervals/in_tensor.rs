//! What the other spikes of a tensor add to the bias and the errors of one.

use itertools::Itertools;
use nalgebra::{DMatrix, DVector};
use power_iter::Coupling;
use tensor_core::dot;

use super::{
    Estimate, Estimated, IntervalKind, Level, Limits, joint,
    limits::{Outcome, revise},
};
use crate::{Doubt, chance::median, search::RELATED};

/// Revises the `outcomes` of `limits`, whose `vectors` are given as columns.
pub(super) fn couple(limits: &Limits, vectors: &DMatrix<f64>, outcomes: &mut [Outcome]) {
    let overlaps = vectors.tr_mul(vectors);
    let (basis, coordinates) = vectors.clone().qr().unpack();
    let span =
        Span { basis, coupling: Coupling::new(coordinates.clone(), limits.order), coordinates };
    revise(outcomes, |term, spike| span.widen(limits, term, spike).ok_or(Doubt::TooClose));

    let calibrated =
        |family: &Vec<usize>| family.len() > 1 && limits.kind == IntervalKind::Calibrated;
    for family in families(&overlaps).into_iter().filter(calibrated) {
        let eigenvalues = family.iter().map(|&term| limits.spikes.strengths[term]).collect_vec();
        let totals = family.iter().map(|&term| limits.variances[term].iter().sum()).collect_vec();
        let overlaps = overlaps.select_rows(&family).select_columns(&family);
        let unbiased =
            joint::unbiased((&eigenvalues, &overlaps), (&totals, limits.symmetry), limits.order);
        revise(outcomes, |term, spike| {
            let Some(place) = family.iter().position(|&member| member == term) else {
                return Ok(());
            };
            let joint::Unbiased { strengths, weights, noise } =
                unbiased.as_ref().ok_or(Doubt::TooClose)?;
            let weights = weights.column(place);
            spike.aim((vectors.select_columns(&family) * weights).data.into());
            let total: f64 = spike.variances.iter().sum::<f64>().max(f64::MIN_POSITIVE);
            let factor = weights.dot(&(noise * weights)) / total;
            spike.set_variances(spike.variances.iter().map(|variance| factor * variance).collect());

            // The direction between two spikes is a weak spike of its own. A share ν of it is noise, which
            // meets the tensor's noise again in each mode.
            let blur = |other: usize| {
                let rho = overlaps[(place, other)];
                let between = noise[(place, place)] + noise[(other, other)]
                    - 2.0 * rho.signum() * noise[(place, other)];
                rho * rho * between / (2.0 - 2.0 * rho.abs())
            };
            let blur =
                (0..family.len()).filter(|&other| other != place).map(blur).fold(0.0, f64::max);
            let factor = (1.0 + 4.0 * limits.order as f64 * blur).sqrt();
            spike.strength = Estimate { value: strengths[place], se: factor * spike.strength.se };
            spike.drift *= factor;
            let error = spike.strength.se.max((strengths[place] - eigenvalues[place]).abs());
            if error < eigenvalues[place].abs() { Ok(()) } else { Err(Doubt::TooClose) }
        });
    }
}

/// The sets of spikes that are related, also through others.
fn families(overlaps: &DMatrix<f64>) -> Vec<Vec<usize>> {
    let mut families: Vec<Vec<usize>> = Vec::new();
    for term in 0..overlaps.ncols() {
        let is_kin = |family: &mut Vec<usize>| {
            family.iter().any(|&other| overlaps[(term, other)].abs() > RELATED)
        };
        let joined = families.extract_if(.., is_kin).flatten().chain([term]).collect();
        families.push(joined);
    }
    families
}

/// The span of the spikes. Only moves within it are coupled crosswise, so the work is done there.
struct Span {
    basis: DMatrix<f64>,
    /// The spikes, in that basis.
    coordinates: DMatrix<f64>,
    coupling: Coupling,
}

impl Span {
    /// The noise E_l = Z[u_l^(k-1)] moves the spikes by δ = M⁻¹ E; see [`Coupling`]. The covariance of
    /// E is that of one entry times M for symmetric noise, and times M's direct part if not.
    fn widen(&self, limits: &Limits, term: usize, spike: &mut Estimated) -> Option<()> {
        let Self { basis, coordinates, coupling } = self;
        let (dim, u, k) =
            (coordinates.nrows(), coordinates.column(term).into_owned(), limits.order as f64);
        let symmetric = limits.symmetry > 0.5;
        let response = |coupling: &Coupling, functional: DVector<f64>| {
            let mut target = DMatrix::zeros(dim, coordinates.ncols());
            target.set_column(term, &functional);
            coupling.solve(&target, 0.0)
        };
        let noise = |coupling: &Coupling, z: &DMatrix<f64>| {
            if symmetric { coupling.apply(z) } else { z * coupling.direct() }
        };
        // dβ = k <δ,u>, whose variance alone is k for symmetric noise, and otherwise 1.
        let factor = |coupling: &Coupling, z: &DMatrix<f64>| {
            z.dot(&noise(coupling, z)) / if symmetric { k } else { 1.0 }
        };
        let of_strength = response(coupling, k * &u);
        let at_estimate = factor(coupling, &of_strength);

        // Close spikes are the less certain the closer they are, so an interval needs the variance
        // that holds half way to its ends.
        let reach = Level::default().quantile() / 2.0 * spike.strength.se * at_estimate.sqrt();
        let half_way = |sign: f64| {
            let step = sign * reach / (k * u.dot(&of_strength.column(term)));
            let mut moved = coordinates.clone();
            for ((mut v, change), beta) in
                moved.column_iter_mut().zip(of_strength.column_iter()).zip(&limits.spikes.strengths)
            {
                v += step / beta * (change - v.dot(&change) * &v);
                v.normalize_mut();
            }
            let coupling = Coupling::new(moved.clone(), limits.order);
            factor(&coupling, &response(&coupling, k * moved.column(term)))
        };
        let on_strength = half_way(-1.0).max(half_way(1.0));
        let across = coupling.direct().clone().try_inverse()?[(term, term)];

        let tangent = DMatrix::identity(dim, dim) - &u * u.transpose();
        let responses =
            tangent.column_iter().map(|axis| response(coupling, axis.into_owned())).collect_vec();
        let noises = responses.iter().map(|z| noise(coupling, z)).collect_vec();
        let excess =
            DMatrix::from_fn(dim, dim, |a, b| responses[a].dot(&noises[b])) - across * tangent;
        if !(excess.iter().all(|x| x.is_finite()) && on_strength >= 0.0 && across >= 0.0) {
            return None;
        }
        let (beta, weights) = (spike.strength.value, weights_of_others(term, &of_strength));
        let surplus = surplus(limits, term, &weights);
        let along = spike.variance_along(&spike.vector) + surplus / beta / beta;
        let eigen = excess.symmetric_eigen();
        let deviations = eigen.eigenvalues.map(|variance| (variance.max(0.0) * along).sqrt());
        spike.drift = basis * eigen.eigenvectors * DMatrix::from_diagonal(&deviations);
        spike.tilt =
            (basis * DVector::from_fn(dim, |a, _| along * of_strength.dot(&noises[a]))).data.into();
        let added = (on_strength - 1.0).max(0.0) * if symmetric { k } else { 1.0 } * surplus;
        let echo =
            doubtful_echo(limits, term, &weights) * (k - 1.0) * (1.0 - spike.overlap.powi(2));
        spike.strength.se =
            (on_strength * spike.strength.se.powi(2) + added).sqrt().hypot(echo * beta);
        let added = (across - 1.0).max(0.0) * surplus / beta / beta;
        spike.set_variances(
            spike.variances.iter().map(|variance| across * variance + added).collect(),
        );
        Some(())
    }
}

/// The weight of each other spike in the `response` of a `term`. They add up to 1, if there is any.
fn weights_of_others(term: usize, response: &DMatrix<f64>) -> Vec<f64> {
    let mut weights = response.column_iter().map(|column| column.norm_squared()).collect_vec();
    weights[term] = 0.0;
    let total = weights.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    weights.into_iter().map(|weight| weight / total).collect()
}

/// What the coupling adds to the errors of a `term` is noise beside the other spikes, which have these
/// `weights`. This gives how much louder that is than its own, which is yet to be widened.
fn surplus(limits: &Limits, term: usize, weights: &[f64]) -> f64 {
    // The noise on their own cells goes to them, so it is that of their usual row.
    let levels = limits.variances.iter().map(|rows| median(rows.iter().copied())).collect_vec();
    (dot(weights, &levels) / limits.widenings[term].of_strength - limits.along[term]).max(0.0)
}

/// The share of a `term`'s echo that is in doubt. Under scales that louder spikes have decided, simulation shows
/// a sparse background to be unbiased without that correction.
fn doubtful_echo(limits: &Limits, term: usize, weights: &[f64]) -> f64 {
    let quiet = (1.0 - limits.along[term] / dot(weights, &limits.along)).max(0.0);
    if limits.scales.is_some() { limits.symmetry * quiet * quiet } else { 0.0 }
}
