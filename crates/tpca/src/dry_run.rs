//! `--dry-run`: what a run would need, said before it is queued.

use std::time::Instant;

use serde::Serialize;
use serde_json::json;
use spiked_model::{Key, Noise, Planted};
use tensor_core::{Alone, Layout, Operator, Shape, Storage, Tensor, Vectors};

use crate::{
    context::Context,
    error::Result,
    text::{bytes, count, plural, seconds},
};

/// The tensor that is timed has at most this size: past the cache, yet drawn in a moment.
const SAMPLE_BYTES: u64 = 128_000_000;
/// From here on a pass is bound by arithmetic, and each further vector costs the same.
const TIMED_VECTORS: usize = 64;
/// The bytes per second that a rank is taken to read or write. A login node cannot measure this.
const DISK_RATE: f64 = 1e9;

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
        let speed = context.agree(Speed::measure(shape, storage, work.vectors))?;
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
    fn measure(shape: Shape, storage: &Storage, vectors: usize) -> Result<Self> {
        let size = |shape: Shape| (shape.n() * shape.stride() * storage.precision.bytes()) as u64;
        let mut sample = shape;
        while size(sample) > SAMPLE_BYTES {
            sample = Shape::new(sample.n() * 15 / 16, shape.order())?;
        }
        let n = sample.n();
        let noise = || Planted::pure_noise(sample, Noise::Iid, Key::new(0));
        let per_byte = |started: Instant| started.elapsed().as_secs_f64() / size(sample) as f64;

        let started = Instant::now();
        let unlimited = Storage { memory_limit: None, ..storage.clone() };
        let mut tensor = Tensor::load(noise(), &unlimited, &Alone)?;
        let first_draw = per_byte(started);

        let started = Instant::now();
        tensor.reload(noise())?;
        let later_draw = per_byte(started);

        let timed = vectors.clamp(1, TIMED_VECTORS);
        let (mut block, mut images) = (Vectors::new(n), Vectors::new(n));
        block.reset(n, timed);
        block.as_flat_mut().fill(1.0);
        let started = Instant::now();
        tensor.apply(&block, &mut images)?;
        let contraction = per_byte(started) * vectors as f64 / timed as f64;
        Ok(Self { first_draw, later_draw, contraction })
    }
}
