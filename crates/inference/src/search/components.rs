//! From the confirmed terms of a search to components with intervals.

use itertools::Itertools;
use power_iter::{choose_sign, diagonalize};
use tensor_core::{Error, Residual, Rest, Spikes, Vectors, dot, multiply, scale};

use super::{Caveat, Observed, Search, round::related, test::Judgement};
use crate::{
    Component, Doubt, IntervalKind, NoiseMoments, Quantity, Standing, Term,
    chance::margin,
    intervals::{Limits, Outcome, Shares, Widening},
    noise::{Leverage, equalise, flips::UnderSpike, skew, wild},
};

impl Search<'_> {
    /// The confirmed terms, by falling |λ|.
    pub(super) fn components(
        &self,
        on: &mut Observed,
        caveat: Option<Caveat>,
    ) -> Result<Vec<Component>, Error> {
        let (all, terms) = (&self.state.terms, self.confirmed_terms());
        if terms.is_empty() {
            return Ok(Vec::new());
        }
        // Terms that have not passed may have absorbed noise, so for the intervals they count as noise.
        let left = if terms.len() == all.len() {
            self.residual.clone()
        } else {
            self.measure(on, &terms)?
        };
        let (spikes, skews) = match caveat {
            None if self.options.checks_the_model() => self.without_skew(on, &terms, &left)?,
            _ => (self.spikes(&terms), vec![0.0; terms.len()]),
        };

        let (judgement, confirmed) = (self.judgement(), self.judge(&terms, &left));
        let numbers = all.iter().positions(Term::is_confirmed).collect_vec();
        let steady = (0..terms.len()).map(|place| confirmed.steady_variances(place)).collect_vec();
        let symmetry =
            if terms.iter().any(|term| term.symmetrised) { 1.0 } else { judgement.noise.symmetry };
        let shares =
            |term: &Term| Shares::new(self.model.missing, &term.vector, self.order(), symmetry);
        let shares = terms.iter().map(shares).collect_vec();
        let (variances, along) = itertools::izip!(&numbers, &steady, &shares)
            .map(|(&term, steady, shares)| {
                self.variances_for_intervals(term, steady.clone(), shares)
            })
            .unzip();
        let limits = Limits {
            spikes: &spikes,
            order: self.order(),
            kind: self.options.intervals,
            shares,
            variances,
            along,
            widenings: (numbers.iter().zip(&steady).enumerate())
                .map(|(place, (&term, steady))| {
                    self.widening(term, &left, confirmed.loudness_under(place, steady), caveat)
                })
                .collect(),
            skews,
            between: self.noise_between(on, &terms, caveat)?,
            axes: self.axes(on, &terms)?,
            biases: match (caveat, &self.background) {
                (None, Some(background)) => Vectors::from_rows(
                    self.n(),
                    numbers.iter().map(|&term| &background.moves[term]),
                ),
                _ => Vectors::new(self.n()),
            },
            grains: terms.iter().map(|term| confirmed.grain(&term.vector)).collect(),
            symmetry,
            numerical: terms
                .iter()
                .map(|term| term.error + self.rounding(all) / term.strength.abs())
                .collect(),
            scales: self.state.frame.scales.as_deref(),
            energies: &confirmed.energies(),
        };
        let each = itertools::izip!(
            numbers,
            self.unscaled(&terms),
            limits.estimate(),
            &limits.along,
            &limits.widenings
        );
        let components = each.map(|(term, unscaled, outcome, along, widening)| {
            let coherence = 1.0 + symmetry * (self.order() - 1) as f64;
            let deviation = (coherence * widening.of_strength * along).sqrt();
            let outcome = self.doubt_of(term, caveat).map_or(outcome, Err);
            self.component(&judgement, (term, unscaled), outcome, deviation)
        });
        Ok(components.sorted_by(|a, b| b.eigenvalue.abs().total_cmp(&a.eigenvalue.abs())).collect())
    }

    /// The `terms` that leave `left`, as they would be if that were not skewed. Where it is equalised,
    /// each comes with the skewness of its image's entries.
    fn without_skew(
        &self,
        on: &mut Observed,
        terms: &[Term],
        left: &Residual,
    ) -> Result<(Spikes, Vec<f64>), Error> {
        let mut skews = vec![0.0; terms.len()];
        let (mut spikes, scales) = (self.spikes(terms), self.state.frame.scales.as_deref());
        let is_skewed = self.model.is_symmetric_matrix() && wild::has_heavy_tail(&self.noise, left);
        if !is_skewed && scales.is_none() {
            return Ok((spikes, skews));
        }
        let cubes = on.data.cubes(Rest { spikes: &spikes, missing: self.model.missing })?;
        if is_skewed {
            skew::unskew(&mut spikes, &cubes);
        }
        if let Some(scales) = scales {
            let leverage = Leverage::new(&self.noise, &spikes);
            let level = equalise::level((&self.noise, &leverage), left, scales);
            skews = skew::of_images(&spikes, &cubes, &self.noise, left);
            skew::unmute(&mut spikes, &cubes, &self.noise_beside(terms), level);
        }
        Ok((spikes, skews))
    }

    /// The component of the term with this number, whose strength has the standard `deviation`.
    fn component(
        &self,
        judgement: &Judgement,
        (term, unscaled): (usize, Term),
        mut estimated: Outcome,
        deviation: f64,
    ) -> Component {
        let Term { strength, mut vector, iterations, standing, .. } = unscaled;
        let mut eigenvalue = self.unit() * strength;
        choose_sign(self.order(), &mut eigenvalue, &mut vector);
        let [taken_out, left_in] = judgement.floors(term);
        let floor = match standing {
            // It passed in another frame.
            Standing::Confirmed { floor } if left_in >= 1.0 => floor.max(taken_out),
            _ => left_in,
        };

        let mut strength = Quantity::new(eigenvalue, None);
        if let Ok(spike) = &mut estimated {
            let sign = dot(spike.vector(), &vector).signum();
            spike.rescale(self.unit() * sign.powi(self.order() as i32), sign);
            let mut headroom = f64::INFINITY;
            if self.options.intervals == IntervalKind::Calibrated {
                let (terms, left_in) = (&self.state.terms, floor.powi(2) - taken_out.powi(2));
                // The share of its strength at which it would fail. What is left in shrinks with it.
                let cut = taken_out / (1.0 - left_in).sqrt();
                let size = self.evidence(terms, term) / self.observed(&terms[term].vector);
                headroom = size * (1.0 - cut) / deviation;
            }
            strength = Quantity {
                headroom,
                ..Quantity::new(spike.strength.value, Some(spike.strength.se))
            };
        }
        Component {
            eigenvalue,
            vector,
            iterations,
            floor: floor * eigenvalue.abs(),
            strength,
            estimated,
        }
    }

    /// `terms` as they are without the scales, which the spikes of a matrix are not orthogonal under.
    pub(super) fn unscaled(&self, terms: &[Term]) -> Vec<Term> {
        let mut terms = self.terms_in(&self.state.frame.with_scales(None), terms);
        if self.model.is_symmetric_matrix()
            && self.state.frame.scales.is_some()
            && !terms.is_empty()
        {
            let orthogonal = diagonalize(&self.spikes(&terms));
            for (term, (strength, u)) in terms.iter_mut().zip(orthogonal.iter()) {
                (term.strength, term.vector) = (strength, u.to_vec());
            }
        }
        terms
    }

    /// Whether the terms of a tensor have more parameters than they leave of its symmetric part. Other
    /// terms might then fit it as well.
    fn is_crowded(&self) -> bool {
        let entries = self.model.missing.observed_sets(self.noise.side, self.order());
        self.order() > 2
            && self.state.terms.len() > 1
            && (2 * self.state.terms.len() * self.noise.side) as f64 > entries
    }

    /// What the check of the rest has seen under a term, if it was made.
    fn under(&self, term: usize) -> Option<&UnderSpike> {
        self.examination.as_ref()?.under_spikes.get(term)
    }

    /// The widening of a term that leaves `left`, and under which the cells have this `loudness`.
    fn widening(
        &self,
        term: usize,
        left: &Residual,
        loudness: f64,
        caveat: Option<Caveat>,
    ) -> Widening {
        let of_scales = (self.state.frame.scales.as_ref())
            .map_or(1.0, |_| equalise::cost_of_fitted_scales(&self.noise, left));
        let is_estimated =
            self.noise.known.is_none() && self.options.intervals == IntervalKind::Calibrated;
        let under = self.under(term).filter(|_| is_estimated && caveat.is_none());
        // Dependence that is too weak to fail the check makes the noise louder with each mode that a term
        // contracts, and the check has seen k - 2 of them.
        let k = self.order() as f64;
        let louder = |modes: f64| under.map_or(1.0, |under| under.excess().powf(modes / (k - 2.0)));
        Widening {
            of_direction: of_scales * louder(k - 1.0),
            of_strength: of_scales.max(loudness) * louder(k),
        }
    }

    /// What the search knows against the intervals of a term.
    fn doubt_of(&self, term: usize, caveat: Option<Caveat>) -> Option<Doubt> {
        let near = || {
            self.state
                .terms
                .iter()
                .filter(|other| related(&other.vector, &self.state.terms[term].vector))
        };
        if caveat == Some(Caveat::NotNoise) {
            Some(Doubt::NotNoise)
        } else if self.is_crowded() && caveat.is_none() {
            Some(Doubt::Crowded)
        } else if near().any(|other| other.held) {
            Some(Doubt::Unsettled)
        } else if near().any(|other| !other.is_confirmed()) {
            Some(Doubt::TooClose)
        } else {
            self.under(term)
                .and_then(|under| under.curvature.as_ref())
                .filter(|curvature| curvature.score > margin() && caveat.is_none())
                .map(|_| Doubt::Merged)
        }
    }

    /// The D_i and the d for the intervals of a term with these `shares`, from the `variances` that its cells show.
    fn variances_for_intervals(
        &self,
        term: usize,
        mut variances: Vec<f64>,
        shares: &Shares,
    ) -> (Vec<f64>, f64) {
        let (Term { vector: u, symmetrised, .. }, k) =
            (&self.state.terms[term], self.order() as f64);
        if *symmetrised {
            let later = self
                .under(term)
                .filter(|_| self.noise.known.is_none())
                .map_or(variances.clone(), |under| under.later_variances.clone());
            let mean = |first: f64, later: f64| {
                (first + (k - 1.0) * later) * self.noise.coherence() / (k * k)
            };
            variances.iter_mut().zip(later).for_each(|(first, later)| *first = mean(*first, later));
        }
        // Cells that were set aside are filled from the fit too.
        let kept = 1.0 - self.state.frame.share_set_aside(u);
        if self.noise.known.is_some() {
            // A declared level is also that of the cells which are not there.
            multiply(&mut variances, &shares.slabs);
            scale(&mut variances, kept);
        }
        scale(&mut variances, kept.powi(-2));
        let along = NoiseMoments::of(&variances, u, 0.0).along / shares.whole.powi(2);
        multiply(&mut variances, &shares.completion);
        (variances, along)
    }
}
