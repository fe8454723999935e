//! Runs a command: its flags, with what the caller holds in memory in the place of files.

use std::{collections::HashMap, ffi::OsString, path::PathBuf};

use pyo3::{conversion::FromPyObjectOwned, prelude::*};
use tpca::{
    Eig, Fit, Generate, Groups, Init, Job, Moments, Outcome, Rows, Simulate, Study, TableSource,
    Threshold, TrialOptions, cli::Show,
};

use crate::{
    data::{Edges, Table, Tensor},
    error::{exception, released},
    flags,
    model::Knowledge,
    record::Record,
    watcher::Watcher,
};

/// Defines `NAMES`, and `for_command!(name, C => work)`, which does `work` with `C` as that command.
macro_rules! commands {
    ($($command:ident),*) => {
        pub(crate) const NAMES: &[&str] = &[$(<$command as tpca::Command>::NAME),*];

        macro_rules! for_command {
            ($name:expr, $alias:ident => $work:expr) => {
                match $name {
                    $(<tpca::$command as tpca::Command>::NAME => {
                        type $alias = tpca::$command;
                        $work
                    })*
                    other => return Err(pyo3::exceptions::PyKeyError::new_err(other.to_owned())),
                }
            };
        }
        pub(crate) use for_command;
    };
}
commands!(Fit, Eig, Simulate, Generate, Groups, Moments, Study, Threshold);

/// What a command takes from Python's memory, and what can be asked of it afterwards.
pub(crate) trait Bind: Show<Args: Sync> + 'static {
    /// The data that may stand for its file.
    type Held: for<'py> FromPyObjectOwned<'py> + Sync;

    fn lend(_: &Self::Held) -> Option<Self::Data<'_>> {
        None
    }

    /// The settings that name files of vectors.
    fn vectors(&mut self) -> Vec<&mut Rows> {
        Vec::new()
    }

    /// Takes pairs of names, which a flag would trim.
    fn set_pairs(&mut self, _: Vec<[String; 2]>) {}

    fn knowledge(_: &Outcome<Self>) -> Knowledge {
        Knowledge::default()
    }
}

/// Runs the command line `arguments`. Any `data` stands for its file, and `vectors` for the files
/// that they are keyed by. Gives the outcome and its cautions.
#[pyfunction]
pub(crate) fn run(
    command: &str,
    arguments: Vec<OsString>,
    data: &Bound<PyAny>,
    vectors: HashMap<PathBuf, Vec<Vec<f64>>>,
    pairs: Vec<[String; 2]>,
) -> PyResult<(Record, Vec<String>)> {
    for_command!(command, C => run_as::<C>(&arguments, data, vectors, pairs))
}

fn run_as<C: Bind>(
    arguments: &[OsString],
    data: &Bound<PyAny>,
    mut vectors: HashMap<PathBuf, Vec<Vec<f64>>>,
    pairs: Vec<[String; 2]>,
) -> PyResult<(Record, Vec<String>)> {
    let (py, call) = (data.py(), flags::read::<C>(arguments)?);
    let held = data.extract::<Option<C::Held>>().map_err(Into::into)?;
    let watcher = Watcher::new(py, call.is_quiet());
    let (planned, lent) = (call.dry_run(), held.as_ref());
    let done = released(py, || {
        let settings = call.settings(|command, general| {
            // A folder that nobody named would be litter, and the pictures are drawn on demand.
            (general.rescue, general.keep_steps) = (false, true);
            command.set_pairs(pairs);
            for rows in command.vectors() {
                if let Some(given) = rows.path().and_then(|path| vectors.remove(path)) {
                    *rows = Rows::Memory(given);
                }
            }
        })?;
        let mut job = Job::default();
        (job.observer, job.added_files) = (&watcher, C::pictures());
        job.arguments = arguments.iter().map(|text| text.to_string_lossy().into()).collect();
        let data = lent.and_then(C::lend).unwrap_or_else(|| call.data());
        if let Some(ranks) = planned {
            return Ok((Record::of_plan(job.plan(data, &settings, ranks)?), Vec::new()));
        }
        let mut outcome = job.run(data, &settings)?;
        if settings.general().out.is_some() {
            tpca::on_threads(outcome.resources().threads, || outcome.commit(C::draw))??;
        }
        let cautions = C::cautions(&outcome);
        Ok::<_, tpca::Error>((Record::new(outcome), cautions))
    });
    match (watcher.finish(py), done?) {
        (Some(raised), Err(error)) => {
            raised.add_note(py, flags::in_keywords(&error.to_string()))?;
            Err(raised)
        }
        (Some(raised), Ok(_)) => Err(raised),
        (None, Err(error)) => Err(exception(error)),
        (None, Ok((record, cautions))) => Ok((
            record,
            cautions.iter().map(|text| flags::in_keywords(text).replace('\n', " ")).collect(),
        )),
    }
}

