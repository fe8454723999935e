//! The search for spikes, in the four steps of `docs/statistics.md`.
//!
//! Each round finds starts, runs the iteration on what the spikes so far leave, refines the new
//! limits jointly with the old, and keeps those that stand above the noise floor. The search ends
//! with the first round that adds nothing.
//!
//! Spikes that are yet to be found count as noise, so many equal ones can hide each other. Limits
//! that look like spikes are then kept provisionally, until the floor has fallen below them all.
//!
//! This file has the loops, and makes every pass. What they decide is in `candidates` and `rules`.

mod candidates;
mod result;
mod rules;
mod terms;

use power_iter::{
    Deflated, Iteration, Refinement, Remainder, Run, Stop, Unfolding, Until, diagonalize, unfold,
};
use tensor_core::{Data, Error, Info, Key, Missing, Purpose, Residual, Spikes, Vectors};

pub use self::result::{Caveat, Fit, Stopped};
use self::{rules::Verdict, terms::Terms};
use crate::{
    Model, Observer, Options, Origin, Pending, Phase, Snapshot, SpikeSet, Start,
    noise::{Mirrors, NoiseModel},
    observer::pause,
    options::check_starts,
};

/// Collective: finds the spikes of `data`.
pub fn fit(data: &mut dyn Data, options: Options) -> Result<Fit, Error> {
    fit_from(data, &options, Snapshot::default(), &mut ())
}

/// Collective: a [`fit`] that goes on from `snapshot`, and that `observer` follows.
pub fn fit_from(
    data: &mut dyn Data,
    options: &Options,
    snapshot: Snapshot,
    observer: &mut dyn Observer,
) -> Result<Fit, Error> {
    let n = data.info().shape.n();
    if let Start::Given(starts) = &options.start {
        check_starts(starts, n)?;
    }
    snapshot.check(n)?;
    pause(observer, data, (Phase::Measuring, snapshot.accepted.count()), || snapshot.clone())?;

    let mut search = Search::survey(data, options)?;
    let pending = search.restore(data, snapshot)?;
    let stopped = search.finish(&mut Observed { data, observer }, pending)?;
    Ok(search.result(stopped))
}

/// The tensor, and whoever follows the passes over it.
struct Observed<'a> {
    data: &'a mut dyn Data,
    observer: &'a mut dyn Observer,
}

/// What a search knows.
struct Search<'a> {
    options: &'a Options,
    info: Info,
    model: Model,
    until: Until,
    /// The energy of the whole tensor.
    energy: f64,
    mirrors: Mirrors,
    /// The noise in what the spikes found leave.
    noise: NoiseModel,
    found: Terms,
    /// While the spikes found are provisional: the last ones that were not.
    confirmed: Option<Terms>,
    /// The runs of the rounds that have ended, and of the one under way.
    runs: Vec<Run>,
    live: Vec<Run>,
}

impl<'a> Search<'a> {
    /// Measures the tensor as it is, and decides its model.
    fn survey(data: &mut dyn Data, options: &'a Options) -> Result<Self, Error> {
        let info = data.info();
        let none = SpikeSet { spikes: Spikes::none(info.shape.n()), ..SpikeSet::default() };
        let found = measure(data, options, Missing::None, none)?;
        let model = Model::decide(info, options, &found.residual);
        let may_be_mixed = !options.independent && !model.structure.symmetric;
        Ok(Self {
            options,
            info,
            model,
            until: options.until(info.precision),
            energy: found.residual.energy(),
            mirrors: if may_be_mixed { Mirrors::sample(data)? } else { Mirrors::default() },
            noise: NoiseModel::new(&model, options.noise_sd.map(|sd| sd / info.unit)),
            found,
            confirmed: None,
            runs: Vec::new(),
            live: Vec::new(),
        })
    }

    /// Takes up the spikes and runs of `snapshot`, and gives what was pending there.
    fn restore(
        &mut self,
        data: &mut dyn Data,
        snapshot: Snapshot,
    ) -> Result<Option<Pending>, Error> {
        let Snapshot { accepted, provisional, pending, runs, live } = snapshot;
        let mut measure = |set| measure(data, self.options, self.model.missing, set);
        let accepted = if accepted.count() > 0 { measure(accepted)? } else { self.found.clone() };
        let provisional = provisional.map(measure).transpose()?;
        self.adopt(accepted, Verdict::Stand);
        provisional.into_iter().for_each(|terms| self.adopt(terms, Verdict::Wait));
        (self.runs, self.live) = (runs, live);
        Ok(pending)
    }

