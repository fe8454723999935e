//! `eig`: the bare iteration from many starts, and the limits that it reaches.

use std::path::PathBuf;

use inference::{EigStart, Eigenpairs, default_tolerance, eig};
use power_iter::{Limit, NEARLY_SYMMETRIC, Settings, Stop, Until};
use serde::Serialize;
use serde_json::{Value, json};
use spiked_model::{Key, Purpose};
use tensor_core::{Layout, RowSource, Timings, Vectors, is_symmetric, is_symmetric_within};
use tensor_io::{Input, Symmetry};

use crate::{
    error::Result,
    fitting::{
        options::IterationOptions,
        passes::{self, checksum},
        source::{Source, Subject},
        stored::sparse_list,
        tables::{self, cell},
        trace::Trace,
    },
    folder::{Folder, Work},
    frame::{command::Command, context::Context, dry_run::Plan, settings::Check},
    starts::{Init, Rows, Shift},
};

const STARTS: usize = 32;
const MAX_ITERATIONS: usize = 1000;

/// Runs the bare iteration from many starts, and lists the eigenpairs that it reaches.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Eig {
    /// How the iteration runs.
    #[serde(flatten)]
    pub iteration: IterationOptions,
}

/// The options of an [`Eig`], as they suit its tensor.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct EigSetup {
    /// The tensor.
    pub subject: Subject,
    /// Where the runs start.
    pub init: Init,
    /// How they step. A shift is chosen only once every cell has been seen.
    pub method: Settings,
    /// Their starts, or the guess of an unfolding in the place of the first.
    pub starts: Vectors,
}

/// The result of an [`Eig`].
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct EigResult {
    /// The length of each mode.
    pub n: usize,
    /// The order.
    pub k: usize,
    /// Whether the tensor is the same under every ordering of its modes.
    pub symmetric: bool,
    /// The rows that a rank held and streamed.
    pub storage: Layout,
    /// The distinct limits, by falling |eigenvalue|.
    pub limits: Vec<Limit>,
    /// The other runs, in the order of their starts.
    pub unconverged: Vec<Unconverged>,
    /// The steps of the runs.
    #[serde(skip_serializing_if = "Trace::is_incidental")]
    pub trace: Trace,
    /// Where the time went.
    #[serde(skip)]
    pub timings: Timings,
}

/// A run that reached no limit.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Unconverged {
    /// The number of its start.
    #[serde(skip)]
    pub start: usize,
    /// X[u^k].
    pub eigenvalue: f64,
    /// Its last iterate u. JSON lacks it if it is long.
    #[serde(skip_serializing_if = "tensor_core::is_long")]
    pub vector: Vec<f64>,
    /// Its steps.
    pub iterations: usize,
    /// Why it ended.
    pub stop: Option<Stop>,
    /// How far it was from a limit.
    pub residual: f64,
}

impl Check for Eig {
    fn check(&self) -> Result<()> {
        self.iteration.check()
    }
}

/// About the vectors that so many `runs` hold at once, with what each remembers of the curvature.
fn held(runs: usize) -> usize {
    32 * runs
}

impl Eig {
    /// Collective: refuses a sparse tensor whose runs would not fit, before their starts are drawn.
    fn require_room(&self, input: &Input, context: &Context, ranks: Option<usize>) -> Result<()> {
        let Some(list) = sparse_list(input) else { return Ok(()) };
        let usual = if self.iteration.given_starts().is_some() { 1 } else { STARTS };
        let vectors = held(self.iteration.starts.unwrap_or(usual));
        let (storage, ranks) =
            (context.storage(input.precision()), ranks.unwrap_or(context.ranks.size()));
        context.agree(Layout::plan_sparse(list, &storage, ranks, vectors)).map(drop)
    }

    fn resolve(&self, subject: Subject, context: &Context) -> Result<EigSetup> {
        let IterationOptions { init, starts, tol, max_iter, .. } = self.iteration.clone();
        let (n, init) = (subject.shape.n(), init.unwrap_or(Init::Random));
        let starts = match &init {
            Init::Given(rows) => context.agree(rows.read_starts(Some(n), starts))?,
            _ => Key::new(context.general.seed).unit_vectors(
                Purpose::Start,
                n,
                0..starts.unwrap_or(STARTS) as u64,
            ),
        };
        let tolerance = tol.unwrap_or(default_tolerance(subject.precision));
        let until = Until::new(tolerance, max_iter.unwrap_or(MAX_ITERATIONS));
        Ok(EigSetup { subject, init, method: Settings { until, ..Settings::default() }, starts })
    }

    /// All that decides the course of the runs, under the names of the settings.
    fn identity(&self, setup: &EigSetup, seed: u64) -> Value {
        let EigSetup { subject, init, method: Settings { until, .. }, starts } = setup;
        let given = init.given().map(|_| checksum(starts));
        json!({
            "seed": seed, "precision": subject.precision, "trace": self.iteration.trace,
            "init": given.map_or_else(|| json!(init), |_| json!("given")), "starts": starts.count(),
            "checksum of the starts": given, "max_iter": until.max_iterations(),
            "tol": until.tolerance(), "shift": self.iteration.shift != Some(Shift::None),
        })
    }
}

