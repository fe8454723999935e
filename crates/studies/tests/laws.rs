//! The tensor-free engine against whole tensors, and both against known answers.

use std::{ops::ControlFlow, time::Duration};

use inference::Level;
use power_iter::{Iteration, Settings, Stop, Until};
use spiked_model::{Key, TensorFree};
use studies::{
    Design, Engine, Grid, Init, Runner, Study, Summary, Trial, threshold::ThresholdSearch,
};
use tensor_core::{Alone, Vectors};

/// The chance that one Kolmogorov-Smirnov test fails on equal laws. There are under 200 here, so
/// a change of seeds would make this file fail on them once in 500 times.
const FALSE_ALARM: f64 = 1e-5;

fn model(k: usize, beta: &[f64]) -> Design {
    Design { k, beta: beta.to_vec(), ..Design::default() }
}

fn grid(n: u64, max_iter: usize) -> Grid {
    Grid { max_iter: vec![max_iter], ..Grid::over_n([n]) }
}

fn summary(design: Design, grid: Grid, trials: u64) -> Vec<Summary> {
    Study { design, grid, trials }.run(&mut Runner::new(&Alone)).unwrap()
}

fn trials(design: &Design, engine: Engine, grid: &Grid, trials: u64) -> Vec<Trial> {
    let design = Design { engine, keep_trials: true, ..design.clone() };
    let (study, mut kept) = (Study { design, grid: grid.clone(), trials }, Vec::new());
    let keep = |round: studies::Round| {
        kept.extend(round.kept.into_iter().flat_map(|(_, trials)| trials));
        ControlFlow::Continue(())
    };
    study.run(&mut Runner::new(&Alone).with_observer(Duration::MAX, keep)).unwrap();
    kept
}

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
    let statistics: [fn(&Trial) -> f64; 5] = [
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
    for design in [
        Design { init: Init::Warm, functional_overlap: Some(vec![0.6, -0.3]), ..base.clone() },
        Design { signal: Some(slanted), ..base.clone() },
        Design { starts: 3, ..base.clone() },
    ] {
        assert_one_law(&design, &small, 3000);
    }
    assert_one_law(&base, &Grid { overlap: vec![-0.4], ..small }, 3000);
}

#[test]
fn engines_agree_over_many_more_steps_than_dimensions() {
    let tight = |design| Design { tol: Some(1e-12), ..design };
    assert_one_law(&tight(model(3, &[2.1])), &Grid { overlap: vec![0.9], ..grid(20, 300) }, 1000);
    assert_one_law(&tight(model(8, &[1.0])), &grid(3, 300), 1000);
    assert_one_law(&tight(model(2, &[1.0, -0.9])), &grid(2, 500), 1000);
}

/// The comparison has the power to see a simulator that forgets the noise which it has drawn.
#[test]
fn a_broken_simulator_is_told_from_whole_tensors() {
    let (n, steps, count) = (16, 30, 3000);
    let dense = trials(&model(3, &[1.2]), Engine::Dense, &grid(n as u64, steps), count);
    let excess = |forgets: bool| {
        // With all n coordinates given, the basis is the same after a redraw.
        let spike = Vectors::from_flat(n, (0..n).map(|i| f64::from(i == 0)).collect());
        let eigenvalue = |trial| {
            let (mut key, mut start) = (Key::new(trial), Vec::new());
            let mut tensor = TensorFree::new(n as u64, 3, vec![1.2], spike.clone(), key);
            tensor.unit_vector(&mut start);
            let settings = Settings { until: Until::new(1e-6, steps), ..Settings::default() };
            let mut iteration = Iteration::new(settings, &Vectors::from_flat(n, start));
            while !iteration.is_finished() {
                iteration.step(&mut tensor, |_, _| true).unwrap();
                if forgets {
                    key = key.with(1);
                    tensor.redraw(key);
                }
            }
            iteration.runs()[0].eigenvalue
        };
        let dense = dense.iter().map(|trial| trial.eigenvalue).collect();
        kolmogorov_smirnov((0..count).map(eigenvalue).collect(), dense)
    };
    assert!(excess(false) < 1.0 && excess(true) > 1.0, "{} {}", excess(false), excess(true));
}

