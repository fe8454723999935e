//! Gaussian vectors of n entries, in a basis of the few directions met so far.

use rand_distr::{ChiSquared, Distribution, StandardNormal};

use crate::Stream;

/// The span of the vectors drawn so far, inside n dimensions.
#[derive(Debug, Clone)]
pub(super) struct Space {
    n: u64,
    dim: usize,
    /// 1/√n.
    deviation: f64,
    stream: Stream,
}

impl Space {
    pub(super) fn new(n: u64, dim: usize, stream: Stream) -> Self {
        Self { n, dim, deviation: (n as f64).sqrt().recip(), stream }
    }

    pub(super) fn restart(&mut self, dim: usize, stream: Stream) {
        (self.dim, self.stream) = (dim, stream);
    }

    pub(super) fn n(&self) -> u64 {
        self.n
    }

    /// The number of directions after `draws` more.
    pub(super) fn dim_after(&self, draws: usize) -> usize {
        ((self.dim + draws) as u64).min(self.n) as usize
    }

    /// Replaces `vector` with a draw of N(0, I/n), whose part outside the span becomes the next
    /// direction.
    #[inline(always)]
    pub(super) fn draw(&mut self, vector: &mut Vec<f64>) {
        vector.resize(self.dim, 0.0);
        self.fill_normal(vector);
        vector.extend(self.next_direction());
    }

    /// Fills `values` with draws of N(0, 1/n). As the sampler's only caller, it has that inlined.
    #[inline(never)]
    pub(super) fn fill_normal(&mut self, values: &mut [f64]) {
        // A copy of the stream stays in registers.
        let (deviation, mut stream) = (self.deviation, self.stream.clone());
        for value in values {
            *value = deviation * Distribution::<f64>::sample(&StandardNormal, &mut stream);
        }
        self.stream = stream;
    }

    /// Adds the direction of the part of a draw of N(0, I/n) that lies outside the span, unless the
    /// span is everything. Returns its length, whose square is χ²(n - dim) / n.
    #[inline(always)]
    pub(super) fn next_direction(&mut self) -> Option<f64> {
        let outside = ChiSquared::new((self.n - self.dim as u64) as f64).ok()?;
        self.dim += 1;
        Some(self.deviation * outside.sample(&mut self.stream).sqrt())
    }
}
