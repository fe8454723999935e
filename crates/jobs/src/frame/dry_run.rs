//! What a run would need, said before it is queued.

use std::{
    collections::{HashMap, hash_map::Entry},
    time::{Duration, Instant},
};

use rand::RngExt;
use serde::Serialize;
use spiked_model::{Key, Noise, Planted};
use tensor_core::{
    Alone, EntrySource, Layout, Operator, Precision, Purpose, Shape, SparseTensor, Storage,
    Structure, Tensor, Vectors,
};

use super::context::{Context, Resources, size};
use crate::error::{Error, Result};

/// The tensor that is timed has at most this size: past the cache, yet drawn in a moment.
const SAMPLE_BYTES: u64 = 128_000_000;
/// From here on a pass is bound by arithmetic, and each further vector costs the same.
const TIMED_VECTORS: usize = 64;
/// The bytes per second that a rank is taken to read or write. A login node cannot measure this.
const DISK_RATE: f64 = 1e9;
/// Shorter work is timed again, as its first try mostly warms the caches.
const LEAST_TIMING: Duration = Duration::from_millis(5);

type Timed<T> = Result<T, tensor_core::Error>;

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
        let speeds = context.agree(core_speeds())?;
        let seconds = context.agree(trials.seconds(memory_limit, ranks, cores, speeds))?;
        let (bytes_per_rank, ranks_needed) = (needs.bytes_per_rank, needs.ranks_to_hold_all);
        Ok(Self { bytes_per_rank, ranks_needed, seconds, assumption, ranks, parts: None })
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
        let (n, bytes) = (sample.n(), folded_bytes(sample, precision) as f64);
        let noise = || Planted::pure_noise(sample, Noise::Iid, Key::new(0));

        let started = Instant::now();
        let mut tensor =
            Tensor::load(noise(), &Storage { precision, ..Storage::default() }, &Alone)?;
        let first_draw = started.elapsed().as_secs_f64() / bytes;
        let later_draw = fastest(|| tensor.reload(noise()))? / bytes;

        let timed = vectors.clamp(1, TIMED_VECTORS);
        let (mut block, mut images) = (Vectors::new(n), Vectors::new(n));
        block.reset(n, timed);
        block.as_flat_mut().fill(1.0);
        let pass = fastest(|| tensor.apply(&block, &mut images))?;
        Ok(Self {
            first_draw,
            later_draw,
            contraction: pass / bytes * vectors as f64 / timed as f64,
        })
    }
}

/// A list of random cells, on which the sparse storage is timed.
struct Scattered(Shape);

impl Scattered {
    const TERMS: u64 = 1 << 20;

    /// The seconds for each term of a list of this `shape`: of loading it, and of a step on so many `vectors`.
    fn time(shape: Shape, vectors: usize) -> Timed<[f64; 2]> {
        let (n, timed) = (shape.n().min(Self::TERMS as usize / 4), vectors.clamp(1, 8));
        let list = Self(Shape::new(n, shape.order())?);
        let mut tensor = SparseTensor::from_entries(&list, &Storage::default(), &Alone, 0)?;
        let (block, mut images) = (Vectors::from_flat(n, vec![1.0; n * timed]), Vectors::new(n));
        let pass = fastest(|| tensor.apply(&block, &mut images))? * vectors as f64 / timed as f64;
        Ok([tensor.timings().loading, pass].map(|seconds| seconds / Self::TERMS as f64))
    }
}

impl EntrySource for Scattered {
    fn shape(&self) -> Shape {
        self.0
    }

    fn structure(&self) -> Structure {
        Structure::INDEPENDENT
    }

    fn terms(&self) -> u64 {
        Self::TERMS
    }

    fn visit(&self, add: &mut dyn FnMut(usize, &[u32], f64)) -> Timed<()> {
        let (mut random, mut cell) =
            (Key::new(0).stream(Purpose::Noise, 0), vec![0; self.0.order()]);
        for _ in 0..Self::TERMS {
            cell.fill_with(|| random.random_range(0..self.0.n() as u32));
            cell[1..].sort_unstable();
            add(cell[0] as usize, &cell[1..], 1.0);
        }
        Ok(())
    }
}

/// Gives the speed of one core on dense trials of so many runs, timed once for each octave of size.
fn core_speeds() -> Result<impl FnMut(Shape, Precision, usize) -> Timed<studies::Speed>> {
    let core = rayon::ThreadPoolBuilder::new().num_threads(1).build().map_err(Error::failure)?;
    let mut known = HashMap::new();
    Ok(move |shape, precision: Precision, runs| {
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
