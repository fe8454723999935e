//! The iteration on an operator of one's own: the third moments of a sample, which are never formed.

use power_iter::{Iteration, Settings, Shift, distinct_limits};
use tensor_core::{Error, Operator, Vectors, add_scaled, dot};

/// The tensor Σ x^⊗3, over the vectors x.
struct ThirdMoments(Vectors);

impl Operator for ThirdMoments {
    fn order(&self) -> usize {
        3
    }

    fn apply(&mut self, vectors: &Vectors, images: &mut Vectors) -> Result<(), Error> {
        images.reset(vectors.dim(), vectors.count());
        for (u, image) in vectors.iter().zip(images.iter_mut()) {
            self.0.iter().for_each(|x| add_scaled(image, dot(x, u).powi(2), x));
        }
        Ok(())
    }
}

fn main() -> Result<(), Error> {
    let mut moments = ThirdMoments(Vectors::from_rows(2, [[2.0, 0.1], [1.9, -0.1], [-0.1, 1.5]]));
    let starts = Vectors::from_rows(2, [[1.0, 0.2], [1.0, 1.0], [0.1, 1.0]]);
    let mut iteration =
        Iteration::new(Settings { shift: Shift::Outward, ..Settings::default() }, &starts);
    for limit in distinct_limits(3, iteration.finish(&mut moments, |_, _| ())?) {
        println!(
            "{} runs reached λ = {:.4} at {:.4?}",
            limit.count, limit.eigenvalue, limit.vector
        );
    }
    Ok(())
}