    /// Searches to the end, after settling any `pending` spikes.
    fn finish(&mut self, on: &mut Observed, pending: Option<Pending>) -> Result<Stopped, Error> {
        let mut stopped = self.rounds(on, pending)?;
        while let Some(confirmed) = self.confirmed.clone() {
            // The floor has not fallen below all the provisional spikes. The strongest may still stand
            // without the others; otherwise only the spikes from before are left.
            let fallback = self.ending_without_provisional();
            let set = SpikeSet { provisional: false, ..self.found.set.clone() };
            stopped = if self.settle(on, set.into())? {
                self.rounds(on, None)?
            } else {
                self.adopt(confirmed, Verdict::Stand);
                fallback
            };
        }
        if stopped != Stopped::Steps {
            self.ensure_spectrum(on)?;
        }
        Ok(stopped)
    }

    /// Repeats a round until one adds nothing.
    fn rounds(
        &mut self,
        on: &mut Observed,
        mut pending: Option<Pending>,
    ) -> Result<Stopped, Error> {
        loop {
            if let Some(pending) = pending {
                if !self.settle(on, pending)? {
                    return Ok(Stopped::NoiseFloor);
                } else if let Until::Steps(_) = self.until {
                    return Ok(Stopped::Steps);
                }
            }
            if let Some(stopped) = self.ending_for_lack_of_room() {
                return Ok(stopped);
            }
            if self.live.is_empty() {
                self.live = self.starts(on)?.iter().map(Run::new).collect();
            }
            self.run(on)?;
            if self.found.spectrum.is_none() && self.needs_spectrum(&self.live) {
                self.ensure_spectrum(on)?;
            }
            let (proposal, ending) = (self.proposal(&self.live), self.ending_of(&self.live));
            self.runs.append(&mut self.live);
            let Some(set) = proposal else { return Ok(ending) };
            pending = Some(set.into());
        }
    }

    /// Step 1: the starts of a round.
    fn starts(&mut self, on: &mut Observed) -> Result<Vectors, Error> {
        let from_data = match &self.options.start {
            Start::Given(starts) => return Ok(starts.clone()),
            Start::Unfolding => self.unfold(on)?.starts(self.options.starts),
            Start::Random => Vec::new(),
        };
        let random = self.random_vectors(Purpose::Start, self.options.starts - from_data.len());
        let all = from_data.iter().map(Vec::as_slice).chain(random.iter());
        Ok(Vectors::from_rows(self.model.shape.n(), all))
    }

    /// Unfolds what the spikes found leave, and notes its spectrum.
    fn unfold(&mut self, on: &mut Observed) -> Result<Unfolding, Error> {
        let remainder = Remainder {
            spikes: &self.found.spikes,
            missing: self.model.missing,
            residual: &self.found.residual,
            symmetric: self.unfolds_as_symmetric(),
        };
        let guess = self.random_vectors(Purpose::Unfolding, 1);
        let unfolding = unfold(on.data, &remainder, &guess[0], |data| {
            pause(on.observer, data, (Phase::Unfolding, self.found.count()), || self.snapshot())
        })?;
        self.found.spectrum = Some(unfolding.spectrum());
        Ok(unfolding)
    }

    /// The spectrum shows whether the rest is noise. It is lacking where no starts were needed: after
    /// the last spike that there was room for, and in a round that was resumed.
    fn ensure_spectrum(&mut self, on: &mut Observed) -> Result<(), Error> {
        if self.options.start == Start::Unfolding && self.found.spectrum.is_none() {
            self.unfold(on)?;
        }
        Ok(())
    }

    /// Step 2: takes the live runs to their ends, on what the spikes found leave.
    fn run(&mut self, on: &mut Observed) -> Result<(), Error> {
        let (spikes, missing) = (&self.found.spikes, self.model.missing);
        let mut iteration = Iteration::resume(self.settings(&self.found), self.live.clone());
        while !iteration.is_finished() {
            let snapshot = || Snapshot { live: iteration.runs().to_vec(), ..self.snapshot() };
            pause(on.observer, on.data, (Phase::Running, spikes.count()), snapshot)?;
            let may_go_on = self.patience_with(iteration.runs());
            iteration.step(
                &mut Deflated { operator: on.data, spikes, missing },
                |index, run| {
                    on.observer.step(self.runs.len() + index, run);
                    may_go_on(run)
                },
            )?;
        }
        self.live = iteration.runs().to_vec();
        Ok(())
    }

