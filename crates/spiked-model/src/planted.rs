//! The dense model: a tensor that is drawn, in folded form, wherever its rows are needed.

mod cells;
mod noise;

use std::ops::Range;

use rayon::prelude::*;
use tensor_core::{
    ColumnRun, Columns, Element, Entries, Error, Instructions, RowSource, Shape, Structure,
    Vectors, add_scaled, largest_magnitude, normalize,
};

use self::noise::Field;
pub use self::noise::Noise;
use crate::{Key, ModelError, NoiseLaw};

/// Rows are drawn in tiles of this many columns, whose tables stay in the first-level cache.
const TILE_COLUMNS: usize = 1024;
/// The rows of a tile: enough to make the cost of its tables vanish.
const TILE_ROWS: usize = 32;

/// X = Σ βⱼ vⱼ^⊗k + Z. The key alone fixes Z, whichever rows are drawn, by whichever thread.
#[derive(Debug, Clone)]
pub struct Planted {
    shape: Shape,
    strengths: Vec<f64>,
    spikes: Vectors,
    key: Key,
    field: Field,
    columns: Columns,
}

impl Planted {
    /// Plants `spikes`, which are scaled to unit length and need not be orthogonal.
    /// With none, the tensor is pure noise.
    pub fn new(
        shape: Shape,
        strengths: Vec<f64>,
        mut spikes: Vectors,
        noise: Noise,
        key: Key,
    ) -> Result<Self, ModelError> {
        let n = shape.foldable().map_err(|_| ModelError::TooLarge(shape))?.n();
        if spikes.count() != strengths.len() {
            return Err(ModelError::Count { spikes: spikes.count(), strengths: strengths.len() });
        }
        if !spikes.is_empty() && spikes.dim() != n {
            return Err(ModelError::Length { n, found: spikes.dim() });
        }
        if let Some(&strength) = strengths.iter().find(|strength| !strength.is_finite()) {
            return Err(ModelError::Strength(strength));
        }
        if let Some(spike) = spikes.iter_mut().position(|spike| !normalize(spike).is_normal()) {
            return Err(ModelError::Direction(spike));
        }
        let (field, columns) = (Field::new(n, noise, key), Columns::new(shape));
        Ok(Self { shape, strengths, spikes, key, field, columns })
    }

    /// The tensor with no spike.
    ///
    /// # Panics
    /// If the shape is not [`foldable`](Shape::foldable).
    pub fn pure_noise(shape: Shape, noise: Noise, key: Key) -> Self {
        Self::new(shape, Vec::new(), Vectors::new(shape.n()), noise, key).expect("a foldable shape")
    }

    /// The same spikes, in noise whose entries have this `law`. Those of [`Noise::Symmetric`] have
    /// it too, each with the variance that the mean over its orderings would have.
    pub fn with_noise_law(mut self, law: NoiseLaw) -> Result<Self, ModelError> {
        self.field.set_law(law.checked()?);
        Ok(self)
    }

    /// This very tensor, averaged over the orderings of its modes. Gaussian [`Noise::Symmetric`] has
    /// the same law, and is k times faster.
    pub fn symmetrized(mut self) -> Self {
        self.field.symmetrize();
        self
    }

    /// The strengths βⱼ.
    pub fn strengths(&self) -> &[f64] {
        &self.strengths
    }

    /// The unit spikes vⱼ.
    pub fn spikes(&self) -> &Vectors {
        &self.spikes
    }

    /// The law of the noise, which is symmetric once the tensor is [`symmetrized`](Self::symmetrized).
    pub fn noise(&self) -> Noise {
        self.field.noise()
    }

    /// The law of the noise's entries, before any symmetrising.
    pub fn noise_law(&self) -> NoiseLaw {
        self.field.law()
    }

    /// Draws some columns of some rows.
    #[inline(always)]
    fn draw_tile<T: Element>(
        &self,
        first_row: usize,
        first_column: usize,
        scale: f64,
        out: &mut [&mut [T]],
    ) {
        let mut values = vec![0.0; out[0].len()];
        let tables = Tables::new(self, first_column..first_column + values.len(), scale);
        for (row, out) in (first_row..).zip(out) {
            self.field.draw(row, &tables.runs, &tables.labels, &mut values);
            values.iter_mut().zip(&tables.deviations).for_each(|(value, sd)| *value *= sd);
            for (spike, signal) in self.spikes.iter().zip(tables.signals.iter()) {
                add_scaled(&mut values, spike[row], signal);
            }
            out.iter_mut().zip(&values).for_each(|(out, &value)| *out = T::from_f64(value));
        }
    }
}

