//! The search for spikes, as a machine that makes one pass over the tensor at a time.
//!
//! Each round finds starts, runs the iteration on what the spikes so far leave, refines the new
//! limits jointly with the old, and keeps those that stand above the noise floor. The search ends
//! with the first round that adds nothing.
//!
//! Spikes that are yet to be found count as noise, so many equal ones can hide each other. Limits
//! that look like spikes are then kept provisionally, until the floor has fallen below them all.

mod candidates;
mod policy;

use power_iter::{Deflated, Iteration, Refinement, Run, Spectrum, Stop, Unfolding, diagonalize};
use serde::{Deserialize, Serialize};
use tensor_core::{
    Data, Error, Key, Missing, Precision, Purpose, Spikes, Structure, Tensor, Vectors,
};

use self::candidates::related;
use crate::{
    Options, Start,
    mirror::Mirrors,
    noise::NoiseModel,
    terms::{Method, Terms},
};

/// The steps of a refinement before its strengths are trusted enough to drop a spike.
const SETTLING_STEPS: usize = 5;
/// The cells with a repeated index are missing if they hold less than this part of their share of
/// the energy, so that a stray loop in a list of edges changes nothing.
const HOLLOW: f64 = 0.1;

/// Why the search for further spikes ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stopped {
    /// No run reached a limit above the noise floor.
    NoiseFloor,
    /// As many spikes were found as [`Options::rank`] asks for.
    Rank,
    /// [`Options::max_rank`] spikes were found, and there may be more.
    MaxRank,
    /// A tolerance of 0 asked for one round of counted steps.
    Steps,
    /// A run stood above the noise floor, but had not converged when its steps ran out.
    Unconverged,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
enum Stage {
    /// Measuring the tensor as it is.
    Surveying,
    Unfolding(Unfolding),
    Running(Iteration),
    Refining(Terms, Box<Refinement>),
    /// Measuring what these terms leave, to see whether all of them stand above it.
    Judging(Terms),
    Done(Stopped),
}

/// A fit in progress. It can be saved between steps, and go on with any number of ranks.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Search {
    pub(crate) options: Options,
    pub(crate) noise: NoiseModel,
    pub(crate) precision: Precision,
    pub(crate) unit: f64,
    pub(crate) found: Terms,
    pub(crate) runs: Vec<Run>,
    /// What an unfolding has shown of the rest of the tensor.
    pub(crate) unfolded: Option<Spectrum>,
    /// While the spikes found are provisional: the last ones that were not, and what they left.
    confirmed: Option<(Terms, Option<Spectrum>)>,
    mirrors: Mirrors,
    /// The energy of the whole tensor.
    energy: f64,
    stage: Stage,
}

impl Search {
    /// Prepares to search `tensor`. The first [`step`](Self::step) refuses `options` that are unsound.
    pub fn new(tensor: &Tensor<'_>, mut options: Options) -> Self {
        let structure =
            if options.independent { Structure::INDEPENDENT } else { tensor.structure() };
        options.noise_sd = options.noise_sd.map(|sd| sd / tensor.unit());
        Self {
            noise: NoiseModel::new(tensor.shape(), structure, false, options.noise_sd),
            precision: tensor.precision(),
            unit: tensor.unit(),
            found: Terms { spikes: Spikes::none(tensor.shape().n()), ..Terms::default() },
            runs: Vec::new(),
            unfolded: None,
            confirmed: None,
            mirrors: Mirrors::default(),
            energy: 0.0,
            stage: Stage::Surveying,
            options,
        }
    }

    /// Why the search ended; `None` while it goes on.
    pub fn stopped(&self) -> Option<Stopped> {
        if let Stage::Done(stopped) = self.stage { Some(stopped) } else { None }
    }

    /// The number of spikes found so far.
    pub fn found(&self) -> usize {
        self.found.count()
    }

    /// Collective: makes at most one pass over `tensor`, or two on the first call. `observe` sees
    /// each run at each of its steps, with its number in the whole search; eigenvalues are in the
    /// tensor's unit.
    ///
    /// After an error the search is spent: go on from a copy that was saved before.
    pub fn step(
        &mut self,
        tensor: &mut Tensor<'_>,
        observe: impl FnMut(usize, &Run),
    ) -> Result<(), Error> {
        self.stage = match std::mem::replace(&mut self.stage, Stage::Surveying) {
            Stage::Surveying => self.survey(tensor)?,
            Stage::Unfolding(unfolding) => self.unfold(tensor, unfolding)?,
            Stage::Running(iteration) => self.run(tensor, iteration, observe)?,
            Stage::Refining(terms, refinement) => self.refine(tensor, terms, refinement)?,
            Stage::Judging(terms) => self.judge(tensor, terms)?,
            done @ Stage::Done(_) => done,
        };
        if self.stopped().is_some() && self.confirmed.is_some() {
            self.stage = self.give_up_provisional();
        }
        Ok(())
    }

