//! The `tpca` binary: every command, in one process.

use std::{env, process::ExitCode};

fn main() -> ExitCode {
    ExitCode::from(tpca::run("tpca", env::args_os(), &tensor_core::Alone))
}
