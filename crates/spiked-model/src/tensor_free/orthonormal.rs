//! Long orthonormal vectors, in bands of a few that share each pass over another vector.

use std::{array::from_fn, hint::black_box};

/// The entries that are summed apart: one AVX2 register.
pub(super) const LANES: usize = 4;
/// The vectors of a band.
const BAND: usize = 4;

/// Orthonormal vectors of growing lengths. Shorter ones count as padded with zeros.
#[derive(Debug, Clone, Default)]
pub(super) struct Orthonormal {
    /// The vectors of a band have one length, and those yet to come are zero.
    bands: Vec<[Vec<f64>; BAND]>,
    count: usize,
}

impl Orthonormal {
    /// Forgets the vectors, and keeps the memory.
    pub(super) fn clear(&mut self) {
        self.bands[..self.count.div_ceil(BAND)].iter_mut().flatten().for_each(Vec::clear);
        self.count = 0;
    }

    /// Adds a `vector` of a multiple of [`LANES`] entries, no shorter than those before it.
    #[inline(always)]
    pub(super) fn push(&mut self, vector: &[f64]) {
        if self.count == BAND * self.bands.len() {
            self.bands.push(Default::default());
        }
        let band = &mut self.bands[self.count / BAND];
        band.iter_mut().for_each(|row| row.resize(vector.len(), 0.0));
        band[self.count % BAND].copy_from_slice(vector);
        self.count += 1;
    }

    /// Takes out of each of `vectors`, which are no shorter, its parts along them.
    #[inline(always)]
    pub(super) fn remove_from<const N: usize>(&self, mut vectors: [&mut [f64]; N]) {
        for band in &self.bands[..self.count.div_ceil(BAND)] {
            for vector in &mut vectors {
                remove_band(band, &mut vector[..band[0].len()]);
            }
        }
    }
}

#[inline(always)]
fn remove_band(band: &[Vec<f64>; BAND], vector: &mut [f64]) {
    let pieces = vector.as_chunks::<LANES>().0;
    let rows: [_; BAND] = from_fn(|row| &band[row].as_chunks::<LANES>().0[..pieces.len()]);
    let mut sums = [[0.0; LANES]; BAND];
    for (index, x) in pieces.iter().enumerate() {
        for row in 0..BAND {
            for lane in 0..LANES {
                sums[row][lane] += rows[row][index][lane] * x[lane];
            }
        }
    }
    // Left in sight, the sums across lanes lead the compiler to narrow the loop above.
    let parts = black_box(sums).map(|[a, b, c, d]| (a + c) + (b + d));
    let [a, b, c, d] = band;
    for ((((x, a), b), c), d) in vector.iter_mut().zip(a).zip(b).zip(c).zip(d) {
        *x -= (parts[0] * a + parts[1] * b) + (parts[2] * c + parts[3] * d);
    }
}
