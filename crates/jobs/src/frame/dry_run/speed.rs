//! The speed of this machine, from a short timing on a small tensor.

use std::{
    collections::{HashMap, hash_map::Entry},
    time::{Duration, Instant},
};

use rand::RngExt;
use spiked_model::{Key, Noise, Planted};
use tensor_core::{
    Alone, EntrySource, Operator, Precision, Purpose, Shape, SparseTensor, Storage, Structure,
    Tensor, Vectors,
};

/// The tensor that is timed has at most this size: past the cache, yet drawn in a moment.
const SAMPLE_BYTES: u64 = 128_000_000;
/// From here on a pass is bound by arithmetic, and each further vector costs the same.
const TIMED_VECTORS: usize = 64;
/// Shorter work is timed again, as its first try mostly warms the caches.
const LEAST_TIMING: Duration = Duration::from_millis(5);

type Timed<T> = Result<T, tensor_core::Error>;

/// Seconds per byte of a folded tensor.
pub(super) struct Speed {
    /// Into fresh pages.
    pub first_draw: f64,
    pub later_draw: f64,
    pub contraction: f64,
}

impl Speed {
    /// On the threads of the current pool, with passes over so many `vectors`.
    pub(super) fn measure(shape: Shape, precision: Precision, vectors: usize) -> Timed<Self> {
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
pub(super) struct Scattered(Shape);

impl Scattered {
    const TERMS: u64 = 1 << 20;

    /// The seconds for each term of a list of this `shape`: of loading it, and of a step on so many `vectors`.
    pub(super) fn time(shape: Shape, vectors: usize) -> Timed<[f64; 2]> {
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

/// Gives the speed of the current pool on dense trials of so many runs, timed once for each octave
/// of size.
pub(super) fn dense_speeds() -> impl FnMut(Shape, Precision, usize) -> Timed<studies::Speed> {
    let mut known = HashMap::new();
    move |shape, precision: Precision, runs| {
        let octave = folded_bytes(shape, precision).min(SAMPLE_BYTES).ilog2();
        let speed = match known.entry((octave, shape.order(), precision.bytes(), runs)) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(Speed::measure(shape, precision, runs)?),
        };
        let bytes = precision.bytes() as f64;
        let (draw, step) = (bytes * speed.later_draw, bytes * speed.contraction / runs as f64);
        Ok(studies::Speed { draw, step })
    }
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
