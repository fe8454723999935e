//! Answers that theory or independent simulations give.

use inference::Level;
use spiked_model::Noise;
use studies::{
    Design, Engine, Grid, Init, Method, Runner,
    threshold::{ThresholdSearch, Thresholds},
};
use tensor_core::Alone;

use super::{from, grid, model, summary, symmetric, trials};

/// With intervals that miss once in 10,000 times.
fn thresholds(k: usize, grid: Grid, target: f64, trials: u64) -> Thresholds {
    let design = Design { level: Level::new(0.9999).unwrap(), ..model(k, &[1.0]) };
    ThresholdSearch { design, grid, target, trials }.run(&mut Runner::new(&Alone)).unwrap()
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
    let design = Design { tol: Some(0.0), trace: true, ..model(4, &[-6.0]) };
    let warm = |steps| from(Init::Warm, grid(1_000_000_000_000, steps));
    for grid in [warm(2000), symmetric(warm(250))] {
        for trial in trials(&design, Engine::TensorFree, &grid, 10) {
            let settled = |step: &studies::Step| (step.eigenvalue - trial.eigenvalue).abs() < 1e-13;
            assert!(trial.trace[100..].iter().all(|step| step.residual < 1e-14 && settled(step)));
        }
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
    for (k, grid, known) in [
        (3, grid(1_000_000, 100), 300.0),
        (3, grid(600, 20), 10.8),
        (4, grid(10_000, 100), 1130.0),
        (3, symmetric(grid(1_000_000, 40)), 200.0),
        (3, from(Init::Trace, grid(1_000_000_000_000, 100)), 1000.0),
    ] {
        let found = thresholds(k, grid, 0.5, 2000).thresholds.remove(0);
        let (low, high) = (found.low.unwrap(), found.high.unwrap());
        assert!(low < 1.02 * known && known < 1.02 * high && high < 1.2 * low, "{found:?}");
    }
}

#[test]
fn the_trace_start_needs_the_root_of_a_random_starts_strength() {
    for k in [3, 4, 5] {
        let sides = Grid { max_iter: vec![40], ..Grid::over_n([1e4, 1e8, 1e12].map(|n| n as u64)) };
        let found =
            thresholds(k, Grid { init: vec![Init::Random, Init::Trace], ..sides }, 0.5, 600);
        for (fit, share) in found.exponents.iter().zip([0.5, 0.25]) {
            assert_eq!(fit.theory, share * (k - 2) as f64);
            assert!((fit.exponent.estimate - fit.theory).abs() < 0.02, "k = {k}: {fit:?}");
        }
        assert_eq!(found.exponents.len(), 2);
    }
}

/// The bound is 4 standard errors of the two rates together.
#[test]
fn trials_at_a_threshold_recover_at_its_target() {
    for target in [0.2, 0.8] {
        let beta = thresholds(3, grid(1000, 20), target, 8000).thresholds[0].beta_half.unwrap();
        let row = &summary(model(3, &[beta]), grid(1000, 20), 8000)[0];
        assert!((row.recovered - target).abs() < 0.03, "{row:?}");
    }
}

/// Runs that are still climbing the spike at 20 steps stand above the maxima that others have reached.
#[test]
fn more_steps_never_cost_recovery_among_many_starts() {
    let design = Design { shift: true, ..model(3, &[1.4]) };
    let grid = Grid { starts: vec![100], max_iter: vec![20, 50], ..symmetric(Grid::over_n([30])) };
    let rows = summary(design, grid, 200);
    assert!(rows[1].recovered > rows[0].recovered - 0.02 && rows[1].recovered > 0.8, "{rows:?}");
}

/// Under independent noise there is no echo to take out.
#[test]
fn amp_differs_from_the_power_step_only_under_symmetric_noise() {
    let (noise, method) = (vec![Noise::Iid, Noise::Symmetric], vec![Method::Power, Method::Amp]);
    let rows = summary(model(3, &[8.0]), Grid { noise, method, ..grid(1000, 20) }, 100);
    assert_eq!(rows[0].mean_overlap, rows[1].mean_overlap);
    assert_ne!(rows[2].mean_overlap, rows[3].mean_overlap);
}

/// With a = v, all of the error is in the estimate of <u,v>, and the echo is near 0.4. A variance of
/// 4,000 scores is 0.09 from 1 with a chance of 6e-5.
#[test]
fn the_overlap_has_the_variance_that_is_claimed_beside_a_loud_echo() {
    let design =
        Design { functional_overlap: Some(vec![1.0]), tol: Some(1e-4), ..model(2, &[1.1]) };
    let grid = Grid { overlap: vec![0.75], ..symmetric(grid(10_000, 300)) };
    let scores = trials(&design, Engine::TensorFree, &grid, 4000).into_iter();
    let variance =
        scores.map(|trial| trial.calibrated.functional.unwrap().powi(2)).sum::<f64>() / 4e3;
    assert!((variance - 1.0).abs() < 0.09, "{variance}");
}

/// The bound is 4.2 standard errors: a false alarm in one of these 24 rates has a chance of 6e-4.
#[test]
fn calibrated_intervals_cover_under_symmetric_noise() {
    for (k, beta) in [(2, 1.5), (3, 2.2), (4, 3.0)] {
        for functional in [0.0, 0.95] {
            let design = Design { functional_overlap: Some(vec![functional]), ..model(k, &[beta]) };
            let grid =
                Grid { overlap: vec![0.99], ..symmetric(Grid::over_n([10_000, 100_000_000])) };
            for row in summary(design, grid, 2500) {
                let mut rates = [row.coverage_beta, row.coverage_functional].into_iter();
                assert!(rates.all(|rate| (rate.unwrap() - 0.95).abs() < 0.0185), "{row:?}");
                assert_eq!(row.intervals, 2500);
            }
        }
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
