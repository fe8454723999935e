//! Around the trials of a command: its checkpoint, its folder and its progress.

use std::{
    fs,
    ops::ControlFlow,
    path::{Path, PathBuf},
    process,
    time::Duration,
};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use studies::{Design, Engine, Plan, Round, Runner, Tallies};

use crate::{
    checkpoint::{
        Checkpoint, Schedule,
        trial_log::{Index, TrialLog},
    },
    error::{Error, ErrorKind, Result},
    folder::{STUDY_CHECKPOINT, Staged, Work},
    frame::{context::Context, observer::Request},
};

const SAVE_INTERVAL: Duration = Duration::from_secs(5);
/// With no `out`, only work that is this long, or is stopped, gets a folder for its checkpoint.
const RESCUE_INTERVAL: Duration = Duration::from_secs(60);

/// The work that one run did itself.
#[derive(Debug, Clone, Copy, Serialize)]
#[non_exhaustive]
pub struct Spent {
    /// The trials that it ran, and did not take from a checkpoint.
    pub trials_run: u64,
    /// The seconds that they took.
    #[serde(rename = "trials")]
    pub seconds: f64,
    /// In a dense study, the groups of ranks that ran its largest tensors side by side.
    pub groups: usize,
}

/// What a [`Session`] ends with.
pub(crate) struct Finished<T> {
    pub found: T,
    /// The trials that were kept.
    pub log: TrialLog,
    pub spent: Spent,
}

/// The state in a study's checkpoint.
#[derive(Serialize, Deserialize)]
struct Saved<T = Tallies, I = Index> {
    trials: u64,
    finished: bool,
    tallies: T,
    log: I,
    ways: Ways,
}

/// How a study runs and judges its trials. It is not asked for again: work that is resumed keeps it.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Ways {
    /// See [`Design::engine`].
    pub engine: Option<Engine>,
    /// See [`Design::first_rules`].
    pub first_rules: bool,
}

impl Ways {
    pub(crate) fn of(design: &Design) -> Self {
        Self { engine: design.engine, first_rules: design.first_rules }
    }

    /// Collective: those of any work of this `kind` that this run would go on from. Whatever is
    /// wrong with its checkpoint is reported when that is taken up.
    pub(crate) fn saved(kind: &str, context: &Context) -> Self {
        #[derive(Deserialize)]
        struct State {
            ways: Ways,
        }
        let (general, anything) = (context.general, json!({}));
        let folder = general.out.as_ref().filter(|_| general.resume || !general.overwrite);
        let state = folder.and_then(|folder| {
            let file = Checkpoint::new(folder.join(STUDY_CHECKPOINT), kind, &anything, &anything);
            file.load::<State>(context.ranks).unwrap_or(None)
        });
        state.map_or_else(Self::default, |state| state.ways)
    }
}

/// The trials of one command.
pub(crate) struct Session<'a> {
    /// The name of the work in its checkpoint.
    pub kind: &'static str,
    /// What its checkpoint is valid for, and the same at its defaults.
    pub settings: [Value; 2],
    pub ways: Ways,
    pub plan: Plan<'a>,
    /// The size of the work: it may be resumed with more, but not with fewer.
    pub trials: u64,
}

