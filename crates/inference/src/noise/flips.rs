//! Whether what the spikes leave is noise, judged against its own sign flips.
//!
//! If the cells of R are independent with mean zero, products of different cells average out,
//! whatever their variances. Two sums of squares then have the means that they would have if each
//! cell's sign were flipped at random, and those follow from the squared cells:
//!
//! - that of R's Gram matrix G off its diagonal, which sees structure anywhere;
//! - for each spike u, that of the matrix M = R[u^(k-2), ·, ·], which sees it under the spike.
//!
//! The [`traces`](super::traces) see what those miss in sums over samples.

use itertools::izip;
use power_iter::outer_eigenpair;
use rand::RngExt;
use rayon::prelude::*;
use tensor_core::{
    Contraction, Data, Error, Examined, Key, Precision, Purpose, Residual, Vectors, add_scaled, dot,
};

use super::{NoisyRest, PASS_RESULTS, traces::Diagonals, wild::has_heavy_tail};
use crate::chance::{MeanSquare, NEGLIGIBLE, margin, margin_among};

/// The fewest vectors from which G's sum of squares is estimated. A small tensor gets more.
const PROBES: usize = 4;

/// What the rest shows.
#[derive(Debug, Clone, Default)]
pub(crate) struct Examination {
    /// By how many standard deviations G stands above its flips.
    pub(crate) whole_gram: f64,
    /// The same, without the eigenvalue that is excused.
    gram: f64,
    /// By how many the further of the traces lies from 0.
    trace: f64,
    /// What M shows of each spike. It is empty for a matrix, where M is R.
    pub(crate) under_spikes: Vec<UnderSpike>,
}

#[derive(Debug, Clone)]
pub(crate) struct UnderSpike {
    /// M's sum of squares across the spike, over its mean, and the variance of that ratio.
    ratio: f64,
    variance: f64,
    pub(crate) curvature: Option<Curvature>,
    /// The variances D_i, were a later mode the free one.
    pub(crate) later_variances: Vec<f64>,
}

/// The outer eigenpair of M. Two spikes that were fitted as one leave it beyond the edge of noise.
#[derive(Debug, Clone)]
pub(crate) struct Curvature {
    pub(crate) value: f64,
    pub(crate) vector: Vec<f64>,
    /// By how many standard deviations it lies beyond that edge.
    pub(crate) score: f64,
}

impl Examination {
    pub(crate) fn is_noise(&self) -> bool {
        let (under, count) = (&self.under_spikes, self.under_spikes.len());
        let is_loud = |under: &UnderSpike| {
            MeanSquare::new(under.variance).score(under.ratio) > margin_among(count)
        };
        // Noise that is a little too loud under each of many spikes shows only in their mean.
        let [ratios, variances] =
            [|under: &UnderSpike| under.ratio, |under: &UnderSpike| under.variance]
                .map(|value| under.iter().map(value).sum::<f64>() / count as f64);
        let are_loud = MeanSquare::new(variances / count as f64).score(ratios) > margin();
        !(self.gram > margin() || self.trace > margin() || are_loud || under.iter().any(is_loud))
    }
}

