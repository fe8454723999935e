//! The dense model against its own cells, folded and averaged by brute force.

use std::{collections::HashMap, convert::Infallible, ops::Range};

use approx::assert_abs_diff_eq;
use spiked_model::{Key, ModelError, Noise, NoiseLaw, Planted, random_spikes};
use statrs::distribution::{ContinuousCDF, Normal, StudentsT};
use tensor_core::{Columns, RowSource, Shape, Vectors, dot, orderings};

const SIZES: [(usize, usize); 5] = [(37, 2), (47, 3), (7, 4), (5, 5), (3, 8)];

fn model(n: usize, k: usize, strengths: &[f64], noise: Noise) -> Planted {
    let (shape, key) = (Shape::new(n, k).unwrap(), Key::new(7));
    let spikes = random_spikes(n, strengths.len(), key);
    Planted::new(shape, strengths.to_vec(), spikes, noise, key).unwrap()
}

const LAWS: [NoiseLaw; 3] = [NoiseLaw::Gaussian, NoiseLaw::Signs, NoiseLaw::StudentT(4.0)];

fn rows(model: &Planted, rows: Range<usize>) -> Vec<f64> {
    let mut out = vec![0.0; rows.len() * model.shape().stride()];
    model.fill(rows, 1.0, &mut out).unwrap();
    out
}

fn cells(model: &Planted) -> Vec<f64> {
    let mut cells = Vec::new();
    for row in 0..model.shape().n() {
        let Ok(()) = model.unfold::<Infallible>(row, |chunk| {
            cells.extend(chunk);
            Ok(())
        });
    }
    assert_eq!(cells.len() as u64, model.shape().cells());
    cells
}

/// The indices of a cell, sorted from place `from` on.
fn indices(shape: Shape, cell: usize, from: usize) -> Vec<usize> {
    let digit = |place| cell / shape.n().pow(place) % shape.n();
    let mut indices: Vec<usize> = (0..shape.order() as u32).rev().map(digit).collect();
    indices[from..].sort();
    indices
}

fn orbits(shape: Shape, cells: &[f64]) -> HashMap<Vec<usize>, Vec<f64>> {
    let mut orbits = HashMap::<_, Vec<f64>>::new();
    for (cell, &value) in cells.iter().enumerate() {
        orbits.entry(indices(shape, cell, 0)).or_default().push(value);
    }
    orbits
}

fn assert_folds_to(cells: &[f64], model: &Planted) {
    let (shape, columns) = (model.shape(), Columns::new(model.shape()));
    let mut folded = vec![0.0; shape.n() * shape.stride()];
    for (cell, value) in cells.iter().enumerate() {
        let indices = indices(shape, cell, 1);
        folded[indices[0] * shape.stride() + columns.position(&indices[1..])] += value;
    }
    assert_abs_diff_eq!(rows(model, 0..shape.n())[..], folded[..], epsilon = 1e-11);
}

/// Kolmogorov-Smirnov, with a false-alarm rate of 2 exp(-2 · 2.3²) = 5e-5.
fn assert_law(mut values: Vec<f64>, law: impl ContinuousCDF<f64, f64>) {
    values.sort_by(f64::total_cmp);
    let count = values.len() as f64;
    let gaps = values.iter().enumerate().map(|(i, &x)| law.cdf(x) - i as f64 / count);
    let statistic = gaps.fold(0.0, |worst, gap| gap.abs().max(worst)) * count.sqrt();
    assert!(statistic < 2.3, "{statistic}");
}

#[test]
fn cells_fold_back_to_the_rows() {
    for (n, k) in SIZES.into_iter().chain([(41, 4)]) {
        for noise in [Noise::Iid, Noise::Symmetric] {
            for law in if n < 41 || k < 4 { &LAWS[..] } else { &LAWS[..1] } {
                let model = model(n, k, &[4.0, -2.5], noise).with_noise_law(*law).unwrap();
                assert_folds_to(&cells(&model), &model);
            }
        }
    }
}

#[test]
fn the_signal_is_the_sum_of_the_spikes() {
    for ((n, k), noise) in SIZES.into_iter().zip([Noise::Iid, Noise::Symmetric].into_iter().cycle())
    {
        let (planted, bare) = (model(n, k, &[4.0, -2.5], noise), model(n, k, &[], noise));
        for (cell, (x, z)) in cells(&planted).iter().zip(cells(&bare)).enumerate() {
            let indices = indices(planted.shape(), cell, k);
            let power = |j: usize| indices.iter().map(|&i| planted.spikes()[j][i]).product::<f64>();
            assert_abs_diff_eq!(x - z, 4.0 * power(0) - 2.5 * power(1), epsilon = 1e-13);
        }
    }
}

#[test]
fn symmetrizing_averages_the_same_cells() {
    for ((n, k), law) in SIZES.into_iter().flat_map(|size| LAWS.map(|law| (size, law))) {
        let model = model(n, k, &[3.0], Noise::Iid).with_noise_law(law).unwrap();
        let (shape, orbits) = (model.shape(), orbits(model.shape(), &cells(&model)));
        let mean = |orbit: &Vec<f64>| orbit.iter().sum::<f64>() / orbit.len() as f64;
        let averaged: Vec<f64> = (0..shape.cells() as usize)
            .map(|cell| mean(&orbits[&indices(shape, cell, 0)]))
            .collect();
        let model = model.symmetrized();
        assert_folds_to(&averaged, &model);
        assert_abs_diff_eq!(cells(&model)[..], averaged[..], epsilon = 1e-13);
    }
}