impl Session<'_> {
    /// Collective: does the `work`, or what is left of it.
    pub(crate) fn run<T>(
        &self,
        context: &mut Context,
        work: impl FnOnce(&mut Runner) -> Result<T, studies::Error>,
    ) -> Result<Finished<T>> {
        let Context { ranks, observer, general, resources, .. } = *context;
        let needs = self.plan.needs(resources.memory_limit, ranks.size(), resources.threads)?;
        if needs.ranks_to_hold_all > ranks.size() {
            observer.note(&format!(
                "it takes {} ranks to hold the largest tensor, so each step draws a part of it anew",
                needs.ranks_to_hold_all
            ));
        }
        let rescue = (general.rescue && general.out.is_none()).then(|| self.rescue_folder(context));
        let checkpoint = general.out.as_ref().or(rescue.as_ref()).map(|folder| {
            let [settings, defaults] = &self.settings;
            Checkpoint::new(folder.join(STUDY_CHECKPOINT), self.kind, settings, defaults)
        });
        let mut log = TrialLog::new(checkpoint.as_ref().map(|file| &*file.path), &context.scratch);
        let asked_for = checkpoint.as_ref().filter(|_| rescue.is_none());
        let begun = asked_for.map(|checkpoint| self.begin(context, checkpoint, &mut log));
        let resumed = begun.transpose()?.flatten();

        let save = |finished, tallies: &Tallies, log: &TrialLog| {
            let Some(checkpoint) = &checkpoint else { return Ok(()) };
            context.agree(log.sync())?;
            let saved =
                Saved { trials: self.trials, finished, tallies, log: &log.index, ways: self.ways };
            checkpoint.save(&saved, ranks)
        };
        // Fresh work marks the folder as its own. Earlier work stays as it is, in case this is refused.
        if asked_for.is_some() && resumed.is_none() {
            save(false, &Tallies::default(), &log)?;
        }
        let interval = asked_for
            .map_or(RESCUE_INTERVAL, |_| general.checkpoint_every.unwrap_or(SAVE_INTERVAL));
        let (mut schedule, mut ending) = (Schedule::new(interval), Ok(()));
        let mut after_round = |round: Round| {
            let mut kept = round.kept.iter().filter(|_| ranks.rank() == 0);
            context.agree(kept.try_for_each(|(cell, trials)| log.append(*cell, trials)))?;
            let [spent, total] = [round.spent, round.spent + round.left].map(|s| (1e3 * s) as u64);
            observer.progress("Trials", spent, total);
            let request = schedule.decide(context);
            if request != Request::Continue {
                save(false, round.tallies, &log)?;
            }
            match (request, &rescue) {
                (Request::Stop, Some(folder)) => Err(rescued(folder)),
                (Request::Stop, None) => Err(context.stopped()),
                _ => Ok(()),
            }
        };
        let is_stopping = context.is_stopping();
        let mut runner = Runner::new(ranks)
            .with_memory_limit(resources.memory_limit)
            .with_tallies(resumed.unwrap_or_default())
            .with_stop(&is_stopping)
            .with_observer(interval, |round| {
                ending = after_round(round);
                if ending.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            });
        let found = work(&mut runner);
        let ((trials_run, seconds), tallies) = (runner.spent(), runner.into_tallies());
        let found = ending.and(found.map_err(Error::from))?;

        if let Some((folder, checkpoint)) = rescue.zip(checkpoint.as_ref()) {
            discard(context, checkpoint, &log)?;
            // It exists only if the work was long.
            let _ = (ranks.rank() == 0).then(|| fs::remove_dir(folder));
        } else {
            save(true, &tallies, &log)?;
        }
        let spent = Spent { trials_run, seconds, groups: needs.groups };
        context.timings = json!(spent);
        Ok(Finished { found, log, spent })
    }

    /// Where rank 0 saves the work if there is no `out`: here if it can, or else in `scratch`. The
    /// name is new, since an earlier process of the same number may have left its work.
    fn rescue_folder(&self, context: &Context) -> PathBuf {
        let name = |number| PathBuf::from(format!("tpca-{}-{number}", self.kind));
        let probe = || Staged::write(&name(process::id()), |file| file.write_all(b"probe"));
        let is_writable = context.ranks.rank() > 0 || probe().is_ok();
        let place = if is_writable { Path::new("") } else { &context.scratch };
        let mut folders = (process::id()..).map(|number| place.join(name(number)));
        folders.find(|folder| !folder.exists()).expect("some name is free")
    }

    /// Collective: takes up the work in `out`, or else claims that for a fresh start.
    fn begin(
        &self,
        context: &mut Context,
        checkpoint: &Checkpoint,
        log: &mut TrialLog,
    ) -> Result<Option<Tallies>> {
        let Context { ranks, observer, general, .. } = *context;
        let is_done = |saved: &Saved| saved.finished && saved.trials == self.trials;
        let saved: Option<Saved> = match (general.resume, general.overwrite) {
            (true, _) => checkpoint.load(ranks).or_else(|_| {
                let part: Option<Saved> = checkpoint.load_part(ranks)?;
                Ok::<_, Error>(part.map(|saved| Saved { finished: false, ..saved }))
            })?,
            (false, false) => checkpoint.load(ranks).unwrap_or(None).filter(is_done),
            (false, true) => None,
        };
        let Some(saved) = saved else {
            context.in_folder(|folder| folder.claim(Work::Study, false, general.overwrite))?;
            discard(context, checkpoint, log)?;
            return Ok(None);
        };
        let (path, finished, index) = (checkpoint.path.display(), is_done(&saved), saved.log);
        context.agree(if ranks.rank() == 0 { log.reopen(index) } else { Ok(()) })?;
        let state = if finished { "this work is already done in" } else { "going on from" };
        observer.note(&format!("{state} {path}"));
        if self.ways.first_rules {
            observer.note(
                "release 0.1 began this work, so its trials are judged as they were then: a run that \
                 converged beats any that did not, and a limit without an interval counts as a miss",
            );
        }
        Ok(Some(saved.tallies))
    }
}

/// Collective: deletes the checkpoint and its kept trials.
fn discard(context: &Context, checkpoint: &Checkpoint, log: &TrialLog) -> Result<()> {
    checkpoint.remove(context.ranks)?;
    if context.ranks.rank() == 0 {
        log.unlink();
    }
    Ok(())
}

fn rescued(folder: &Path) -> Error {
    let way_on = format!("run the same command with `out` {} `resume` to go on", folder.display());
    Error::new(ErrorKind::Stopped, format_args!("stopped at a checkpoint: {way_on}"))
}