fn starts(init: &mut Init) -> Option<&mut Rows> {
    if let Init::Given(rows) = init { Some(rows) } else { None }
}

fn of_trials(trial: &mut TrialOptions) -> Vec<&mut Rows> {
    trial.init.iter_mut().filter_map(starts).chain(&mut trial.signal).collect()
}

/// The data of a command that reads none.
type Nothing = Py<pyo3::types::PyNone>;

impl Bind for Fit {
    type Held = Tensor;

    fn lend(tensor: &Tensor) -> Option<Self::Data<'_>> {
        Some(tensor.source())
    }

    fn vectors(&mut self) -> Vec<&mut Rows> {
        let init = self.iteration.init.iter_mut().filter_map(starts);
        init.chain(&mut self.inference.functionals).collect()
    }

    fn knowledge(fit: &Outcome<Self>) -> Knowledge {
        Knowledge { estimator: Some(fit.estimator.clone()), ..Knowledge::default() }
    }
}

impl Bind for Eig {
    type Held = Tensor;

    fn lend(tensor: &Tensor) -> Option<Self::Data<'_>> {
        Some(tensor.source())
    }

    fn vectors(&mut self) -> Vec<&mut Rows> {
        self.iteration.init.iter_mut().filter_map(starts).collect()
    }
}

impl Bind for Simulate {
    type Held = Nothing;

    fn vectors(&mut self) -> Vec<&mut Rows> {
        self.fit.vectors().into_iter().chain(&mut self.model.signal).collect()
    }

    fn knowledge(fit: &Outcome<Self>) -> Knowledge {
        let planted = fit.setup.subject.planted.as_ref().map(|model| model.spikes().clone());
        Knowledge { estimator: Some(fit.estimator.clone()), planted, ..Knowledge::default() }
    }
}

impl Bind for Generate {
    type Held = Nothing;

    fn vectors(&mut self) -> Vec<&mut Rows> {
        self.model.signal.iter_mut().collect()
    }

    fn knowledge(written: &Outcome<Self>) -> Knowledge {
        Knowledge { planted: Some(written.setup.spikes().clone()), ..Knowledge::default() }
    }
}

impl Bind for Groups {
    type Held = Edges;

    fn lend(edges: &Edges) -> Option<Self::Data<'_>> {
        Some(edges.list().into())
    }

    fn set_pairs(&mut self, pairs: Vec<[String; 2]>) {
        self.pair = pairs;
    }

    fn knowledge(found: &Outcome<Self>) -> Knowledge {
        let nodes = found.names.iter().map(String::from).collect();
        Knowledge { memberships: Some(found.memberships.clone()), nodes, ..Knowledge::default() }
    }
}

impl Bind for Moments {
    type Held = Table;

    fn lend(table: &Table) -> Option<Self::Data<'_>> {
        Some(TableSource::Table(table.table(), table.1.clone()))
    }

    fn knowledge(found: &Outcome<Self>) -> Knowledge {
        Knowledge { sources: Some(found.fitted.clone()), ..Knowledge::default() }
    }
}

impl Bind for Study {
    type Held = Nothing;

    fn vectors(&mut self) -> Vec<&mut Rows> {
        of_trials(&mut self.trial)
    }
}

impl Bind for Threshold {
    type Held = Nothing;

    fn vectors(&mut self) -> Vec<&mut Rows> {
        of_trials(&mut self.trial)
    }
}
