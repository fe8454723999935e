//! The whitened samples, and their cumulants under any weights, applied without being formed.

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;
use tensor_core::{Instructions, Key};

use super::table::{STRETCH, Table, Whitening, stretches};
use crate::{
    algebra::{
        LANES, Lanes, Line, Sums, accumulate, combine, inverse_root, panels_of, sum_in_order,
    },
    reweighting::Signs,
};

/// A half of the samples may lack a direction, such as that of a column with one outlier. It counts
/// as having this share of the largest variance.
const LEAST_VARIANCE: f64 = 1e-4;

/// Whole blocks of whitened rows, one after another.
struct Tile {
    values: Vec<f32>,
    /// The number of its first block. The others count on from there.
    first_block: usize,
}

/// The whitened rows, in two random halves. A block of consecutive rows is one sample.
pub(super) struct Samples {
    /// Those of the first half, and then as many of the second.
    tiles: Vec<Tile>,
    pub(super) dim: usize,
    block: usize,
    /// More than the number of any block.
    pub(super) block_numbers: usize,
}

impl Samples {
    pub(super) fn new(table: &Table, whitening: &Whitening, block: usize, key: Key) -> Self {
        let (dim, pairs) = (whitening.forward.nrows(), STRETCH.div_ceil(2 * block));
        let (span, count) = (2 * pairs * block, table.rows.div_ceil(2 * pairs * block));
        // Of each two neighbouring blocks, a sign sends one to each half.
        let signs = Signs::new(key, 0, count * pairs);
        let split = |tile: usize| {
            let mut halves = [0, 1].map(|half| Tile {
                values: Vec::with_capacity(span / 2 * dim),
                first_block: (2 * tile + half) * pairs,
            });
            for rows in stretches(tile * span..table.rows.min((tile + 1) * span)) {
                let centred = table.centred(rows.clone(), &whitening.mean, &whitening.factors);
                let whitened = &whitening.forward * centred;
                for (row, y) in rows.zip(whitened.as_slice().chunks_exact(dim)) {
                    let half = (row / block % 2) ^ usize::from(signs.of(row / block / 2) < 0.0);
                    halves[half].values.extend(y.iter().map(|&y| y as f32));
                }
            }
            halves.into()
        };
        let (mut tiles, second): (Vec<Tile>, Vec<Tile>) =
            (0..count).into_par_iter().map(split).unzip();
        tiles.extend(second);
        Self { tiles, dim, block, block_numbers: 2 * count * pairs }
    }

    pub(super) fn all(&self) -> Weighted<'_> {
        let (dim, rows) =
            (self.dim, self.tiles.iter().map(|tile| tile.values.len()).sum::<usize>());
        let (mean, whitening) = (DVector::zeros(dim), DMatrix::identity(dim, dim));
        let total = (rows / dim) as f64;
        Weighted { samples: self, tiles: &self.tiles, signs: None, total, mean, whitening }
    }

    pub(super) fn half(&self, half: usize) -> Weighted<'_> {
        let count = self.tiles.len() / 2;
        Weighted { tiles: &self.tiles[half * count..][..count], ..self.all() }.whitened()
    }

    /// With the weights 1 + ε σ.
    pub(super) fn reweighted<'a>(&'a self, signs: &'a Signs, epsilon: f64) -> Weighted<'a> {
        Weighted { signs: Some((signs, epsilon as f32)), ..self.all() }.whitened()
    }
}

/// Some of the samples with some weights, centred and whitened under those.
pub(super) struct Weighted<'a> {
    samples: &'a Samples,
    tiles: &'a [Tile],
    signs: Option<(&'a Signs, f32)>,
    /// The sum of the weights.
    pub(super) total: f64,
    mean: DVector<f64>,
    /// The inverse root of the covariance.
    pub(super) whitening: DMatrix<f64>,
}

