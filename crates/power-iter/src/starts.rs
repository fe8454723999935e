//! Starts from the data: the top eigenvectors of an unfolding's Gram matrix, or its [`trace`].
//!
//! They find a spike from β ≈ n^((k-2)/4) on, where a random start needs n^((k-2)/2).

mod lanczos;
mod trace;

use tensor_core::{
    Data, Error, Missing, Operator, Residual, Rest, Shape, Spikes, Vectors, dot, largest_magnitude,
};

use self::lanczos::{Lanczos, Ritz};
pub use self::trace::{follow_trace, trace_start, trace_steps};
use crate::Deflated;

/// A Ritz value this far above the edge of the noise is no fluctuation of that edge.
const OUTLIER: f64 = 1.25;
/// A start needs only a fair overlap with its spike: the iteration does the rest.
const START_TOLERANCE: f64 = 0.1;
/// This tells apart spikes of nearly one strength, and those of which the guess held little, in up to twice
/// the usual steps. A step costs far less than the further round that it saves.
const SEPARATING_TOLERANCE: f64 = 1e-3;
/// A matrix's eigenvectors are its limits, and Lanczos reaches them sooner than the iteration does.
const MATRIX_TOLERANCE: f64 = 1e-10;
/// How many times the usual steps a matrix may take to get there.
const MATRIX_PATIENCE: usize = 4;
/// The edge of a semicircle over the median size of its eigenvalues is 2.5; the rest allows for the
/// error of that median.
const EDGE_OVER_MEDIAN: f64 = 4.0;

/// What an unfolding shows of a tensor.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Spectrum {
    /// The strength at which a spike begins to show above the noise.
    pub threshold: f64,
    /// The strength of a spike that would give the top eigenvalue, or 0 if noise would.
    pub strongest: f64,
}

/// What some spikes leave of a tensor.
#[derive(Debug, Clone, Copy)]
pub struct Remainder<'a> {
    /// The spikes that are taken out, and the cells that the tensor lacks.
    pub rest: Rest<'a>,
    /// What [`Data::residual`] gives for those.
    pub residual: &'a Residual,
    /// Whether its noise is symmetric.
    pub symmetric: bool,
}

/// Finds the outer eigenvectors of an unfolding of `remainder` from the random vector `guess`, where so
/// many spikes may be `wanted`. `before_pass` is called before each pass over `data`, and its error ends the work.
pub fn unfold(
    data: &mut dyn Data,
    remainder: &Remainder<'_>,
    (guess, wanted): (&[f64], usize),
    mut before_pass: impl FnMut(&mut dyn Data) -> Result<(), Error>,
) -> Result<Unfolding, Error> {
    let (shape, Rest { spikes, missing }) = (data.info().shape, remainder.rest);
    let (matrix, [edge, mean_edge]) = Matrix::with_edges(shape, remainder);
    // Staying orthogonal to the spikes takes them out of the Gram matrix.
    let lanczos = Lanczos::new(guess, &spikes.vectors);
    let mut unfolding = Unfolding { lanczos, matrix, edge, mean_edge };
    while let Some(x) = unfolding.lanczos.next() {
        before_pass(data)?;
        let image = match &unfolding.matrix {
            Matrix::Gram { diagonal } => {
                let image = data.apply_gram(x)?;
                image.iter().zip(diagonal).zip(x).map(|((y, g), x)| y - g * x).collect()
            }
            Matrix::Itself => {
                let (x, mut image) = (Vectors::from_rows(x.len(), [x]), Vectors::default());
                Deflated { operator: data, spikes, missing }.apply(&x, &mut image)?;
                image[0].to_vec()
            }
        };
        unfolding.lanczos.absorb(image);
        if unfolding.has_converged(shape.n(), wanted) {
            break;
        }
    }
    Ok(unfolding)
}

/// The best single start for the whole of `data`; see [`unfold`].
pub fn unfolding_start(
    data: &mut dyn Data,
    guess: &[f64],
    before_pass: impl FnMut(&mut dyn Data) -> Result<(), Error>,
) -> Result<Vec<f64>, Error> {
    let (spikes, missing) = (&Spikes::none(guess.len()), Missing::None);
    let (residual, symmetric) = (&data.residual(spikes, missing)?, data.info().structure.symmetric);
    let remainder = Remainder { rest: Rest { spikes, missing }, residual, symmetric };
    let unfolding = unfold(data, &remainder, (guess, 1), before_pass)?;
    Ok(unfolding.starts(1).pop().unwrap_or_else(|| guess.to_vec()))
}

