//! Errors and panics, as Python's exceptions.

use std::panic::{AssertUnwindSafe, catch_unwind};

use pyo3::{
    exceptions::{PyOSError, PyRuntimeError, PyValueError},
    prelude::*,
};
use tpca::{Error, ErrorKind};

use crate::flags::in_keywords;

/// Does `work` with the interpreter released. A panic becomes an ordinary exception, which PyO3's
/// own is not.
pub(crate) fn released<T: Send>(py: Python, work: impl FnOnce() -> T + Send) -> PyResult<T> {
    py.detach(|| catch_unwind(AssertUnwindSafe(work))).map_err(|panic| {
        let cause = panic.downcast_ref::<String>().map(String::as_str);
        let cause = cause.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no cause is known");
        PyRuntimeError::new_err(format!("this is a bug in tpca, so please report it: {cause}"))
    })
}

/// The same for work that may fail, on so many `threads`.
pub(crate) fn on_threads<T: Send>(
    py: Python,
    threads: usize,
    work: impl FnOnce() -> Result<T, Error> + Send,
) -> PyResult<T> {
    released(py, || tpca::on_threads(threads, work).flatten())?.map_err(exception)
}

pub(crate) fn exception(error: Error) -> PyErr {
    let message = in_keywords(&error.to_string());
    match error.kind() {
        ErrorKind::BadInput => PyValueError::new_err(message),
        ErrorKind::Failure | ErrorKind::Stopped => PyOSError::new_err(message),
    }
}
