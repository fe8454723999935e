//! The distinct limits of a set of runs.

use serde::Serialize;
use tensor_core::{dot, largest_magnitude, scale};

use crate::{Heading, Run};

/// Entries whose sizes differ by less than this are equally large, so that rounding picks no sign.
const TIE: f64 = 1e-6;

/// Picks one of the two signs of an eigenpair: for odd `order` the eigenvalue is positive, and for
/// even `order` the vector's largest entry is.
pub fn choose_sign(order: usize, eigenvalue: &mut f64, vector: &mut [f64]) {
    if order % 2 == 1 {
        scale(vector, eigenvalue.signum());
        *eigenvalue = eigenvalue.abs();
    } else {
        let largest = largest_magnitude(vector);
        let first = vector.iter().find(|x| x.abs() >= largest * (1.0 - TIE));
        scale(vector, first.map_or(1.0, |x| x.signum()));
    }
}

fn are_long(vectors: &[Vec<f64>]) -> bool {
    vectors.iter().any(|vector| tensor_core::is_long(vector))
}

/// An eigenpair X[u^(k-1)] = λu that some runs reached.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Limit {
    /// λ. An [`Ascent`](crate::Ascent) gives 0 for one that is lost in rounding.
    pub eigenvalue: f64,
    /// u, signed by [`choose_sign`].
    #[serde(skip_serializing_if = "tensor_core::is_long")]
    pub vector: Vec<f64>,
    /// How many runs reached it.
    pub count: usize,
    /// The least residual among them; the pair is that run's.
    pub residual: f64,
    /// The way that X[u^k] went at this `vector`. Only an [`Ascent`](crate::Ascent) knows it.
    pub heading: Option<Heading>,
    /// The other limits that it stands for, if an ascent found that it is not isolated.
    pub continuum: Option<Continuum>,
}

/// The limits of one eigenvalue that are not isolated, such as a matrix's degenerate eigenspace.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Continuum {
    /// The dimensions that `vectors` span. More starts may find more.
    pub span: usize,
    /// The distinct points of it that were reached.
    #[serde(skip_serializing_if = "are_long")]
    pub vectors: Vec<Vec<f64>>,
}

/// Groups the runs that converged, and sorts their limits by falling |λ|.
pub fn distinct_limits(order: usize, runs: &[Run]) -> Vec<Limit> {
    let mut converged: Vec<&Run> = runs.iter().filter(|run| run.converged()).collect();
    converged.sort_by(|a, b| a.residual.total_cmp(&b.residual));
    let mut limits: Vec<Limit> = Vec::new();
    for run in converged {
        // 1 - cos is half the squared distance. So this joins runs within about √residual of each
        // other, which allows for slow convergence, and for the rounding of the inner product.
        let reach = run.residual.max(1e-10);
        match limits.iter_mut().find(|limit| 1.0 - dot(&limit.vector, &run.vector).abs() < reach) {
            Some(limit) => limit.count += 1,
            None => {
                let (mut eigenvalue, mut vector) = (run.eigenvalue, run.vector.clone());
                choose_sign(order, &mut eigenvalue, &mut vector);
                limits.push(Limit {
                    eigenvalue,
                    vector,
                    count: 1,
                    residual: run.residual,
                    heading: None,
                    continuum: None,
                });
            }
        }
    }
    limits.sort_by(|a, b| b.eigenvalue.abs().total_cmp(&a.eigenvalue.abs()));
    limits
}
