//! Loading a tensor and passing over it, with progress and checkpoints.

use std::{
    sync::mpsc::{self, RecvTimeoutError::Timeout},
    thread,
    time::Duration,
};

use jobs::{Claim, FIT_CHECKPOINT};
use serde_json::Value;
use spiked_model::{Key, Purpose};
use studies::checkpoint::{Action, Checkpoint, Schedule};
use tensor_core::{
    Operator, Precision, RowSource, Shape, Storage, Tensor, Vectors, add_scaled, norm,
};

use super::{Subject, Trace, work::Work};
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

pub(crate) struct Passes<'a> {
    context: &'a Context<'a>,
    settings: &'a Value,
    storage: Storage,
    /// Only with `--out` is there anywhere to keep one.
    checkpoint: Option<(Checkpoint, Schedule)>,
}

impl<'a> Passes<'a> {
    /// Collective: prepares work of some `kind`, which only the same `settings` may resume.
    pub(crate) fn new(
        context: &'a Context,
        kind: &'static str,
        settings: &'a Value,
        precision: Precision,
    ) -> Result<Self> {
        let folder = context.flags.out.as_ref().filter(|_| !context.flags.dry_run);
        let path = folder.map(|folder| folder.join(FIT_CHECKPOINT));
        context.agree(context.output.claim(Claim::Fit { resume: context.flags.resume }))?;
        let mut identity = settings.clone();
        identity["seed"] = context.flags.seed.into();
        let checkpoint = path.map(|path| {
            (
                Checkpoint::new(path, kind, &identity),
                Schedule::new(SAVE_INTERVAL, context.stop.clone()),
            )
        });
        Ok(Self { context, settings, storage: context.storage(precision), checkpoint })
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

    /// Collective: does `work` to its end, or that of the checkpoint if there is one.
    pub(crate) fn finish<W: Work>(
        &mut self,
        tensor: &mut Tensor,
        mut work: W,
        mut trace: Trace,
    ) -> Result<(W, Trace)> {
        let Context { ranks, progress, .. } = self.context;
        let mut fingerprint = None;
        if let Some((checkpoint, _)) = &self.checkpoint
            && let Some(saved) = checkpoint.load::<(Vec<f64>, W, Trace)>(*ranks)?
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
            (fingerprint, work, trace) = (Some(saved.0), saved.1, saved.2);
        }

        let (unit, mut passes) = (tensor.unit(), 0);
        while let Some(stage) = work.stage() {
            if let Some((checkpoint, schedule)) = &mut self.checkpoint
                && let action @ (Action::Save | Action::Stop) = schedule.decide(*ranks)
            {
                let known = fingerprint.take().map_or_else(|| take_fingerprint(tensor), Ok)?;
                checkpoint.save(&(fingerprint.insert(known), &work, &trace), *ranks)?;
                if action == Action::Stop {
                    return Err(crate::error::stopped(None));
                }
            }
            work.pass(tensor, |index, run| trace.record(index, run, unit))?;
            passes += 1;
            progress.report(&stage, passes, 0);
        }
        trace.sort();
        Ok((work, trace))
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

/// Collective: the image of a fixed vector, which a change to any entry would move.
fn take_fingerprint(tensor: &mut Tensor) -> Result<Vec<f64>> {
    let probe = Key::new(0).unit_vectors(Purpose::Start, tensor.shape().n(), 0..1);
    let mut image = Vectors::default();
    tensor.apply(&probe, &mut image)?;
    Ok(image[0].iter().map(|y| y * tensor.unit()).collect())
}
