//! The frame around every command: its threads, its folder, and the heading of its result.

use std::{path::PathBuf, sync::Arc, time::Instant};

use serde_json::json;
use tensor_core::{Alone, Communicator};

use super::{
    command::Command,
    context::{Context, Resources},
    observer::Observer,
    outcome::{DryRun, Heading, Outcome},
    settings::{Settings, within},
    watch::Watched,
};
use crate::{
    error::Result,
    folder::{LockedFolder, Work},
    machine::{Share, threads::join_global_pool},
};

/// Raised when a field of the JSON object changes its meaning or goes away.
const SCHEMA: u32 = 1;

/// Runs commands across ranks, or under an observer. The default runs them alone and unwatched.
#[non_exhaustive]
pub struct Job<'a> {
    /// The ranks, all of which must make the same calls.
    pub ranks: &'a dyn Communicator,
    /// Is told of progress, and can have the work saved or stopped.
    pub observer: &'a dyn Observer,
    /// The `arguments` that the result records.
    pub arguments: Vec<String>,
    /// The files that the caller will [add](Outcome::commit) to `out`, to be checked with the rest.
    pub added_files: Vec<String>,
}

impl Default for Job<'_> {
    fn default() -> Self {
        Self { ranks: &Alone, observer: &(), arguments: Vec::new(), added_files: Vec::new() }
    }
}

impl Job<'_> {
    /// Collective: does the work. With `out`, [`Outcome::commit`] then puts the result there.
    pub fn run<C: Command>(&self, data: C::Data<'_>, settings: &Settings<C>) -> Result<Outcome<C>> {
        let Settings { command, general } = settings;
        let files = [command.tables(), self.added_files.clone()].concat();
        self.frame(settings, general.threads, command.reads(&data), |context, inputs| {
            let out = general.out.as_ref().filter(|_| context.ranks.rank() == 0);
            context.folder =
                context.agree(out.map(|out| LockedFolder::open(out, inputs)).transpose())?;
            if context.folder.as_ref().is_some_and(|folder| !folder.is_locked()) {
                let note = "the file system of `out` has no locks: start no second run there";
                context.observer.note(note);
            }
            // A study makes its claim once it knows that there is no checkpoint to go on from.
            if C::WORK != Work::Study {
                context.in_folder(|folder| folder.claim(C::WORK, general.resume, false))?;
            }
            context.in_folder(|folder| folder.check(&files))?;
            command.run(data, context)
        })
    }

    /// Collective: says what the work would need on these ranks, or on so many other `ranks` of one
    /// thread or of `threads`. It writes nothing.
    pub fn plan<C: Command>(
        &self,
        data: C::Data<'_>,
        settings: &Settings<C>,
        ranks: Option<usize>,
    ) -> Result<Outcome<C, DryRun>> {
        // MPI counts its ranks in an `int`.
        within(ranks, 1..=i32::MAX as usize, "ranks")?;
        self.frame(
            settings,
            settings.general.threads.or(ranks.and(Some(1))),
            Vec::new(),
            |context, _| {
                let (setup, plan) = settings.command.plan(data, context, ranks)?;
                Ok((setup, DryRun { plan }))
            },
        )
    }

    /// Collective: shares out the machine, and does `work` on the threads of this rank.
    fn frame<C: Command, R: Send>(
        &self,
        settings: &Settings<C>,
        threads: Option<usize>,
        inputs: Vec<PathBuf>,
        work: impl FnOnce(&mut Context, Vec<PathBuf>) -> Result<(C::Setup, R)> + Send,
    ) -> Result<Outcome<C, R>> {
        let (started, general) = (Instant::now(), &settings.general);
        let Share { threads, cpus, memory } = Share::find(self.ranks, threads);
        let (observer, arguments) = (self.observer, self.arguments.clone());
        if threads > cpus {
            observer.note(&format!(
                "{threads} threads take turns, as this process may use only {cpus} of the CPUs; if \
                 mpirun bound it there, pass --bind-to none"
            ));
        }
        let watched = Arc::<Watched>::default();
        let framed = |ranks: &dyn Communicator| {
            let (threads, memory_limit) =
                (rayon::current_num_threads(), general.memory_limit.or(memory));
            let mut context = Context {
                ranks,
                observer,
                resources: Resources { ranks: ranks.size(), threads, memory_limit },
                cpus,
                watched: watched.clone(),
                // Only a path that is not Unicode fails, which is no reason to lose a result.
                settings: serde_json::to_value(&settings.command).unwrap_or_default(),
                ..Context::bare(general)
            };
            let (setup, result) = work(&mut context, inputs.clone())?;
            context.settings["seed"] = json!(general.seed);
            if context.settings["precision"].is_null() {
                context.settings["precision"] = json!(context.precision());
            }
            context.timings["total"] = json!(started.elapsed().as_secs_f64());
            let heading = Heading {
                schema: SCHEMA,
                version: env!("CARGO_PKG_VERSION"),
                command: C::NAME,
                arguments,
                resources: context.resources,
                settings: context.settings,
                timings: context.timings,
                files: Vec::new(),
            };
            let (settings, folder) = (settings.clone(), context.folder);
            Ok(Outcome { heading, result, setup, settings, inputs, folder })
        };

        if self.ranks.size() == 1 {
            return watched.hand_over(observer, threads, || framed(&Alone))?;
        }
        tensor_core::agree(self.ranks, join_global_pool(threads))?;
        watched.keep(observer, || framed(self.ranks))
    }
}
