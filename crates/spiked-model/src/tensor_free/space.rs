//! Gaussian vectors of n entries, in a basis of the few directions met so far.

use rand_distr::{ChiSquared, Distribution, StandardNormal};

use crate::Stream;

/// The span of the vectors drawn so far, inside n dimensions.
#[derive(Debug, Clone)]
pub(super) struct Space {
    n: u64,
    dim: usize,
    stream: Stream,
}

impl Space {
    pub(super) fn new(n: u64, dim: usize, stream: Stream) -> Self {
        Self { n, dim, stream }
    }

    pub(super) fn restart(&mut self, dim: usize, stream: Stream) {
        *self = Self::new(self.n, dim, stream);
    }

    /// The number of directions after `draws` more.
    pub(super) fn dim_after(&self, draws: usize) -> usize {
        ((self.dim + draws) as u64).min(self.n) as usize
    }

    /// Replaces `vector` with a draw of N(0, I/n). The part outside the span, whose squared length
    /// is χ²(n - dim) / n, becomes the next direction.
    #[inline(always)]
    pub(super) fn draw(&mut self, vector: &mut Vec<f64>) {
        let deviation = (self.n as f64).sqrt().recip();
        let mut stream = self.stream.clone();
        vector.resize(self.dim, 0.0);
        vector.fill_with(|| deviation * Distribution::<f64>::sample(&StandardNormal, &mut stream));
        self.stream = stream;
        if let Ok(outside) = ChiSquared::new((self.n - self.dim as u64) as f64) {
            vector.push(deviation * outside.sample(&mut self.stream).sqrt());
            self.dim += 1;
        }
    }
}