#[test]
fn rows_have_the_same_bits_however_they_are_asked_for() {
    let iid = model(50, 3, &[3.0], Noise::Iid);
    let one_thread = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    for model in [iid.clone(), iid.symmetrized(), model(50, 3, &[3.0], Noise::Symmetric)] {
        let pieces = one_thread.install(|| [0..1, 1..1, 1..40, 40..50].map(|r| rows(&model, r)));
        assert_eq!(pieces.concat(), rows(&model, 0..50));
    }
}

#[test]
fn iid_cells_are_normal_and_uncorrelated() {
    let n = 100;
    let z: Vec<f64> = cells(&model(n, 3, &[], Noise::Iid)).iter().map(|x| x * 10.0).collect();
    let moves: [fn([usize; 3]) -> [usize; 3]; 5] = [
        |[i, j, l]| [i, l, j],
        |[i, j, l]| [j, i, l],
        |[i, j, l]| [j, l, i],
        |[i, j, l]| [(i + 1) % 100, j, l],
        |[i, j, l]| [i, j, (l + 1) % 100],
    ];
    for moved in moves {
        let partner =
            |cell| moved([cell / n / n, cell / n % n, cell % n]).iter().fold(0, |c, i| c * n + i);
        let pairs = (0..z.len()).map(|cell| (cell, partner(cell))).filter(|(a, b)| a < b);
        let products: Vec<f64> = pairs.map(|(a, b)| z[a] * z[b]).collect();
        // A false-alarm rate of 6e-5.
        assert!(products.iter().sum::<f64>().abs() < 4.0 * (products.len() as f64).sqrt());
    }
    assert_law(z, Normal::standard());
}

/// The labels of a 2 x 2 minor add up alike, so a weak hash would show in tr (Z Zᵀ)².
#[test]
fn noise_has_the_fourth_moment_of_a_gaussian_matrix() {
    let n = 400;
    let z = Vectors::from_flat(n, cells(&model(n, 2, &[], Noise::Iid)));
    let trace: f64 = z.iter().flat_map(|a| z.iter().map(|b| dot(a, b).powi(2))).sum();
    // Its mean is 2n + 1 and its variance tends to 36: a false-alarm rate of 6e-5.
    assert_abs_diff_eq!(trace, 801.0, epsilon = 24.0);
}

#[test]
fn symmetric_cells_are_exactly_symmetric_with_the_variance_of_a_mean() {
    let model = model(25, 4, &[0.0], Noise::Symmetric);
    let orbits = orbits(model.shape(), &cells(&model));
    assert!(orbits.values().all(|orbit| orbit.iter().all(|&x| x == orbit[0])));
    let standard = |(indices, orbit): (&Vec<usize>, &Vec<f64>)| {
        orbit[0] * (25.0 * orderings(indices) as f64).sqrt()
    };
    assert_law(orbits.iter().map(standard).collect(), Normal::standard());
}

#[test]
fn other_laws_are_those_of_each_cell_at_the_same_variance() {
    let n = 40;
    for noise in [Noise::Iid, Noise::Symmetric] {
        let standard = |law| {
            let model = model(n, 3, &[], noise).with_noise_law(law).unwrap();
            let mut values = Vec::new();
            for (indices, orbit) in orbits(model.shape(), &cells(&model)) {
                let copies = if noise == Noise::Iid { 1 } else { orderings(&indices) };
                let distinct = orbit.iter().step_by(copies);
                values.extend(distinct.map(|x| x * ((n * copies) as f64).sqrt()));
            }
            values
        };
        let signs = standard(NoiseLaw::Signs);
        assert!(signs.iter().all(|x| (x.abs() - 1.0).abs() < 1e-12));
        // A false-alarm rate of 6e-5.
        assert!(signs.iter().sum::<f64>().abs() < 4.0 * (signs.len() as f64).sqrt());
        let student = StudentsT::new(0.0, (3.0f64 / 5.0).sqrt(), 5.0).unwrap();
        assert_law(standard(NoiseLaw::StudentT(5.0)), student);
    }
}

#[test]
fn a_seed_means_the_same_tensor_in_every_release() {
    let corner = |noise| cells(&model(5, 3, &[2.0], noise))[38];
    assert_eq!(
        [corner(Noise::Iid), corner(Noise::Symmetric)],
        [0.03309364051461511, -0.028567094960073536]
    );
    // Enough draws to take the sampler's rare paths, whose logarithm may differ in its last bit.
    let sum: f64 = rows(&model(100, 2, &[], Noise::Iid), 0..100).iter().sum();
    assert_abs_diff_eq!(sum, -5.287851910387105, epsilon = 1e-12);
}

#[test]
fn impossible_models_are_refused() {
    let refusal = |strengths: &[f64], spike: &[f64]| {
        let (shape, spikes) = (Shape::new(2, 3).unwrap(), Vectors::from_rows(spike.len(), [spike]));
        Planted::new(shape, strengths.to_vec(), spikes, Noise::Iid, Key::new(0)).unwrap_err()
    };
    assert_eq!(refusal(&[], &[1.0, 0.0]), ModelError::Count { spikes: 1, strengths: 0 });
    assert_eq!(refusal(&[1.0], &[1.0]), ModelError::Length { n: 2, found: 1 });
    assert_eq!(refusal(&[f64::INFINITY], &[1.0, 0.0]), ModelError::Strength(f64::INFINITY));
    assert_eq!(refusal(&[1.0], &[0.0, 0.0]), ModelError::Direction(0));
}
