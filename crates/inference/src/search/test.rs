//! The test of a term: how much it explains, against what noise could.

use std::f64::consts::PI;

use power_iter::Run;
use tensor_core::{Precision, Residual, Spikes, add_scaled, dot, normalize, scale};

use super::Search;
use crate::{
    NoiseMoments, Standing, Term,
    chance::{NEGLIGIBLE, median, student_factor},
    noise::{
        Leverage, NoiseModel, effective_columns, steady, variances_of_term, wild::has_heavy_tail,
    },
    options::FEW,
};

/// Vectors that overlap more than this may belong to one spike, or to one that hides two.
pub(crate) const RELATED: f64 = 0.3;

/// Some terms, with what they leave.
pub(super) struct Judgement<'a> {
    search: &'a Search<'a>,
    terms: &'a [Term],
    residual: &'a Residual,
    pub(super) noise: NoiseModel,
    spikes: Spikes,
    /// See [`Search::numerical_error`].
    error: f64,
}

impl Search<'_> {
    pub(super) fn judge<'a>(&'a self, terms: &'a [Term], residual: &'a Residual) -> Judgement<'a> {
        Judgement::new(self, terms, residual, self.noise_beside(terms))
    }

    /// The present terms.
    pub(super) fn judgement(&self) -> Judgement<'_> {
        Judgement::new(self, &self.state.terms, &self.residual, self.noise.clone())
    }

    /// The share of u^⊗k that the data show.
    pub(super) fn observed(&self, u: &[f64]) -> f64 {
        (self.model.missing.observed_share(u, self.order()) - self.state.frame.share_set_aside(u))
            .max(0.0)
    }

    /// The part of a term's strength that must stand above the noise: what is neither filled in, nor
    /// could be taken over by a stronger term beside it.
    pub(super) fn evidence(&self, terms: &[Term], term: usize) -> f64 {
        self.own_part(terms, term).0 * self.observed(&terms[term].vector)
    }

    /// The size and the direction of what a term adds to the stronger ones.
    fn own_part(&self, terms: &[Term], term: usize) -> (f64, Vec<f64>) {
        let Term { strength, vector, .. } = &terms[term];
        let mut least = (strength.abs(), vector.clone());
        for (_, other) in terms
            .iter()
            .enumerate()
            .filter(|(i, other)| (other.strength.abs(), *i) > (strength.abs(), term))
        {
            let overlap = dot(vector, &other.vector).clamp(-1.0, 1.0);
            if overlap.abs() > RELATED {
                let gain = gain_of_pair([other.strength, *strength], overlap, self.order() as i32);
                if gain < least.0 {
                    least = (gain, vector.clone());
                    add_scaled(&mut least.1, -overlap, &other.vector);
                    normalize(&mut least.1);
                }
            }
        }
        least
    }

    /// The |λ| that a further term must reach, where `terms` leave `energy`.
    pub(super) fn bar(&self, terms: &[Term], energy: f64) -> f64 {
        let floor = self.noise_beside(terms).pooled_floor(energy, terms.len());
        if !self.digs_jointly() || self.noise.known.is_some() {
            return floor;
        }
        // The floor to which it would fall if all the room were filled with terms as strong.
        let room = self.most_terms().saturating_sub(terms.len());
        (floor.powi(-2) + (room + 1) as f64 / energy.max(f64::MIN_POSITIVE)).sqrt().recip()
    }

    /// How far the images of `terms` may be off, through rounding alone.
    pub(super) fn rounding(&self, terms: &[Term]) -> f64 {
        rounding_in(self.precision(), terms)
    }

    /// The same, through unfinished convergence too. Between close terms, a small residual can hide
    /// a far larger error.
    pub(super) fn numerical_error(&self, terms: &[Term]) -> f64 {
        let moving = || terms.iter().filter(|term| !term.held).enumerate();
        let error = |(index, term): (usize, &Term)| {
            let others = moving().filter(|(other, _)| *other != index);
            let nearest = others
                .map(|(_, other)| dot(&term.vector, &other.vector).powi(2))
                .fold(0.0, f64::max);
            term.strength.abs() * term.error / (1.0 - nearest.min(1.0)).powi(3)
        };
        moving().map(error).sum::<f64>() + self.rounding(terms)
    }

    /// The |λ| that the numerical error of `terms` could leave, once in each mode.
    pub(super) fn numerical_floor(&self, terms: &[Term]) -> f64 {
        self.in_each_mode(self.numerical_error(terms))
    }

    fn in_each_mode(&self, error: f64) -> f64 {
        FEW * self.order() as f64 * error
    }

    /// Whether the end of `run` would pass beside the `spikes`, of which it is one, if they left noise of
    /// the mean `variance`. That takes no pass to tell, since the rows show where the noise is loud.
    pub(super) fn could_pass(&self, run: &Run, spikes: &Spikes, variance: f64) -> bool {
        if !self.foresees_tests() {
            return true;
        }
        let (u, strength) = (&run.vector, run.eigenvalue / self.observed(&run.vector));
        let loudness = |energies: &[f64]| -> Vec<f64> {
            let left = energies
                .iter()
                .zip(u)
                .map(|(energy, u)| (energy - strength * run.eigenvalue * u * u).max(0.0));
            let mean = left.clone().sum::<f64>() / self.noise.side as f64;
            left.map(|energy| if mean > 0.0 { energy / mean } else { 1.0 }).collect()
        };
        let later: f64 = loudness(&self.residual.gram_diagonal)
            .iter()
            .zip(u)
            .map(|(loudness, u)| loudness * u * u)
            .sum();
        let mut variances = loudness(&self.residual.squares);
        scale(&mut variances, variance * later.powi(self.order() as i32 - 1));
        self.passes_in(run, spikes, &variances)
    }

    /// The same for `run` alone, from the variances that were `measured` under it while it was left in.
    pub(super) fn could_pass_as_measured(&self, run: &Run, measured: &[f64]) -> bool {
        let (u, mut alone) = (&run.vector, self.spikes(&[]));
        alone.push(run.eigenvalue, u);
        let own = variances_of_term(&self.noise, (run.eigenvalue / self.observed(u), u), u);
        let mut variances: Vec<f64> =
            measured.iter().zip(own).map(|(all, own)| (all - own).max(0.0)).collect();
        self.noise.separate_echo(&mut variances, u);
        self.passes_in(run, &alone, &variances)
    }

    /// Whether a run that would fail the test is worth giving up beforehand.
    pub(super) fn foresees_tests(&self) -> bool {
        !self.is_digging() && self.leaves_terms_in(&self.residual)
    }

    fn passes_in(&self, run: &Run, spikes: &Spikes, variances: &[f64]) -> bool {
        let (u, fitted) = (&run.vector, self.state.terms.len());
        let test = LeftIn { noise: &self.noise, spikes, variances, fitted };
        run.eigenvalue.abs() > test.floor(run.eigenvalue / self.observed(u), u, (u, 0.0))
    }

    /// Whether noise may be louder under a term than elsewhere. A declared level rules that out,
    /// unless the `residual` belies it.
    fn leaves_terms_in(&self, residual: &Residual) -> bool {
        !self.options.independent
            && (self.noise.known.is_none()
                || self.options.checks_the_model() && has_heavy_tail(&self.noise, residual))
    }
}

