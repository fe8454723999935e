//! Starts from the data: the top eigenvectors of an unfolding's Gram matrix.
//!
//! They find a spike from β ≈ n^((k-2)/4) on, where a random start needs n^((k-2)/2).

use serde::{Deserialize, Serialize};
use tensor_core::{
    Columns, Data, Error, Missing, Operator, Residual, Shape, Spikes, Vectors, dot,
    largest_magnitude,
};

use crate::{
    Deflated,
    lanczos::{Lanczos, Ritz},
};

/// A Ritz value this far above the edge of the noise is no fluctuation of that edge.
const OUTLIER: f64 = 1.25;
/// A start needs only a fair overlap with its spike: the iteration does the rest.
const START_TOLERANCE: f64 = 0.1;
/// A matrix's eigenvectors are its limits, and Lanczos reaches them sooner than the iteration does.
const MATRIX_TOLERANCE: f64 = 1e-10;
/// How many times the usual steps a matrix may take to get there.
const MATRIX_PATIENCE: usize = 4;
/// With fewer eigenvalues than this, chance alone can make a spectrum lopsided.
const LEAST_SPECTRUM: usize = 12;
/// The edge of a semicircle over the median size of its eigenvalues is 2.5; the rest allows for the
/// error of that median.
const EDGE_OVER_MEDIAN: f64 = 4.0;

/// What an unfolding shows of a tensor.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Spectrum {
    /// The top eigenvalue, over the largest that noise alone would give. Noise in a matrix reaches
    /// as far down as up, so there it is also the ratio of the two ends of the spectrum.
    pub excess: f64,
    /// The strength at which a spike begins to show above the noise.
    pub threshold: f64,
    /// For a symmetric matrix: how far the bulk of its eigenvalues reaches, whatever lies outside.
    pub bulk: Option<f64>,
}

/// The search for starts, one pass at a time.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Unfolding {
    lanczos: Lanczos,
    /// The Gram matrix's diagonal, which is taken out: unequal noise would swamp the spikes there.
    /// `None` for a symmetric matrix, which is searched as it is.
    diagonal: Option<Vec<f64>>,
    /// The largest eigenvalue that noise alone would give.
    edge: f64,
    finished: bool,
}

impl Unfolding {
    /// Prepares to search what `found` leaves of a tensor, from the random vector `guess`.
    pub fn new(
        shape: Shape,
        symmetric: bool,
        found: &Spikes,
        missing: Missing,
        residual: &Residual,
        guess: &[f64],
    ) -> Self {
        let (n, order) = (shape.n(), shape.order());
        let (diagonal, edge) = if order == 2 && symmetric {
            (None, 2.0 * largest_magnitude(&residual.gram_diagonal).sqrt())
        } else {
            let mut diagonal = residual.gram_diagonal.clone();
            if missing == Missing::Repeated {
                add_holes(&mut diagonal, found, order);
            }
            let (largest, energy) = (largest_magnitude(&diagonal), diagonal.iter().sum::<f64>());
            // Off its diagonal g, the Gram matrix of noise is a Wigner matrix with the variances
            // g_i g_j / N, where N counts the unfolding's independent columns.
            let slab_columns = Columns::of_degree(n, order - 2).count();
            let columns = if symmetric { shape.columns() } else { n * slab_columns } as f64;
            let wigner = 2.0 * (largest * energy / columns).sqrt();
            (Some(diagonal), wigner + largest * n as f64 / columns)
        };
        // Staying orthogonal to the spikes takes them out of the Gram matrix.
        let lanczos = Lanczos::new(guess, &found.vectors);
        Self { finished: lanczos.next().is_none(), lanczos, diagonal, edge }
    }

    /// Whether further passes would gain nothing.
    pub fn is_finished(&self) -> bool {
        self.finished
    }

    /// Makes one pass over the tensor.
    pub fn step(
        &mut self,
        tensor: &mut dyn Data,
        found: &Spikes,
        missing: Missing,
    ) -> Result<(), Error> {
        let Some(x) = self.lanczos.next() else { return Ok(()) };
        let image = if let Some(diagonal) = &self.diagonal {
            let image = tensor.apply_gram(x)?;
            image.iter().zip(diagonal).zip(x).map(|((y, g), x)| y - g * x).collect()
        } else {
            let (x, mut image) = (Vectors::from_rows(x.len(), [x]), Vectors::default());
            Deflated { operator: tensor, spikes: found, missing }.apply(&x, &mut image)?;
            image[0].to_vec()
        };
        self.lanczos.absorb(image);
        self.finished =
            self.lanczos.next().is_none() || self.has_converged(tensor.info().shape.n());
        Ok(())
    }