impl Weighted<'_> {
    fn whitened(self) -> Self {
        let dim = self.samples.dim;
        // The last column is a constant, which gives the mean and the total.
        let (directions, mut offsets) =
            (DMatrix::identity(dim, dim + 1), DMatrix::zeros(1, dim + 1));
        offsets[dim] = 1.0;
        let sums = self.sum(&directions, &offsets, dim + 1, |tile, lines, sums| {
            self.add_images(tile, lines, sums, |s| s);
        });
        let total = sums[(dim, dim)];
        let mean = sums.view((0, dim), (dim, 1)).column(0) / total;
        let covariance = sums.view((0, 0), (dim, dim)) / total - &mean * mean.transpose();
        Self { total, mean, whitening: inverse_root(&covariance, LEAST_VARIANCE), ..self }
    }

    /// Sums `rows` numbers for each column v of `directions`. `add` gets each tile's `offsets` + v·y.
    fn sum(
        &self,
        directions: &DMatrix<f64>,
        offsets: &DMatrix<f64>,
        rows: usize,
        add: impl Fn(&Tile, &mut [Line], &mut [[f64; LANES]]) + Sync,
    ) -> DMatrix<f64> {
        let (dim, panels, offsets) = (self.samples.dim, panels_of(directions), panels_of(offsets));
        sum_in_order(self.tiles.len(), 4.max(dim / 8), |range| {
            let (mut sums, mut lines) = (Sums::new(rows, directions.ncols()), Vec::new());
            for tile in &self.tiles[range] {
                for (panel, (directions, offset)) in panels.iter().zip(&offsets).enumerate() {
                    lines.clear();
                    lines.resize(tile.values.len() / dim, offset[0]);
                    combine(&tile.values, dim, directions, &mut lines);
                    add(tile, &mut lines, sums.panel(panel));
                }
            }
            sums.into_matrix()
        })
    }

    /// Like [`sum`](Self::sum), for the sources along unit vectors in the whitened coordinates.
    fn sum_sources(
        &self,
        vectors: &DMatrix<f64>,
        rows: usize,
        add: impl Fn(&Tile, &mut [Line], &mut [[f64; LANES]]) + Sync,
    ) -> DMatrix<f64> {
        let directions = &self.whitening * vectors;
        let offsets =
            DMatrix::from_fn(1, vectors.ncols(), |_, c| -directions.column(c).dot(&self.mean));
        self.sum(&directions, &offsets, rows, add)
    }

    /// Adds Σ w f(s) y to the first rows of `sums`, and Σ w f(s) to the last.
    fn add_images(
        &self,
        tile: &Tile,
        lines: &mut [Line],
        sums: &mut [[f64; LANES]],
        f: impl Fn(Line) -> Line,
    ) {
        let (total, images) = sums.split_last_mut().expect("there is a row for the total");
        Instructions::best().run(
            #[inline(always)]
            || {
                let mut sum = Line::ZERO;
                let (mut block, mut left) = (tile.first_block, self.samples.block);
                for line in lines.iter_mut() {
                    *line = f(*line)
                        * self.signs.map_or(1.0, |(signs, size)| 1.0 + size * signs.of(block));
                    sum += *line;
                    left -= 1;
                    if left == 0 {
                        (block, left) = (block + 1, self.samples.block);
                    }
                }
                sum.add_to(total);
            },
        );
        accumulate(&tile.values, self.samples.dim, lines, images);
    }

    /// K[u^(k-1)] for each unit column u, where K is E[y^⊗3], or E[y^⊗4] less its three pairings.
    pub(super) fn cumulant(&self, order: usize, vectors: &DMatrix<f64>) -> DMatrix<f64> {
        let dim = self.samples.dim;
        let sums = self.sum_sources(vectors, dim + 1, |tile, lines, sums| match order {
            3 => self.add_images(tile, lines, sums, |s| s * s),
            _ => self.add_images(tile, lines, sums, |s| s * s * s),
        });
        let moments =
            &self.whitening * (sums.rows(0, dim) - &self.mean * sums.row(dim)) / self.total;
        if order == 3 { moments } else { moments - 3.0 * vectors }
    }

    /// The law of the source along each unit column, under equal weights.
    pub(super) fn sources(&self, order: usize, vectors: &DMatrix<f64>) -> Vec<Source> {
        let powers = self.sum_sources(vectors, 3, |_, lines, sums| {
            Instructions::best().run(
                #[inline(always)]
                || {
                    let mut powers = [Line::ZERO; 3];
                    for &s in lines.iter() {
                        let cube = s * s * s;
                        powers = [powers[0] + cube, powers[1] + cube * s, powers[2] + cube * cube];
                    }
                    powers.iter().zip(sums).for_each(|(power, sum)| power.add_to(sum));
                },
            );
        }) / self.total;
        let source = |c| Source {
            order,
            third: powers[(0, c)],
            fourth: powers[(1, c)],
            sixth: powers[(2, c)],
        };
        (0..vectors.ncols()).map(source).collect()
    }

    /// How the samples sway the cumulant of each of the `sources` along `vectors`.
    pub(super) fn influences(&self, vectors: &DMatrix<f64>, sources: &[Source]) -> Vec<Influence> {
        let of_panel = |(panel, sources): (usize, &[Source])| {
            let term = |power: usize| {
                Line::from_fn(|l| sources.get(l).map_or(0.0, |s| s.influence()[power]))
            };
            let terms: [Line; 5] = std::array::from_fn(term);
            let vectors = vectors.columns(panel * LANES, sources.len()).into_owned();
            let sums = self.sum_sources(&vectors, 3, |_, lines, sums| {
                Instructions::best().run(
                    #[inline(always)]
                    || add_influences(&terms, lines, self.samples.block, sums),
                );
            });
            let influence = |c| Influence {
                se: sums[(1, c)].sqrt() / self.total,
                inflation: (sums[(1, c)] / sums[(0, c)]).max(1.0),
                skewness: sums[(2, c)] / sums[(1, c)].powf(1.5).max(f64::MIN_POSITIVE),
            };
            (0..sources.len()).map(influence).collect::<Vec<_>>()
        };
        sources.chunks(LANES).enumerate().flat_map(of_panel).collect()
    }
}