/// The test of a term with itself left in the noise. In a matrix the others are left in too, up to its
/// strength: eigenvectors of like strength can mix, and so share out a few loud cells among them.
struct LeftIn<'a> {
    noise: &'a NoiseModel,
    /// The spikes whose fit may have absorbed noise.
    spikes: &'a Spikes,
    /// The D_i of the term when it is taken out, beside so many `fitted` spikes.
    variances: &'a [f64],
    fitted: usize,
}

impl LeftIn<'_> {
    /// The floor of the term at `vector`, which adds `strength` `own`^⊗k to the others. No direction has
    /// a floor below `least`.
    fn floor(&self, strength: f64, own: &[f64], (vector, least): (&[f64], f64)) -> f64 {
        let (leverage, order) = (Leverage::new(self.noise, self.spikes), self.noise.order());
        let others = self.spikes.iter().filter(|(_, u)| order == 2 && *u != vector);
        let others: Vec<_> = others.map(|(beta, u)| (beta.abs().min(strength.abs()), u)).collect();
        let along = |probe: &[f64]| {
            let mut left_in = leverage.left_in((strength, own), &others, probe);
            self.noise.separate_echo(&mut left_in, probe);
            // What is left in is a bound on that noise, and not an estimate, so it needs no margin.
            let mut both = NoiseMoments::of(self.variances, vector, 0.0);
            both.total += left_in.iter().sum::<f64>();
            self.noise.floor(both, self.fitted).max(least) / dot(probe, own).powi(order as i32)
        };
        // A few large coordinates may be in doubt while the others bear the term out. A flatter probe
        // sees that. In a matrix it would miss that two terms cancel on those others.
        let flatter = |u: &Vec<f64>| {
            let mut flatter: Vec<f64> = u.iter().map(|u| u.abs().sqrt().copysign(*u)).collect();
            (order > 2 && normalize(&mut flatter) > 0.0).then_some(flatter)
        };
        let mut floors =
            std::iter::successors(Some(own.to_vec()), flatter).map(|probe| along(&probe));
        let mut lowest = floors.next().unwrap_or(f64::INFINITY);
        while let Some(floor) = floors.next().filter(|floor| *floor < (1.0 - NEGLIGIBLE) * lowest) {
            lowest = floor;
        }
        lowest
    }
}

