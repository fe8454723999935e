//! `_tpca.native`: the jobs, flags, reports and pictures of `tpca`, for its Python package.
//!
//! The package turns keywords into a command line and its caller's data into buffers. This crate
//! reads both, runs the job with the interpreter released, and keeps its outcome as a `Record`.

#![cfg(feature = "extension")]

mod buffer;
mod commands;
mod data;
mod error;
mod flags;
mod model;
mod record;
mod table;
mod watcher;

#[pyo3::pymodule]
mod native {
    use std::ffi::OsString;

    use pyo3::prelude::*;
    use tpca::{cli::Invocation, tensor_core::Alone};

    #[pymodule_export]
    use crate::{
        commands::run,
        flags::keywords,
        model::Model,
        record::{Record, save},
        table::columns,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Runs the `tpca` command, and returns its exit status.
    #[pyfunction]
    fn main(py: Python, arguments: Vec<OsString>) -> u8 {
        py.detach(|| Invocation::read("tpca", arguments).map_or(0, |command| command.run(&Alone)))
    }
}