    /// The floor did not fall below them all. The strongest may still stand without the others;
    /// if that has been tried, only the spikes from before are left.
    fn give_up_provisional(&mut self) -> Stage {
        if std::mem::take(&mut self.found.provisional) {
            return Stage::Judging(self.found.clone());
        }
        // The spikes that there was no room for may be what held the floor up.
        let stopped = if self.room(true) == 0 { Stopped::MaxRank } else { Stopped::NoiseFloor };
        if let Some((found, unfolded)) = self.confirmed.take() {
            self.noise = self.noise_beside(&found.spikes);
            (self.found, self.unfolded) = (found, unfolded);
        }
        Stage::Done(stopped)
    }

    fn survey(&mut self, tensor: &mut Tensor<'_>) -> Result<Stage, Error> {
        self.options.check(tensor.shape().n())?;
        if self.needs_residual() {
            self.found.residual = tensor.residual(&self.found.spikes, Missing::None)?;
            self.energy = self.found.residual.energy();
        }
        if self.is_wary()
            && self.found.residual.repeated < HOLLOW * self.noise.repeated_share() * self.energy
        {
            self.found.spikes.missing = Missing::Repeated;
            self.noise =
                NoiseModel::new(tensor.shape(), self.noise.structure, true, self.options.noise_sd);
        }
        if !self.options.independent && !self.noise.structure.symmetric {
            self.mirrors = Mirrors::sample(tensor)?;
        }
        self.noise = self.noise_beside(&self.found.spikes);
        Ok(self.begin_round(tensor))
    }

    /// The noise in what `spikes` leave.
    fn noise_beside(&self, spikes: &Spikes) -> NoiseModel {
        let mut noise = self.noise.clone();
        if !noise.structure.symmetric {
            noise.symmetry = self.mirrors.correlation(spikes, noise.order);
        }
        noise
    }

    fn begin_round(&self, tensor: &Tensor<'_>) -> Stage {
        if self.options.start != Start::Unfolding {
            return self.begin_runs(Vec::new());
        }
        // Also once there are enough spikes: the unfolding shows whether what they leave is noise.
        let Terms { spikes, residual, .. } = &self.found;
        let guess = self.random_vectors(Purpose::Unfolding, 1);
        let symmetric =
            self.noise.structure.symmetric || self.noise.is_symmetric() && self.noise.order > 2;
        Stage::Unfolding(Unfolding::new(
            tensor.shape(),
            symmetric,
            spikes,
            spikes.missing,
            residual,
            &guess[0],
        ))
    }

    fn unfold(
        &mut self,
        tensor: &mut Tensor<'_>,
        mut unfolding: Unfolding,
    ) -> Result<Stage, Error> {
        unfolding.step(tensor, &self.found.spikes, self.found.spikes.missing)?;
        if !unfolding.is_finished() {
            return Ok(Stage::Unfolding(unfolding));
        }
        self.unfolded = Some(unfolding.spectrum());
        Ok(self.begin_runs(unfolding.starts(self.options.starts)))
    }

    fn begin_runs(&self, from_data: Vec<Vec<f64>>) -> Stage {
        if self.room(false) == 0 {
            let asked = self.options.rank.is_some_and(|rank| rank <= self.found());
            return Stage::Done(if asked { Stopped::Rank } else { Stopped::MaxRank });
        }
        let starts = match &self.options.start {
            Start::Given(starts) => starts.clone(),
            Start::Unfolding | Start::Random => {
                let random =
                    self.random_vectors(Purpose::Start, self.options.starts - from_data.len());
                Vectors::from_rows(
                    self.noise.n,
                    from_data.iter().map(Vec::as_slice).chain(random.iter()),
                )
            }
        };
        Stage::Running(Iteration::new(self.settings(&self.found), &starts))
    }

    /// One step of `iteration`.
    fn run(
        &mut self,
        tensor: &mut Tensor<'_>,
        mut iteration: Iteration,
        mut observe: impl FnMut(usize, &Run),
    ) -> Result<Stage, Error> {
        let floor = self.pooled_floor();
        let is_high = |run: &Run| run.eigenvalue.abs() > floor;
        let limits = iteration.runs().iter().filter(|run| run.converged() && is_high(run));
        let limits: Vec<Run> = limits.cloned().collect();
        let lead = limits.iter().map(|run| run.iterations).min();
        let is_new = |run: &Run| !limits.iter().any(|limit| related(&limit.vector, &run.vector));
        let may_go_on = |run: &Run| match (self.options.patience, lead) {
            (None, _) => true,
            (Some(patience), None) => is_high(run) || run.iterations < patience,
            // There will be another round, so waiting long for a straggler gains nothing.
            (Some(patience), Some(lead)) => {
                is_high(run) && is_new(run) && run.iterations < lead + patience
            }
        };
        let observe = |index, run: &Run| {
            observe(self.runs.len() + index, run);
            may_go_on(run)
        };
        let spikes = &self.found.spikes;
        iteration
            .step(&mut Deflated { operator: tensor, spikes, missing: spikes.missing }, observe)?;
        if !iteration.is_finished() {
            return Ok(Stage::Running(iteration));
        }

        self.runs.extend_from_slice(iteration.runs());
        let candidates = self.candidates(iteration.runs());
        if candidates.is_empty() {
            let stalled =
                iteration.runs().iter().any(|run| run.stop == Some(Stop::MaxIter) && is_high(run));
            return Ok(Stage::Done(if stalled {
                Stopped::Unconverged
            } else {
                Stopped::NoiseFloor
            }));
        }
        let mut terms = self.found.clone();
        terms.provisional = candidates.iter().all(|run| self.is_sharp(run));
        candidates.into_iter().for_each(|run| terms.push(run));
        Ok(self.begin_refining(terms))
    }