impl<'a> Judgement<'a> {
    fn new(
        search: &'a Search,
        terms: &'a [Term],
        residual: &'a Residual,
        noise: NoiseModel,
    ) -> Self {
        let (spikes, error) = (search.spikes(terms), search.numerical_error(terms));
        Self { search, terms, residual, noise, spikes, error }
    }

    /// The mean D_i.
    pub(super) fn pooled_variance(&self) -> f64 {
        self.noise.pooled(self.residual.energy(), self.terms.len())
    }

    /// The length of the noise in an image.
    pub(super) fn image_noise(&self) -> f64 {
        (self.noise.side as f64 * self.pooled_variance()).sqrt()
    }

    /// Whether the terms leave nothing but their numerical error, and are too few to fit just anything.
    pub(super) fn is_exact(&self) -> bool {
        self.pooled_variance().sqrt() < self.error && self.noise.freedom(self.terms.len()) > 0.0
    }

    /// The |λ| that a further term would have to exceed.
    pub(super) fn pooled_floor(&self) -> f64 {
        self.noise_floor().max(self.search.in_each_mode(self.error))
    }

    /// The same, but for numerical error.
    pub(super) fn noise_floor(&self) -> f64 {
        let count = if self.is_exact() { 0 } else { self.terms.len() };
        self.noise.pooled_floor(self.residual.energy(), count)
    }

    /// The variances D_i of a term, as the cells under it show them.
    pub(super) fn variances(&self, term: usize) -> Vec<f64> {
        let u = &self.terms[term].vector;
        if let Some(known) = self.noise.known {
            return vec![known; u.len()];
        }
        let mut variances = self.residual.variances[term].to_vec();
        self.noise.separate_echo(&mut variances, u);
        let squares: Vec<f64> = u.iter().map(|u| u * u).collect();
        Leverage::new(&self.noise, &self.spikes).restore(
            &mut variances,
            &squares,
            self.pooled_variance(),
        );
        variances
    }

    /// The energy of the noise in each row.
    pub(super) fn energies(&self) -> Vec<f64> {
        let mut energies = self.residual.squares.clone();
        Leverage::new(&self.noise, &self.spikes).restore_energies(&mut energies);
        energies
    }

    /// The [`variances`](Self::variances), with as little of their chance scatter as can be had.
    pub(super) fn steady_variances(&self, term: usize) -> Vec<f64> {
        let mut variances = self.variances(term);
        let u = &self.terms[term].vector;
        if self.search.state.frame.scales.is_some() {
            steady(&self.noise, u, &self.energies(), &mut variances);
            // A row that seems quiet gains weight and absorbs more, which makes it seem quieter still.
            let leverages = Leverage::new(&self.noise, &self.spikes).under(u);
            let least = leverages.iter().copied().fold(1.0, f64::min);
            variances
                .iter_mut()
                .zip(leverages)
                .for_each(|(variance, h)| *variance *= 1.0 + h - least);
        } else if self.noise.known.is_none() {
            let evenly: Vec<f64> = self.noise.occupied.iter().map(|&is| f64::from(is)).collect();
            steady(&self.noise, u, &evenly, &mut variances);
        }
        variances
    }

