//! The two engines have one law, by Kolmogorov-Smirnov tests that tell a broken simulator apart.

use power_iter::{Iteration, Settings, Stop, Until, follow_trace};
use spiked_model::{Key, Laws, Noise, TensorFree};
use studies::{Design, Engine, Grid, Init, Method, Trial};
use tensor_core::Vectors;

use super::{from, grid, model, symmetric, trials};

/// The chance that one Kolmogorov-Smirnov test fails on equal laws. There are under 600 here, so
/// a change of seeds would make this file fail on them once in 150 times.
const FALSE_ALARM: f64 = 1e-5;

/// The two-sample statistic, as a share of its critical value.
fn kolmogorov_smirnov(mut a: Vec<f64>, mut b: Vec<f64>) -> f64 {
    a.sort_by(f64::total_cmp);
    b.sort_by(f64::total_cmp);
    let cdf = |sample: &[f64], x| sample.partition_point(|y| y <= x) as f64 / sample.len() as f64;
    let distance = a.iter().chain(&b).map(|x| (cdf(&a, x) - cdf(&b, x)).abs()).fold(0.0, f64::max);
    let size = (a.len() * b.len()) as f64 / (a.len() + b.len()) as f64;
    distance / ((2.0 / FALSE_ALARM).ln() / (2.0 * size)).sqrt()
}

/// Returns the share of trials that recovered a spike.
#[track_caller]
fn assert_one_law(design: &Design, grid: &Grid, count: u64) -> f64 {
    let [free, dense] = [Engine::TensorFree, Engine::Dense].map(|e| trials(design, e, grid, count));
    let statistics: [fn(&Trial) -> f64; 7] = [
        // Rounded, as an overlap that is set differs only in its last bits.
        |trial| (1e9 * trial.start_overlaps[0]).round(),
        |trial| trial.overlaps[trial.overlaps.len() - 1].abs(),
        |trial| trial.eigenvalue,
        |trial| trial.overlaps[0],
        |trial| trial.iterations as f64,
        |trial| trial.functional,
        |trial| f64::from(trial.stop == Stop::Converged),
    ];
    for (index, statistic) in statistics.into_iter().enumerate() {
        let [a, b] = [&free, &dense].map(|trials| trials.iter().map(statistic).collect());
        let excess = kolmogorov_smirnov(a, b);
        assert!(excess < 1.0, "statistic {index} is at {excess} for {design:?} on {grid:?}");
    }
    free.iter().filter(|trial| trial.recovered()).count() as f64 / count as f64
}

#[test]
fn engines_agree_on_both_sides_of_the_threshold() {
    for (k, n, weak, strong) in [(2, 30, 0.6, 2.0), (3, 16, 1.2, 4.0), (4, 12, 1.5, 7.0)] {
        for ratios in [&[1.0][..], &[-1.0], &[1.0, -0.8]] {
            let [below, above] = [weak, strong].map(|strength| {
                let beta: Vec<_> = ratios.iter().map(|ratio| ratio * strength).collect();
                assert_one_law(&model(k, &beta), &grid(n, 30), 3000)
            });
            assert!(below < 0.5 && above > 0.8, "k = {k}: {below} and {above} recover");
        }
    }
}

#[test]
fn engines_agree_for_every_kind_of_start_spike_and_functional() {
    let (base, small) = (model(3, &[3.0, 2.5]), grid(9, 30));
    let slanted = Vectors::from_flat(9, (0..18).map(|i| f64::from(i * i % 7) - 2.0).collect());
    let functional = Design { functional_overlap: Some(vec![0.6, -0.3]), ..base.clone() };
    let laws = Laws { spike_overlap: -0.4, ..Laws::default() };
    for small in [small.clone(), symmetric(small)] {
        assert_one_law(&functional, &from(Init::Warm, small.clone()), 3000);
        assert_one_law(&Design { laws, ..functional.clone() }, &small, 3000);
        assert_one_law(&Design { signal: Some(slanted.clone()), ..base.clone() }, &small, 3000);
        assert_one_law(&base, &Grid { starts: vec![3], ..small.clone() }, 3000);
        assert_one_law(&base, &Grid { overlap: vec![-0.4], ..small }, 3000);
    }
}

/// The basis fills up in the course of these runs, or, with the shorter budget, never does.
#[test]
fn engines_agree_under_symmetric_noise() {
    for (k, n, weak, strong) in [(2, 24, 0.4, 2.0), (3, 16, 0.7, 4.0), (4, 12, 0.8, 7.0)] {
        let below = assert_one_law(&model(k, &[-weak]), &symmetric(grid(n, 30)), 3000);
        let above =
            assert_one_law(&model(k, &[strong, -0.8 * strong]), &symmetric(grid(n, 30)), 3000);
        assert!(below < 0.5 && above > 0.8, "k = {k}: {below} and {above} recover");
        assert_one_law(&model(k, &[2.0 * weak]), &symmetric(grid(n, 4)), 6000);
    }
}

