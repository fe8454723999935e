//! Loading a tensor and passing over it, with progress and checkpoints.

use std::{
    ops::ControlFlow,
    sync::mpsc::{self, RecvTimeoutError::Timeout},
    thread,
    time::Duration,
};

use inference::{Observer, Pause, Phase, Snapshot};
use jobs::{Claim, FIT_CHECKPOINT};
use power_iter::Run;
use serde_json::Value;
use spiked_model::{Key, Purpose};
use studies::checkpoint::{Action, Checkpoint, Error::Refused, Schedule};
use tensor_core::{Data, Precision, RowSource, Shape, Storage, Tensor, Vectors, add_scaled, norm};

use super::{
    Subject, Trace,
    format_1::{FromUnfolding, Iteration, Search, State},
    trace::Step,
};
use crate::{
    context::Context,
    dry_run::{self, Plan},
    error::{Error, Result},
};

/// At most this much work is lost when a job is killed.
const SAVE_INTERVAL: Duration = Duration::from_secs(60);
/// Loading more cells than this may take long enough for a person to wonder.
const SLOW_LOAD_CELLS: u64 = 100_000_000;
/// Another CPU sums in another order, but moves an image by far fewer roundings than this.
const SAME_TENSOR: f64 = 1e3;

/// The tensor's fingerprint, the work, and the steps that were traced.
type Saved = (Vec<f64>, Snapshot, Vec<Step>);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Work {
    Fit,
    Eig,
    EigFromUnfolding,
}

pub(crate) struct Passes<'a> {
    work: Work,
    identity: Value,
    context: &'a Context<'a>,
    settings: &'a Value,
    storage: Storage,
    /// Only with `--out` is there anywhere to keep one.
    checkpoint: Option<(Checkpoint, Schedule)>,
}

impl<'a> Passes<'a> {
    /// Collective: prepares some `work`, which only the same `settings` may resume.
    pub(crate) fn new(
        context: &'a Context,
        work: Work,
        settings: &'a Value,
        precision: Precision,
    ) -> Result<Self> {
        let folder = context.flags.out.as_ref().filter(|_| !context.flags.dry_run);
        let path = folder.map(|folder| folder.join(FIT_CHECKPOINT));
        context.agree(context.output.claim(Claim::Fit { resume: context.flags.resume }))?;
        let mut identity = settings.clone();
        identity["seed"] = context.flags.seed.into();
        let kind = if work == Work::Fit { "snapshot of a fit" } else { "snapshot of eig" };
        let checkpoint = path.map(|path| {
            (
                Checkpoint::new(path, kind, &identity),
                Schedule::new(SAVE_INTERVAL, context.stop.clone()),
            )
        });
        Ok(Self {
            work,
            identity,
            context,
            settings,
            storage: context.storage(precision),
            checkpoint,
        })
    }

    /// Ends the command with what so many `passes` would need, each on so many `vectors`.
    pub(crate) fn dry_run(
        &self,
        shape: Shape,
        subject: &Subject,
        passes: usize,
        vectors: usize,
    ) -> Result<()> {
        let work = dry_run::Work { file_bytes: subject.file_bytes, passes, vectors };
        Plan::tensor(self.context, shape, &self.storage, &work)?.finish(
            self.context,
            self.settings,
            &subject.description,
        )
    }

