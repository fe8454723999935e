//! The full tensor behind the folded rows of the dense model.

use std::convert::Infallible;

use rand_distr::{Distribution, StandardNormal};
use tensor_core::{Folding, RowSource};

use super::{Noise, Planted, noise::sorted};
use crate::{NoiseLaw, Purpose};

/// The cells that are handed over at once: 512 kB makes the cost of a write call vanish.
const CHUNK: usize = 1 << 16;

/// How the cells of a column come to differ.
enum Spread<N, C> {
    /// They do not.
    None,
    /// By these numbers, one for each cell.
    Normal(N),
    /// Each is drawn by itself, from the number of its column.
    Cells(C),
}

impl Planted {
    /// Gives `sink` the n^(k-1) cells of the slab X[row, …], in C order and in bounded chunks.
    /// They fold back to the model's row, up to rounding; symmetric noise is symmetric to the bit.
    ///
    /// The working memory is that of a few folded rows.
    pub fn unfold<E>(
        &self,
        row: usize,
        mut sink: impl FnMut(&[f64]) -> Result<(), E>,
    ) -> Result<(), E> {
        let (n, degree) = (self.shape().n(), self.shape().order() - 1);
        let folding = Folding::new(n, degree);
        let (shared, mut spread) = match (self.noise(), self.noise_law()) {
            (Noise::Symmetric, _) => (self.symmetric_row(row), Spread::None),
            (_, NoiseLaw::Gaussian) => {
                (self.centred_row(row, &folding), Spread::Normal(self.spread(row)))
            }
            _ => {
                let numbers = (0..self.columns.count()).map(|column| column as f64).collect();
                (numbers, Spread::Cells(self.column_cells(row)))
            }
        };
        let mut levels: Vec<_> = (1..degree).map(|d| vec![0.0; folding.count(d)]).collect();
        let mut chunk = Vec::new();
        let mut flush = |chunk: &mut Vec<f64>| {
            match &mut spread {
                Spread::None => {}
                Spread::Normal(normals) => {
                    chunk.iter_mut().zip(normals).for_each(|(cell, own)| *cell += own);
                }
                Spread::Cells(next) => chunk.iter_mut().for_each(|x| *x = next(*x as usize)),
            }
            sink(chunk).map(|()| chunk.clear())
        };
        visit_lines(&folding, &shared, &mut levels, &mut |line| {
            if chunk.len() >= CHUNK {
                flush(&mut chunk)?;
            }
            chunk.extend_from_slice(line);
            Ok(())
        })?;
        flush(&mut chunk)
    }

    /// Independent N(0, 1/n) numbers for the cells of a slab. Their deviations from the mean of
    /// their column are independent of that mean, so with the model's mean they are i.i.d. again.
    fn spread(&self, row: usize) -> impl Iterator<Item = f64> {
        let deviation = (self.shape().n() as f64).sqrt().recip();
        let stream = self.key.stream(Purpose::Spread, row as u64);
        StandardNormal.sample_iter(stream).map(move |z: f64| deviation * z)
    }

    /// For each column, the mean of the model's cells less the mean of their spread.
    fn centred_row(&self, row: usize, folding: &Folding) -> Vec<f64> {
        let shape = self.shape();
        let mut sums = vec![0.0; shape.stride()];
        self.fill(row..row + 1, 1.0, &mut sums).expect("drawing cannot fail");
        let mut spread = self.spread(row);
        let draw = |cells: &mut [f64]| {
            cells.iter_mut().zip(&mut spread).for_each(|(cell, own)| *cell = own);
            Ok::<_, Infallible>(())
        };
        let mut other = vec![0.0; shape.columns()];
        let Ok(()) = folding.fold(shape.order() - 1, 1, draw, &mut other);
        sums.truncate(shape.columns());
        sums.iter_mut().zip(&other).for_each(|(sum, spread)| *sum -= spread);
        self.columns.fill_orderings(0, &mut other);
        sums.iter_mut().zip(&other).for_each(|(sum, orderings)| *sum /= orderings);
        sums
    }

    /// Gives, for the number of a column, the next of its cells in `row`.
    fn column_cells(&self, row: usize) -> impl FnMut(usize) -> f64 {
        let deviation = (self.shape().n() as f64).sqrt().recip();
        let mut columns = Vec::with_capacity(self.columns.count());
        for run in self.columns.runs(0..self.columns.count()) {
            columns.extend(run.tails.map(|last| {
                let tuple = sorted(&run.prefix, last);
                (self.signal(&sorted(&tuple, row)), self.field.cell_label(row, &tuple), 0)
            }));
        }
        move |column| {
            let (signal, label, drawn) = &mut columns[column];
            *drawn += 1;
            *signal + deviation * self.field.cell(*label, *drawn - 1)
        }
    }

    /// The sum of the spikes in one cell.
    fn signal(&self, indices: &[usize]) -> f64 {
        let terms = self.strengths().iter().zip(self.spikes().iter());
        terms.map(|(&strength, spike)| indices.iter().fold(strength, |x, &j| x * spike[j])).sum()
    }

    /// For each column, the value of its cells, computed from their sorted indices alone.
    fn symmetric_row(&self, row: usize) -> Vec<f64> {
        let deviation = (self.shape().n() as f64).sqrt().recip();
        let cell = |indices: &[usize]| {
            self.signal(indices) + deviation * self.field.symmetric_entry(indices)
        };
        let mut values = Vec::with_capacity(self.columns.count());
        for run in self.columns.runs(0..self.columns.count()) {
            let shared = sorted(&run.prefix, row);
            values.extend(run.tails.map(|last| cell(&sorted(&shared, last))));
        }
        values
    }
}

/// Visits, in C order, the lines of the symmetric array whose sorted tuples hold `values`.
fn visit_lines<E>(
    folding: &Folding,
    values: &[f64],
    levels: &mut [Vec<f64>],
    visit: &mut impl FnMut(&[f64]) -> Result<(), E>,
) -> Result<(), E> {
    let degree = levels.len() + 1;
    let Some((level, below)) = levels.split_last_mut() else { return visit(values) };
    (0..folding.count(1)).try_for_each(|index| {
        folding.extract(degree, index, values, level);
        visit_lines(folding, level, below, visit)
    })
}