/// The noise of a contraction is N(0, I/n) at a fixed vector, and its maximum over the sphere is
/// about 1.7 at k = 3. At n = 3, k = 16, it is that of 136 normal vectors, which stays below 10.
#[test]
fn long_runs_never_blow_up() {
    for (k, n, beta, steps, noise) in [(3, 600, 2.1, 300, 2.0), (16, 3, 1.0, 1000, 10.0)] {
        for tol in [0.0, 1e-12] {
            let design = Design { tol: Some(tol), trace: true, ..model(k, &[beta]) };
            let grid = Grid { overlap: vec![0.9], ..grid(n, steps) };
            for trial in trials(&design, Engine::TensorFree, &grid, 100) {
                assert!(tol > 0.0 || trial.iterations == steps);
                for step in &trial.trace {
                    let length = step.eigenvalue.abs() / (1.0 - step.residual.powi(2)).sqrt();
                    assert!(step.residual > 0.999 || length < beta + noise, "k = {k}: {step:?}");
                }
            }
        }
    }
}

#[test]
fn a_converged_run_stays_at_its_limit_to_rounding() {
    let design = Design { tol: Some(0.0), trace: true, init: Init::Warm, ..model(4, &[-6.0]) };
    for trial in trials(&design, Engine::TensorFree, &grid(1_000_000_000_000, 2000), 20) {
        let settled = |step: &studies::Step| (step.eigenvalue - trial.eigenvalue).abs() < 1e-13;
        assert!(trial.trace[100..].iter().all(|step| step.residual < 1e-14 && settled(step)));
    }
}

/// Bounds are 4 standard errors, with a false-alarm rate of 6e-5 each.
#[test]
fn weights_reach_the_papers_formula_far_above_the_threshold() {
    let design = Design { beta_exponent: 0.5, ..model(3, &[1.0, 1.2]) };
    let rows = summary(design, Grid { sweep: vec![1.0, 100.0], ..grid(600, 100) }, 40_000);
    let theory = std::f64::consts::FRAC_2_PI * (1.0f64 / 1.2).atan();
    assert!((rows[2].weight_theory.unwrap() - theory).abs() < 1e-9);
    assert!((rows[2].recovered - theory).abs() < 0.01, "{:?}", rows[2]);
    assert!((rows[0].recovered - 0.41).abs() < 0.01, "{:?}", rows[0]);
}

/// The known values have two digits, which the 2% allows for.
#[test]
fn thresholds_are_the_known_ones() {
    let level = Level::new(0.9999).unwrap();
    for (k, n, steps, known) in
        [(3, 1_000_000, 100, 300.0), (3, 600, 20, 10.8), (4, 10_000, 100, 1130.0)]
    {
        let design = Design { level, ..model(k, &[1.0]) };
        let search = ThresholdSearch { design, grid: grid(n, steps), trials: 2000 };
        let found = search.run(&mut Runner::new(&Alone)).unwrap().thresholds.remove(0);
        let (low, high) = (found.low.unwrap(), found.high.unwrap());
        assert!(low < 1.02 * known && known < 1.02 * high && high < 1.15 * low, "{found:?}");
    }
}

/// The bound is 4.2 standard errors: a false alarm in one of these 24 rates has a chance of 6e-4.
#[test]
fn calibrated_intervals_cover_where_the_papers_fail() {
    for (k, weakest) in [(3, 2.0), (4, 2.598), (5, 3.079)] {
        for functional in [0.0, 0.95] {
            let functional_overlap = Some(vec![functional]);
            let design = Design { functional_overlap, ..model(k, &[1.3 * weakest]) };
            let grid = Grid { overlap: vec![0.99], ..Grid::over_n([600, 100_000_000]) };
            let rows = summary(design, grid, 5000);
            for row in &rows {
                let mut rates = [row.coverage_beta, row.coverage_functional].into_iter();
                assert!(rates.all(|rate| (rate.unwrap() - 0.95).abs() < 0.013), "{row:?}");
            }
            assert_eq!(rows[1].coverage_beta_paper, Some(0.0));
        }
    }
}

#[test]
fn huge_strengths_are_settled_enough_and_rounding_is_not_judged() {
    let design = Design { beta_exponent: 1.0, ..model(4, &[1.0]) };
    let rows = summary(design, Grid::over_n([100_000_000, 1_000_000_000_000]), 5000);
    let mut rates = [rows[0].coverage_beta, rows[0].coverage_functional].into_iter();
    assert!(rates.all(|rate| (rate.unwrap() - 0.95).abs() < 0.013), "{:?}", rows[0]);
    assert!(rows[1].recovered > 0.99 && rows[1].coverage_beta.is_none());
}
