//! Loading a tensor and passing over it, with progress and checkpoints.

use std::{ops::ControlFlow, time::Duration};

use inference::{Pause, Phase, Snapshot};
use power_iter::Run;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use spiked_model::{Key, Purpose};
use tensor_core::{Data, LONG, RowSource, Vectors, add_scaled, norm};

use super::{
    source::Subject,
    stored::{Stored, sparse_list},
    trace::{Step, Trace},
};
use crate::{
    checkpoint::{Checkpoint, Schedule, refusal},
    error::{Error, Result},
    folder::FIT_CHECKPOINT,
    frame::{context::Context, dry_run::Plan, observer::Request},
};

/// At most this much work is lost when a job is killed.
const SAVE_INTERVAL: Duration = Duration::from_secs(60);
/// Another CPU sums in another order, but moves an image by far fewer roundings than this.
const SAME_TENSOR: f64 = 1e3;

/// The state in the checkpoint of a fit or an `eig`.
#[derive(Serialize, Deserialize)]
struct Saved<S = Vec<Step>> {
    fingerprint: Vec<f64>,
    snapshot: Snapshot,
    steps: S,
}

/// Makes the `settings` of the result: the options as they were given, and the `method` they came to.
pub(crate) fn record(context: &mut Context, subject: &Subject, method: impl Serialize) {
    let flags = context.settings.take();
    context.settings = json!({"flags": flags, "method": method, "precision": subject.precision});
}

/// Collective: what so many passes would need, each on so many vectors, in work that holds so many.
pub(crate) fn plan(
    context: &Context,
    source: &impl RowSource,
    subject: &Subject,
    ranks: Option<usize>,
    [passes, vectors, held]: [usize; 3],
) -> Result<Plan> {
    let file_bytes = subject.file.as_ref().map(|path| path.metadata().map_or(0, |file| file.len()));
    let work = [passes, vectors];
    if let Some(list) = sparse_list(source) {
        return Plan::of_sparse_passes(context, ranks, (list, held), file_bytes.unwrap_or(0), work);
    }
    Plan::of_passes(context, ranks, (subject.shape, subject.precision), file_bytes, work)
}

/// Collective: loads this rank's share of `source`, for work that holds so many `vectors`.
pub(crate) fn load<'a>(
    source: impl RowSource + 'a,
    subject: &Subject,
    context: &Context<'a>,
    vectors: usize,
) -> Result<Stored<'a>> {
    if subject.shape.n() > LONG && context.general.out.is_none() {
        let note = format!("JSON lacks vectors of more than {LONG} entries: `out` saves them");
        context.observer.note(&note);
    }
    let storage = context.storage(subject.precision);
    context.watch("Seconds of loading", || Stored::load(source, &storage, context.ranks, vectors))
}

/// Stands for given starts, so that a checkpoint notices others.
pub(crate) fn checksum(starts: &Vectors) -> u32 {
    crc32fast::hash(bytemuck::cast_slice(starts.as_flat()))
}

/// Collective: does some `kind` of `work` to its end, from its checkpoint if there is one. That is
/// valid for the first of these `settings`; the second are their defaults.
pub(crate) fn follow<T>(
    context: &Context,
    kind: &str,
    [settings, mut defaults]: [Value; 2],
    tensor: &mut dyn Data,
    mut trace: Trace,
    work: impl FnOnce(
        &mut dyn Data,
        Snapshot,
        &mut dyn inference::Observer,
    ) -> Result<T, tensor_core::Error>,
) -> Result<(T, Trace)> {
    // Not every checkpoint of release 0.1 has it.
    defaults["checksum of the starts"] = settings["checksum of the starts"].clone();
    let path = context.general.out.as_ref().map(|folder| folder.join(FIT_CHECKPOINT));
    let checkpoint = path.map(|path| Checkpoint::new(path, kind, &settings, &defaults));
    let (mut fingerprint, mut snapshot) = (None, Snapshot::default());
    if let Some(checkpoint) = &checkpoint
        && let Some(saved) = checkpoint.load::<Saved>(context.ranks)?
    {
        let mut difference = take_fingerprint(tensor)?;
        add_scaled(&mut difference, -1.0, &saved.fingerprint);
        let allowed = SAME_TENSOR * tensor.info().precision.epsilon() * norm(&saved.fingerprint);
        if difference.len() != saved.fingerprint.len() || norm(&difference) > allowed {
            return Err(refusal(&checkpoint.path, "was made from another tensor: give that"));
        }
        (fingerprint, snapshot, trace.steps) =
            (Some(saved.fingerprint), saved.snapshot, saved.steps);
    }

    let schedule = Schedule::new(context.general.checkpoint_every.unwrap_or(SAVE_INTERVAL));
    let (unit, searches) = (tensor.info().unit, kind == "fit");
    let mut follower = Follower {
        context,
        checkpoint,
        schedule,
        fingerprint,
        trace,
        unit,
        searches,
        passes: 0,
        ending: None,
    };
    let found = work(tensor, snapshot, &mut follower);
    follower.ending.map_or(Ok(()), Err)?;
    follower.trace.steps.sort_by_key(|step| step.run);
    Ok((found?, follower.trace))
}

/// Shows the progress of some work, traces it, and saves or stops it when the schedule says so.
struct Follower<'a> {
    context: &'a Context<'a>,
    checkpoint: Option<Checkpoint>,
    schedule: Schedule,
    fingerprint: Option<Vec<f64>>,
    trace: Trace,
    unit: f64,
    /// Whether the work is a search for spikes.
    searches: bool,
    passes: u64,
    /// Why it cancelled the work.
    ending: Option<Error>,
}

impl Follower<'_> {
    fn save_if_due(&mut self, mut pause: Pause<'_>) -> Result<()> {
        let request = self.schedule.decide(self.context);
        if let Some(checkpoint) = self.checkpoint.as_ref().filter(|_| request != Request::Continue)
        {
            let fingerprint =
                self.fingerprint.take().map_or_else(|| pause.with_data(take_fingerprint), Ok)?;
            let saved = Saved { fingerprint, snapshot: pause.snapshot(), steps: &self.trace.steps };
            checkpoint.save(&saved, self.context.ranks)?;
            self.fingerprint = Some(saved.fingerprint);
        }
        if request == Request::Stop { Err(self.context.stopped()) } else { Ok(()) }
    }
}

impl inference::Observer for Follower<'_> {
    fn between_passes(&mut self, pause: Pause<'_>) -> ControlFlow<()> {
        let stage = match pause.phase {
            _ if self.searches => &format!("Passes in search of spike {}", pause.found + 1),
            Phase::Unfolding => "Passes for the starts",
            _ => "Steps",
        };
        self.context.observer.progress(stage, self.passes, 0);
        self.passes += 1;
        self.ending = self.save_if_due(pause).err();
        if self.ending.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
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
