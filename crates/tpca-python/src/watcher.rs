//! Progress, notes and signals. Only the thread that called from Python touches the interpreter.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use pyo3::prelude::*;
use tpca::{Observer, Request, cli::Progress};

use crate::flags::in_keywords;

pub(crate) struct Watcher {
    progress: Option<Progress>,
    /// What waits to be written to `sys.stderr`.
    text: Arc<Mutex<String>>,
    /// What a signal's handler raised, such as `KeyboardInterrupt`.
    raised: OnceLock<PyErr>,
}

impl Watcher {
    pub(crate) fn new(py: Python, is_quiet: bool) -> Self {
        let text = Arc::<Mutex<String>>::default();
        let progress = (!is_quiet).then(|| {
            let terminal = stderr(py).and_then(|stderr| stderr.call_method0("isatty")?.is_truthy());
            let text = text.clone();
            let print =
                move |new: &str| *text.lock().unwrap_or_else(PoisonError::into_inner) += new;
            Progress::through(print, terminal.unwrap_or(false))
        });
        Self { progress, text, raised: OnceLock::new() }
    }

    /// Writes what is left, and gives the exception that stopped the work, if one did.
    pub(crate) fn finish(self, py: Python) -> Option<PyErr> {
        self.progress.iter().for_each(Progress::clear);
        self.flush(py);
        self.raised.into_inner()
    }

    fn flush(&self, py: Python) {
        let text = std::mem::take(&mut *self.text.lock().unwrap_or_else(PoisonError::into_inner));
        let write = |stderr: Bound<PyAny>| {
            stderr.call_method1("write", (in_keywords(&text),))?;
            stderr.call_method0("flush").map(drop)
        };
        // A closed stream is no reason to lose the work, but a signal may be handled in there too.
        if !text.is_empty()
            && let Err(error) = stderr(py).and_then(write)
            && !error.is_instance_of::<pyo3::exceptions::PyException>(py)
        {
            let _ = self.raised.set(error);
        }
    }
}

fn stderr(py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
    py.import(pyo3::intern!(py, "sys"))?.getattr(pyo3::intern!(py, "stderr"))
}

impl Observer for Watcher {
    fn progress(&self, stage: &str, done: u64, total: u64) {
        self.progress.iter().for_each(|progress| progress.progress(stage, done, total));
    }

    fn note(&self, note: &str) {
        self.progress.iter().for_each(|progress| progress.note(note));
    }

    fn waiting(&self) {
        Python::try_attach(|py| {
            let _ = py.check_signals().map_err(|error| self.raised.set(error));
            self.flush(py);
        });
    }

    fn request(&self) -> Request {
        if self.raised.get().is_some() { Request::Stop } else { Request::Continue }
    }
}