    /// Steps 3 and 4: refines and tests `pending`, and drops one spike after another until the rest
    /// can be kept. Returns whether that is more than was confirmed before.
    fn settle(&mut self, on: &mut Observed, mut pending: Pending) -> Result<bool, Error> {
        while pending.proposed.count() > self.confirmed.as_ref().unwrap_or(&self.found).count() {
            let (mut set, faded) = self.refine(on, pending)?;
            let weakest = match faded {
                Some(term) => term,
                None => {
                    let terms = self.measure(on, &set)?;
                    match self.verdict(&terms) {
                        Verdict::Drop(term) => term,
                        verdict => {
                            self.adopt(terms, verdict);
                            return Ok(true);
                        }
                    }
                }
            };
            set.remove(weakest);
            pending = set.into();
        }
        Ok(false)
    }

    /// Step 3: moves the spikes until each is a limit of what the others leave, or until one has
    /// faded away. Gives them, and the number of that one.
    fn refine(
        &self,
        on: &mut Observed,
        Pending { proposed, refined, steps }: Pending,
    ) -> Result<(SpikeSet, Option<usize>), Error> {
        if !self.needs_refinement(&proposed) {
            return Ok((proposed, None));
        }
        let settings = self.settings(&proposed);
        let mut refinement = Refinement::new(settings, refined, self.model.missing).after(steps);
        loop {
            pause(on.observer, on.data, (Phase::Refining, self.found.count()), || {
                let (refined, steps) = (refinement.spikes().clone(), refinement.iterations());
                let pending = Pending { proposed: proposed.clone(), refined, steps };
                Snapshot { pending: Some(pending), ..self.snapshot() }
            })?;
            let stop = refinement.step(on.data)?;
            let mut set = SpikeSet {
                spikes: refinement.spikes().clone(),
                errors: refinement.residuals().to_vec(),
                origin: Origin::Joint,
                ..proposed.clone()
            };
            match stop {
                Some(Stop::Converged) => {
                    if self.model.is_symmetric_matrix() {
                        set.spikes = diagonalize(&set.spikes);
                    }
                    return Ok((set, None));
                }
                Some(_) => return Ok((SpikeSet { origin: Origin::Greedy, ..proposed }, None)),
                None => {
                    if let Some(term) = self.faded(&set, &refinement) {
                        return Ok((set, Some(term)));
                    }
                }
            }
        }
    }

    /// Step 4: measures what `set` leaves, for the noise floor.
    fn measure(&self, on: &mut Observed, set: &SpikeSet) -> Result<Terms, Error> {
        pause(on.observer, on.data, (Phase::Measuring, self.found.count()), || Snapshot {
            pending: Some(set.clone().into()),
            ..self.snapshot()
        })?;
        measure(on.data, self.options, self.model.missing, set.clone())
    }

    /// Makes `terms` the spikes found: for good if the `verdict` is that they stand.
    fn adopt(&mut self, terms: Terms, verdict: Verdict) {
        self.noise = self.noise_beside(&terms.spikes);
        let before = std::mem::replace(&mut self.found, terms);
        self.confirmed =
            self.confirmed.take().or(Some(before)).filter(|_| verdict == Verdict::Wait);
    }

    fn snapshot(&self) -> Snapshot {
        Snapshot {
            accepted: self.confirmed.as_ref().unwrap_or(&self.found).set.clone(),
            provisional: self.confirmed.is_some().then(|| self.found.set.clone()),
            pending: None,
            runs: self.runs.clone(),
            live: self.live.clone(),
        }
    }

    /// Vectors that no earlier round has used.
    fn random_vectors(&self, purpose: Purpose, count: usize) -> Vectors {
        let (key, first) = (Key::new(self.options.seed), self.runs.len() as u64);
        key.unit_vectors(purpose, self.model.shape.n(), first..first + count as u64)
    }
}

/// `set`, with what it leaves of `data` if anything depends on that.
fn measure(
    data: &mut dyn Data,
    options: &Options,
    missing: Missing,
    set: SpikeSet,
) -> Result<Terms, Error> {
    let is_needed = options.noise_sd.is_none()
        || options.start == Start::Unfolding
        || options.detects_missing_cells();
    let residual =
        if is_needed { data.residual(&set.spikes, missing)? } else { Residual::default() };
    Ok(Terms { set, residual, spectrum: None })
}
