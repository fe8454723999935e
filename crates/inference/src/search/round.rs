//! A round: starts, runs on what the terms leave, and the limits that are worth settling.

use itertools::Itertools;
use power_iter::{
    Deflated, Iteration, Remainder, Run, Settings, Spectrum, Stop, Unfolding, Until, trace_start,
    unfold,
};
use tensor_core::{Data, Error, Key, LONG, Missing, Purpose, Rest, Vectors, dot, multiply};

use super::{Observed, Search, test::RELATED};
use crate::{
    Digging, Frame, Pending, Phase, Snapshot, Start, Term,
    chance::margin,
    default_tolerance,
    noise::wild::has_heavy_tail,
    observer::pause,
    options::{PATIENCE, require},
};

impl Search<'_> {
    /// Offers new terms, or else calls for a review.
    pub(super) fn round(&mut self, on: &mut Observed) -> Result<(), Error> {
        if self.room() == 0 {
            self.give_up(Digging::OutOfRoom);
            return Ok(());
        }
        if self.state.live.is_empty() {
            self.state.live = self.starts(on)?.iter().map(Run::new).collect();
        }
        let live = self.roughly(on, |on, error| self.run(on, error))?;
        self.state.live.clear();
        let terms = self.offer(&live);
        let runs: Vec<Run> = live.iter().map(|run| self.unframed(run)).collect();
        self.state.add_round(runs);
        if terms.len() > self.state.terms.len() {
            self.state.pending = Some(Pending { terms, is_offer: true, refined: None });
        } else {
            self.give_up(Digging::Exhausted);
        }
        Ok(())
    }

    /// Nothing was added. That calls for a review, or ends any digging in this `way`.
    pub(super) fn give_up(&mut self, way: Digging) {
        self.state.course.review_is_due = true;
        if self.is_digging() {
            self.stop_digging(way);
        }
    }

    fn starts(&mut self, on: &mut Observed) -> Result<Vectors, Error> {
        let from_data = match &self.options.start {
            Start::Given(starts) => {
                let mut starts = starts.clone();
                if let Some(scales) = &self.state.frame.scales {
                    starts.iter_mut().for_each(|start| multiply(start, scales));
                }
                return Ok(starts);
            }
            Start::Unfolding => {
                let unfolding = self.unfold(on)?;
                let seen = unfolding.outliers().min(self.wanted_at_once());
                let starts = unfolding.starts(self.options.starts.max(seen));
                if !starts.is_empty() && self.is_hopeless_by_chance(&unfolding) {
                    return Ok(Vectors::from_rows(self.n(), starts));
                }
                starts
            }
            Start::Trace => vec![self.trace_beside(on, &self.state.terms)?],
            Start::Random => Vec::new(),
        };
        Ok(self.with_random_starts(&from_data, 0))
    }

    /// The spikes that an unfolding should tell apart, so that one round can find them all. Long vectors
    /// leave no room for more runs, and under a heavy tail most of what stands out is a few cells.
    fn wanted_at_once(&self) -> usize {
        if self.n() > LONG || has_heavy_tail(&self.noise, &self.residual) { 1 } else { self.room() }
    }

    /// Whether a random start would have to be too lucky, to reach any spike that the `unfolding` may
    /// have missed or blurred. Its outliers have starts of their own.
    fn is_hopeless_by_chance(&self, unfolding: &Unfolding) -> bool {
        let Spectrum { threshold, strongest } = unfolding.spectrum();
        let strongest = if unfolding.outliers() > 0 { threshold } else { strongest.max(threshold) };
        // A run needs this overlap to rise. Under a heavy tail, it may rise on a few cells instead.
        let overlap =
            (self.judgement().image_noise() / strongest).powf(1.0 / (self.order() - 2) as f64);
        self.order() > 2
            && overlap * (self.noise.side as f64).sqrt() > margin()
            && !has_heavy_tail(&self.noise, &self.residual)
    }

    /// Fills a block of starts with vectors that no round has used, and that differ with `skipped`.
    pub(super) fn with_random_starts(&self, starts: &[Vec<f64>], skipped: usize) -> Vectors {
        let count = self.options.starts.saturating_sub(starts.len());
        let random = self.random_vectors(Purpose::Start, skipped, count);
        Vectors::from_rows(self.n(), starts.iter().map(Vec::as_slice).chain(random.iter()))
    }

    fn random_vectors(&self, purpose: Purpose, skipped: usize, count: usize) -> Vectors {
        let (key, first) = (Key::new(self.options.seed), (self.state.runs.len() + skipped) as u64);
        key.unit_vectors(purpose, self.n(), first..first + count as u64)
    }

    /// The start from the trace of what `terms` leave.
    pub(super) fn trace_beside(
        &self,
        on: &mut Observed,
        terms: &[Term],
    ) -> Result<Vec<f64>, Error> {
        let has_trace = self.model.missing == Missing::None || self.order() == 2;
        let rule = "not be trace for a hypergraph: the trace sums the cells with a repeated index, \
                    and those are missing here. Leave it out, to start from an unfolding";
        require(has_trace, "start", rule)?;
        let guess = self.random_vectors(Purpose::Unfolding, 0, 1);
        trace_start(on.data, &self.spikes(terms), &guess[0], |data| {
            self.pause(on.observer, data, Phase::Unfolding)
        })
    }

    /// Unfolds what the terms leave, and notes its spectrum.
    pub(super) fn unfold(&mut self, on: &mut Observed) -> Result<Unfolding, Error> {
        let unfolding =
            self.roughly(on, |on, _| self.unfold_beside(on, &self.state.terms, &self.residual))?;
        self.spectrum = Some(unfolding.spectrum());
        Ok(unfolding)
    }

    pub(super) fn unfold_beside(
        &self,
        on: &mut Observed,
        terms: &[Term],
        residual: &tensor_core::Residual,
    ) -> Result<Unfolding, Error> {
        let symmetric =
            self.model.structure.symmetric || self.noise.is_symmetric() && self.order() > 2;
        let rest = Rest { spikes: &self.spikes(terms), missing: self.model.missing };
        let remainder = Remainder { rest, residual, symmetric };
        let guess = self.random_vectors(Purpose::Unfolding, 0, 1);
        unfold(on.data, &remainder, (&guess[0], self.wanted_at_once()), |data| {
            self.pause(on.observer, data, Phase::Unfolding)
        })
    }

    /// The settings of an iteration from whose images `terms` are taken out.
    pub(super) fn settings(&self, terms: &[Term]) -> Settings {
        let shift =
            if self.state.terms.is_empty() { self.model.shift } else { self.model.deflated_shift };
        Settings { until: self.until, resolution: self.rounding(terms), shift }
    }

    /// Takes the live runs to their ends, as far as images with this `error` can.
    fn run(&self, on: &mut Observed, error: f64) -> Result<Vec<Run>, Error> {
        let terms = &self.state.terms;
        let (spikes, missing) = (&self.spikes(terms), self.model.missing);
        let bar = self.bar(terms, self.residual.energy()).max(self.numerical_floor(terms));
        let mut settings = self.settings(terms);
        settings.resolution += error;
        let mut iteration = Iteration::resume(settings, self.state.live.clone());
        let is_high = |run: &Run| run.eigenvalue.abs() > bar;
        let is_leader =
            |run: &&Run| run.converged() && is_high(run) && self.is_promising(run, &[run]);
        let mut leaders: Vec<Run> = iteration.runs().iter().filter(is_leader).cloned().collect();
        while !iteration.is_finished() {
            let snapshot = || Snapshot { live: iteration.runs().to_vec(), ..self.state.clone() };
            pause(on.observer, on.data, (Phase::Running, self.confirmed()), snapshot)?;
            let (earlier, hopeless) =
                (leaders.len(), self.hopeless(on.data, iteration.runs(), bar)?);
            iteration.step(
                &mut Deflated { operator: &mut self.stepping(on.data, false), spikes, missing },
                |index, run| {
                    on.observer.step(self.state.runs.len() + index, &self.unframed(run));
                    leaders.extend(Some(run).filter(is_leader).cloned());
                    run.stop.is_none()
                        && !hopeless.contains(&index)
                        && self.may_go_on(run, is_high, &leaders[..earlier])
                },
            )?;
        }
        Ok(iteration.runs().to_vec())
    }

    /// The numbers of those `runs` that have used up their patience once more, and stand above the `bar`
    /// only because the noise is loud under them. The rows can hide that, so the cells are measured.
    fn hopeless(&self, data: &mut dyn Data, runs: &[Run], bar: f64) -> Result<Vec<usize>, Error> {
        let Some(patience) = self.options.patience() else { return Ok(Vec::new()) };
        let is_due = |run: &Run| {
            run.stop.is_none()
                && run.iterations >= patience
                && run.iterations.is_multiple_of(PATIENCE)
                && run.eigenvalue.abs() > bar
                && self.foresees_tests()
        };
        let (due, mut hopeless) = (runs.iter().positions(is_due).collect_vec(), Vec::new());
        for due in due.chunks(self.measured_at_once()) {
            let mut probes = self.spikes(&self.state.terms);
            due.iter().for_each(|&run| probes.push(0.0, &runs[run].vector));
            let variances = data.residual(&probes, self.model.missing)?.variances;
            let measured = due.iter().zip(variances.iter().skip(self.state.terms.len()));
            let fails = |&(&run, measured): &(&usize, _)| {
                !self.could_pass_as_measured(&runs[run], measured)
            };
            hopeless.extend(measured.filter(fails).map(|(&run, _)| run));
        }
        Ok(hopeless)
    }

    /// Whether to spend another step on `run`, once the `leaders` have reached limits worth having.
    pub(super) fn may_go_on(
        &self,
        run: &Run,
        is_high: impl Fn(&Run) -> bool,
        leaders: &[Run],
    ) -> bool {
        let Some(patience) = self.options.patience() else { return true };
        match leaders.iter().map(|leader| leader.iterations).min() {
            None => {
                let halvings = run.iterations.saturating_sub(patience) / self.halving_steps();
                run.iterations < patience
                    || run.residual <= 0.5_f64.powi(halvings as i32) && is_high(run)
            }
            // There will be another round, so waiting long for a straggler gains nothing.
            Some(lead) => {
                let is_new = !leaders.iter().any(|leader| related(&leader.vector, &run.vector));
                is_new && run.iterations < lead + patience && is_high(run)
            }
        }
    }

    /// A residual that takes longer than this to halve will not reach the tolerance in time.
    pub(super) fn halving_steps(&self) -> usize {
        let steps = self.until.max_iterations() as f64 / -self.until.tolerance().log2();
        (steps as usize).max(PATIENCE)
    }

    /// Whether the end of `run` may be kept, if the `offered` ends, of which it is one, are all fitted.
    fn is_promising(&self, run: &Run, offered: &[&Run]) -> bool {
        let explained: f64 =
            offered.iter().map(|run| run.eigenvalue.powi(2) / self.observed(&run.vector)).sum();
        self.is_promising_amid(run, offered, self.residual.energy() - explained)
    }

    /// The same, where they would leave this `energy`.
    fn is_promising_amid(&self, run: &Run, offered: &[&Run], energy: f64) -> bool {
        let mut spikes = self.spikes(&[]);
        offered.iter().for_each(|run| spikes.push(run.eigenvalue, &run.vector));
        self.could_pass(
            run,
            &spikes,
            self.noise.pooled(energy, self.state.terms.len() + offered.len()),
        )
    }

    /// The terms, and the distinct limits of `runs` that would be kept if all of them were spikes.
    fn offer(&self, runs: &[Run]) -> Vec<Term> {
        let loosest = default_tolerance(self.info.precision).max(Until::PAPER.tolerance());
        let at_limit = |run: &&Run| {
            run.converged()
                || self.options.counts_steps()
                    && run.stop == Some(Stop::MaxIter)
                    && run.residual < loosest
        };
        let mut limits: Vec<&Run> = runs.iter().filter(at_limit).collect();
        limits.sort_by(|a, b| b.eigenvalue.abs().total_cmp(&a.eigenvalue.abs()));
        let old = &self.state.terms;
        let held = self.is_digging() && !self.digs_jointly();
        let mut distinct: Vec<&Run> = Vec::new();
        // Of limits that are related, even through an old term, all but one wait for a later round:
        // given more terms than it needs, a refinement would use them all.
        for run in limits.into_iter().filter(|run| self.is_promising_amid(run, &[run], 0.0)) {
            let relatives = old
                .iter()
                .map(|term| &term.vector)
                .filter(|old| !held && related(old, &run.vector));
            let mut family = relatives.chain([&run.vector]);
            if !family.any(|u| distinct.iter().any(|other| related(u, &other.vector))) {
                distinct.push(run);
            }
        }
        let has_freedom = |count: &usize| {
            self.noise.known.is_some() || self.noise.freedom(old.len() + count) > 0.0
        };
        distinct.truncate((1..=self.room().min(distinct.len())).take_while(has_freedom).count());
        loop {
            let terms: Vec<Term> = old
                .iter()
                .cloned()
                .chain(distinct.iter().map(|run| Term { held, ..Term::of(run) }))
                .collect();
            let left = self.residual.energy()
                - distinct.iter().map(|run| run.eigenvalue.powi(2)).sum::<f64>();
            let bar = self.bar(&terms, left).max(self.numerical_floor(old));
            let fails =
                |run: &&Run| run.eigenvalue.abs() <= bar || !self.is_promising(run, &distinct);
            match distinct.iter().rposition(fails) {
                Some(weakest) => _ = distinct.remove(weakest),
                None => return terms,
            }
        }
    }

    /// `run` as it is in the tensor as it stands.
    fn unframed(&self, run: &Run) -> Run {
        let mut run = run.clone();
        self.state.frame.convert(
            &Frame::default(),
            self.order(),
            &mut run.eigenvalue,
            &mut run.vector,
        );
        run
    }
}

pub(super) fn related(a: &[f64], b: &[f64]) -> bool {
    dot(a, b).abs() > RELATED
}
