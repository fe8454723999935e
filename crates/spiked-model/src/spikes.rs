//! The vectors of an experiment: its spikes, its starts and its functional.

use tensor_core::{
    Vectors, add_scaled, dot, find_largest, norm, normalize, orthogonalize, scale, unit_vector,
};

use crate::{Key, ModelError, Purpose, Stream};

/// Spikes whose cosine is below this are orthogonal, to the rounding of a file of `f32`.
const ORTHOGONAL: f64 = 1e-5;

/// The planted spike with the largest |<u,v>|, for some vector u.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Nearest {
    /// Its number, from 0.
    pub spike: usize,
    /// <u,v>.
    pub overlap: f64,
    /// Its β, with the sign of v that is nearer to u: (β, v) and ((-1)^k β, -v) are the same spike.
    pub strength: f64,
}

impl Nearest {
    /// From the strength of each spike and its <u,v>; `None` if there are no spikes.
    #[inline]
    pub fn find(order: usize, strengths: &[f64], overlaps: &[f64]) -> Option<Self> {
        let (spike, overlap) = find_largest(overlaps.iter().copied())?;
        let strength = strengths[spike] * overlap.signum().powi(order as i32);
        Some(Self { spike, overlap, strength })
    }
}

/// `count` orthonormal vectors, uniform among all such sets. More spikes leave the first as they are.
///
/// # Panics
/// If `count` exceeds `n`.
pub fn random_spikes(n: usize, count: usize, key: Key) -> Vectors {
    assert!(count <= n, "{count} orthonormal vectors do not fit in {n} dimensions");
    let mut spikes = Vectors::new(n);
    for index in 0..count as u64 {
        let spike = orthogonal_to(spikes.iter(), n, &mut key.stream(Purpose::Spikes, index));
        spikes.push(&spike);
    }
    spikes
}

pub(crate) fn check_overlap(spikes: usize, overlap: f64) -> Result<(), ModelError> {
    let others = spikes.saturating_sub(1).max(1) as f64;
    let is_possible = overlap < 1.0 && overlap * others > -1.0;
    is_possible.then_some(()).ok_or(ModelError::Overlap { spikes, least: -others.recip() })
}

/// `count` unit vectors with the inner product `overlap` between any two, in an orthonormal basis of
/// their span: the rows of the Cholesky factor of their Gram matrix.
pub fn overlapping_frame(count: usize, overlap: f64) -> Result<Vectors, ModelError> {
    check_overlap(count, overlap)?;
    let mut frame = Vectors::zeros(count, count);
    // Below the diagonal, each column has one value.
    let (mut shared, mut squares) = (Vec::new(), 0.0);
    for (axis, spike) in frame.iter_mut().enumerate() {
        spike[..axis].copy_from_slice(&shared);
        spike[axis] = f64::sqrt(1.0 - squares);
        shared.push((overlap - squares) / spike[axis]);
        squares += shared[axis] * shared[axis];
    }
    Ok(frame)
}

/// The vector with these `coordinates` in `basis`.
pub fn combine(basis: &Vectors, coordinates: &[f64]) -> Vec<f64> {
    let mut sum = vec![0.0; basis.dim()];
    basis.iter().zip(coordinates).for_each(|(axis, &along)| add_scaled(&mut sum, along, axis));
    sum
}

/// Whether `spikes`, of any lengths, are orthogonal, as the paper's theory takes them to be.
pub fn are_orthogonal(spikes: &Vectors) -> bool {
    let cosine = |a: &[f64], b: &[f64]| dot(a, b) / (norm(a) * norm(b));
    let apart = |j| (0..j).all(|i| cosine(&spikes[i], &spikes[j]).abs() < ORTHOGONAL);
    (0..spikes.count()).all(apart)
}

/// A unit vector, uniform among those whose inner product with the unit vector `spike` is `overlap`.
///
/// # Panics
/// If `overlap` is not between -1 and 1.
pub fn start_with_overlap(spike: &[f64], overlap: f64, stream: &mut Stream) -> Vec<f64> {
    assert!(overlap.abs() <= 1.0, "an overlap of {overlap}");
    let mut start = orthogonal_to([spike].into_iter(), spike.len(), stream);
    tilt(&mut start, spike, overlap);
    start
}

/// Turns a unit vector that is orthogonal to `spike` until their inner product is `overlap`.
pub(crate) fn tilt(start: &mut [f64], spike: &[f64], overlap: f64) {
    scale(start, (1.0 - overlap * overlap).sqrt());
    add_scaled(start, overlap, spike);
}

/// The paper's (31): the unit vector along e_(n/3) + e_(2n/3) + e_n, counting from 1 and rounding up.
pub fn paper_functional(n: usize) -> Vec<f64> {
    let mut functional = vec![0.0; n];
    (1..=3).for_each(|third| functional[(third * n).div_ceil(3) - 1] += 1.0);
    normalize(&mut functional);
    functional
}

/// A unit vector, uniform among those orthogonal to the orthonormal `basis`.
fn orthogonal_to<'a>(
    basis: impl Iterator<Item = &'a [f64]> + Clone,
    n: usize,
    stream: &mut Stream,
) -> Vec<f64> {
    let mut vector = unit_vector(n, stream);
    orthogonalize(&mut vector, basis);
    normalize(&mut vector);
    vector
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    #[test]
    fn spikes_are_orthonormal_even_when_they_fill_the_space() {
        let spikes = random_spikes(9, 9, Key::new(1));
        for (i, j) in (0..81).map(|pair| (pair / 9, pair % 9)) {
            assert_abs_diff_eq!(dot(&spikes[i], &spikes[j]), f64::from(i == j), epsilon = 1e-15);
        }
        assert_eq!(random_spikes(9, 1, Key::new(1))[0], spikes[0]);
    }

    #[test]
    fn starts_have_the_overlap_asked_for() {
        let spike = &random_spikes(40, 1, Key::new(2))[0];
        for overlap in [-1.0, -0.3, 0.0, 1e-9, 0.7] {
            let start =
                start_with_overlap(spike, overlap, &mut Key::new(2).stream(Purpose::Start, 0));
            assert_abs_diff_eq!(dot(&start, spike), overlap, epsilon = 1e-15);
            assert_abs_diff_eq!(dot(&start, &start), 1.0, epsilon = 1e-15);
        }
    }

    #[test]
    fn the_functional_marks_the_thirds() {
        let third = 1.0 / 3f64.sqrt();
        assert_eq!(paper_functional(6), [0.0, third, 0.0, third, 0.0, third]);
    }
}
