//! The command line of tensor PCA, with its reports and plots.
//!
//! [`run`] is all there is to the binaries: `tpca` calls it [`Alone`](tensor_core::Alone), and
//! `tpca-dist` on every rank of an MPI job.
//!
//! ```
//! let status = tpca::run("tpca", ["tpca", "--version"], &tensor_core::Alone);
//! assert_eq!(status, 0);
//! ```

mod cli;
mod commands;
mod context;
mod dry_run;
mod error;
mod fitting;
mod flags;
mod folder;
mod launcher;
mod machine;
mod model;
mod output;
mod parse;
mod plot;
mod progress;
mod starts;
mod text;
mod trials;

use std::{ffi::OsString, process, sync::mpsc, thread, time::Duration};

use tensor_core::Communicator;

pub use crate::error::BAD_INPUT;
use crate::{
    cli::Cli,
    context::Context,
    error::{Result, agree},
    launcher::Launch,
};

/// How long a rank that failed waits for the others to learn of it before it ends the job itself.
/// Ranks that agreed on an error are milliseconds apart; only a stranded rank waits this long.
const PATIENCE: Duration = Duration::from_secs(5);

/// Collective: runs a command line on every rank, and returns the exit status.
///
/// `program` is the name that help and completions use, and `arguments` begin with the program's
/// path, as [`std::env::args_os`] gives them. The status is 0 when done, 2 for bad usage or input,
/// 75 when stopped at a checkpoint, and 1 for any other failure.
pub fn run(
    program: &'static str,
    arguments: impl IntoIterator<Item: Into<OsString>>,
    ranks: &dyn Communicator,
) -> u8 {
    if let Some(launch) = Launch::mistaken(ranks.size()) {
        return launch.explain(program);
    }
    let arguments: Vec<OsString> = arguments.into_iter().map(Into::into).collect();
    let cli = match Cli::read(program, &arguments) {
        Ok(cli) => cli,
        Err(message) => {
            if ranks.rank() == 0 {
                // Help that cannot be printed has nobody left to complain to.
                let _ = message.print();
            }
            return if message.use_stderr() { BAD_INPUT } else { 0 };
        }
    };
    // A channel of its own, so that a verdict is never taken for a part of the computation.
    let verdicts = ranks.split(0);
    let outcome = Context::new(program, &arguments, &cli.command_name, &cli.flags, ranks)
        .and_then(|context| cli.command.run(&context));
    match conclude(&*verdicts, outcome) {
        Ok(()) => 0,
        Err(error) if ranks.rank() == 0 => error.report(),
        Err(error) => error.status(),
    }
}

/// Collective: agrees on the outcome. If this rank failed while the others still wait for it in a
/// computation, it exits, and the launcher ends the job.
fn conclude(ranks: &dyn Communicator, outcome: Result<()>) -> Result<()> {
    let Some(error) = outcome.as_ref().err().filter(|_| ranks.size() > 1).cloned() else {
        return agree(ranks, outcome);
    };
    let (_waiting, agreed) = mpsc::channel::<()>();
    thread::spawn(move || {
        if matches!(agreed.recv_timeout(PATIENCE), Err(mpsc::RecvTimeoutError::Timeout)) {
            process::exit(error.report().into());
        }
    });
    agree(ranks, outcome)
}