impl RowSource for Planted {
    const REGENERATES: bool = true;

    fn shape(&self) -> Shape {
        self.shape
    }

    fn structure(&self) -> Structure {
        self.field.structure(self.shape.order())
    }

    fn fill<T: Element>(
        &self,
        rows: Range<usize>,
        scale: f64,
        out: &mut [T],
    ) -> Result<f64, Error> {
        self.draw_entries(rows, scale, out.into())
    }
}

impl Planted {
    #[inline(never)]
    fn draw_entries(&self, rows: Range<usize>, scale: f64, out: Entries) -> Result<f64, Error> {
        match out {
            Entries::F64(out) => self.draw_rows(rows, scale, out),
            Entries::F32(out) => self.draw_rows(rows, scale, out),
        }
    }

    fn draw_rows<T: Element>(
        &self,
        rows: Range<usize>,
        scale: f64,
        out: &mut [T],
    ) -> Result<f64, Error> {
        let (stride, columns) = (self.shape.stride(), self.shape.columns());
        let bands = out[..rows.len() * stride].par_chunks_mut(TILE_ROWS * stride);
        bands.enumerate().for_each(|(band, out)| {
            let mut tiles: Vec<Vec<&mut [T]>> = Vec::new();
            tiles.resize_with(columns.div_ceil(TILE_COLUMNS), Vec::new);
            for row in out.chunks_mut(stride) {
                let pieces = row[..columns].chunks_mut(TILE_COLUMNS);
                tiles.iter_mut().zip(pieces).for_each(|(tile, piece)| tile.push(piece));
            }
            tiles.par_iter_mut().enumerate().for_each(|(number, tile)| {
                let (first_row, first_column) =
                    (rows.start + band * TILE_ROWS, number * TILE_COLUMNS);
                Instructions::best().run(
                    #[inline(always)]
                    || self.draw_tile(first_row, first_column, scale, tile),
                );
            });
        });
        let peak = |spike| largest_magnitude(spike).powi(self.shape.order() as i32);
        let signals = (self.strengths.iter().zip(self.spikes.iter()))
            .map(|(strength, spike)| strength.abs() * peak(spike));
        Ok(signals.fold((self.shape.n() as f64).sqrt().recip(), f64::max))
    }
}

/// What all rows share in a range of columns.
struct Tables {
    runs: Vec<ColumnRun>,
    labels: Vec<u64>,
    /// The standard deviation of a sum of i.i.d. noise over each column's orderings.
    deviations: Vec<f64>,
    /// For each spike, the fold of β v^⊗(k-1).
    signals: Vectors,
}

impl Tables {
    #[inline(always)]
    fn new(model: &Planted, columns: Range<usize>, scale: f64) -> Self {
        let runs: Vec<ColumnRun> = model.columns.runs(columns.clone()).collect();
        let mut labels = vec![0; columns.len()];
        let mut orderings = vec![0.0; columns.len()];
        model.columns.fill_orderings(columns.start, &mut orderings);
        let mut signals = Vectors::zeros(columns.len(), model.strengths.len());
        let unit = scale / (model.shape.n() as f64).sqrt();
        for run in &runs {
            let place = run.columns.start - columns.start..run.columns.end - columns.start;
            model.field.label_run(run, &mut labels[place.clone()]);
            // Within a run, only the first tuple can have another count.
            let (first, others) = (orderings[place.start], orderings[place.end - 1]);
            for (j, spike) in model.spikes.iter().enumerate() {
                let shared =
                    run.prefix.iter().fold(model.strengths[j] * scale, |x, &i| x * spike[i]);
                let (signal, lasts) = (&mut signals[j][place.clone()], &spike[run.tails.clone()]);
                add_scaled(signal, shared * others, lasts);
                signal[0] = shared * first * lasts[0];
            }
        }
        let deviations = orderings.into_iter().map(|count| unit * count.sqrt()).collect();
        Self { runs, labels, deviations, signals }
    }
}
