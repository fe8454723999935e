//! What a run would need, said before it is queued.

mod speed;

use rayon::ThreadPoolBuilder;
use serde::Serialize;
use tensor_core::{EntrySource, Layout, Precision, Shape};

use self::speed::{Scattered, Speed, dense_speeds};
use super::context::{Context, Resources, size};
use crate::error::{Error, Result};

/// The bytes per second that a rank is taken to read or write. A login node cannot measure this.
const DISK_RATE: f64 = 1e9;

/// What a run needs, at the speed that this machine shows on a small part of it.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Plan {
    /// The most memory of a rank.
    pub bytes_per_rank: u64,
    /// The fewest ranks on which nothing is streamed.
    pub ranks_needed: usize,
    /// The time.
    pub seconds: f64,
    /// What that assumes, in words that can follow "about 3 s, ".
    pub assumption: String,
    /// The ranks that it is for.
    pub ranks: usize,
    /// For one stored tensor, the seconds of loading it and of each pass.
    #[serde(skip)]
    pub parts: Option<[f64; 2]>,
}

/// The ranks that a plan is for, and the threads of each that can run at once.
pub(crate) struct Planned {
    pub ranks: usize,
    pub cores: usize,
}

impl Planned {
    /// Those at hand, or some `other` ranks, which have a CPU for each thread.
    pub(crate) fn new(context: &Context, other: Option<usize>) -> Self {
        let Resources { ranks, threads, .. } = context.resources;
        let cores = if other.is_some() { threads } else { threads.min(context.cpus) };
        Self { ranks: other.unwrap_or(ranks), cores }
    }
}

impl Plan {
    /// Collective: plans so many `passes`, each on so many `vectors`, over a tensor that is drawn or
    /// else has so many `file_bytes`.
    pub(crate) fn of_passes(
        context: &Context,
        ranks: Option<usize>,
        (shape, precision): (Shape, Precision),
        file_bytes: Option<u64>,
        [passes, vectors]: [usize; 2],
    ) -> Result<Self> {
        let ranks = Planned::new(context, ranks).ranks;
        let layout = Layout::plan(shape, &context.storage(precision), ranks)?;
        let speed = context.agree(Speed::measure(shape, precision, vectors))?;
        let streamed = layout.streamed_rows as u64 * layout.row_bytes;
        let owned = (layout.resident_rows as u64 * layout.row_bytes + streamed) as f64;

        let contraction = owned * speed.contraction;
        let (loading, pass) = match file_bytes {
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
        let mut assumption = format!("for loading and {passes} passes");
        if streamed > 0 {
            assumption += &format!(" that stream {} per rank", size(streamed));
        }
        if file_bytes.is_some() {
            assumption += &format!(", if each rank reads {}/s", size(DISK_RATE as u64));
        }
        Ok(Self {
            bytes_per_rank: layout.bytes_per_rank,
            ranks_needed: layout.ranks_to_hold_all,
            seconds: loading + passes as f64 * pass,
            assumption,
            ranks,
            parts: Some([loading, pass]),
        })
    }

    /// Collective: the same for a `list` that is stored as one, in work that holds so many vectors.
    pub(crate) fn of_sparse_passes(
        context: &Context,
        ranks: Option<usize>,
        (list, held): (&dyn EntrySource, usize),
        file_bytes: u64,
        [passes, vectors]: [usize; 2],
    ) -> Result<Self> {
        let ranks = Planned::new(context, ranks).ranks;
        let layout = Layout::plan_sparse(list, &context.storage(Precision::F64), ranks, held)?;
        let [loading, step] = context.agree(Scattered::time(list.shape(), vectors))?;
        // Every rank reads the whole list.
        let loading = file_bytes as f64 / DISK_RATE + list.terms() as f64 * loading;
        let pass = (list.terms() as f64 / ranks as f64 + list.shape().n() as f64) * step;
        Ok(Self {
            bytes_per_rank: layout.bytes_per_rank,
            ranks_needed: layout.ranks_to_hold_all,
            seconds: loading + passes as f64 * pass,
            assumption: format!("for loading and {passes} passes over the listed cells"),
            ranks,
            parts: Some([loading, pass]),
        })
    }

    /// Collective: plans some `trials`.
    pub(crate) fn of_trials(
        trials: &studies::Plan,
        context: &Context,
        ranks: Option<usize>,
    ) -> Result<Self> {
        let Planned { ranks, cores } = Planned::new(context, ranks);
        let Resources { memory_limit, threads, .. } = context.resources;
        let needs = trials.needs(memory_limit, ranks, threads)?;
        let mut assumption = format!("for {} trials", trials.trials());
        if needs.groups < ranks {
            assumption += &format!(", the largest of them {} at a time", needs.groups);
        }
        let core = context
            .agree(ThreadPoolBuilder::new().num_threads(1).build().map_err(Error::failure))?;
        let seconds = core.install(|| trials.seconds(memory_limit, ranks, cores, dense_speeds()));
        let seconds = context.agree(seconds)?;
        let (bytes_per_rank, ranks_needed) = (needs.bytes_per_rank, needs.ranks_to_hold_all);
        Ok(Self { bytes_per_rank, ranks_needed, seconds, assumption, ranks, parts: None })
    }
}
