//! A finished job. Its JSON, its report and its files are made when they are asked for.

use std::{
    collections::HashMap,
    path::{self, PathBuf},
    sync::{Mutex, PoisonError},
};

use pyo3::{
    prelude::*,
    pybacked::{PyBackedBytes, PyBackedStr},
};
use tpca::{Archive, DryRun, Error, Outcome, Result};

use crate::{
    commands::{Bind, for_command},
    error::{exception, on_threads, released},
    model::{Knowledge, Model},
};

/// An outcome of any command, or of its dry run.
trait Kept: Send {
    fn json(&self) -> serde_json::Result<Vec<u8>>;

    fn report(&self) -> String;

    fn files(&self, _names: &[String]) -> Result<Vec<(String, Vec<u8>)>> {
        Ok(Vec::new())
    }

    fn knowledge(&self) -> Knowledge {
        Knowledge::default()
    }
}

impl<C: Bind> Kept for Outcome<C> {
    fn json(&self) -> serde_json::Result<Vec<u8>> {
        serde_json::to_vec(self)
    }

    fn report(&self) -> String {
        C::whole_report(self)
    }

    fn files(&self, names: &[String]) -> Result<Vec<(String, Vec<u8>)>> {
        let draws = C::pictures().iter().any(|picture| names.contains(picture));
        let draw = |outcome: &Self, folder: &mut tpca::Folder| {
            if draws { C::draw(outcome, folder) } else { Ok(()) }
        };
        Outcome::files(self, draw, |name| names.iter().any(|wanted| wanted == name))
    }

    fn knowledge(&self) -> Knowledge {
        C::knowledge(self)
    }
}

/// The outcome of a dry run.
struct Planned<C: Bind>(Outcome<C, DryRun>);

impl<C: Bind> Kept for Planned<C> {
    fn json(&self) -> serde_json::Result<Vec<u8>> {
        serde_json::to_vec(&self.0)
    }

    fn report(&self) -> String {
        C::whole_plan(&self.0)
    }
}

#[pyclass(frozen, module = "_tpca.native")]
pub(crate) struct Record {
    /// Locked only while the interpreter is released.
    kept: Mutex<Box<dyn Kept>>,
    threads: usize,
    /// The files that `out` would have.
    #[pyo3(get)]
    names: Vec<String>,
    /// The files that the job read.
    #[pyo3(get)]
    inputs: Vec<PathBuf>,
}

impl Record {
    pub(crate) fn new<C: Bind>(outcome: Outcome<C>) -> Self {
        let names = [outcome.settings.command().tables(), C::pictures()].concat();
        let inputs = outcome.inputs().iter().flat_map(path::absolute).collect();
        let threads = outcome.resources().threads;
        Self { kept: Mutex::new(Box::new(outcome)), threads, names, inputs }
    }

    pub(crate) fn of_plan<C: Bind>(planned: Outcome<C, DryRun>) -> Self {
        let kept: Box<dyn Kept> = Box::new(Planned(planned));
        Self { kept: kept.into(), threads: 1, names: Vec::new(), inputs: Vec::new() }
    }

    fn ask<T: Send>(
        &self,
        py: Python,
        question: impl FnOnce(&dyn Kept) -> Result<T> + Send,
    ) -> PyResult<T> {
        on_threads(py, self.threads, || {
            question(&**self.kept.lock().unwrap_or_else(PoisonError::into_inner))
        })
    }
}

#[pymethods]
impl Record {
    fn json(&self, py: Python) -> PyResult<Vec<u8>> {
        self.ask(py, |kept| kept.json().map_err(Error::failure))
    }

    fn report(&self, py: Python) -> PyResult<String> {
        self.ask(py, |kept| Ok(kept.report()))
    }

    fn files(&self, py: Python, names: Vec<String>) -> PyResult<HashMap<String, Vec<u8>>> {
        self.ask(py, |kept| Ok(kept.files(&names)?.into_iter().collect()))
    }

    fn model(&self, py: Python) -> PyResult<Model> {
        self.ask(py, |kept| Ok(Model::new(kept.knowledge(), self.threads)))
    }
}

/// Writes the parts of a record to `folder`, as if that had been `out` of its `command`.
#[pyfunction]
pub(crate) fn save(
    py: Python,
    command: &str,
    parts: (PyBackedBytes, Vec<(PyBackedStr, PyBackedBytes)>, Vec<PathBuf>),
    folder: PathBuf,
    overwrite: bool,
) -> PyResult<()> {
    let (json, files, inputs) = parts;
    let files: Vec<_> = files.iter().map(|(name, bytes)| (&**name, &**bytes)).collect();
    let archive = Archive { json: &json, files: &files, inputs: &inputs };
    for_command!(command, C => released(py, || archive.save::<C>(&folder, overwrite)))?
        .map_err(exception)
}
