//! The trace start, also called the homotopy start: X contracted with the identity in pairs of modes.
//!
//! A spike β v^⊗k leaves β v in the trace for odd k, and β v vᵀ for even k, where the start is the
//! top eigenvector. Only the cells whose last indices come in equal pairs enter it.

use itertools::Itertools;
use tensor_core::{
    Data, Error, Indices, Missing, Operator, Spikes, Vectors, dot, normalize, orderings,
};

use crate::{Deflated, Run};

/// The cells that are read in one pass: with their indices, about 32 MB.
const BATCH: usize = 1 << 19;
/// The step after one with this residual is as near to the spike as the eigenvector is, to 1%.
const TOLERANCE: f64 = 0.05;

/// The most products with a trace that [`follow_trace`] takes, for a tensor of this `order` and side.
///
/// A random guess has the overlap n^(-1/2), and the iteration needs n^(-1/4). A spike that stands
/// 30% above the noise of the trace gains that much in ln n steps.
pub fn trace_steps(order: usize, n: u64) -> usize {
    if order % 2 == 1 { 1 } else { 5 + (n as f64).ln().ceil() as usize }
}

/// Turns the random unit vector `guess` into the start that a `trace` gives: an operator of order 1
/// or 2 in `n` dimensions. A trace of zero leaves it as it is.
pub fn follow_trace(trace: &mut impl Operator, n: u64, guess: &mut Vec<f64>) -> Result<(), Error> {
    let (mut vectors, mut images) = (Vectors::default(), Vectors::default());
    let mut run = Run { vector: std::mem::take(guess), ..Run::default() };
    for _ in 0..trace_steps(trace.order(), n) {
        vectors.reset(run.vector.len(), 0);
        vectors.push(&run.vector);
        trace.apply(&vectors, &mut images)?;
        if !run.measure(&images[0]).is_normal() {
            break;
        }
        run.vector.copy_from_slice(&images[0]);
        normalize(&mut run.vector);
        if run.residual < TOLERANCE {
            break;
        }
    }
    *guess = run.vector;
    Ok(())
}

/// The start from the trace of what `spikes` leave of `data`; see [`follow_trace`]. `before_pass` is
/// called before each pass over `data`, and its error ends the work.
pub fn trace_start(
    data: &mut dyn Data,
    spikes: &Spikes,
    guess: &[f64],
    mut before_pass: impl FnMut(&mut dyn Data) -> Result<(), Error>,
) -> Result<Vec<f64>, Error> {
    let (mut start, n, missing) = (guess.to_vec(), guess.len() as u64, Missing::None);
    if data.order() == 2 {
        let operator = &mut Matrix { data, before_pass };
        follow_trace(&mut Deflated { operator, spikes, missing }, n, &mut start)?;
    } else if data.info().listed.is_some() {
        before_pass(data)?;
        let operator = &mut ListedTrace::read(data)?;
        follow_trace(&mut Deflated { operator, spikes, missing }, n, &mut start)?;
    } else {
        let operator = &mut Trace::read(data, &mut before_pass)?;
        follow_trace(&mut Deflated { operator, spikes, missing }, n, &mut start)?;
    }
    Ok(start)
}

/// A matrix, which is its own trace.
struct Matrix<'a, F> {
    data: &'a mut dyn Data,
    before_pass: F,
}

impl<F: FnMut(&mut dyn Data) -> Result<(), Error>> Operator for Matrix<'_, F> {
    fn order(&self) -> usize {
        2
    }

    fn apply(&mut self, vectors: &Vectors, images: &mut Vectors) -> Result<(), Error> {
        (self.before_pass)(self.data)?;
        self.data.apply(vectors, images)
    }
}

/// The trace of a tensor that lists its entries: the row, any column and the value of each term.
struct ListedTrace {
    order: usize,
    terms: Vec<(usize, Option<usize>, f64)>,
}

impl ListedTrace {
    fn read(data: &mut dyn Data) -> Result<Self, Error> {
        let unpaired = |cell: &[usize]| -> Indices {
            let runs = cell[1..].chunk_by(|a, b| a == b);
            runs.filter(|run| run.len() % 2 == 1).map(|run| run[0]).collect()
        };
        let cells = data.listed_cells(&|cell| unpaired(cell).len() < 2);
        let term = |(cell, mean): (&[usize], f64)| {
            let runs = cell[1..].chunk_by(|a, b| a == b);
            let pairs: Indices = runs.flat_map(|run| &run[..run.len() / 2]).copied().collect();
            (cell[0], unpaired(cell).pop(), mean * orderings(&pairs) as f64)
        };
        let terms = cells.chunks(data.order()).zip(data.cells(&cells)?).map(term).collect();
        Ok(Self { order: 2 - data.order() % 2, terms })
    }
}

impl Operator for ListedTrace {
    fn order(&self) -> usize {
        self.order
    }

    fn apply(&mut self, vectors: &Vectors, images: &mut Vectors) -> Result<(), Error> {
        images.reset(vectors.dim(), vectors.count());
        for (u, image) in vectors.iter().zip(images.iter_mut()) {
            for &(row, column, value) in &self.terms {
                image[row] += value * column.map_or(1.0, |column| u[column]);
            }
        }
        Ok(())
    }
}

/// The n rows of a trace, each of one entry or of n.
struct Trace(Vectors);

impl Trace {
    fn read(
        data: &mut dyn Data,
        before_pass: &mut impl FnMut(&mut dyn Data) -> Result<(), Error>,
    ) -> Result<Self, Error> {
        let (n, order) = (data.info().shape.n(), data.order());
        let (pairs, width) = ((order - 1) / 2, if order % 2 == 1 { 1 } else { n });
        let paired: Vec<Vec<usize>> = (0..n).combinations_with_replacement(pairs).collect();
        let weights: Vec<f64> = paired.iter().map(|tuple| orderings(tuple) as f64).collect();
        let (mut trace, mut indices) = (Vectors::zeros(width, n), Vec::new());
        let batch = (BATCH / paired.len()).max(1);
        for (number, entries) in trace.as_flat_mut().chunks_mut(batch).enumerate() {
            indices.clear();
            for entry in (number * batch..).take(entries.len()) {
                let free = &[entry / width, entry % width][..order - 2 * pairs];
                for tuple in &paired {
                    indices.extend(free.iter().chain(tuple).chain(tuple));
                }
            }
            before_pass(data)?;
            for (entry, cells) in
                entries.iter_mut().zip(data.cells(&indices)?.chunks(weights.len()))
            {
                *entry = dot(cells, &weights);
            }
        }
        Ok(Self(trace))
    }
}

impl Operator for Trace {
    fn order(&self) -> usize {
        if self.0.dim() == 1 { 1 } else { 2 }
    }

    fn apply(&mut self, vectors: &Vectors, images: &mut Vectors) -> Result<(), Error> {
        let image = |u| -> Vec<f64> {
            self.0.iter().map(|row| if let [entry] = row { *entry } else { dot(row, u) }).collect()
        };
        *images = Vectors::from_rows(self.0.count(), vectors.iter().map(image));
        Ok(())
    }
}
