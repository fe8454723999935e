//! The simulators against identities that every tensor obeys. `studies` compares their laws with
//! those of whole tensors.

use approx::assert_abs_diff_eq;
use spiked_model::{Key, Noise, TensorFree, random_spikes};
use tensor_core::{Operator, Vectors, add_scaled, dot, normalize};

/// Pure noise, of whose `n` directions the first `known` are in the basis from the start.
fn noise(n: u64, k: usize, known: usize, noise: Noise, seed: u64) -> TensorFree {
    TensorFree::new(n, k, Vec::new(), Vectors::new(known), Key::new(seed)).with_noise(noise)
}

fn image(operator: &mut impl Operator, u: &[f64]) -> Vec<f64> {
    let mut images = Vectors::default();
    operator.apply(&Vectors::from_rows(u.len(), [u]), &mut images).unwrap();
    images[0].to_vec()
}

fn assert_same(a: &[f64], b: &[f64], epsilon: f64) {
    let (mut gap, other) = if a.len() > b.len() { (a.to_vec(), b) } else { (b.to_vec(), a) };
    add_scaled(&mut gap, -1.0, other);
    assert_abs_diff_eq!(dot(&gap, &gap).sqrt(), 0.0, epsilon = epsilon);
}

/// Later directions must leave the images of earlier vectors as they were.
#[test]
fn symmetric_noise_gives_a_vector_one_image() {
    for (n, k) in [(1_000_000, 2), (1_000_000, 3), (9, 3), (50, 4), (1000, 6)] {
        let (mut model, mut u, mut path) = (noise(n, k, 1, Noise::Symmetric, 1), vec![], vec![]);
        for step in 0..14 {
            if step % 5 == 0 {
                model.unit_vector(&mut u);
            }
            let y = image(&mut model, &u);
            path.push((u.clone(), y.clone()));
            // Steps that shrink, as those of a run that converges do.
            u.resize(y.len(), 0.0);
            add_scaled(&mut u, 1e-3f64.powi(step % 5), &y);
            normalize(&mut u);
        }
        path.iter().for_each(|(u, y)| assert_same(&image(&mut model, u), y, 1e-12));
    }
}

/// Cov(<a, Z[u^(k-1)]>, <b, Z[w^(k-1)]>) = (<a,b> <u,w>^(k-1) + (k-1) <a,w> <b,u> <u,w>^(k-2)) / kn,
/// which is also summed here over all directions a = b, those outside the basis too.
#[test]
fn symmetric_images_have_the_covariance_of_a_symmetrised_tensor() {
    let (u, w, n, draws) = ([0.6, 0.8, 0.0], [0.0, 0.8, 0.6], 7.0, 20_000);
    for k in 2..=5 {
        let (mut crossed, mut summed) = (0.0, 0.0);
        for seed in 0..draws {
            let mut model = noise(n as u64, k, 3, Noise::Symmetric, seed);
            let (y, z) = (image(&mut model, &u), image(&mut model, &w));
            crossed += dot(&y, &w) * dot(&z, &u) * n / draws as f64;
            summed += dot(&y, &z) / draws as f64;
        }
        let (c, k) = (dot(&u, &w), k as f64);
        // Each term has a variance below 1.5, so a false alarm has a chance below 1e-4.
        let expected = (c.powf(k) + (k - 1.0) * c.powf(k - 2.0)) / k;
        assert_abs_diff_eq!(crossed, expected, epsilon = 0.035);
        assert_abs_diff_eq!(summed, c.powf(k - 1.0) * (n + k - 1.0) / (k * n), epsilon = 0.015);
    }
}

/// Σᵢ Z[·, eᵢ, eᵢ] over any orthonormal basis is the trace of order 3. That of order 4 at u is
/// Σᵢ Z[·, u, eᵢ, eᵢ], symmetrised, which polarisation gives from the images of u and u ± eᵢ.
#[test]
fn a_trace_is_the_sum_of_the_diagonal() {
    let n = 5;
    let basis = random_spikes(n, n, Key::new(4));
    let u = &basis[0];
    for k in [3, 4] {
        let mut model = noise(n as u64, k, n, Noise::Iid, 2);
        image(&mut model.trace().unwrap(), &basis[1]);
        let (trace, mut sum) = (image(&mut model.trace().unwrap(), u), vec![0.0; n]);
        let mut add = |factor: f64, mut x: Vec<f64>| {
            let length = normalize(&mut x);
            add_scaled(&mut sum, factor * length.powi(k as i32 - 1), &image(&mut model, &x));
        };
        add(1.0, u.to_vec());
        for axis in basis.iter().skip(1) {
            let shifted = |sign: f64| u.iter().zip(axis).map(|(u, e)| u + sign * e).collect();
            match k {
                3 => add(1.0, axis.to_vec()),
                _ => [(1.0, 1.0), (1.0, -1.0), (-2.0, 0.0)]
                    .into_iter()
                    .for_each(|(weight, sign)| add(weight / 6.0, shifted(sign))),
            }
        }
        assert_same(&sum, &trace, 1e-5);
    }
}
