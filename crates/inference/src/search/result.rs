//! The result of a search: its terms, its noise, and how far its intervals can be trusted.

use itertools::Itertools;
use power_iter::{Run, Stop, choose_sign, diagonalize};
use serde::{Deserialize, Serialize};
use tensor_core::{Error, Spikes, dot};

use super::{Candidate, Observed, Outlier, Search, round::related, test::Judgement};
use crate::{
    Component, Digging, Doubt, Frame, IntervalKind, Model, NoiseMoments, Quantity, Standing, Start,
    Term,
    chance::margin,
    intervals::Limits,
    noise::{Rest, skew, wild},
};

/// An unfolding or a trace finds nearly every spike that is this many times its threshold.
const UNFOLDING_MARGIN: f64 = 1.5;

/// Why the search for further spikes ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stopped {
    /// No run reached a further limit above the noise floor, other than the candidates.
    NoiseFloor,
    /// As many spikes were found as [`rank`](crate::Choices::rank) asks for.
    Rank,
    /// [`max_rank`](crate::Choices::max_rank) terms were fitted, and there may be more.
    MaxRank,
    /// A tolerance of 0 asked for one round of counted steps.
    Steps,
    /// A run stood above the noise floor, but had not converged when its steps ran out.
    Unconverged,
}

/// A reason not to take the intervals at their word.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Caveat {
    /// What the spikes leave is not independent noise. There are no intervals.
    NotNoise,
    /// More is left than noise, as the search was told to stop or could not look everywhere. The
    /// intervals hold only if that rest is orthogonal to the spikes found.
    MoreLeft,
    /// The noise is no larger than the rounding and the tolerance, so the intervals bound only that.
    Rounding,
}

/// The spikes of a tensor.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Fit {
    /// The terms that have passed the test, by falling |λ|.
    pub components: Vec<Component>,
    /// Every other distinct limit above the [`floor`](Self::floor), and the best further terms where a
    /// rank asks for more, by falling |λ|.
    pub candidates: Vec<Candidate>,
    /// The cells that were set aside as wild, the largest first.
    pub outliers: Vec<Outlier>,
    /// Every run of every round, also those that failed. Not all keep a [long](tensor_core::is_long) vector.
    pub runs: Vec<Run>,
    /// The standard deviation of one entry's noise: as given, or the root mean square.
    pub noise_sd: f64,
    /// Whether the coordinates were weighted by their noise.
    pub equalised: bool,
    /// What the tensor was taken to be.
    pub model: Model,
    /// The |λ| that noise of that deviation is unlikely to reach. Each term faces a floor of its own.
    pub floor: f64,
    /// Roughly the strongest spike that could be missing; `None` for given starts.
    pub could_miss: Option<f64>,
    /// Why the search ended.
    pub stopped: Stopped,
    /// Why the intervals may not cover, if there is a reason.
    pub caveat: Option<Caveat>,
    /// Whether the intervals can be taken at their word: there is no caveat, and neither the paper's
    /// formulas nor its independent noise were assumed of a symmetric tensor.
    pub intervals_valid: bool,
}

