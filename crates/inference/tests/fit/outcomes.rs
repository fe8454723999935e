//! Outside the paper's model: what is claimed, what is only shown, and what is set aside.

use approx::assert_relative_eq;
use inference::{Caveat, Doubt, Fit, Level, Options, fit};
use itertools::{Itertools, iproduct};
use rand::RngExt;
use rand_distr::StandardNormal;
use rayon::prelude::*;
use tensor_core::{Alone, Key, Precision, Purpose, Shape, Storage, Tensor, add_scaled, dot};
use tensor_io::{Input, Symmetrize};

use crate::{
    options,
    scenario::{Law, Scenario, fit_cells, load, symmetric_matrix},
};

fn cells(scenario: &Scenario, seed: u64) -> Vec<f64> {
    scenario.cells(&scenario.spikes(Key::new(seed)), Key::new(seed))
}

fn terms(fit: &Fit) -> impl Iterator<Item = &Vec<f64>> {
    fit.components
        .iter()
        .map(|found| &found.vector)
        .chain(fit.candidates.iter().map(|other| &other.vector))
}

#[test]
fn the_papers_model_is_neither_equalised_nor_doubted() {
    let plain = Scenario::new(30, 3, &[9.0, -6.0]);
    for scenario in [plain.clone().symmetric(), plain, Scenario::new(80, 2, &[6.0])] {
        let is_plain = |fit: &Fit| {
            fit.intervals_valid
                && !fit.equalised
                && fit.candidates.is_empty()
                && fit.outliers.is_empty()
        };
        // At the stated rate of 0.001 for each test, 6 of 200 would be a chance below 1e-4.
        let others = scenario.trials(200).iter().filter(|trial| !is_plain(&trial.fit)).count();
        assert!(others < 6, "{others} for {scenario:?}");
    }
}

#[test]
fn wild_cells_of_any_size_are_named_and_change_nothing_else() {
    let scenario = Scenario::new(24, 3, &[10.0]);
    let clean = fit_cells(&cells(&scenario, 1), 24, 3, Options::default());
    for wild in [-999.0, 9.97e36, 1e300] {
        let mut cells = cells(&scenario, 1);
        (cells[(24 + 5) * 24 + 5], cells[7 * (24 * 24 + 25)]) = (wild, wild / 2.0);
        let fit = fit_cells(&cells, 24, 3, Options::default());
        assert_eq!(
            fit.outliers.iter().map(|cell| &cell.index[..]).collect_vec(),
            [[1, 5, 5], [7, 7, 7]]
        );
        assert_relative_eq!(fit.outliers[0].value, wild, max_relative = 1e-12);
        assert!(fit.intervals_valid && fit.components.len() == 1, "{wild}");
        let [found, clean] =
            [&fit, &clean].map(|fit| fit.components[0].strength.estimate().unwrap());
        assert!((found.value - clean.value).abs() < 0.1 * clean.se, "{wild}");
        assert_relative_eq!(found.se, clean.se, max_relative = 0.05);
    }
}

#[test]
fn rare_events_that_balance_the_other_cells_are_not_wild() {
    let n = 60;
    for seed in 1..=20 {
        let jitter = Key::new(seed).unit_vectors(Purpose::Noise, n, 0..n as u64);
        // One cell in a hundred is an event, and the mean of all is zero.
        let cells = jitter
            .as_flat()
            .iter()
            .map(|z| 0.05 * z + f64::from((1e6 * z).rem_euclid(1.0) < 0.01) - 0.01)
            .collect_vec();
        let fit = fit_cells(&cells, n, 2, Options::default());
        assert!(fit.components.is_empty() && fit.outliers.is_empty(), "seed {seed}");
    }
}

#[test]
fn a_few_rare_events_are_not_fitted_one_by_one() {
    for seed in 1..=40 {
        let mut random = Key::new(seed).stream(Purpose::Noise, 0);
        let cells = symmetric_matrix(60, |_, _| {
            f64::from(random.random_bool(0.01)) - 0.01
                + 0.005 * random.sample::<f64, _>(StandardNormal)
        });
        assert!(fit_cells(&cells, 60, 2, Options::default()).components.is_empty(), "seed {seed}");
    }
}

#[test]
fn rare_events_beside_a_spike_leave_no_offset() {
    let (n, key) = (60, |seed| Key::new(seed).stream(Purpose::Noise, 0));
    let has_offset = |&seed: &u64| {
        let (mut random, v) = (key(seed), Key::new(seed).unit_vectors(Purpose::Start, n, 0..1));
        let cells = symmetric_matrix(n, |i, j| {
            4.0 * v[0][i] * v[0][j] + f64::from(random.random_bool(0.01)) - 0.01
                + 0.005 * random.sample::<f64, _>(StandardNormal)
        });
        fit_cells(&cells, n, 2, Options::default()).components.len() != 1
    };
    // Where scales may mute the events, 7% have one. At 0.2%, three would be a chance of 0.001.
    assert!((1..=100).into_par_iter().filter(has_offset).count() < 3);
}

