//! Around the trials of a command: its dry run, its folder, its checkpoint and its progress.

use std::{
    fs,
    path::{Path, PathBuf},
    process,
    time::Duration,
};

use jobs::{Claim, STUDY_CHECKPOINT, Staged};
use serde::Serialize;
use studies::{
    Plan, Runner,
    checkpoint::{Checkpoint, Schedule},
};

use crate::{
    context::Context,
    dry_run,
    error::{Result, stopped},
    parse, text,
};

/// With no `--out`, only work that is this long, or is stopped, gets a folder for its checkpoint.
const UNASKED_INTERVAL: Duration = Duration::from_secs(60);

#[derive(clap::Args, Serialize)]
#[command(next_help_heading = "Resources")]
pub(crate) struct Saving {
    /// Save the work this often; SIGUSR1, SIGTERM, SIGHUP and Ctrl-C save it and stop
    #[arg(long, value_name = "SECONDS", default_value = "5", value_parser = parse::seconds)]
    #[serde(skip)]
    checkpoint_every: Duration,

    /// Replace the results or the checkpoint of other work in --out; with --resume, only if there
    /// is no checkpoint to go on from
    #[arg(long)]
    overwrite: bool,
}

/// The work that this run did itself.
#[derive(Serialize)]
pub(crate) struct Spent {
    trials_run: u64,
    /// Seconds.
    trials: f64,
    /// In a dense study, the groups of ranks that ran its largest tensors side by side.
    groups: usize,
}

impl Spent {
    /// The last line of a report.
    pub(crate) fn line(&self, context: &Context) -> String {
        let ranks = match (context.ranks.size(), self.groups) {
            (1, _) => text::plural(context.threads, "thread"),
            (ranks, groups) if groups == ranks => text::plural(ranks, "rank"),
            (ranks, groups) => format!("{ranks} ranks in {}", text::plural(groups, "group")),
        };
        let folder = context.flags.out.as_ref();
        format!(
            "Ran {} in {} on {ranks}.{}\n",
            text::plural(self.trials_run as usize, "trial"),
            text::seconds(self.trials),
            folder.map_or(String::new(), |out| format!(" The results are in {}.", out.display()))
        )
    }
}

pub(crate) struct Session<'a> {
    pub context: &'a Context<'a>,
    pub saving: &'a Saving,
    /// The name of the work in its checkpoint.
    pub kind: &'static str,
    pub plan: Plan<'a>,
    /// What `--trials` asks for.
    pub trials: u64,
}

impl<'a> Session<'a> {
    /// Ends the command with what it would need, after the `heading` of its report.
    pub(crate) fn dry_run(&self, args: &impl Serialize, heading: &str) -> Result<()> {
        let Self { context, plan, .. } = self;
        let (limit, threads) = (context.memory_limit, context.threads);
        let ranks = context.planned_ranks();
        let needs = plan.needs(limit, ranks, threads)?;
        let mut assumption = format!("for {} trials", text::count(plan.trials()));
        if needs.groups < ranks {
            assumption += &format!(", the largest on {}", text::plural(needs.groups, "group"));
        }
        let speeds = context.agree(dry_run::core_speeds())?;
        let plan = dry_run::Plan {
            bytes_per_rank: needs.bytes_per_rank,
            ranks_needed: needs.ranks_to_hold_all,
            seconds: context.agree(plan.seconds(limit, ranks, context.planned_cores(), speeds))?,
            assumption,
        };
        plan.finish(context, args, heading)
    }

    /// Collective: does the `work`, whose checkpoint is valid for these `settings` alone.
    pub(crate) fn run<T>(
        &self,
        settings: &impl Serialize,
        work: impl FnOnce(&mut Runner) -> std::result::Result<T, studies::Error>,
    ) -> Result<(T, Runner<'a>, Spent)> {
        let (context, out) = (self.context, self.context.flags.out.as_deref());
        let needs = self.plan.needs(context.memory_limit, context.ranks.size(), context.threads)?;
        if needs.ranks_to_hold_all > context.ranks.size() {
            context.progress.note(&format!(
                "it takes {} ranks to hold the largest tensor, so each step draws a part of it anew",
                needs.ranks_to_hold_all
            ));
        }
        let unasked = self.unasked_folder();
        let checkpoint =
            Checkpoint::new(out.unwrap_or(&unasked).join(STUDY_CHECKPOINT), self.kind, settings);
        let interval = out.map_or(UNASKED_INTERVAL, |_| self.saving.checkpoint_every);
        let mut runner = Runner::new(context.ranks)
            .with_memory_limit(context.memory_limit)
            .with_checkpoint(checkpoint, self.trials, Schedule::new(interval, context.stop.clone()))
            .with_progress(|spent, left| {
                context.progress.report(
                    "Trials",
                    (1e3 * spent) as u64,
                    (1e3 * (spent + left)) as u64,
                );
            });
        out.map_or(Ok(()), |folder| self.begin(folder, &mut runner))?;

        let outcome = work(&mut runner).map_err(|error| match (error, out) {
            (studies::Error::Stopped, Some(_)) => stopped(None),
            (studies::Error::Stopped, None) => stopped(Some(&unasked)),
            (error, _) => error.into(),
        })?;
        if out.is_some() {
            runner.save(true)?;
        } else {
            runner.discard()?;
            // It exists only if the work was long.
            let _ = fs::remove_dir(unasked);
        }
        let (trials_run, trials) = runner.spent();
        Ok((outcome, runner, Spent { trials_run, trials, groups: needs.groups }))
    }

    /// Where rank 0 saves the work if there is no `--out`: here if it can, or else in `--scratch`.
    fn unasked_folder(&self) -> PathBuf {
        let name = PathBuf::from(format!("tpca-{}-{}", self.kind, process::id()));
        let is_used = self.context.flags.out.is_none() && self.context.ranks.rank() == 0;
        if is_used && Staged::write(&name, |file| file.write_all(b"probe")).is_err() {
            self.context.scratch.join(name)
        } else {
            name
        }
    }

    /// Collective: takes up the work in `folder`, or else claims that for a fresh start.
    fn begin(&self, folder: &Path, runner: &mut Runner) -> Result<()> {
        let (context, overwrite) = (self.context, self.saving.overwrite);
        if context.flags.resume && runner.resume()? {
            context.progress.note(&format!("going on from the checkpoint in {}", folder.display()));
        } else if !overwrite && runner.has_finished_before() {
            context.progress.note(&format!("this work is already done in {}", folder.display()));
            return Ok(runner.resume().map(drop)?);
        } else {
            context.agree(context.output.claim(Claim::Study { overwrite }))?;
            runner.discard()?;
        }
        Ok(runner.save(false)?)
    }
}
