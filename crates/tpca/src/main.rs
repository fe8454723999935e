//! The `tpca` binary: every command, in one process.

use std::{env, process::ExitCode};

fn main() -> ExitCode {
    let invocation = tpca::cli::Invocation::read("tpca", env::args_os());
    ExitCode::from(invocation.map_or(0, |invocation| invocation.run(&tpca::tensor_core::Alone)))
}