/// The matrix whose eigenvectors are sought.
#[derive(Debug, Clone)]
enum Matrix {
    /// The Gram matrix less this, its diagonal: unequal noise would swamp the spikes there.
    Gram { diagonal: Vec<f64> },
    /// A symmetric matrix is searched as it is.
    Itself,
}

impl Matrix {
    /// The matrix for `remainder`, and the largest eigenvalue that noise alone would give it: at the
    /// level of its loudest row, and at the mean one.
    fn with_edges(shape: Shape, remainder: &Remainder<'_>) -> (Self, [f64; 2]) {
        let &Remainder { rest: Rest { spikes, missing }, residual, symmetric } = remainder;
        let (n, order, mut diagonal) = (shape.n(), shape.order(), residual.gram_diagonal.clone());
        let levels = |rows: &[f64]| [largest_magnitude(rows), rows.iter().sum::<f64>() / n as f64];
        if order == 2 && symmetric {
            return (Self::Itself, levels(&diagonal).map(|level| 2.0 * level.sqrt()));
        }
        if missing == Missing::Repeated {
            add_holes(&mut diagonal, spikes, order);
        }
        let (levels, energy) = (levels(&diagonal), diagonal.iter().sum::<f64>());
        // Off its diagonal g, the Gram matrix of noise is a Wigner matrix with the variances
        // g_i g_j / N, where N counts the unfolding's independent columns.
        let tuples = |length| Missing::None.observed_sets(n, length);
        let columns = if symmetric { tuples(order - 1) } else { n as f64 * tuples(order - 2) };
        let edge =
            |level: f64| 2.0 * (level * energy / columns).sqrt() + level * n as f64 / columns;
        (Self::Gram { diagonal }, levels.map(edge))
    }
}

/// What [`unfold`] has found.
#[derive(Debug, Clone)]
pub struct Unfolding {
    lanczos: Lanczos,
    matrix: Matrix,
    /// The largest eigenvalue that noise alone would give.
    edge: f64,
    /// The same, if no row were louder than the mean.
    mean_edge: f64,
}

impl Unfolding {
    fn has_converged(&self, n: usize, wanted: usize) -> bool {
        let (usual, patience, tolerance) = match self.matrix {
            Matrix::Gram { .. } if wanted > 1 => (gram_steps(n), 2, SEPARATING_TOLERANCE),
            Matrix::Gram { .. } => (gram_steps(n), 1, START_TOLERANCE),
            Matrix::Itself => (matrix_steps(n), MATRIX_PATIENCE, MATRIX_TOLERANCE),
        };
        let pairs = self.pairs();
        let outliers = &pairs[..self.count_above(&pairs, OUTLIER)];
        let settled = outliers.iter().all(|pair| pair.residual < tolerance * pair.value.abs());
        let steps = self.lanczos.steps();
        match outliers.len() {
            0 => steps >= usual,
            // Until some pair lies in the noise, more outliers may be hidden in those found.
            count => settled && count < steps || steps >= patience * usual,
        }
    }

    /// A matrix has spikes of both signs, and a Gram matrix only positive ones.
    fn height(&self, pair: &Ritz) -> f64 {
        match self.matrix {
            Matrix::Gram { .. } => pair.value,
            Matrix::Itself => pair.value.abs(),
        }
    }

    /// How many of `pairs` stand above `factor` times the edge of the noise.
    fn count_above(&self, pairs: &[Ritz], factor: f64) -> usize {
        let edge = self.bulk(pairs).map_or(self.edge, |bulk| bulk.min(self.edge));
        pairs.partition_point(|pair| self.height(pair) > factor * edge)
    }

