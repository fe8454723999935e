//! Runs a job for the user at a terminal. Only rank 0 prints.

use std::{
    ffi::OsString,
    io::{self, BufWriter, ErrorKind, Write},
    sync::{Arc, atomic::AtomicBool},
};

use jobs::{Check, Error, General, Job, Result, tensor_core::Communicator};
use serde::Serialize;

use super::Show;
use crate::{flags::general::Flags, report::progress::Progress};

pub(crate) struct Console<'a> {
    flags: &'a Flags,
    general: General,
    arguments: Vec<String>,
    ranks: &'a dyn Communicator,
    progress: Progress,
}

impl<'a> Console<'a> {
    /// `stop` is raised by a signal.
    pub(crate) fn new(
        arguments: &[OsString],
        flags: &'a Flags,
        ranks: &'a dyn Communicator,
        stop: Arc<AtomicBool>,
    ) -> Result<Self> {
        let general = flags.general();
        general.check()?;
        let arguments =
            arguments.iter().skip(1).map(|text| text.to_string_lossy().into()).collect();
        let progress = Progress::new(ranks.rank() == 0 && !flags.quiet, stop);
        Ok(Self { flags, general, arguments, ranks, progress })
    }

    /// Collective: runs or plans a command with these `args`, and shows its outcome.
    pub(crate) fn run<C: Show>(&self, args: &C::Args) -> Result<()> {
        let (data, settings) = (C::data(args), C::settings(args, &self.general, |_, _| ())?);
        let mut job = Job::default();
        (job.ranks, job.observer) = (self.ranks, &self.progress);
        (job.arguments, job.added_files) = (self.arguments.clone(), C::pictures());
        if self.flags.dry_run {
            let planned = job.plan(data, &settings, self.flags.ranks)?;
            return self.show(&planned, || C::whole_plan(&planned));
        }
        let mut outcome = job.run(data, &settings)?;
        // Each is tried even if the other fails, so that the work is lost only if both do.
        let kept = outcome.commit(C::draw);
        kept.and(self.show(&outcome, || C::whole_report(&outcome)))
    }

    fn show(&self, object: &impl Serialize, report: impl FnOnce() -> String) -> Result<()> {
        self.progress.clear();
        self.print(|stdout| match self.flags.json {
            true => serde_json::to_writer(&mut *stdout, object)
                .map_err(Into::into)
                .and_then(|()| writeln!(stdout)),
            false => stdout.write_all(report().as_bytes()),
        })
    }

    /// Prints on stdout. A reader that has left, as `head` does, is no failure.
    pub(crate) fn print(&self, text: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        if self.ranks.rank() > 0 {
            return Ok(());
        }
        let mut stdout = BufWriter::new(io::stdout().lock());
        match text(&mut stdout).and_then(|()| stdout.flush()) {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                Err(Error::failure(format_args!("cannot write to stdout: {error}")))
            }
            _ => Ok(()),
        }
    }
}
