//! The search for spikes, in the steps of `docs/statistics.md`.
//!
//! A round finds starts and runs the iteration on what the terms so far leave. Its limits are then
//! settled: refined jointly with the old terms, and tested. When a round adds nothing, a review looks
//! at the rest. It may equalise its noise, split a term or dig past terms that fail; or else it ends
//! the search.

mod background;
mod candidates;
mod components;
mod mixtures;
mod reframe;
mod result;
mod review;
mod rough;
mod round;
mod settle;
mod test;

use power_iter::{Spectrum, Until};
use tensor_core::{Amendment, Data, Error, Info, LONG, Missing, Precision, Residual, Spikes};

use self::background::Background;
pub(crate) use self::test::RELATED;
pub use self::{
    candidates::{Candidate, Outlier},
    result::{Caveat, Fit, Stopped},
};
use crate::{
    Digging, Frame, Model, Observer, Options, Phase, Polish, Snapshot, Standing, Start, Term,
    noise::{Mirrors, NoiseModel, flips::Examination},
    observer::pause,
    options::{check_starts, require},
    snapshot::spikes_of,
    swept::Stepping,
};

/// The runs that are measured in one pass, if their vectors are long.
const LONG_BATCH: usize = 4;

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
    let shape = data.info().shape;
    if let Start::Given(starts) = &options.start {
        check_starts(starts, shape.n())?;
    }
    let has_square = |sd: f64| sd == 0.0 || (sd / data.info().unit).powi(2).is_normal();
    let rule = "be within 150 orders of magnitude of the tensor's entries";
    require(options.noise_sd.is_none_or(has_square), "noise_sd", rule)?;
    snapshot.check(shape)?;
    pause(observer, data, (Phase::Measuring, snapshot.terms.len()), || snapshot.clone())?;

    let on = &mut Observed { data, observer };
    let fit = Search::begin(on.data, options, snapshot).and_then(|mut search| {
        search.advance_to_end(on)?;
        search.result(on)
    });
    on.data.amend(Amendment::default());
    fit
}

/// The tensor, and whoever follows the passes over it.
struct Observed<'a> {
    data: &'a mut dyn Data,
    observer: &'a mut dyn Observer,
}

/// What a search has achieved, and what it has measured of that.
struct Search<'a> {
    options: &'a Options,
    info: Info,
    model: Model,
    until: Until,
    state: Snapshot,
    /// A sample of the tensor in the present frame.
    mirrors: Mirrors,
    /// The noise in what the terms leave.
    noise: NoiseModel,
    /// What they leave. It is empty where nothing depends on it.
    residual: Residual,
    /// What an unfolding and an examination have shown of that, if they have been made.
    spectrum: Option<Spectrum>,
    examination: Option<Examination>,
    /// The background that the last examination found.
    background: Option<Background>,
}

impl<'a> Search<'a> {
    /// Measures the tensor, decides its model, and takes up the search at `state`.
    fn begin(data: &mut dyn Data, options: &'a Options, state: Snapshot) -> Result<Self, Error> {
        let info = data.info();
        let residual = measure(data, options, &Spikes::none(info.shape.n()), Missing::None)?;
        let model = Model::decide(data, options, &residual)?;
        let mut search = Self {
            options,
            info,
            model,
            until: options.until(info.precision),
            state,
            mirrors: Mirrors::default(),
            noise: NoiseModel::new(model, &residual, options.noise_sd.is_some()),
            residual,
            spectrum: None,
            examination: None,
            background: None,
        };
        search.enter_frame(data)?;
        let mut terms = search.state.terms.clone();
        if !terms.is_empty() || search.state.frame != Frame::default() {
            search.residual = measure(data, options, &search.spikes(&terms), model.missing)?;
        }
        search.noise = search.noise_beside(&terms);
        search.judge(&terms.clone(), &search.residual).confirm(&mut terms);
        // A term that was never tested here, and fails, is settled like any other new one.
        let has_failed = terms.iter().any(|term| term.standing == Standing::New);
        if has_failed && search.state.pending.is_none() && !search.is_digging() {
            search.state.live.clear();
            search.settle_again(terms.clone());
        }
        search.state.terms = terms;
        Ok(search)
    }

    fn advance_to_end(&mut self, on: &mut Observed) -> Result<(), Error> {
        loop {
            if self.state.pending.is_some() {
                self.settle(on)?;
            } else if !self.state.course.review_is_due {
                self.round(on)?;
            } else if !self.review(on)? {
                return Ok(());
            }
        }
    }