/// Examines the `rest`, which was `measured`, in at least this `precision`. G may hold one eigenvalue of up
/// to the size `excused`. `pause` is called before each pass.
pub(crate) fn examine(
    data: &mut dyn Data,
    rest: NoisyRest,
    (measured, excused): (&Residual, f64),
    precision: Precision,
    mut pause: impl FnMut(&mut dyn Data) -> Result<(), Error>,
) -> Result<Examination, Error> {
    let (n, order) = (rest.n(), rest.noise.order());
    let spikes: Vec<&[f64]> = rest.spikes.vectors.iter().filter(|_| order > 2).collect();
    let mut batches = spikes.chunks((2 * PASS_RESULTS / n.saturating_mul(n)).max(1));
    let (mut batch, mut probes) = (batches.next().unwrap_or_default(), Some(Probes::new(rest)));
    let (mut examination, none) = (Examination::default(), &Vectors::new(n));
    pause(data)?;
    let diagonals = Diagonals::read(data, rest)?;
    examination.trace = diagonals.score(measured, excused.sqrt());
    if let (2, Some(Probes { of_gram, .. })) = (order, &probes) {
        let triangles = diagonals.triangle_score(data, (of_gram, excused.sqrt()), &mut pause)?;
        examination.trace = examination.trace.max(triangles);
    }
    let is_heavy = has_heavy_tail(rest.noise, measured);
    loop {
        pause(data)?;
        let (of_gram, of_flips) =
            probes.as_ref().map_or((none, none), |probes| (&probes.of_gram, &probes.of_variances));
        let (symmetry, under) = (rest.noise.symmetry, &Vectors::from_rows(n, batch));
        let asked = tensor_core::Probes { measured, symmetry, of_gram, of_flips, under, precision };
        let examined = data.examine(rest.cells(), asked)?;
        if let Some(probes) = probes.take() {
            [examination.whole_gram, examination.gram] =
                [0.0, excused].map(|excused| probes.score(rest, &examined, measured, excused));
        }
        // The matrices that are formed need no further pass, so the threads can share them.
        let formed = batch.par_iter().zip(&examined.under).map(|(u, sums)| {
            let apply = |x: &[f64]| Ok(sums.apply(x).unwrap_or_default());
            sums.matrix.is_some().then(|| UnderSpike::new(rest, u, (sums, is_heavy), apply))
        });
        for (formed, u, sums) in izip!(formed.collect::<Vec<_>>(), batch, &examined.under) {
            let apply =
                |x: &[f64]| pause(data).and_then(|()| data.apply_contraction(rest.cells(), u, x));
            let under = formed.unwrap_or_else(|| UnderSpike::new(rest, u, (sums, is_heavy), apply));
            examination.under_spikes.push(under?);
        }
        match batches.next() {
            Some(next) => batch = next,
            None => return Ok(examination),
        }
    }
}

struct Probes {
    /// Vectors x with E x xᵀ = I, for G: random signs, or the axes if there is time for them all.
    of_gram: Vectors,
    /// Ones, and then random signs, for the matrix V of the variances of G's entries under flips.
    of_variances: Vectors,
}

impl Probes {
    fn new(rest: NoisyRest) -> Self {
        let n = rest.n();
        let mut random = Key::new(0).stream(Purpose::Unfolding, 0);
        let mut signs = |count: usize| {
            (0..count * n).map(|_| if random.random() { 1.0 } else { -1.0 }).collect()
        };
        let entries = rest.columns() * (n * (rest.noise.order() - 1)) as f64;
        let count = PROBES.max((PASS_RESULTS as f64 / entries) as usize);
        let axes = || (0..n * n).map(|j| f64::from(j % (n + 1) == 0) * (n as f64).sqrt()).collect();
        let of_gram = Vectors::from_flat(n, if count < n { signs(count) } else { axes() });
        // So few probes of G leave an error that drowns any which one probe of V could make.
        let mut of_variances =
            Vectors::from_flat(n, signs(if count > PROBES { PROBES } else { 2 }));
        of_variances[0].fill(1.0);
        Self { of_gram, of_variances }
    }

    fn score(
        &self,
        rest: NoisyRest,
        examined: &Examined,
        measured: &Residual,
        excused: f64,
    ) -> f64 {
        let (n, count) = (rest.n(), self.of_gram.count());
        let entries = examined.of_gram.as_flat().iter().zip(self.of_gram.as_flat());
        let off_diagonal = entries.zip(measured.gram_diagonal.iter().cycle());
        let squares =
            off_diagonal.map(|((y, x), g)| (y - g * x).powi(2)).sum::<f64>() / count as f64;

        let images = &examined.of_flips;
        let (rows, mean) = (&images[0], images[0].iter().sum::<f64>());
        // Where no two cells share a fibre, G is diagonal under any flips, but for rounding.
        if mean <= f64::EPSILON.sqrt() * measured.fourth_powers.iter().sum::<f64>() {
            return 0.0;
        }
        // The sum of V's squares: that of the product of its row sums, and that of the remainder.
        let mut spread = (dot(rows, rows) / mean).powi(2);
        for (x, image) in self.of_variances.iter().zip(images.iter()).skip(1) {
            let mut remainder = image.to_vec();
            add_scaled(&mut remainder, -dot(rows, x) / mean, rows);
            spread += dot(&remainder, &remainder) / (images.count() - 1) as f64;
        }
        let of_flips = if rest.noise.order() == 2 { 8.0 } else { 4.0 } * spread;
        let of_probes = if count < n { 4.0 * dot(rows, rows) / count as f64 } else { 0.0 };

        // The fit has emptied some directions, which flips would fill.
        let expected = mean * rest.noise.restoring(rest.spikes.count());
        let law = MeanSquare::new((of_flips + of_probes) / (mean * mean));
        let surplus = (squares - expected).clamp(0.0, excused * excused);
        law.score((squares - surplus) / expected)
    }
}

