//! Long orthonormal vectors, interleaved so that one pass serves several of them.

use std::array::from_fn;

/// The vectors of a band, and the entries of each that lie together: one AVX2 register.
pub(super) const TILE: usize = 4;

type Lanes = [f64; TILE];

/// The same few entries of each vector of a band.
#[derive(Debug, Clone, Copy, Default)]
#[repr(align(64))]
struct Tile([Lanes; TILE]);

/// Orthonormal vectors of growing lengths. Shorter ones count as padded with zeros.
#[derive(Debug, Clone, Default)]
pub(super) struct Orthonormal {
    tiles: Vec<Tile>,
    /// Where the tiles of each band begin.
    bands: Vec<usize>,
    count: usize,
}

impl Orthonormal {
    /// Forgets the vectors, and keeps the memory.
    pub(super) fn clear(&mut self) {
        self.tiles.clear();
        self.bands.clear();
        self.count = 0;
    }

    /// Adds a `vector` of whole tiles, no shorter than those before it.
    #[inline(always)]
    pub(super) fn push(&mut self, vector: &[f64]) {
        let (row, pieces) = (self.count % TILE, vector.as_chunks::<TILE>().0);
        if row == 0 {
            self.bands.push(self.tiles.len());
        }
        let start = self.bands[self.count / TILE];
        self.tiles.resize(start + pieces.len(), Tile::default());
        self.tiles[start..].iter_mut().zip(pieces).for_each(|(tile, piece)| tile.0[row] = *piece);
        self.count += 1;
    }

    /// Takes out of each of `vectors`, which are no shorter, its parts along them.
    #[inline(always)]
    pub(super) fn remove_from<const N: usize>(&self, mut vectors: [&mut [f64]; N]) {
        for (number, &start) in self.bands.iter().enumerate() {
            let end = self.bands.get(number + 1).copied().unwrap_or(self.tiles.len());
            let band = &self.tiles[start..end];
            for vector in &mut vectors {
                remove_band(band, vector.as_chunks_mut().0);
            }
        }
    }
}

#[inline(always)]
fn remove_band(band: &[Tile], vector: &mut [Lanes]) {
    let mut sums = [[0.0; TILE]; TILE];
    for (tile, x) in band.iter().zip(&*vector) {
        for (sum, row) in sums.iter_mut().zip(&tile.0) {
            *sum = from_fn(|lane| sum[lane] + row[lane] * x[lane]);
        }
    }
    // Left in sight, the sums across lanes lead the compiler to transpose every tile above.
    let parts = std::hint::black_box(sums).map(|[a, b, c, d]| (a + c) + (b + d));
    for (Tile([a, b, c, d]), x) in band.iter().zip(vector) {
        *x = from_fn(|i| {
            x[i] - ((parts[0] * a[i] + parts[1] * b[i]) + (parts[2] * c[i] + parts[3] * d[i]))
        });
    }
}
