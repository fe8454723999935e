//! `--dry-run`: what a run would need, said before it is queued.

use std::{
    collections::{HashMap, hash_map::Entry},
    time::{Duration, Instant},
};

use serde::Serialize;
use serde_json::json;
use spiked_model::{Key, Noise, Planted};
use studies::Design;
use tensor_core::{Alone, Layout, Operator, Precision, Shape, Storage, Tensor, Vectors};

use crate::{
    context::Context,
    error::{Error, Result},
    text::{bytes, count, plural, seconds},
};

/// The tensor that is timed has at most this size: past the cache, yet drawn in a moment.
const SAMPLE_BYTES: u64 = 128_000_000;
/// From here on a pass is bound by arithmetic, and each further vector costs the same.
const TIMED_VECTORS: usize = 64;
/// The bytes per second that a rank is taken to read or write. A login node cannot measure this.
const DISK_RATE: f64 = 1e9;
/// Shorter work is timed again, as its first try mostly warms the caches.
const LEAST_TIMING: Duration = Duration::from_millis(5);

type Timed<T> = std::result::Result<T, tensor_core::Error>;

/// What a run needs on [`Context::planned_ranks`] ranks.
#[derive(Serialize)]
pub(crate) struct Plan {
    pub bytes_per_rank: u64,
    /// The fewest ranks on which nothing is streamed.
    pub ranks_needed: usize,
    pub seconds: f64,
    /// What the time assumes, in words that can follow "about 3 s, ".
    pub assumption: String,
}

/// The work of a command on one stored tensor.
pub(crate) struct Work {
    /// The size of the input file, or `None` if the tensor is drawn.
    pub file_bytes: Option<u64>,
    /// The passes over the tensor that a typical run takes.
    pub passes: usize,
    /// The vectors that each of them contracts.
    pub vectors: usize,
}

impl Plan {
    /// Plans `work`, at the speed that this machine shows on a smaller tensor of the same order.
    pub(crate) fn tensor(
        context: &Context,
        shape: Shape,
        storage: &Storage,
        work: &Work,
    ) -> Result<Self> {
        let ranks = context.planned_ranks();
        let layout = Layout::plan(shape, storage, ranks)?;
        let speed = context.agree(Speed::measure(shape, storage.precision, work.vectors))?;
        let streamed = layout.streamed_rows as u64 * layout.row_bytes;
        let owned = (layout.resident_rows as u64 * layout.row_bytes + streamed) as f64;

        let contraction = owned * speed.contraction;
        let (loading, pass) = match work.file_bytes {
            // Scratch is written once, and read while the threads contract.
            Some(file) => {
                let scratch = streamed as f64 / DISK_RATE;
                (file as f64 / ranks as f64 / DISK_RATE + scratch, contraction.max(scratch))
            }
            None => {
                let resident = owned - streamed as f64;
                (resident * speed.first_draw, contraction + streamed as f64 * speed.later_draw)
            }
        };
        let mut assumption = format!(
            "for loading ({}) and {} passes ({} each)",
            seconds(loading),
            count(work.passes as u64),
            seconds(pass)
        );
        if streamed > 0 {
            assumption += &format!(" that stream {} per rank", bytes(streamed));
        }
        if work.file_bytes.is_some() {
            assumption += &format!(", if each rank reads {}/s", bytes(DISK_RATE as u64));
        }
        Ok(Self {
            bytes_per_rank: layout.bytes_per_rank,
            ranks_needed: layout.ranks_to_hold_all,
            seconds: loading + work.passes as f64 * pass,
            assumption,
        })
    }