impl Curvature {
    /// Scores an `outer` eigenpair of an M whose rows have these `variances`. Where the noise `is_heavy` in
    /// its tail, a few loud cells could have made the pair, so that is left in.
    fn new(rest: NoisyRest, outer: (f64, Vec<f64>), variances: &[f64], is_heavy: bool) -> Self {
        let ((value, w), noise, sum) = (outer, rest.noise, variances.iter().sum::<f64>());
        // Under a community, only its own rows have noise. Each row counts by its variance.
        let mut row = dot(variances, variances) / sum;
        let side = sum / row;
        // The edge of n eigenvalues moves by n^(-2/3) (Tracy and Widom).
        let mut share = side.recip();
        if is_heavy {
            row = row.max(variances.iter().zip(&w).map(|(row, w)| row * w * w).sum());
            // An eigenvector on fewer coordinates shows in Σ w⁴, which is otherwise 3/n.
            share = share.max(w.iter().map(|w| w.powi(4)).sum::<f64>() - 2.0 / noise.side as f64);
        }
        let total = noise.restoring(rest.spikes.count()) * row * (1.0 + noise.symmetry) / 2.0;
        // Across the spike there are n - 1 dimensions, and the edge of m lies at 2 √(m - ½).
        let edge = 2.0 * (1.0 - 1.5 / noise.side as f64).sqrt();
        let score = (value.abs() / total.sqrt() - edge) / share.powf(2.0 / 3.0);
        Self { value, vector: w, score }
    }
}

impl UnderSpike {
    /// How much louder than its cells M shows the noise to be, by the empirical Bayes estimate. It only widens
    /// an interval, so half the margin will do.
    pub(crate) fn excess(&self) -> f64 {
        let score = MeanSquare::new(self.variance).score(self.ratio);
        let is_loud = score > margin() / 2.0 && self.ratio > 1.0 + NEGLIGIBLE;
        if is_loud { self.ratio.powf(1.0 - score.powi(-2)) } else { 1.0 }
    }

    /// What the `sums` of its M show of the spike `u`, where `apply` gives M x and Mᵀ x.
    fn new(
        rest: NoisyRest,
        u: &[f64],
        (sums, is_heavy): (&Contraction, bool),
        mut apply: impl FnMut(&[f64]) -> Result<Vectors, Error>,
    ) -> Result<Self, Error> {
        let (n, noise) = (rest.n(), rest.noise);
        let (mean, spread) = (sums.row_variances.iter().sum::<f64>(), sums.spread);
        // The squared cells lack what the fit absorbed, which was in other directions than M's.
        let restoring = noise.restoring(rest.spikes.count());

        // The fit has moved the row and the column of M along u, so those are left out.
        let along = apply(u)?;
        let squares =
            sums.squares - dot(along.as_flat(), along.as_flat()) + dot(&along[0], u).powi(2);
        let (side, k) = (noise.side as f64, noise.order() as f64);
        let of_independent = (side - 1.0).powi(2) / (side * (side + k - 2.0));
        let of_symmetric = side * (side - 1.0) / ((side + k - 1.0) * (side + k - 2.0));
        let share = noise.symmetry * of_symmetric + (1.0 - noise.symmetry) * of_independent;
        let ratio = squares / (share * restoring * mean);
        let variance = 2.0 * (1.0 + noise.symmetry.powi(2)) * spread / (share * mean * mean);

        let symmetrised = |x: &[f64]| {
            let images = apply(x)?;
            Ok(images[0].iter().zip(&images[1]).map(|(row, column)| (row + column) / 2.0).collect())
        };
        let guess = Key::new(0).unit_vectors(Purpose::Start, n, 0..1);
        let avoided = Vectors::from_rows(n, [u]);
        let curvature = outer_eigenpair(symmetrised, &guess[0], &avoided)?
            .map(|outer| Curvature::new(rest, outer, &sums.row_variances, is_heavy));
        // A cell of X̄ is the mean of k - 1 times as many cells as a fibre stands for.
        let factor = restoring * (noise.order() - 1) as f64;
        let later_variances = sums.later_variances.iter().map(|later| factor * later).collect();
        Ok(Self { ratio, variance, curvature, later_variances })
    }
}