#[test]
fn tied_spikes_of_a_matrix_cover_their_strengths() {
    for (strengths, trials, least) in
        [(&[6.0, 6.0][..], 400, 0.93), (&[6.0, 5.7, 5.4, 5.1], 1500, 0.75)]
    {
        let n = 40;
        let covered = |seed| {
            let mut random = Key::new(seed).stream(Purpose::Noise, 0);
            // Orthogonal and flat: square waves of one period after another.
            let wave = |spike: usize, i: usize| {
                if ((i % 8) & spike).count_ones().is_multiple_of(2) { 1.0 } else { -1.0 }
            };
            let cells = symmetric_matrix(n, |i, j| {
                let terms = (1..)
                    .zip(strengths)
                    .map(|(spike, beta)| beta * wave(spike, i) * wave(spike, j));
                (terms.sum::<f64>() / (n as f64).sqrt() + random.sample::<f64, _>(StandardNormal))
                    / (n as f64).sqrt()
            });
            let fit = fit_cells(&cells, n, 2, Options::default());
            let each = fit.components.iter().zip(strengths);
            each.filter_map(|(found, &beta)| {
                Some(found.strength.interval(Level::default())?.covers(beta))
            })
            .collect_vec()
        };
        let covered: Vec<bool> = (1..=trials).into_par_iter().flat_map(covered).collect();
        let rate = covered.iter().filter(|&&is| is).count() as f64 / covered.len() as f64;
        // The rates are 0.96 of 800 and 0.9 of about 100, so fresh seeds fail in less than 0.1%.
        assert!(rate > least, "{rate} of {} for {strengths:?}", covered.len());
    }
}

#[test]
fn equal_wild_cells_of_a_matrix_do_not_pass_as_spikes_by_mixing() {
    let (n, scenario) = (50, Scenario::new(50, 2, &[6.0]).symmetric());
    for seed in 1..=20 {
        let mut cells = cells(&scenario, seed);
        for (i, j) in [(0, 1), (2, 3), (4, 5)] {
            (cells[i * n + j], cells[j * n + i]) = (-999.0, -999.0);
        }
        let fit = fit_cells(&cells, n, 2, Options::default());
        assert_eq!((fit.components.len(), fit.outliers.len()), (1, 3), "seed {seed}");
    }
}

#[test]
fn weights_that_are_fitted_to_skewed_noise_lower_the_strength_only_a_little() {
    let error = |seed| {
        let mut random = Key::new(seed).stream(Purpose::Noise, 0);
        let mut lognormal =
            |sd: f64| (sd * random.sample::<f64, _>(StandardNormal) - sd * sd / 2.0).exp();
        let v = (0..60).map(|_| lognormal(0.8)).collect_vec();
        let cells = symmetric_matrix(60, |i, j| v[i] * v[j] * lognormal(0.8));
        let found = &fit_cells(&cells, 60, 2, Options::default()).components[0];
        found.strength.value / dot(&v, &v) - 1.0
    };
    let bias = (1..=400).into_par_iter().map(error).sum::<f64>() / 400.0;
    // It is -0.018 ± 0.004, and -0.031 if the muting is not undone: fresh seeds fail in 5%.
    assert!((-0.024..0.0).contains(&bias), "{bias}");
}

#[test]
fn two_equal_communities_that_hardly_touch_cover_their_coordinates() {
    let (n, trials) = (80, 200);
    let covered = |seed| {
        let mut random = Key::new(seed).stream(Purpose::Noise, 0);
        let chance = |i: usize, j: usize| if i / 40 == j / 40 { 0.5 } else { 0.02 };
        let cells =
            symmetric_matrix(n, |i, j| f64::from(i != j && random.random_bool(chance(i, j))));
        let found = &fit_cells(&cells, n, 2, Options::default()).components[0];
        let truth = found.vector.iter().sum::<f64>().signum() / (n as f64).sqrt();
        (0..n)
            .filter(|&i| found.coordinate(i).interval(Level::default()).unwrap().covers(truth))
            .count()
    };
    let rate = (1..=trials).into_par_iter().map(covered).sum::<usize>() as f64
        / (trials as usize * n) as f64;
    // The rate is 0.936 ± 0.009, and 0.87 where the noise is taken as even: fresh seeds fail in 4%.
    assert!(rate > 0.92, "{rate}");
}

#[test]
fn every_limit_above_the_floor_is_listed_or_explained_by_the_components() {
    let laws = [Law::Hub, Law::HeavyTailed, Law::Unequal(2)];
    for (law, (n, order), seed) in iproduct!(laws, [(40, 2), (14, 3)], 1..=12) {
        let fit = Scenario::new(n, order, &[]).law(law).trial(seed, Options::default()).fit;
        for run in fit.runs.iter().filter(|run| run.converged() && run.eigenvalue.abs() > fit.floor)
        {
            assert!(
                terms(&fit).any(|u| dot(u, &run.vector).abs() > 0.7),
                "{law:?}, {order}, {seed}"
            );
        }
    }
}