    /// Makes `data` show the tensor in the frame of the search.
    fn enter_frame(&mut self, data: &mut dyn Data) -> Result<(), Error> {
        data.amend(self.state.frame.amendment(self.n()));
        if self.state.frame.level != 1.0 {
            // Beside the wild cells, the squares of the others vanished.
            let whole = data.residual(&self.spikes(&[]), self.model.missing)?;
            self.noise = NoiseModel::new(self.model, &whole, self.options.noise_sd.is_some());
        }
        self.noise.set_sd(self.options.noise_sd.map(|sd| sd / self.unit()));
        (self.spectrum, self.examination, self.background) = (None, None, None);
        self.sample_mirrors(data)
    }

    /// Reads the mirror images as `data` shows them now, where their correlation must be measured.
    fn sample_mirrors(&mut self, data: &mut dyn Data) -> Result<(), Error> {
        if !self.options.independent && !self.model.structure.symmetric {
            self.mirrors = Mirrors::sample(data)?;
        }
        Ok(())
    }

    /// The noise in what `terms` leave.
    fn noise_beside(&self, terms: &[Term]) -> NoiseModel {
        let mut noise = self.noise.clone();
        if !self.model.structure.symmetric {
            noise.symmetry =
                self.mirrors.correlation(&self.spikes(terms), self.model.missing, self.order());
        }
        noise
    }

    /// Shows the observer the search as it stands, before a pass of this `phase`.
    fn pause(
        &self,
        observer: &mut dyn Observer,
        data: &mut dyn Data,
        phase: Phase,
    ) -> Result<(), Error> {
        pause(observer, data, (phase, self.confirmed()), || self.state.clone())
    }

    /// Measures what `terms` leave.
    fn measure(&self, on: &mut Observed, terms: &[Term]) -> Result<Residual, Error> {
        self.pause(on.observer, on.data, Phase::Measuring)?;
        measure(on.data, self.options, &self.spikes(terms), self.model.missing)
    }

    /// The runs that one pass may measure. Each takes several more vectors, so long ones take turns.
    fn measured_at_once(&self) -> usize {
        if self.n() > LONG { LONG_BATCH } else { usize::MAX }
    }

    /// How many more terms may be fitted.
    fn room(&self) -> usize {
        let left = self.most_terms().saturating_sub(self.state.terms.len());
        // The intervals of a matrix's spike depend on all the others, asked for or not.
        let needs_all = self.order() == 2 && self.options.start == Start::Unfolding;
        match self.options.rank {
            Some(rank) if !needs_all && !self.is_digging() => {
                left.min(rank.saturating_sub(self.confirmed()))
            }
            _ => left,
        }
    }

    fn most_terms(&self) -> usize {
        self.options.rank.unwrap_or(0).max(self.options.max_rank)
    }

    /// What 1 stands for in the frame of the search, but for its scales.
    fn unit(&self) -> f64 {
        self.info.unit / self.state.frame.level.powi(self.order() as i32)
    }

    fn confirmed(&self) -> usize {
        self.state.terms.iter().filter(|term| term.is_confirmed()).count()
    }

    fn confirmed_terms(&self) -> Vec<Term> {
        self.state.terms.iter().filter(|term| term.is_confirmed()).cloned().collect()
    }

    fn is_digging(&self) -> bool {
        self.state.course.digging == Digging::Yes
    }

    /// Whether the terms that are dug up are refined, and may lie below the floor. That is worth its
    /// time only while they come nearer to standing; one setback may be chance.
    fn digs_jointly(&self) -> bool {
        self.is_digging() && !self.state.course.as_it_stands && self.state.course.setbacks < 2
    }

    /// `data` as an operator, which may be `symmetrised`.
    fn stepping<'d>(&self, data: &'d mut dyn Data, symmetrised: bool) -> Stepping<'d> {
        Stepping { data, symmetrised, in_f64: self.state.course.polish == Polish::InF64 }
    }

    /// The rounding of its steps.
    fn precision(&self) -> Precision {
        if self.state.course.polish == Polish::InF64 { Precision::F64 } else { self.info.precision }
    }

    fn spikes(&self, terms: &[Term]) -> Spikes {
        spikes_of(self.n(), terms)
    }

    fn n(&self) -> usize {
        self.model.shape.n()
    }

    fn order(&self) -> usize {
        self.model.shape.order()
    }
}

/// What `spikes` leave of `data`, if anything depends on that.
fn measure(
    data: &mut dyn Data,
    options: &Options,
    spikes: &Spikes,
    missing: Missing,
) -> Result<Residual, Error> {
    let is_needed = options.noise_sd.is_none()
        || options.start == Start::Unfolding
        || options.checks_the_model();
    if is_needed { data.residual(spikes, missing) } else { Ok(Residual::default()) }
}