    fn begin_refining(&self, terms: Terms) -> Stage {
        // A first spike is a limit of the tensor itself, unless cells are missing or it has just
        // lost a companion.
        let is_limit = terms.count() == 1
            && terms.spikes.missing == Missing::None
            && terms.method == Method::Single;
        if terms.count() <= self.confirmed.as_ref().map_or(self.found(), |(found, _)| found.count())
        {
            Stage::Done(Stopped::NoiseFloor)
        } else if is_limit || terms.method == Method::Greedy || self.tolerance() == 0.0 {
            Stage::Judging(terms)
        } else {
            let refinement = Refinement::new(self.settings(&terms), terms.spikes.clone());
            Stage::Refining(terms, Box::new(refinement))
        }
    }

    fn refine(
        &mut self,
        tensor: &mut Tensor<'_>,
        unrefined: Terms,
        mut refinement: Box<Refinement>,
    ) -> Result<Stage, Error> {
        refinement.step(tensor, unrefined.spikes.missing)?;
        let (spikes, errors) = (refinement.spikes().clone(), refinement.residuals().to_vec());
        let mut terms = Terms {
            spikes,
            errors,
            iterations: unrefined.iterations.clone(),
            method: Method::Joint,
            provisional: unrefined.provisional,
            ..Terms::default()
        };
        match refinement.stop() {
            Some(Stop::Converged) => {
                if self.noise.order == 2 && self.noise.structure.symmetric {
                    terms.spikes = diagonalize(&terms.spikes);
                }
                return Ok(Stage::Judging(terms));
            }
            Some(_) => {
                return Ok(Stage::Judging(Terms { method: Method::Greedy, ..unrefined }));
            }
            None if refinement.iterations() < SETTLING_STEPS => {
                return Ok(Stage::Refining(unrefined, refinement));
            }
            None => {}
        }
        // A term that only mended another's error fades away, and would never converge.
        let left = self.energy - refinement.explained();
        let noise = if terms.provisional {
            0.0
        } else {
            self.noise_beside(&terms.spikes).pooled_floor(left, terms.count())
        };
        let floor = noise.max(terms.rounding(self.precision.epsilon()));
        match self.weakest(&terms, |_| floor) {
            Some(term) => {
                terms.remove(term);
                Ok(self.begin_refining(terms))
            }
            None => Ok(Stage::Refining(unrefined, refinement)),
        }
    }

    fn judge(&mut self, tensor: &mut Tensor<'_>, mut terms: Terms) -> Result<Stage, Error> {
        if self.needs_residual() {
            terms.residual = tensor.residual(&terms.spikes, terms.spikes.missing)?;
        }
        Ok(self.weigh(tensor, terms))
    }

    /// Keeps `terms` if all stand above what they leave, and otherwise drops the weakest.
    fn weigh(&mut self, tensor: &Tensor<'_>, mut terms: Terms) -> Stage {
        let ghosts = if terms.count() > 1 && terms.method == Method::Joint {
            self.ghost_floor(&terms)
        } else {
            0.0
        };
        let noise = self.noise_beside(&terms.spikes);
        let is_ghost = self.weakest(&terms, |_| ghosts);
        match is_ghost.or_else(|| self.weakest(&terms, |term| terms.floor(term, &noise))) {
            None => self.confirmed = None,
            Some(_) if terms.provisional && is_ghost.is_none() => {
                self.confirmed.get_or_insert_with(|| (self.found.clone(), self.unfolded));
            }
            Some(term) => {
                terms.remove(term);
                return self.begin_refining(terms);
            }
        }
        (self.found, self.noise, self.unfolded) = (terms, noise, None);
        if self.tolerance() == 0.0 { Stage::Done(Stopped::Steps) } else { self.begin_round(tensor) }
    }

    /// The term furthest below its floor, if any is.
    fn weakest(&self, terms: &Terms, floor: impl Fn(usize) -> f64) -> Option<usize> {
        let heights = (0..terms.count())
            .map(|term| (term, terms.evidence(term, self.noise.order) / floor(term)));
        let below = heights.filter(|(_, height)| *height <= 1.0 || height.is_nan());
        below.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(term, _)| term)
    }

    /// Vectors that no earlier round has used.
    fn random_vectors(&self, purpose: Purpose, count: usize) -> Vectors {
        let first = self.runs.len() as u64;
        Key::new(self.options.seed).unit_vectors(purpose, self.noise.n, first..first + count as u64)
    }
}