/// Adds the squares of a polynomial over the rows, and the squares and cubes of its sums over blocks.
#[inline(always)]
fn add_influences(terms: &[Line; 5], lines: &[Line], block: usize, sums: &mut [[f64; LANES]]) {
    // A lone outlier's influence is the square of the rows, and its cube would overflow.
    const SHRINK: f32 = 1.0 / 65536.0;
    let mut powers = [Line::ZERO; 3];
    for block in lines.chunks(block) {
        let mut sum = Line::ZERO;
        for &s in block {
            let influence =
                (((terms[4] * s + terms[3]) * s + terms[2]) * s + terms[1]) * s + terms[0];
            powers[0] += influence * influence;
            sum += influence;
        }
        powers[1] += sum * sum;
        powers[2] += sum * SHRINK * sum * sum;
    }
    powers[0].add_to(&mut sums[0]);
    powers[1].add_to(&mut sums[1]);
    sums[2]
        .iter_mut()
        .zip(powers[2].0)
        .for_each(|(sum, x)| *sum += f64::from(x) / f64::from(SHRINK));
}

/// The moments of a source of mean 0 and variance 1.
#[derive(Debug, Clone, Copy)]
pub(super) struct Source {
    order: usize,
    third: f64,
    fourth: f64,
    sixth: f64,
}

impl Source {
    /// Its skewness, or its excess kurtosis.
    pub(super) fn beta(&self) -> f64 {
        if self.order == 3 { self.third } else { self.fourth - 3.0 }
    }

    /// The variance of the part of s^(k-1) that 1 and s do not explain. Over N β², it is the
    /// variance of the angle by which this source's own iteration strays towards any other.
    pub(super) fn noise(&self) -> f64 {
        let explained = if self.order == 3 { 1.0 } else { self.fourth.powi(2) };
        let moment = if self.order == 3 { self.fourth } else { self.sixth };
        (moment - explained - self.third.powi(2)).max(0.0)
    }

    /// The variance of the skewness times the rows, were the source symmetric; at least a Gaussian's.
    pub(super) fn symmetric_variance(&self) -> f64 {
        (self.sixth - 6.0 * self.fourth + 9.0).max(6.0)
    }

    /// The polynomial in s by which one row sways β, the change of mean and variance included.
    fn influence(&self) -> [f64; 5] {
        let Self { third, fourth, .. } = *self;
        match self.order {
            3 => [third / 2.0, -3.0, -1.5 * third, 1.0, 0.0],
            _ => [fourth, -4.0 * third, -2.0 * fourth, 0.0, 1.0],
        }
    }
}

/// The sampling error of a cumulant along a fixed direction.
#[derive(Debug, Clone, Copy)]
pub(super) struct Influence {
    pub(super) se: f64,
    /// Its variance, over what independent rows would give; at least 1.
    pub(super) inflation: f64,
    /// The skewness of its law.
    pub(super) skewness: f64,
}