#[test]
fn a_rank_is_made_up_with_the_next_eigenvalues() {
    let (n, scenario) = (30, Scenario::new(30, 2, &[8.0]).symmetric());
    let cells = cells(&scenario, 1);
    let fit = fit_cells(&cells, n, 2, options(|o| o.rank = Some(4)));
    let eigenvalues = nalgebra::DMatrix::from_row_slice(n, n, &cells).symmetric_eigenvalues();
    let expected = eigenvalues.iter().sorted_by(|a, b| b.abs().total_cmp(&a.abs())).skip(1).take(3);
    assert_eq!(fit.components.len(), 1);
    for (candidate, &expected) in fit.candidates.iter().zip_eq(expected) {
        assert_relative_eq!(candidate.eigenvalue, expected, max_relative = 1e-6);
        assert_eq!(candidate.reason, Doubt::BelowFloor);
    }
}

#[test]
fn the_spikes_of_a_tiny_clean_tensor_are_shown() {
    for (n, order, seed) in [(3, 4), (4, 3), (6, 2)]
        .into_iter()
        .flat_map(|(n, order)| (1..=10).map(move |seed| (n, order, seed)))
    {
        let scenario = Scenario::new(n, order, &[200.0, -150.0]);
        let fit = scenario.trial(seed, Options::default()).fit;
        for v in scenario.spikes(Key::new(seed)).iter() {
            assert!(terms(&fit).any(|u| dot(u, v).abs() > 0.99), "n = {n}, seed {seed}");
        }
    }
}

#[test]
fn two_close_spikes_are_split() {
    let pair = Scenario { overlap: 0.8, ..Scenario::new(30, 3, &[12.0, 10.0]) };
    for scenario in [pair.clone().symmetric(), pair] {
        for trial in scenario.trials(10) {
            assert!(trial.is_exact() && trial.fit.intervals_valid, "{scenario:?}");
        }
    }
}

#[test]
fn tied_spikes_without_noise_may_point_anywhere_in_their_span() {
    let n = 40;
    let cells =
        iproduct!(0..n, 0..n).map(|(i, j)| f64::from(i != j && i / 20 == j / 20)).collect_vec();
    let fit = fit_cells(&cells, n, 2, Options::default());
    assert_eq!((fit.components.len(), fit.caveat), (2, Some(Caveat::Rounding)));
    for (found, i) in iproduct!(&fit.components, [0, 39]) {
        let interval = found.coordinate(i).interval(Level::default()).unwrap();
        assert!(interval.covers(0.22) && interval.covers(-0.22), "{interval:?}");
    }
}

#[test]
fn a_large_offset_in_f32_hides_no_weak_spike() {
    let scenario = Scenario::new(20, 3, &[8.0]);
    for offset in [1e3, 1e5] {
        let cells = cells(&scenario, 1).iter().map(|x| (x + offset) as f32).collect_vec();
        let input =
            Input::from_slice(&cells, Shape::new(20, 3).unwrap(), Symmetrize::Never).unwrap();
        let storage = Storage { precision: Precision::F32, ..Storage::default() };
        let fit =
            fit(&mut Tensor::load(input, &storage, &Alone).unwrap(), Options::default()).unwrap();
        assert!(fit.intervals_valid && fit.components.len() == 2, "{offset}");
        assert!(
            fit.components[1].strength.interval(Level::new(0.999).unwrap()).unwrap().covers(8.0)
        );
    }
}

#[test]
fn dependent_noise_gets_the_directions_of_the_tensor_as_it_stands() {
    // A covariance matrix, with variables on unequal scales and one strong factor.
    let (n, samples) = (40, 200);
    let mut rows = Key::new(3).unit_vectors(Purpose::Noise, n, 0..samples);
    for row in rows.iter_mut() {
        let factor = row[0];
        row.iter_mut().enumerate().for_each(|(i, x)| *x = (*x + factor) * (1.0 + i as f64 / 10.0));
    }
    let mut cells = vec![0.0; n * n];
    for (row, i) in iproduct!(rows.iter(), 0..n) {
        add_scaled(&mut cells[i * n..][..n], row[i], row);
    }
    let fit = fit_cells(&cells, n, 2, Options::default());
    assert_eq!((fit.caveat, fit.equalised), (Some(Caveat::NotNoise), false));
    let top = nalgebra::DMatrix::from_row_slice(n, n, &cells).symmetric_eigenvalues().max();
    assert_relative_eq!(fit.components[0].eigenvalue, top, max_relative = 1e-9);
    assert_eq!(fit.components[0].doubt(), Some(Doubt::NotNoise));
}

#[test]
fn a_fit_leaves_the_tensor_as_it_was() {
    let mut cells = cells(&Scenario::new(20, 3, &[12.0]).law(Law::Unequal(3)), 1);
    cells[0] = -999.0;
    let tensor = &mut load(&cells, 20, 3).unwrap();
    let first = fit(tensor, Options::default()).unwrap();
    assert!(first.equalised && first.outliers.len() == 1);
    assert_eq!(fit(tensor, Options::default()).unwrap(), first);
}
