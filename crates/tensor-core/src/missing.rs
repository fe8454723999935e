//! The cells that a tensor lacks, and what that does to a spike.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::{MAX_ORDER, Spikes, Vectors, add_scaled, dot};

/// Which cells hold zero because they were not observed. A fit leaves those at zero too.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Missing {
    /// Every cell is observed.
    #[default]
    None,
    /// The cells with a repeated index, as in a hypergraph.
    Repeated,
}

impl Missing {
    /// Whether the cell with these `indices` is missing.
    pub fn contains(self, indices: &[usize]) -> bool {
        self == Self::Repeated && indices.iter().tuple_combinations().any(|(i, j)| i == j)
    }

    /// The number of sorted tuples of this `length` over `n` values that are observed.
    pub fn observed_sets(self, n: usize, length: usize) -> f64 {
        // Tuples of distinct indices are as many as sorted tuples over fewer values.
        let values = if self == Self::Repeated { (n + 1).saturating_sub(length) } else { n };
        (0..length).fold(1.0, |count, i| count * (values + i) as f64 / (i + 1) as f64)
    }

    /// The share of the squared entries of u^⊗k that lies in the observed cells.
    pub fn observed_share(self, u: &[f64], order: usize) -> f64 {
        match self {
            Self::None => 1.0,
            Self::Repeated => distinct_products(u, u, order)[order],
        }
    }

    /// The same within each slab.
    pub fn observed_shares(self, u: &[f64], order: usize) -> Vec<f64> {
        match self {
            Self::None => vec![1.0; u.len()],
            Self::Repeated => without_each_index(u, u, order - 1).collect(),
        }
    }

    /// The sum of the squares of the observed cells of `spikes`.
    pub fn energy(self, spikes: &Spikes, order: usize) -> f64 {
        let product = |u: &[f64], v: &[f64]| match self {
            Self::None => dot(u, v).powi(order as i32),
            Self::Repeated => distinct_products(u, v, order)[order],
        };
        let pairs = spikes.iter().flat_map(|a| spikes.iter().map(move |b| (a, b)));
        pairs.map(|((beta, u), (gamma, v))| beta * gamma * product(u, v)).sum()
    }

    /// Takes from the `images` of `vectors` what the observed cells of `spikes` put into them.
    pub fn deflate(self, spikes: &Spikes, order: usize, vectors: &Vectors, images: &mut Vectors) {
        for (u, image) in vectors.iter().zip(images.iter_mut()) {
            for (beta, v) in spikes.iter() {
                match self {
                    Self::None => add_scaled(image, -beta * dot(u, v).powi(order as i32 - 1), v),
                    Self::Repeated => add_distinct_image(image, -beta, v, u, order - 1),
                }
            }
        }
    }
}

/// Adds the image of `u` under `strength` v^⊗k, less its cells with a repeated index.
fn add_distinct_image(image: &mut [f64], strength: f64, v: &[f64], u: &[f64], degree: usize) {
    for ((y, v), without) in image.iter_mut().zip(v).zip(without_each_index(u, v, degree)) {
        *y += strength * v * without;
    }
}

/// For each index, the sum of Π u_j v_j over the tuples of `degree` distinct others.
fn without_each_index(u: &[f64], v: &[f64], degree: usize) -> impl Iterator<Item = f64> {
    let sums = distinct_products(u, v, degree);
    // Of the tuples of length d, those that hold this index do so in one of d places.
    let without = move |(u, v): (&f64, &f64)| {
        (1..=degree).fold(1.0, |shorter, d| sums[d] - d as f64 * u * v * shorter)
    };
    u.iter().zip(v).map(without)
}

/// For each d up to `degree`, the sum of Π u_j v_j over the tuples of d distinct indices.
fn distinct_products(u: &[f64], v: &[f64], degree: usize) -> [f64; MAX_ORDER + 1] {
    let mut sums = [0.0; MAX_ORDER + 1];
    sums[0] = 1.0;
    for (u, v) in u.iter().zip(v) {
        for d in (1..=degree).rev() {
            sums[d] += d as f64 * u * v * sums[d - 1];
        }
    }
    sums
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;

    #[test]
    fn an_image_without_repeats_sums_over_distinct_indices() {
        let (u, v) = ([0.3, -1.0, 2.0, 0.7, 1.5], [1.0, 0.5, -0.4, 2.0, 3.0]);
        let mut expected = [0.0; 5];
        for cell in 0..625 {
            let [i, a, b, c] = [cell / 125, cell / 25 % 5, cell / 5 % 5, cell % 5];
            if ![a, b, c].contains(&i) && a != b && a != c && b != c {
                expected[i] += 2.0 * v[i] * [a, b, c].map(|j| u[j] * v[j]).iter().product::<f64>();
            }
        }
        let mut image = [0.0; 5];
        add_distinct_image(&mut image, 2.0, &v, &u, 3);
        assert_relative_eq!(image[..], expected, max_relative = 1e-12);
    }

    #[test]
    fn a_flat_vector_is_observed_on_the_distinct_cells() {
        assert_relative_eq!(Missing::Repeated.observed_share(&[0.5; 4], 3), 4.0 * 3.0 * 2.0 / 64.0);
    }
}