    /// Many spikes swell the energy of a matrix, but not the median of its eigenvalues.
    fn bulk(&self, pairs: &[Ritz]) -> Option<f64> {
        let Matrix::Itself = self.matrix else { return None };
        let mut above = 0.0;
        let median = pairs.iter().find(|pair| {
            above += pair.weight();
            above >= 0.5
        });
        // Next to a spike's, an eigenvalue this small is rounding.
        let least = pairs.first()?.value.abs() * MATRIX_TOLERANCE.sqrt();
        median.map(|pair| least.max(EDGE_OVER_MEDIAN * pair.value.abs()))
    }

    /// The Ritz pairs, highest first.
    fn pairs(&self) -> Vec<Ritz> {
        let mut pairs = self.lanczos.ritz_pairs();
        pairs.sort_by(|a, b| self.height(b).total_cmp(&self.height(a)));
        pairs
    }

    /// The number of eigenvalues that stand well above the noise.
    pub fn outliers(&self) -> usize {
        self.count_above(&self.pairs(), OUTLIER)
    }

    /// Up to `most` starts, the most promising first.
    pub fn starts(&self, most: usize) -> Vec<Vec<f64>> {
        let pairs = self.pairs();
        // Just below the edge, a spike's direction is shared between the top two.
        let count = self.count_above(&pairs, 1.0) + 2;
        let mut starts: Vec<_> =
            pairs.iter().take(count).map(|pair| self.lanczos.vector(pair)).collect();
        if let Matrix::Gram { diagonal } = &self.matrix {
            // A spike on a single coordinate shows only on the diagonal.
            let largest = largest_magnitude(diagonal);
            starts.push(diagonal.iter().map(|&g| f64::from(g == largest)).collect());
        }
        starts.truncate(most);
        starts
    }

    /// What it has seen of the eigenvalues.
    pub fn spectrum(&self) -> Spectrum {
        // Baik, Ben Arous and Péché: θ shows as θ + edge²/(4θ), from half the edge on.
        let strength = |theta: f64| match self.matrix {
            Matrix::Gram { .. } => theta.sqrt(),
            Matrix::Itself => theta,
        };
        let top = self.pairs().first().map_or(0.0, |top| self.height(top));
        let theta = (top + (top * top - self.mean_edge.powi(2)).sqrt()) / 2.0;
        let strongest = if top > self.mean_edge { strength(theta) } else { 0.0 };
        Spectrum { threshold: strength(self.edge / 2.0), strongest }
    }
}

/// The eigenvalue of the largest size of a symmetric matrix, and its vector, at right angles to those
/// to `avoid`. It is exact enough to see one that stands a few percent out; `apply` multiplies by the matrix.
pub fn outer_eigenpair(
    mut apply: impl FnMut(&[f64]) -> Result<Vec<f64>, Error>,
    guess: &[f64],
    avoid: &Vectors,
) -> Result<Option<(f64, Vec<f64>)>, Error> {
    let mut lanczos = Lanczos::new(guess, avoid);
    while let Some(x) = lanczos.next().filter(|_| lanczos.steps() < 2 * gram_steps(guess.len())) {
        lanczos.absorb(apply(x)?);
    }
    let outer =
        lanczos.ritz_pairs().into_iter().max_by(|a, b| a.value.abs().total_cmp(&b.value.abs()));
    Ok(outer.map(|outer| (outer.value, lanczos.vector(&outer))))
}

/// Enough steps to lift the weakest spike that matters out of an unlucky guess.
fn gram_steps(n: usize) -> usize {
    n.ilog2() as usize + 3
}

/// The same in a matrix.
fn matrix_steps(n: usize) -> usize {
    4 * n.isqrt().isqrt() + 24
}

/// Spikes that lack their cells with a repeated index do not leave the Gram matrix when x is kept
/// orthogonal to them. What stays is, to first order, the energy of the holes where j stands twice.
fn add_holes(diagonal: &mut [f64], spikes: &Spikes, order: usize) {
    for (beta, u) in spikes.iter() {
        for (gamma, v) in spikes.iter() {
            let weight = (order - 1) as f64 * beta * gamma * dot(u, v).powi(order as i32 - 2);
            diagonal
                .iter_mut()
                .zip(u)
                .zip(v)
                .for_each(|((g, u), v)| *g += weight * (u * v).powi(2));
        }
    }
}