    fn has_converged(&self, n: usize) -> bool {
        // Enough steps to lift the weakest spike that matters out of an unlucky guess.
        let (usual, patience, tolerance) = match self.diagonal {
            Some(_) => (n.ilog2() as usize + 3, 1, START_TOLERANCE),
            None => (4 * n.isqrt().isqrt() + 24, MATRIX_PATIENCE, MATRIX_TOLERANCE),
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
        if self.diagonal.is_some() { pair.value } else { pair.value.abs() }
    }

    /// How many of `pairs` stand above `factor` times the edge of the noise.
    fn count_above(&self, pairs: &[Ritz], factor: f64) -> usize {
        let edge = self.bulk(pairs).map_or(self.edge, |bulk| bulk.min(self.edge));
        pairs.partition_point(|pair| self.height(pair) > factor * edge)
    }

    /// Many spikes swell the energy of a matrix, but not the median of its eigenvalues.
    fn bulk(&self, pairs: &[Ritz]) -> Option<f64> {
        let mut above = 0.0;
        let median = pairs.iter().find(|pair| {
            above += pair.weight();
            above >= 0.5
        });
        // Next to a spike's, an eigenvalue this small is rounding.
        let least = pairs.first()?.value.abs() * MATRIX_TOLERANCE.sqrt();
        median
            .filter(|_| self.diagonal.is_none())
            .map(|pair| least.max(EDGE_OVER_MEDIAN * pair.value.abs()))
    }

    /// The Ritz pairs, highest first.
    fn pairs(&self) -> Vec<Ritz> {
        let mut pairs = self.lanczos.ritz_pairs();
        pairs.sort_by(|a, b| self.height(b).total_cmp(&self.height(a)));
        pairs
    }

    /// Up to `most` starts, the most promising first.
    pub fn starts(&self, most: usize) -> Vec<Vec<f64>> {
        let pairs = self.pairs();
        // Just below the edge, a spike's direction is shared between the top two.
        let count = self.count_above(&pairs, 1.0) + 2;
        let mut starts: Vec<_> =
            pairs.iter().take(count).map(|pair| self.lanczos.vector(pair)).collect();
        if let Some(diagonal) = &self.diagonal {
            // A spike on a single coordinate shows only on the diagonal.
            let largest = largest_magnitude(diagonal);
            starts.push(diagonal.iter().map(|&g| f64::from(g == largest)).collect());
        }
        starts.truncate(most);
        starts
    }

    /// What it has seen of the eigenvalues.
    pub fn spectrum(&self) -> Spectrum {
        let pairs = self.pairs();
        let excess = pairs.first().map_or(0.0, |top| {
            let mut expected = self.edge;
            if self.diagonal.is_none() && pairs.len() >= LEAST_SPECTRUM {
                let opposite = pairs.iter().find(|pair| pair.value * top.value < 0.0);
                expected = expected.min(opposite.map_or(0.0, |pair| pair.value.abs()));
            }
            self.height(top) / expected
        });
        // Baik, Ben Arous and Péché: a spike shows from half the edge on.
        let threshold =
            if self.diagonal.is_some() { (self.edge / 2.0).sqrt() } else { self.edge / 2.0 };
        Spectrum { excess, threshold, bulk: self.bulk(&pairs) }
    }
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

/// The search for the best single start, one pass at a time.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct UnfoldingStart {
    guess: Vec<f64>,
    /// The first pass measures the tensor for it.
    unfolding: Option<Unfolding>,
}

impl UnfoldingStart {
    /// Prepares to search from the random vector `guess`.
    pub fn new(guess: &[f64]) -> Self {
        Self { guess: guess.to_vec(), unfolding: None }
    }

    /// Makes one pass over the tensor, and gives the start if that was the last.
    pub fn step(&mut self, tensor: &mut dyn Data) -> Result<Option<Vec<f64>>, Error> {
        let Self { guess, unfolding } = self;
        let none = Spikes::none(guess.len());
        let unfolding = match unfolding {
            Some(unfolding) => unfolding.step(tensor, &none, Missing::None).map(|()| unfolding)?,
            None => {
                let (residual, symmetric) =
                    (tensor.residual(&none, Missing::None)?, tensor.info().structure.symmetric);
                unfolding.insert(Unfolding::new(
                    tensor.info().shape,
                    symmetric,
                    &none,
                    Missing::None,
                    &residual,
                    guess,
                ))
            }
        };
        let start = || unfolding.starts(1).pop().unwrap_or_else(|| guess.clone());
        Ok(unfolding.is_finished().then(start))
    }
}

/// The best single start for `tensor`, found from the random vector `guess`.
pub fn unfolding_start(tensor: &mut dyn Data, guess: &[f64]) -> Result<Vec<f64>, Error> {
    let mut search = UnfoldingStart::new(guess);
    loop {
        if let Some(start) = search.step(tensor)? {
            return Ok(start);
        }
    }
}
