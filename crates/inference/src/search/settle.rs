//! Settling some terms: they are refined jointly and tested, and dropped until the rest can be kept.

use itertools::Itertools;
use power_iter::{Deflated, Refinement, Settings, Shift, Stop, Until, diagonalize};
use tensor_core::{Error, Precision, Residual, Spikes};

use super::{Observed, Search, round::related, test::rounding_in};
use crate::{
    Course, Digging, IntervalKind, Pending, Phase, Polish, Snapshot, Standing, Term,
    chance::NEGLIGIBLE,
    observer::pause,
    options::{PATIENCE, least_tolerance},
    snapshot::spikes_of,
};

/// How a joint refinement ended.
enum Refined {
    /// Each of these terms is a limit of what the others leave.
    Settled(Vec<Term>),
    /// It has to begin again from these.
    Again(Vec<Term>),
}

impl Search<'_> {
    /// Takes the pending terms one refinement further: to adoption, to rejection, or to fewer terms.
    pub(super) fn settle(&mut self, on: &mut Observed) -> Result<(), Error> {
        let Some(pending) = self.state.pending.clone() else { return Ok(()) };
        let is_offer = pending.is_offer;
        if is_offer && !self.is_digging() && pending.terms.len() <= self.state.terms.len() {
            self.reject();
            return Ok(());
        }
        let again = match self.refine(on, &pending)? {
            Refined::Again(terms) => terms,
            Refined::Settled(mut terms) => {
                let residual = self.measure(on, &terms)?;
                let polish = self.polish_for(&terms, &residual);
                if polish != self.state.course.polish {
                    self.state.course.polish = polish;
                } else if !self.prune(&mut terms, &residual) {
                    let fall = self.residual.energy() - residual.energy();
                    if is_offer
                        && self.is_digging()
                        && fall <= NEGLIGIBLE * self.bar(&terms, residual.energy()).powi(2)
                    {
                        self.reject();
                    } else {
                        self.adopt(terms, residual);
                    }
                    return Ok(());
                }
                terms
            }
        };
        self.state.pending = Some(Pending { terms: again, is_offer, refined: None });
        Ok(())
    }

    fn reject(&mut self) {
        self.state.pending = None;
        self.give_up(Digging::Exhausted);
    }

    fn adopt(&mut self, mut terms: Vec<Term>, residual: Residual) {
        self.judge(&terms.clone(), &residual).confirm(&mut terms);
        terms
            .iter_mut()
            .filter(|term| !term.is_confirmed())
            .for_each(|term| term.standing = Standing::Tentative);
        self.noise = self.noise_beside(&terms);
        (self.state.terms, self.state.pending) = (terms, None);
        self.residual = residual;
        (self.spectrum, self.examination, self.background) = (None, None, None);

        let (confirmed, is_digging, judgement) =
            (self.confirmed(), self.is_digging(), self.judgement());
        let heights = (0..self.state.terms.len())
            .filter(|_| is_digging)
            .map(|term| judgement.floors(term)[0].recip());
        let height = heights.reduce(f64::min).unwrap_or(0.0);
        let course = &mut self.state.course;
        if confirmed > course.most_confirmed {
            let Course { as_it_stands, has_rare_events, polish, .. } = *course;
            let digging = if is_digging { Digging::Yes } else { Digging::No };
            *course = Course {
                digging,
                most_confirmed: confirmed,
                as_it_stands,
                has_rare_events,
                polish,
                ..Course::default()
            };
        } else if is_digging {
            course.setbacks = if height > course.best_height { 0 } else { course.setbacks + 1 };
            course.best_height = course.best_height.max(height);
        }
        course.review_is_due = is_digging || self.options.counts_steps();
    }

    /// Calls for `terms` to be refined and tested, in place of the present ones.
    pub(super) fn settle_again(&mut self, terms: Vec<Term>) {
        self.state.pending = Some(Pending { terms, is_offer: false, refined: None });
    }

    /// Ends the digging in this `way`, and with it the terms that have not come to stand. If it has
    /// reached noise, those that were held get another chance to settle.
    pub(super) fn stop_digging(&mut self, way: Digging) {
        self.state.course = Course { digging: way, framings: 0, ..self.state.course };
        let (mut terms, is_noise) = (
            self.state.terms.clone(),
            self.examination.as_ref().is_none_or(|rest| rest.is_noise()),
        );
        self.drop_low(&mut terms, self.residual.energy());
        terms.iter_mut().for_each(|term| term.held &= !is_noise);
        if terms != self.state.terms {
            self.settle_again(terms);
        }
    }

    /// How far to refine `terms`, so that the noise in their `residual` decides what else can be found.
    fn polish_for(&self, terms: &[Term], residual: &Residual) -> Polish {
        let may_polish = self.options.checks_the_model() && self.options.tolerance.is_none();
        match self.state.course.polish {
            Polish::None
                if may_polish
                    && self.numerical_floor(terms)
                        > NEGLIGIBLE * self.judge(terms, residual).noise_floor() =>
            {
                if self.info.precision == Precision::F32 {
                    Polish::InF64
                } else {
                    Polish::InStorage
                }
            }
            Polish::InF64 if residual.energy().sqrt() < rounding_in(Precision::F32, terms) => {
                Polish::InStorage
            }
            polish => polish,
        }
    }

    /// Drops the terms that cannot be kept beside `residual`, and says whether there were any.
    fn prune(&self, terms: &mut Vec<Term>, residual: &Residual) -> bool {
        let (judgement, numerical) = (self.judge(terms, residual), self.numerical_floor(terms));
        let floor = |term: usize| match terms[term].standing {
            _ if self.is_digging() => numerical / self.evidence(terms, term),
            Standing::New => judgement.floors(term)[1],
            _ => judgement.floors(term)[0],
        };
        let failing = (0..terms.len())
            .map(|term| (term, floor(term)))
            .filter(|(_, floor)| *floor >= 1.0 || floor.is_nan());
        let (worst, is_exact) = (failing.max_by(|a, b| a.1.total_cmp(&b.1)), judgement.is_exact());
        // Each drop changes the floors of the others, which are measured again.
        if !is_exact && self.drop_low(terms, residual.energy()) {
            return true;
        }
        worst.map(|(term, _)| terms.remove(term)).is_some()
    }

    /// Drops the weakest of `terms`, which leave `energy`, for as long as that is below the bar. Says
    /// whether it dropped any.
    fn drop_low(&self, terms: &mut Vec<Term>, mut energy: f64) -> bool {
        let count = terms.len();
        loop {
            let evidence = (0..terms.len()).map(|term| (term, self.evidence(terms, term)));
            match evidence.min_by(|a, b| a.1.total_cmp(&b.1)) {
                Some((term, evidence))
                    if evidence <= self.bar(terms, energy).max(self.rounding(terms)) =>
                {
                    energy += evidence * evidence
                        / self.observed(&terms.remove(term).vector).max(f64::MIN_POSITIVE);
                }
                _ => return terms.len() < count,
            }
        }
    }

    /// Moves the terms that are not held until each is a limit of what the others leave.
    fn refine(&self, on: &mut Observed, pending: &Pending) -> Result<Refined, Error> {
        let proposed = &pending.terms;
        let (moving, held): (Vec<&Term>, Vec<&Term>) = proposed.iter().partition(|term| !term.held);
        // A first limit is settled as it is, unless cells are missing.
        let is_limit = matches!(&proposed[..], [term] if term.error < self.until.tolerance() && self.last_round().iter().any(|run| run.vector == term.vector))
            && pending.is_offer
            && self.state.terms.is_empty()
            && self.state.course.polish == Polish::None
            && self.model.missing == tensor_core::Missing::None;
        if moving.is_empty() || is_limit || self.options.counts_steps() {
            return Ok(Refined::Settled(proposed.clone()));
        }

        let mut settings = self.settings(proposed);
        if self.state.course.polish != Polish::None {
            let until = Until::new(least_tolerance(self.precision()), self.until.max_iterations());
            settings = Settings { until, ..settings };
        }
        let symmetrised = self.needs_symmetrising(proposed);
        settings.shift = if symmetrised { Shift::Outward } else { settings.shift };
        let (spikes, steps) =
            pending.refined.clone().unwrap_or_else(|| (spikes_of(self.n(), moving), 0));
        let (held, missing) = (spikes_of(self.n(), held), self.model.missing);
        let mut refinement = Refinement::new(settings, spikes, missing).after(steps);
        let mut best = (f64::INFINITY, steps);
        loop {
            pause(on.observer, on.data, (Phase::Refining, self.confirmed()), || {
                let refined = Some((refinement.spikes().clone(), refinement.iterations()));
                Snapshot {
                    pending: Some(Pending { refined, ..pending.clone() }),
                    ..self.state.clone()
                }
            })?;
            let before = refinement.spikes().clone();
            let operator = &mut self.stepping(on.data, symmetrised);
            let stop = refinement.step(&mut Deflated { operator, spikes: &held, missing })?;
            let mut terms = moved(proposed, &before, refinement.residuals());
            terms.iter_mut().for_each(|term| term.symmetrised = symmetrised);
            if !symmetrised && self.needs_symmetrising(&terms) {
                return Ok(Refined::Again(terms));
            }
            let worst = refinement.residuals().iter().copied().fold(0.0, f64::max);
            if worst < best.0 / 2.0 {
                best = (worst, refinement.iterations());
            }
            // Polishing goes on only for as long as it gains.
            let is_good = worst < self.until.tolerance();
            let has_stalled = refinement.iterations()
                > best.1 + if is_good { PATIENCE } else { self.halving_steps() };
            if stop == Some(Stop::Converged)
                || is_good && (has_stalled || stop == Some(Stop::MaxIter))
            {
                if self.model.is_symmetric_matrix() {
                    terms = moved(proposed, &diagonalize(&before), refinement.residuals());
                }
                return Ok(Refined::Settled(terms));
            }
            if stop.is_some() || has_stalled {
                return Ok(Refined::Again(self.without_troublemakers(proposed, &terms)));
            }
            if refinement.iterations() >= PATIENCE && self.drop_faded(&mut terms) {
                return Ok(Refined::Again(terms));
            }
        }
    }

    /// Whether some of `terms` overlap in a tensor that is not symmetric.
    fn needs_symmetrising(&self, terms: &[Term]) -> bool {
        let mut pairs = terms.iter().filter(|term| !term.held).tuple_combinations();
        !self.model.structure.symmetric
            && self.options.checks_the_model()
            && self.options.intervals == IntervalKind::Calibrated
            && pairs.any(|(a, b)| related(&a.vector, &b.vector))
    }

    /// A term that only mended another's error fades away, and would never converge. This drops
    /// such terms, and says whether there were any.
    fn drop_faded(&self, terms: &mut Vec<Term>) -> bool {
        let fitted = |terms: &[Term]| self.model.missing.energy(&self.spikes(terms), self.order());
        // At a limit, the terms are at right angles to what they leave.
        let left = self.residual.energy() + fitted(&self.state.terms) - fitted(terms);
        self.drop_low(terms, left.max(0.0))
    }

    /// The `proposed` terms, but for those that kept their refinement from settling at `terms`. Those
    /// are held where they began, or dropped if they are new and there is no digging.
    fn without_troublemakers(&self, proposed: &[Term], terms: &[Term]) -> Vec<Term> {
        let rank = |term: &Term| match term.standing {
            _ if term.held => 0,
            Standing::Confirmed { .. } => 1,
            Standing::Tentative => 2,
            Standing::New => 3,
        };
        let newest = terms.iter().map(rank).max().unwrap_or(0);
        let worst = terms
            .iter()
            .filter(|term| rank(term) == newest)
            .map(|term| term.error)
            .fold(0.0, f64::max);
        let is_trouble = |term: &Term| {
            rank(term) == newest && (term.error.is_nan() || term.error >= NEGLIGIBLE * worst)
        };
        let outcome = |(proposed, term): (&Term, &Term)| match is_trouble(term) {
            true if term.standing == Standing::New && !self.is_digging() => None,
            is_trouble => Some(Term { held: proposed.held || is_trouble, ..proposed.clone() }),
        };
        proposed.iter().zip(terms).filter_map(outcome).collect()
    }
}

/// `terms`, with those that are not held moved to `spikes`, where they have these `errors`.
fn moved(terms: &[Term], spikes: &Spikes, errors: &[f64]) -> Vec<Term> {
    let mut places = spikes.iter().zip(errors);
    let place = |term: &Term| match term.held {
        true => Some(term.clone()),
        false => places.next().map(|((strength, u), &error)| Term {
            strength,
            vector: u.to_vec(),
            error,
            ..*term
        }),
    };
    terms.iter().filter_map(place).collect()
}
