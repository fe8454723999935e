//! The spikes of a whitened tensor, which are orthogonal: how to find them, and how to fit them all.

use nalgebra::DMatrix;
use power_iter::{Iteration, Settings, Shift, Until, columns};
use tensor_core::{Error, Key, Operator, Purpose, Vectors, norm, normalize, orthogonalize};

use crate::algebra::{LANES, nearest_orthonormal};

/// A start needs only to reach its spike's basin: the joint fit does the rest.
const SEARCH: Until = Until::Converged { tolerance: 0.02, max_iterations: 30 };
/// A limit is new if this much of its length lies outside those before it.
const NEW: f64 = 0.8;
/// A share of the strongest pull that keeps a spike of no strength where it is.
const INERTIA: f64 = 1e-4;

/// The distinct limits of random starts that are orthogonal to the orthonormal `known`, the
/// strongest first. There is at least one, and they are orthonormal too.
pub(crate) fn new_limits(
    operator: &mut dyn Operator,
    known: &Vectors,
    key: Key,
) -> Result<Vectors, Error> {
    let dim = known.dim();
    let mut starts = key.unit_vectors(Purpose::Start, dim, 0..LANES as u64);
    starts.iter_mut().for_each(|start| orthogonalize(start, known.iter()));
    let settings = Settings { until: SEARCH, resolution: 0.0, shift: Shift::Outward };
    let mut iteration = Iteration::new(settings, &starts);
    let mut runs = iteration.finish(&mut Outside { operator, known }, |_, _| ())?.to_vec();
    runs.sort_by(|a, b| b.eigenvalue.abs().total_cmp(&a.eigenvalue.abs()));

    let mut limits = Vectors::new(dim);
    // Where the tensor is zero, rounding leads the runs anywhere, and a start is as good as any.
    for mut limit in runs.into_iter().map(|run| run.vector).chain([starts[0].to_vec()]) {
        orthogonalize(&mut limit, known.iter().chain(limits.iter()));
        if norm(&limit) > if limits.is_empty() { f64::EPSILON.sqrt() } else { NEW } {
            normalize(&mut limit);
            limits.push(&limit);
        }
    }
    Ok(limits)
}

/// An operator whose images are kept orthogonal to some vectors.
struct Outside<'a> {
    operator: &'a mut dyn Operator,
    known: &'a Vectors,
}

impl Operator for Outside<'_> {
    fn order(&self) -> usize {
        self.operator.order()
    }

    fn apply(&mut self, vectors: &Vectors, images: &mut Vectors) -> Result<(), Error> {
        self.operator.apply(vectors, images)?;
        images.iter_mut().for_each(|image| orthogonalize(image, self.known.iter()));
        Ok(())
    }
}

/// Orthonormal spikes, as columns.
pub(crate) struct Frame {
    pub(crate) vectors: DMatrix<f64>,
    pub(crate) converged: bool,
}

/// Moves the columns of `start` to the orthonormal u_c that maximise Σ `weights[c]` |X[u_c^k]|.
///
/// This is the power iteration on all of them at once, with the nearest orthonormal columns in the
/// place of the nearest unit vector.
pub(crate) fn fit_frame(
    operator: &mut dyn Operator,
    start: &DMatrix<f64>,
    weights: &[f64],
    until: Until,
) -> Result<Frame, Error> {
    let mut together = Together { operator, weights, last: start.clone() };
    let settings = Settings { until, resolution: 0.0, shift: Shift::Damped };
    let mut iteration =
        Iteration::new(settings, &Vectors::from_rows(start.len(), [start.as_slice()]));
    let converged = iteration.finish(&mut together, |_, _| ())?[0].converged();
    Ok(Frame { vectors: together.last, converged })
}

/// The step of a whole frame, whose columns stand one after another in a single vector.
struct Together<'a> {
    operator: &'a mut dyn Operator,
    weights: &'a [f64],
    /// The last image.
    last: DMatrix<f64>,
}

impl Operator for Together<'_> {
    fn order(&self) -> usize {
        self.operator.order()
    }

    fn apply(&mut self, vectors: &Vectors, images: &mut Vectors) -> Result<(), Error> {
        let (dim, count) = self.last.shape();
        let frame = nearest_orthonormal(&DMatrix::from_column_slice(dim, count, &vectors[0]));
        self.operator.apply(&Vectors::from_flat(dim, frame.as_slice().to_vec()), images)?;
        let mut pulls = columns(images);
        for (c, mut pull) in pulls.column_iter_mut().enumerate() {
            pull *= self.weights[c] * pull.dot(&frame.column(c)).signum();
        }
        let strongest = pulls.amax();
        let pulls = if strongest > 0.0 { pulls / strongest + INERTIA * frame } else { frame };
        self.last = nearest_orthonormal(&pulls);
        *images = Vectors::from_flat(dim * count, (&self.last / (count as f64).sqrt()).data.into());
        Ok(())
    }
}

/// A function of a block of vectors, as columns, that stands for a tensor of this order.
pub(crate) struct Contraction<F>(pub(crate) usize, pub(crate) F);

impl<F: FnMut(&DMatrix<f64>) -> Result<DMatrix<f64>, Error>> Operator for Contraction<F> {
    fn order(&self) -> usize {
        self.0
    }

    fn apply(&mut self, vectors: &Vectors, images: &mut Vectors) -> Result<(), Error> {
        *images = Vectors::from_flat(vectors.dim(), self.1(&columns(vectors))?.data.into());
        Ok(())
    }
}
