//! What skewed noise does to the eigenvalues of a symmetric matrix.
//!
//! With T = Σ R_ij³ u_i u_j, an eigenvalue is μ + q/μ + T/μ², while the squared cells under u show
//! q + 2T/μ for q, since u has grown where they are large. In a sparse graph the difference exceeds the
//! standard error. At higher orders, a spike that can be found has too many edges for that.

use tensor_core::{Data, Error, FibrePass, Fibres, dot};

use super::Rest;

/// The eigenvalues of the spikes of a matrix, as they would be if its `rest` were not skewed.
pub(crate) fn unskewed(data: &mut dyn Data, rest: Rest) -> Result<Vec<f64>, Error> {
    let cubes = data.sweep(&Cubes(rest))?;
    Ok(rest
        .spikes
        .strengths
        .iter()
        .zip(cubes)
        .map(|(lambda, cubes)| lambda + cubes / lambda.powi(2))
        .collect())
}

/// T, for each spike.
struct Cubes<'a>(Rest<'a>);

impl FibrePass for Cubes<'_> {
    fn own(&self) -> usize {
        0
    }

    fn shared(&self) -> usize {
        self.0.spikes.count()
    }

    fn add_slab(&self, slab: usize, fibres: &Fibres<'_>, _: &mut [f64], shared: &mut [f64]) {
        let mut row = vec![0.0; self.0.n()];
        self.0.read(fibres, slab, &[], &mut row);
        row.iter_mut().for_each(|r| *r = r.powi(3));
        shared
            .iter_mut()
            .zip(self.0.spikes.vectors.iter())
            .for_each(|(sum, u)| *sum += u[slab] * dot(&row, u));
    }
}
