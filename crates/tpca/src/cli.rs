//! The command line. An [`Invocation`] is all there is to the binaries: `tpca` runs it
//! [`Alone`](jobs::tensor_core::Alone), and `tpca-dist` on every rank of an MPI job.
//!
//! Another front end, such as the Python package, takes the same flags through a [`Call`], and has
//! the same reports and pictures from [`Show`].

mod call;
mod launch;
mod tree;

use std::{
    ffi::OsString,
    process,
    sync::{Arc, atomic::AtomicBool, mpsc},
    thread,
    time::Duration,
};

use jobs::{
    Result,
    tensor_core::{Communicator, agree},
};

pub use self::call::Call;
use self::tree::Cli;
pub use crate::{
    commands::Show,
    report::{
        error::{BAD_INPUT, with_flags},
        progress::Progress,
    },
};
use crate::{commands::console::Console, report::error};

/// How long a rank that failed waits for the others to learn of it before it ends the job itself.
/// Ranks that agreed on an error are milliseconds apart; only a stranded rank waits this long.
const PATIENCE: Duration = Duration::from_secs(5);

/// A command line that has been read, and waits for the ranks to run on.
pub struct Invocation {
    program: &'static str,
    arguments: Vec<OsString>,
    cli: Result<Cli, clap::Error>,
    stop: Arc<AtomicBool>,
}

impl Invocation {
    /// Reads a command line. `None` if it asked for help or the version, which are then printed:
    /// they need no MPI, whose start may fail under another program's launcher.
    ///
    /// `program` is the name that help and completions use, and `arguments` begin with the
    /// program's path, as [`std::env::args_os`] gives them.
    pub fn read(
        program: &'static str,
        arguments: impl IntoIterator<Item: Into<OsString>>,
    ) -> Option<Self> {
        let arguments: Vec<OsString> = arguments.into_iter().map(Into::into).collect();
        let (cli, stop) = (Cli::read(program, &arguments), Arc::default());
        match &cli {
            Err(help) if !help.use_stderr() => {
                // Help that cannot be printed has nobody left to complain to.
                let _ = (!launch::another_copy_answers()).then(|| help.print());
                return None;
            }
            Ok(cli) if cli.stops_by_itself() => jobs::catch_stop_signals(&stop),
            _ => {}
        }
        Some(Self { program, arguments, cli, stop })
    }

    /// Collective: runs the command, and returns the exit status: 0 when done, 2 for bad usage or
    /// input, 75 when stopped at a checkpoint, and 1 for any other failure.
    pub fn run(self, ranks: &dyn Communicator) -> u8 {
        let Self { program, arguments, cli, stop } = self;
        if let Err(error) = launch::refuse_lone_copies(program, ranks.size()) {
            return error::report(&error);
        }
        let cli = match cli {
            Ok(cli) => cli,
            Err(message) => {
                let _ = (ranks.rank() == 0).then(|| message.print());
                return BAD_INPUT;
            }
        };
        // A channel of its own, so that a verdict is never taken for a part of the computation.
        let verdicts = ranks.split(0);
        let console = Console::new(&arguments, &cli.flags, ranks, stop);
        let outcome = console.and_then(|console| cli.run(program, &console));
        match conclude(&*verdicts, outcome) {
            Ok(()) => 0,
            Err(error) if ranks.rank() == 0 => error::report(&error),
            Err(error) => error::status(&error),
        }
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
            process::exit(error::report(&error).into());
        }
    });
    // A rank that failed keeps its own status, which may be that of a stop.
    outcome.clone().and(agree(ranks, outcome))
}