impl Command for Eig {
    const NAME: &'static str = "eig";
    const WORK: Work = Work::Fit;
    type Data<'a> = Source<'a>;
    type Setup = EigSetup;
    type Output = EigResult;

    fn reads(&self, source: &Source) -> Vec<PathBuf> {
        source.file().into_iter().chain(Rows::files([self.iteration.given_starts()])).collect()
    }

    fn tables(&self) -> Vec<String> {
        tables::names(&["limits.csv"], self.iteration.trace)
    }

    fn plan(
        &self,
        source: Source,
        context: &mut Context,
        ranks: Option<usize>,
    ) -> Result<(EigSetup, Plan)> {
        let (input, subject) = source.open(self.iteration.symmetrizing(true), context)?;
        self.require_room(&input, context, ranks)?;
        let setup = self.resolve(subject, context)?;
        passes::record(context, &setup.subject, setup.method);
        let passes = setup.method.until.max_iterations().saturating_add(1);
        let work = [passes, setup.starts.count(), held(setup.starts.count())];
        passes::plan(context, &input, &setup.subject, ranks, work).map(|plan| (setup, plan))
    }

    fn run(&self, source: Source, context: &mut Context) -> Result<(EigSetup, EigResult)> {
        let (input, subject) = source.open(self.iteration.symmetrizing(true), context)?;
        let (symmetric, seed) = (input.structure().symmetric, context.general.seed);
        self.require_room(&input, context, None)?;
        // One start is enough to learn the other defaults.
        let one = Self { iteration: IterationOptions { starts: Some(1), ..Default::default() } };
        let mut default = one.identity(&one.resolve(subject.clone(), context)?, seed);
        default["starts"] = json!(STARTS);
        let mut setup = self.resolve(subject, context)?;
        let settings = [self.identity(&setup, seed), default];
        let EigSetup { subject, init, method, starts } = &mut setup;
        let mut tensor = passes::load(input, subject, context, held(starts.count()))?;

        // So far only a sample of the cells speaks for symmetry.
        let is_checked = subject.symmetrized || !symmetric;
        let is_rounded = subject.symmetry == Some(Symmetry::Rounded);
        let is_exact = is_checked || !is_rounded && is_symmetric(tensor.data())?;
        let is_near = is_exact || is_symmetric_within(tensor.data(), NEARLY_SYMMETRIC)?;
        subject.refuted = !(is_exact || is_rounded && is_near);
        let may_shift = symmetric && is_near && self.iteration.shift != Some(Shift::None);
        method.shift = match power_iter::Shift::suited_to(may_shift, false, method.until) {
            power_iter::Shift::Outward if *init == Init::Random => power_iter::Shift::BothWays,
            shift => shift,
        };

        let start = match init {
            Init::Unfolding => EigStart::Unfolding(starts.clone()),
            Init::Trace => EigStart::Trace(starts.clone()),
            Init::Random | Init::Given(_) => EigStart::Given(starts.clone()),
        };
        let trace = Trace::new(None, self.iteration.trace, false);
        let (Eigenpairs { runs, limits, .. }, trace) = passes::follow(
            context,
            Self::NAME,
            settings,
            tensor.data(),
            trace,
            |tensor, from, observer| eig(tensor, *method, &start, from, observer),
        )?;
        let unconverged = runs.into_iter().enumerate().filter(|(_, run)| !run.converged());
        let unconverged = unconverged.map(|(start, run)| {
            let power_iter::Run { eigenvalue, vector, iterations, stop, residual, .. } = run;
            Unconverged { start, eigenvalue, vector, iterations, stop, residual }
        });
        passes::record(context, subject, *method);
        context.timings = json!(tensor.timings());
        let result = EigResult {
            n: subject.shape.n(),
            k: subject.shape.order(),
            symmetric: symmetric && !subject.refuted,
            storage: tensor.layout(),
            limits,
            unconverged: unconverged.collect(),
            trace,
            timings: tensor.timings(),
        };
        Ok((setup, result))
    }

    fn write(
        _: &EigSetup,
        EigResult { n, limits, trace, .. }: &EigResult,
        folder: &mut Folder,
    ) -> Result<()> {
        let vectors = Vectors::from_rows(*n, limits.iter().map(|limit| &limit.vector));
        tables::write_runs(folder, &vectors, trace)?;
        folder.write("limits.csv", |file| {
            writeln!(file, "limit,eigenvalue,count,residual,heading,continuum_span")?;
            let mut table = csv::Writer::from_writer(file);
            for (index, Limit { eigenvalue, count, residual, heading, continuum, .. }) in
                limits.iter().enumerate()
            {
                let span = continuum.as_ref().map(|all| all.span);
                table.serialize((
                    index,
                    cell(*eigenvalue),
                    count,
                    cell(*residual),
                    heading,
                    span,
                ))?;
            }
            table.flush()
        })
    }
}
