//! The step y = X[u^(k-1)]: for each entry, a product of coordinates that are gathered from u.

use std::ops::Range;

use rayon::prelude::*;

use super::Sparse;
use crate::{Instructions, Missing, Vectors, folded::kernels::prefetch_line, multiply};

/// The vectors whose coordinates fill one cache line, and so cost one miss.
const LINE: usize = 8;
/// Coordinates that take more bytes than this outgrow a core's own cache, and are prefetched.
const CACHED_BYTES: usize = 1 << 21;
/// They are asked for this many indices before their turn: about as many misses as a core can overlap.
const AHEAD: usize = 48;

impl Sparse {
    pub(super) fn step(&self, vectors: &Vectors, images: &mut Vectors) {
        let n = self.n();
        images.reset(n, vectors.count());
        let blocks = vectors.as_flat().chunks(LINE * n);
        for (vectors, images) in blocks.zip(images.as_flat_mut().chunks_mut(LINE * n)) {
            match vectors.len() / n {
                1 => self.step_block::<1>(vectors, images),
                2 => self.step_block::<2>(vectors, images),
                3 | 4 => self.step_block::<4>(vectors, images),
                _ => self.step_block::<LINE>(vectors, images),
            }
        }
        if let Some(scales) = &self.amendment.scales {
            images.iter_mut().for_each(|image| multiply(image, scales));
        }
    }

    /// The step of up to `WIDTH` vectors, one after another.
    fn step_block<const WIDTH: usize>(&self, vectors: &[f64], images: &mut [f64]) {
        let (n, scales) = (self.n(), self.amendment.scales.as_deref());
        let mut buffer;
        let table: &[[f64; WIDTH]] = if WIDTH == 1 && scales.is_none() {
            vectors.as_chunks().0
        } else {
            buffer = vec![0.0; n * WIDTH + LINE];
            let skipped = buffer.as_ptr().align_offset(size_of::<[f64; LINE]>()).min(LINE);
            let table = &mut buffer[skipped..].as_chunks_mut().0[..n];
            table.par_iter_mut().enumerate().with_min_len(1 << 12).for_each(|(j, line)| {
                let scale = scales.map_or(1.0, |scales| scales[j]);
                let coordinates = vectors[j..].iter().step_by(n);
                line.iter_mut().zip(coordinates).for_each(|(x, u)| *x = u * scale);
            });
            table
        };

        let mut left: Vec<_> = images.chunks_mut(n).map(|y| &mut y[self.rows.start..]).collect();
        let split = |band: Range<usize>| {
            let parts = left.iter_mut().filter_map(|image| image.split_off_mut(..band.len()));
            (parts.collect::<Vec<_>>(), band)
        };
        let tasks: Vec<_> = self.bands(0).into_iter().map(split).collect();
        tasks.into_par_iter().with_max_len(1).for_each(|(mut images, band)| {
            Instructions::best().run(
                #[inline(always)]
                || match self.degree() {
                    1 => self.step_band::<WIDTH, 1>(table, band, &mut images),
                    2 => self.step_band::<WIDTH, 2>(table, band, &mut images),
                    3 => self.step_band::<WIDTH, 3>(table, band, &mut images),
                    4 => self.step_band::<WIDTH, 4>(table, band, &mut images),
                    5 => self.step_band::<WIDTH, 5>(table, band, &mut images),
                    6 => self.step_band::<WIDTH, 6>(table, band, &mut images),
                    _ => self.step_band::<WIDTH, 7>(table, band, &mut images),
                },
            );
        });
    }

    #[inline(always)]
    fn step_band<const WIDTH: usize, const DEGREE: usize>(
        &self,
        table: &[[f64; WIDTH]],
        band: Range<usize>,
        images: &mut [&mut [f64]],
    ) {
        let indices: &[[u32; DEGREE]] = self.indices.as_chunks().0;
        // With one vector, the processor runs far enough ahead by itself.
        let needs_no_hint = WIDTH == 1 || size_of_val(table) <= CACHED_BYTES;
        for (place, slab) in band.enumerate() {
            let (mut totals, next) = ([0.0; WIDTH], self.span(slab).start + AHEAD / DEGREE);
            let mut coming = indices.get(next..).unwrap_or_default().iter();
            for (later, &sum) in indices[self.span(slab)].iter().zip(&self.sums[self.span(slab)]) {
                if !needs_no_hint && let Some(coming) = coming.next() {
                    coming
                        .iter()
                        .for_each(|&j| prefetch_line(table.as_ptr().wrapping_add(j as usize)));
                }
                let mut terms = [sum; WIDTH];
                for &j in later {
                    let line = &table[j as usize];
                    (0..WIDTH).for_each(|lane| terms[lane] *= line[lane]);
                }
                (0..WIDTH).for_each(|lane| totals[lane] += terms[lane]);
            }
            images.iter_mut().zip(totals).for_each(|(image, total)| image[place] = total);
        }
    }

    /// The step whose free mode is the `first` with that weight, and otherwise a later one.
    pub(super) fn step_in_all_modes(&self, vectors: &Vectors, first: f64) -> Vectors {
        let mut images = Vectors::default();
        self.step(vectors, &mut images);
        for (u, image) in vectors.iter().zip(images.iter_mut()).filter(|_| first != 1.0) {
            let [_, later] = self.by_slab([0, self.n()], |slab, _, later| {
                for entry in self.entries(slab, Missing::None) {
                    for fibre in entry.crossings() {
                        let term = fibre.cells * entry.mean * u[slab];
                        later[fibre.index] += entry.others(fibre.place).fold(term, |x, j| x * u[j]);
                    }
                }
            });
            image.iter_mut().zip(later).for_each(|(y, later)| *y += (1.0 - first) * (later - *y));
        }
        images
    }
}