    /// Ends the command with this plan, under the `heading` that its report would have had.
    pub(crate) fn finish(
        &self,
        context: &Context,
        settings: &impl Serialize,
        heading: &str,
    ) -> Result<()> {
        let ranks = context.planned_ranks();
        let mut plan = json!(self);
        plan["ranks"] = json!(ranks);
        let limit = match (context.memory_limit, context.flags.memory_limit) {
            (None, _) => String::new(),
            (Some(limit), Some(_)) => format!(", of {} allowed", bytes(limit)),
            (Some(limit), None) => {
                format!(", of {} free here (--memory-limit sets your nodes')", bytes(limit))
            }
        };
        context.finish(settings, &(), &json!({"plan": plan}), || {
            format!(
                "{}\n\nDry run for {} of {}, at this machine's speed:\n  \
                 Memory per rank  {}{limit}\n  \
                 Ranks needed     {} to hold everything in memory\n  \
                 Time             about {}, {}\n",
                heading.trim_end(),
                plural(ranks, "rank"),
                plural(context.threads, "thread"),
                bytes(self.bytes_per_rank),
                count(self.ranks_needed as u64),
                seconds(self.seconds),
                self.assumption
            )
        })
    }
}

/// Seconds per byte of a folded tensor.
struct Speed {
    /// Into fresh pages.
    first_draw: f64,
    later_draw: f64,
    contraction: f64,
}

impl Speed {
    /// On the threads of the current pool, with passes over so many `vectors`.
    fn measure(shape: Shape, precision: Precision, vectors: usize) -> Timed<Self> {
        let mut sample = shape;
        while folded_bytes(sample, precision) > SAMPLE_BYTES {
            sample = Shape::new(sample.n() * 15 / 16, shape.order())?;
        }
        let (n, size) = (sample.n(), folded_bytes(sample, precision) as f64);
        let noise = || Planted::pure_noise(sample, Noise::Iid, Key::new(0));

        let started = Instant::now();
        let mut tensor =
            Tensor::load(noise(), &Storage { precision, ..Storage::default() }, &Alone)?;
        let first_draw = started.elapsed().as_secs_f64() / size;
        let later_draw = fastest(|| tensor.reload(noise()))? / size;

        let timed = vectors.clamp(1, TIMED_VECTORS);
        let (mut block, mut images) = (Vectors::new(n), Vectors::new(n));
        block.reset(n, timed);
        block.as_flat_mut().fill(1.0);
        let pass = fastest(|| tensor.apply(&block, &mut images))?;
        Ok(Self {
            first_draw,
            later_draw,
            contraction: pass / size * vectors as f64 / timed as f64,
        })
    }
}

/// Gives the speed of one core on the dense trials of a design, timed once for each octave of size.
pub(crate) fn core_speeds() -> Result<impl FnMut(&Design, Shape) -> Timed<studies::Speed>> {
    let core = rayon::ThreadPoolBuilder::new().num_threads(1).build().map_err(Error::failure)?;
    let mut known = HashMap::new();
    Ok(move |design: &Design, shape| {
        let (precision, runs) = (design.precision, design.runs());
        let octave = folded_bytes(shape, precision).min(SAMPLE_BYTES).ilog2();
        let speed = match known.entry((octave, shape.order(), precision.bytes(), runs)) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                entry.insert(core.install(|| Speed::measure(shape, precision, runs))?)
            }
        };
        let bytes = precision.bytes() as f64;
        let (draw, step) = (bytes * speed.later_draw, bytes * speed.contraction / runs as f64);
        Ok(studies::Speed { draw, step })
    })
}

fn folded_bytes(shape: Shape, precision: Precision) -> u64 {
    (shape.n() * shape.stride() * precision.bytes()) as u64
}

/// The seconds of `work`; of the fastest of several tries, if one is too short to trust.
fn fastest(mut work: impl FnMut() -> Timed<()>) -> Timed<f64> {
    let (first, mut least) = (Instant::now(), Duration::MAX);
    loop {
        let started = Instant::now();
        work()?;
        least = least.min(started.elapsed());
        if first.elapsed() >= LEAST_TIMING {
            return Ok(least.as_secs_f64());
        }
    }
}