impl Search<'_> {
    /// The fit of a search that has ended.
    pub(super) fn result(&self, on: &mut Observed) -> Result<Fit, Error> {
        let (judgement, unit) = (self.judgement(), self.unit());
        let stopped = self.stopped(&judgement);
        let caveat = match self
            .examination
            .as_ref()
            .is_some_and(|rest| !rest.is_noise() || self.state.course.as_it_stands)
        {
            _ if judgement.is_exact() => Some(Caveat::Rounding),
            true if self.is_cut_short(stopped) => Some(Caveat::MoreLeft),
            true => Some(Caveat::NotNoise),
            false => None,
        };
        // Terms that have not passed may have absorbed noise, so for the intervals they count as noise.
        let confirmed =
            self.state.terms.iter().filter(|term| term.is_confirmed()).cloned().collect_vec();
        let left = match confirmed.len() {
            count if count == 0 || count == self.state.terms.len() => self.residual.clone(),
            _ => self.measure(on, &confirmed)?,
        };
        let mut spikes = self.spikes(&confirmed);
        let has_intervals =
            caveat.is_none() && !confirmed.is_empty() && self.options.checks_the_model();
        if has_intervals
            && self.model.is_symmetric_matrix()
            && wild::has_heavy_tail(&self.noise, &left)
        {
            spikes.strengths =
                skew::unskewed(on.data, Rest { noise: &self.noise, spikes: &spikes })?;
        }
        let mut components =
            self.components(&judgement, (&self.judge(&confirmed, &left), &spikes), caveat);
        let beyond_rank =
            components.split_off(components.len().min(self.options.rank.unwrap_or(usize::MAX)));

        // From here on, the coordinates are as they were given.
        let plain = self.state.frame.with_scales(None);
        let terms = self.unscaled(&self.state.terms);
        on.data.amend(plain.amendment(self.n()));
        let equalised = self.state.frame.scales.is_some();
        let residual = if equalised { self.measure(on, &terms)? } else { self.residual.clone() };
        let as_given = self.judge(&terms, &residual);
        let floor = as_given.pooled_floor();
        let candidates =
            self.candidates(on, (&components, beyond_rank), &terms, (floor, stopped))?;

        let mut runs = self.state.runs.clone();
        runs.iter_mut().for_each(|run| run.eigenvalue *= self.info.unit);
        let is_papers = self.options.independent || self.options.intervals == IntervalKind::Paper;
        Ok(Fit {
            components,
            candidates,
            outliers: self.outliers(),
            runs,
            noise_sd: unit * self.noise.entry_sd(as_given.pooled_variance()),
            equalised,
            model: self.model,
            floor: unit * floor,
            could_miss: self.could_miss(&judgement).map(|strength| unit * strength.max(floor)),
            stopped,
            caveat,
            intervals_valid: caveat.is_none() && !(is_papers && self.info.structure.symmetric),
        })
    }

    fn stopped(&self, judgement: &Judgement) -> Stopped {
        let is_noise = self.examination.as_ref().is_none_or(|rest| rest.is_noise());
        let floor = judgement.pooled_floor();
        let has_stalled =
            |run: &Run| run.stop == Some(Stop::MaxIter) && self.framed(run).strength.abs() > floor;
        match self.options.rank {
            Some(rank) if rank <= self.confirmed() => Stopped::Rank,
            _ if self.options.counts_steps() && !self.state.terms.is_empty() => Stopped::Steps,
            _ if self.room() == 0 => Stopped::MaxRank,
            // The terms that there was no room for may be what held the floor up.
            _ if self.state.course.digging == Digging::OutOfRoom && !is_noise => Stopped::MaxRank,
            _ if self.last_round().iter().any(has_stalled) => Stopped::Unconverged,
            _ => Stopped::NoiseFloor,
        }
    }

    /// Whether a rest that is not noise may be spikes which this search had no chance to find.
    fn is_cut_short(&self, stopped: Stopped) -> bool {
        self.confirmed() == self.most_terms()
            || matches!(stopped, Stopped::Rank | Stopped::Unconverged)
            || self.options.start != Start::Unfolding
    }

    fn could_miss(&self, judgement: &Judgement) -> Option<f64> {
        let (n, k) = (self.noise.side as f64, self.order() as f64);
        let noise = (n * judgement.pooled_variance()).sqrt();
        let to_find = match self.options.start {
            Start::Unfolding => {
                UNFOLDING_MARGIN * self.spectrum.map_or(0.0, |spectrum| spectrum.threshold)
            }
            Start::Trace => UNFOLDING_MARGIN * noise * n.powf(k / 4.0 - 0.5),
            Start::Random => noise * n.powf(k / 2.0 - 1.0),
            Start::Given(_) => return None,
        };
        // Below this, the plain step leaves even the spike itself.
        let to_hold = noise * ((k - 1.0).powf(k - 1.0) / (k - 2.0).powf(k - 2.0)).sqrt();
        // A limit that was left in the rest may have drawn the runs away from a weaker one.
        let is_left =
            |term: &Term| !self.state.terms.iter().any(|kept| related(&kept.vector, &term.vector));
        let left = self
            .last_round()
            .iter()
            .map(|run| self.framed(run))
            .filter(is_left)
            .map(|term| term.strength.abs());
        let top = self.spectrum.map_or(0.0, |spectrum| spectrum.strongest);
        let scaled = left.chain([to_find, to_hold, top]).fold(judgement.pooled_floor(), f64::max);
        // A spike on the loudest coordinate is the hardest to see.
        let least =
            self.state.frame.scales.iter().flatten().copied().reduce(f64::min).unwrap_or(1.0);
        // The cells with a repeated index hold about three times their share of a random spike.
        Some(scaled / least.powf(k) / self.model.observed_share().powi(3))
    }

    /// The confirmed terms, by falling |λ|.
    fn components(
        &self,
        judgement: &Judgement,
        (confirmed, spikes): (&Judgement, &Spikes),
        caveat: Option<Caveat>,
    ) -> Vec<Component> {
        let (all, order) = (&self.state.terms, self.order());
        let numbers = (0..all.len()).filter(|&term| all[term].is_confirmed()).collect_vec();
        let terms = numbers.iter().map(|&term| all[term].clone()).collect_vec();
        let limits = Limits {
            spikes,
            order,
            kind: self.options.intervals,
            variances: numbers
                .iter()
                .enumerate()
                .map(|(place, &term)| {
                    self.variances_for_intervals(term, confirmed.steady_variances(place))
                })
                .collect(),
            grains: terms.iter().map(|term| confirmed.grain(&term.vector)).collect(),
            symmetry: if terms.iter().any(|term| term.symmetrised) {
                1.0
            } else {
                judgement.noise.symmetry
            },
            numerical: terms
                .iter()
                .map(|term| term.error + self.rounding(all) / term.strength.abs())
                .collect(),
            scales: self.state.frame.scales.as_deref(),
            energies: &confirmed.energies(),
        };
        let plain = self.spikes(&self.unscaled(&terms));

        let component = |(place, outcome): (usize, Result<_, Doubt>)| {
            let (term, Term { iterations, standing, vector, .. }) = (numbers[place], &terms[place]);
            let [taken_out, left_in] = judgement.floors(term);
            let floor = match *standing {
                Standing::Confirmed { floor } if left_in >= 1.0 => floor.max(taken_out),
                _ => left_in,
            };
            let noise = NoiseMoments::of(&limits.variances[place], vector, 0.0);
            let deviation = ((1.0 + limits.symmetry * (order - 1) as f64) * noise.along).sqrt()
                * self.observed(vector);
            let headroom = self.evidence(all, term) * (1.0 - taken_out) / deviation;

            let (mut eigenvalue, mut vector) =
                (self.unit() * plain.strengths[place], plain.vectors[place].to_vec());
            choose_sign(order, &mut eigenvalue, &mut vector);
            let doubt = if caveat == Some(Caveat::NotNoise) {
                Some(Doubt::NotNoise)
            } else {
                self.doubt_of(term, caveat)
            };
            let mut estimated: Result<crate::intervals::Estimated, Doubt> =
                doubt.map_or(outcome, Err);
            let mut strength = Quantity::new(eigenvalue, None);
            if let Ok(spike) = &mut estimated {
                let sign = dot(spike.vector(), &vector).signum();
                spike.rescale(self.unit() * sign.powi(order as i32), sign);
                strength = Quantity::new(spike.strength.value, Some(spike.strength.se));
                if self.options.intervals == IntervalKind::Calibrated {
                    strength.headroom = headroom;
                }
            }
            Component {
                eigenvalue,
                vector,
                iterations: *iterations,
                floor: floor * eigenvalue.abs(),
                strength,
                estimated,
            }
        };
        let components = limits.estimate().into_iter().enumerate().map(component);
        components.sorted_by(|a, b| b.eigenvalue.abs().total_cmp(&a.eigenvalue.abs())).collect()
    }

    /// `terms` as they are without the scales, which the spikes of a matrix are not orthogonal under.
    fn unscaled(&self, terms: &[Term]) -> Vec<Term> {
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

    /// What the search knows against the intervals of a term.
    fn doubt_of(&self, term: usize, caveat: Option<Caveat>) -> Option<Doubt> {
        let near = || {
            self.state
                .terms
                .iter()
                .filter(|other| related(&other.vector, &self.state.terms[term].vector))
        };
        let under = self.examination.as_ref().and_then(|rest| rest.under_spikes.get(term));
        if near().any(|other| other.held) {
            Some(Doubt::Unsettled)
        } else if near().any(|other| !other.is_confirmed()) {
            Some(Doubt::TooClose)
        } else {
            under
                .and_then(|under| under.curvature.as_ref())
                .filter(|curvature| curvature.score > margin() && caveat.is_none())
                .map(|_| Doubt::Merged)
        }
    }

    /// The D_i for the intervals of a term, from the `variances` that its cells show.
    fn variances_for_intervals(&self, term: usize, mut variances: Vec<f64>) -> Vec<f64> {
        let (Term { vector: u, symmetrised, .. }, k) =
            (&self.state.terms[term], self.order() as f64);
        if *symmetrised {
            let under = self.examination.as_ref().and_then(|rest| rest.under_spikes.get(term));
            let later = under
                .filter(|_| self.noise.known.is_none())
                .map_or(variances.clone(), |under| under.later_variances.clone());
            let mean = |first: f64, later: f64| {
                (first + (k - 1.0) * later) * self.noise.coherence() / (k * k)
            };
            variances.iter_mut().zip(later).for_each(|(first, later)| *first = mean(*first, later));
        }
        // Cells that are missing were filled from the fit, so only the others pull it back: the same
        // noise moves it further.
        let (set_aside, power) =
            (self.state.frame.share_set_aside(u), if self.noise.known.is_some() { 1 } else { 2 });
        for (variance, share) in
            variances.iter_mut().zip(self.model.missing.observed_shares(u, self.order()))
        {
            *variance /= (share * (1.0 - set_aside)).powi(power);
        }
        variances
    }

    /// The end of a `run`, as a term of the present frame.
    pub(super) fn framed(&self, run: &Run) -> Term {
        let mut term = Term::of(run);
        Frame::default().convert(
            &self.state.frame,
            self.order(),
            &mut term.strength,
            &mut term.vector,
        );
        term
    }
}
