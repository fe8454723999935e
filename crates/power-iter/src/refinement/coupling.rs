//! How spikes that are not orthogonal pull on each other.
//!
//! Move each term β u^⊗k by δ = β du + (dβ / k) u. To first order, the image of u_l then moves by
//!
//! ```text
//! (M δ)_l = Σ_m ρ^(k-1) δ_m + (k-1) ρ^(k-2) <u_l, δ_m> u_m,     ρ = <u_l, u_m>.
//! ```
//!
//! M is the normal matrix of least squares, so it is symmetric and never negative.

use nalgebra::DMatrix;

/// Conjugate gradients stop at this relative residual: the outer steps need no more.
const TOLERANCE: f64 = 1e-6;
const MAX_STEPS: usize = 100;

/// The matrix M of some unit vectors. It acts on matrices with one column δ for each of them.
#[derive(Debug, Clone)]
pub struct Coupling {
    vectors: DMatrix<f64>,
    /// ρ^(k-1).
    direct: DMatrix<f64>,
    /// (k-1) ρ^(k-2).
    crossed: DMatrix<f64>,
}

impl Coupling {
    /// For the columns of `vectors`, in a tensor of order `order`.
    pub fn new(vectors: DMatrix<f64>, order: usize) -> Self {
        let (overlaps, k) = (vectors.tr_mul(&vectors), order as i32);
        let direct = overlaps.map(|rho| rho.powi(k - 1));
        let crossed = overlaps.map(|rho| f64::from(k - 1) * rho.powi(k - 2));
        Self { vectors, direct, crossed }
    }

    /// The matrix of the ρ^(k-1), which is all of M across the span of the vectors.
    pub fn direct(&self) -> &DMatrix<f64> {
        &self.direct
    }

    /// M δ.
    pub fn apply(&self, moves: &DMatrix<f64>) -> DMatrix<f64> {
        moves * &self.direct
            + &self.vectors * (moves.transpose() * &self.vectors).component_mul(&self.crossed)
    }

    /// The δ with (M + `damping`) δ = `target`, by conjugate gradients.
    pub fn solve(&self, target: &DMatrix<f64>, damping: f64) -> DMatrix<f64> {
        let mut solution = DMatrix::zeros(target.nrows(), target.ncols());
        let (mut residual, mut direction) = (target.clone(), target.clone());
        let mut squares = residual.norm_squared();
        let goal = TOLERANCE.powi(2) * squares;
        for _ in 0..MAX_STEPS {
            if squares <= goal {
                break;
            }
            let image = self.apply(&direction) + damping * &direction;
            let length = squares / direction.dot(&image);
            solution += length * &direction;
            residual -= length * image;
            let previous = std::mem::replace(&mut squares, residual.norm_squared());
            direction = &residual + squares / previous * direction;
        }
        solution
    }
}