    /// How much louder the cells under a term may be than those `steady` variances say. Its strength
    /// depends on these cells alone, and they are too few to be overruled by the others.
    pub(super) fn loudness_under(&self, term: usize, steady: &[f64]) -> f64 {
        let u = &self.terms[term].vector;
        let along = |variances: &[f64]| NoiseMoments::of(variances, u, 0.0).along;
        let loudest = along(&self.variances(term)).max(along(steady));
        // What they have beyond the other cells is known from them alone, as in Student's interval.
        let rows = u.iter().map(|u| u.powi(4)).sum::<f64>().recip();
        let freedom = rows * (effective_columns(&self.noise, u) / self.noise.coherence() - 1.0);
        let excess = (loudest - self.pooled_variance()).max(0.0);
        ((loudest + excess * (student_factor(freedom) - 1.0)) / along(steady)).max(1.0)
    }

    /// What one of the cells that carry the noise adds to a D_i of the spike `u`: in counts, one event.
    pub(super) fn grain(&self, u: &[f64]) -> f64 {
        let rows = self.noise.typical_squares(self.residual).filter(|_| self.noise.known.is_none());
        median(rows.map(|(.., square)| square)) / effective_columns(&self.noise, u)
    }

    /// The floor of a term over its evidence, with the term taken out and with it left in. It passes
    /// where that is below 1.
    pub(super) fn floors(&self, term: usize) -> [f64; 2] {
        let (vector, count) = (&self.terms[term].vector, self.terms.len());
        let (size, direction) = self.search.own_part(self.terms, term);
        let (pooled, evidence) = (self.pooled_floor(), size * self.search.observed(vector));
        let over_evidence =
            |floor: f64| if evidence > 0.0 { floor / evidence } else { f64::INFINITY };
        if self.is_exact() {
            return [over_evidence(pooled); 2];
        }
        let variances = &self.variances(term);
        let taken_out =
            pooled.max(self.noise.floor(NoiseMoments::of(variances, vector, 0.0), count));
        let test = LeftIn { noise: &self.noise, spikes: &self.spikes, variances, fitted: count };
        let left_in = self
            .search
            .leaves_terms_in(self.residual)
            .then(|| test.floor(size, &direction, (vector, pooled)));
        [taken_out, left_in.unwrap_or(0.0).max(taken_out)].map(over_evidence)
    }

    /// Marks those of `terms` that pass. None does while some do not stand above what all leave, since
    /// those may have absorbed the noise.
    pub(super) fn confirm(&self, terms: &mut [Term]) {
        let floors: Vec<[f64; 2]> = (0..terms.len()).map(|term| self.floors(term)).collect();
        let all_stand = floors.iter().all(|[taken_out, _]| *taken_out < 1.0);
        for (term, [_, floor]) in terms.iter_mut().zip(floors) {
            if all_stand && floor < 1.0 {
                term.standing = Standing::Confirmed { floor };
            }
        }
    }
}

/// How far `terms` may be off through rounding in this `precision`.
pub(super) fn rounding_in(precision: Precision, terms: &[Term]) -> f64 {
    FEW * precision.epsilon() * terms.iter().map(|term| term.strength.abs()).sum::<f64>()
}

/// The root of the sum of squares that two terms with these `strengths` explain beyond the best
/// single one.
fn gain_of_pair(strengths: [f64; 2], overlap: f64, order: i32) -> f64 {
    let ([a, b], apart) = (strengths, overlap.acos());
    let height =
        |angle: f64| (a * angle.cos().powi(order) + b * (angle - apart).cos().powi(order)).abs();
    // The height is a trigonometric polynomial: a grid finds its peak, and finer grids home in on it.
    let (mut best, mut spacing) = (0.0, PI / f64::from(8 * order));
    while spacing > f64::EPSILON.sqrt() {
        let angles = (-4 * order..=4 * order).map(|step| best + f64::from(step) * spacing);
        best = angles
            .map(|angle| (height(angle), angle))
            .fold((0.0, best), |a, b| if b.0 > a.0 { b } else { a })
            .1;
        spacing /= f64::from(4 * order);
    }
    (a * a + b * b + 2.0 * a * b * overlap.powi(order) - height(best).powi(2)).max(0.0).sqrt()
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;

    #[test]
    fn a_pair_gains_its_weaker_term_when_apart_and_their_curvature_when_close() {
        assert_relative_eq!(gain_of_pair([5.0, -3.0], 0.0, 3), 3.0, max_relative = 1e-9);
        // Two halves at the angles ±t leave t² C(k,2) Sym(u^⊗(k-2) ⊗ w ⊗ w).
        assert_relative_eq!(
            gain_of_pair([0.5, 0.5], 0.04_f64.cos(), 4),
            6_f64.sqrt() * 4e-4,
            max_relative = 1e-2
        );
    }
}