    /// Collective: loads this rank's share of `source`.
    pub(crate) fn load(&self, source: impl RowSource + 'a) -> Result<Tensor<'a>> {
        let (progress, cells) = (&self.context.progress, source.shape().cells());
        Ok(thread::scope(|scope| {
            let (_loading, loaded) = mpsc::channel::<()>();
            if cells > SLOW_LOAD_CELLS {
                scope.spawn(move || {
                    let waiting =
                        |_: &u64| loaded.recv_timeout(Duration::from_secs(1)) == Err(Timeout);
                    (1..)
                        .take_while(waiting)
                        .for_each(|seconds| progress.report("Seconds of loading", seconds, 0));
                });
            }
            Tensor::load(source, &self.storage, self.context.ranks)
        })?)
    }

    /// Collective: does `work` to its end, from the snapshot in the checkpoint if there is one.
    pub(crate) fn finish<T>(
        &mut self,
        tensor: &mut Tensor,
        mut trace: Trace,
        work: impl FnOnce(
            &mut Tensor,
            Snapshot,
            &mut dyn Observer,
        ) -> std::result::Result<T, tensor_core::Error>,
    ) -> Result<(T, Trace)> {
        let (mut fingerprint, mut snapshot) = (None, Snapshot::default());
        if let Some((checkpoint, _)) = &self.checkpoint
            && let Some(saved) = self.saved(checkpoint)?
        {
            let mut difference = take_fingerprint(tensor)?;
            add_scaled(&mut difference, -1.0, &saved.0);
            let allowed = SAME_TENSOR * tensor.precision().epsilon() * norm(&saved.0);
            if difference.len() != saved.0.len() || norm(&difference) > allowed {
                return Err(Error::bad_input(format_args!(
                    "{} was made from another tensor: delete it to start afresh",
                    checkpoint.path().display()
                )));
            }
            (fingerprint, snapshot, trace.steps) = (Some(saved.0), saved.1, saved.2);
        }

        let unit = tensor.unit();
        let mut follower =
            Follower { passes: self, trace, unit, fingerprint, count: 0, failure: None };
        let outcome = work(tensor, snapshot, &mut follower);
        follower.failure.map_or(Ok(()), Err)?;
        follower.trace.sort();
        Ok((outcome?, follower.trace))
    }

    /// Collective: what is in `checkpoint`, which may be one of release 0.1.
    fn saved(&self, checkpoint: &Checkpoint) -> Result<Option<Saved>> {
        let ranks = self.context.ranks;
        match checkpoint.load(ranks) {
            Err(Refused { reason, .. }) if reason.starts_with("holds work of the kind") => {}
            loaded => return Ok(loaded?),
        }
        let old = |kind| Checkpoint::new(checkpoint.path(), kind, &self.identity);
        Ok(match self.work {
            Work::Fit => old("fit").load(ranks)?.map(State::<Search>::upgrade),
            Work::Eig => old("eig").load(ranks)?.map(State::<Iteration>::upgrade),
            Work::EigFromUnfolding => {
                old("run from an unfolding").load(ranks)?.map(State::<FromUnfolding>::upgrade)
            }
        })
    }

    /// Removes the checkpoint, once the result is safe. Other ranks do not wait for it.
    pub(crate) fn forget(self) -> Result<()> {
        match self.checkpoint {
            Some((checkpoint, _)) if self.context.ranks.rank() == 0 => {
                Ok(checkpoint.remove(&tensor_core::Alone)?)
            }
            _ => Ok(()),
        }
    }
}

/// Shows the progress of some work, traces it, and saves or stops it when the schedule says so.
struct Follower<'a, 'b> {
    passes: &'a mut Passes<'b>,
    trace: Trace,
    unit: f64,
    fingerprint: Option<Vec<f64>>,
    count: u64,
    /// Why it cancelled the work.
    failure: Option<Error>,
}

impl Follower<'_, '_> {
    fn save_if_due(&mut self, pause: Pause<'_>) -> Result<()> {
        let ranks = self.passes.context.ranks;
        if let Some((checkpoint, schedule)) = &mut self.passes.checkpoint
            && let action @ (Action::Save | Action::Stop) = schedule.decide(ranks)
        {
            let known = self.fingerprint.take().map_or_else(|| take_fingerprint(pause.data), Ok)?;
            checkpoint.save(
                &(self.fingerprint.insert(known), pause.snapshot(), &self.trace.steps),
                ranks,
            )?;
            if action == Action::Stop {
                return Err(crate::error::stopped(None));
            }
        }
        Ok(())
    }
}

impl Observer for Follower<'_, '_> {
    fn between_passes(&mut self, pause: Pause<'_>) -> ControlFlow<()> {
        let label = match (self.passes.work, pause.phase) {
            (Work::Fit, _) => &format!("Passes in search of spike {}", pause.found + 1),
            (_, Phase::Unfolding) => "Passes of the unfolding",
            _ => "Steps",
        };
        if self.count > 0 {
            self.passes.context.progress.report(label, self.count, 0);
        }
        self.count += 1;
        self.failure = self.save_if_due(pause).err();
        if self.failure.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn step(&mut self, number: usize, run: &Run) {
        self.trace.record(number, run, self.unit);
    }
}

/// Collective: the image of a fixed vector, which a change to any entry would move.
fn take_fingerprint(tensor: &mut dyn Data) -> Result<Vec<f64>> {
    let probe = Key::new(0).unit_vectors(Purpose::Start, tensor.info().shape.n(), 0..1);
    let mut image = Vectors::default();
    tensor.apply(&probe, &mut image)?;
    Ok(image[0].iter().map(|y| y * tensor.info().unit).collect())
}