#[test]
fn engines_agree_with_the_shift_and_with_amp() {
    for (k, n) in [(2, 20), (3, 20), (4, 10)] {
        let (design, grid) = (model(k, &[-1.8]), symmetric(grid(n, 30)));
        assert_one_law(&Design { shift: true, ..design.clone() }, &grid, 3000);
        assert_one_law(&design, &Grid { method: vec![Method::Amp], ..grid }, 3000);
    }
}

/// The short runs show whether the steps meet the very noise that the trace had.
#[test]
fn engines_agree_from_the_trace() {
    for (k, n, beta) in [(2, 12, 1.2), (3, 14, 2.0), (4, 10, 2.5), (5, 6, 3.0), (6, 5, 3.0)] {
        let grid = |steps| from(Init::Trace, grid(n, steps));
        let recovered = assert_one_law(&model(k, &[beta, -0.7 * beta]), &grid(30), 3000);
        assert!((0.3..0.99).contains(&recovered), "k = {k}: {recovered} recover");
        assert_one_law(&model(k, &[0.3]), &Grid { starts: vec![2], ..grid(1) }, 3000);
    }
}

#[test]
fn engines_agree_where_every_step_is_taken() {
    let counted = |k, beta| Design { tol: Some(0.0), ..model(k, &[beta]) };
    for (k, n) in [(2, 6), (3, 6), (4, 5)] {
        assert_one_law(&counted(k, 1.5), &symmetric(grid(n, 150)), 1000);
    }
    // These converge to rounding long before the basis is full.
    assert_one_law(&counted(3, 12.0), &symmetric(grid(40, 80)), 1000);
    for (k, n) in [(3, 4), (4, 3), (5, 3), (6, 2)] {
        assert_one_law(&counted(k, 2.0), &from(Init::Trace, grid(n, 150)), 1000);
    }
}

#[test]
fn engines_agree_over_many_more_steps_than_dimensions() {
    let tight = |design| Design { tol: Some(1e-12), ..design };
    assert_one_law(&tight(model(3, &[2.1])), &Grid { overlap: vec![0.9], ..grid(20, 300) }, 1000);
    assert_one_law(&tight(model(8, &[1.0])), &grid(3, 300), 1000);
    assert_one_law(&tight(model(2, &[1.0, -0.9])), &grid(2, 500), 1000);
}

/// What a simulator is made to get wrong.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Fault {
    None,
    /// Each step meets fresh noise.
    ForgetsSteps,
    /// The steps meet other noise than the trace did.
    ForgetsTrace,
    /// The entries of symmetric noise are drawn apart, at the variance that they should have.
    LacksSymmetry,
}

/// The statistic of the eigenvalues of a simulator with a `fault`, against those of whole tensors.
fn excess(fault: Fault, k: usize, grid: &Grid) -> f64 {
    let (n, steps, beta, count) = (grid.n[0], grid.max_iter[0], 0.8, 4000);
    // With all n coordinates given, the basis is the same after a redraw.
    let known = if fault == Fault::None { 1 } else { n as usize };
    let (noise, scale) = match fault {
        Fault::LacksSymmetry => (Noise::Iid, (k as f64).sqrt().recip()),
        _ => (grid.noise[0], 1.0),
    };
    let spike = Vectors::from_flat(known, (0..known).map(|i| f64::from(i == 0)).collect());
    let eigenvalue = |trial| {
        let (mut key, mut start) = (Key::new(trial), Vec::new());
        let tensor = TensorFree::new(n, k, vec![beta / scale], spike.clone(), key);
        let mut tensor = tensor.with_noise(noise);
        let mut forget = |tensor: &mut TensorFree, moment| {
            if fault == moment {
                key = key.with(1);
                tensor.redraw(key);
            }
        };
        tensor.unit_vector(&mut start);
        if grid.init == [Init::Trace] {
            follow_trace(&mut tensor.trace().unwrap(), n, &mut start).unwrap();
            forget(&mut tensor, Fault::ForgetsTrace);
        }
        let settings = Settings { until: Until::new(1e-6, steps), ..Settings::default() };
        let mut iteration = Iteration::new(settings, &Vectors::from_flat(start.len(), start));
        while !iteration.is_finished() {
            iteration.step(&mut tensor, |_, _| true).unwrap();
            forget(&mut tensor, Fault::ForgetsSteps);
        }
        scale * iteration.runs()[0].eigenvalue
    };
    let dense = trials(&model(k, &[beta]), Engine::Dense, grid, count);
    let dense = dense.iter().map(|trial| trial.eigenvalue).collect();
    kolmogorov_smirnov((0..count).map(eigenvalue).collect(), dense)
}

#[test]
fn broken_simulators_are_told_from_whole_tensors() {
    for (fault, orders, grid) in [
        (Fault::ForgetsSteps, 3..=3, grid(10, 30)),
        (Fault::ForgetsSteps, 2..=4, symmetric(grid(10, 30))),
        (Fault::LacksSymmetry, 2..=4, symmetric(grid(10, 30))),
        (Fault::ForgetsTrace, 3..=6, from(Init::Trace, grid(3, 1))),
    ] {
        for k in orders {
            let [sound, broken] = [Fault::None, fault].map(|fault| excess(fault, k, &grid));
            assert!(sound < 1.0 && broken > 1.0, "{fault:?} at k = {k}: {sound}, {broken}");
        }
    }
}
