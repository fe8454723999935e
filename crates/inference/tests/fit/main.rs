//! `fit` with default options, on tensors whose truth is known.

mod dependence;
mod intervals;
mod outcomes;
mod own_storage;
mod resuming;
mod rough;
mod scenario;
mod sparse;

use approx::{assert_abs_diff_eq, assert_relative_eq};
use inference::{Caveat, Choices, IntervalKind, Level, Options, Start, Stopped};
use itertools::{Itertools, iproduct};
use scenario::{Law, Scenario, fit_cells, try_fit};
use spiked_model::{Key, Purpose};
use statrs::distribution::{Binomial, DiscreteCDF};
use tensor_core::{Missing, Vectors};

/// Each statistical check below fails a right program with at most this chance, for a fresh seed.
const FALSE_ALARM: f64 = 1e-4;

fn options(change: impl FnOnce(&mut Choices)) -> Options {
    Options::default().with(change).unwrap()
}

/// Asserts that so many `hits` in so many `trials` are plausible at `rate`.
#[track_caller]
fn assert_rate(hits: usize, trials: usize, rate: f64, what: &impl std::fmt::Debug) {
    let (law, hits) = (Binomial::new(rate, trials as u64).unwrap(), hits as u64);
    let tail = law.cdf(hits).min(hits.checked_sub(1).map_or(1.0, |fewer| law.sf(fewer)));
    assert!(tail > FALSE_ALARM / 2.0, "{hits} of {trials} for {what:?}");
}

#[test]
fn it_finds_exactly_the_planted_spikes() {
    let strengths: [&[f64]; 3] = [&[10.0; 3], &[12.0, -9.0, -15.0], &[900.0, 30.0, 6.0]];
    for ((n, order), strengths) in iproduct!([(30, 3), (14, 4), (10, 5)], strengths) {
        let plain = Scenario::new(n, order, strengths);
        for scenario in [plain.clone().symmetric(), plain.clone().law(Law::None), plain] {
            let trial = scenario.trial(1, Options::default());
            assert!(trial.is_exact(), "{scenario:?}");
            let caveat = (scenario.law == Law::None).then_some(Caveat::Rounding);
            assert_eq!((trial.fit.stopped, trial.fit.caveat), (Stopped::NoiseFloor, caveat));
            assert!(trial.z_scores().all(|[beta, ..]| beta.abs() < 5.0), "{scenario:?}");
        }
    }
}

#[test]
fn an_unfolding_finds_what_a_random_start_misses() {
    let scenario = Scenario::new(100, 3, &[1.15 * 100_f64.powf(0.25)]);
    assert!(scenario.trials(8).iter().all(|trial| trial.is_exact()));
    let brief = options(|o| (o.start, o.starts) = (Start::Random, 1));
    let missed = scenario.trial(1, brief).fit;
    assert!(missed.components.is_empty() && missed.could_miss > Some(scenario.strengths[0]));
}

#[test]
fn pure_noise_has_no_spike() {
    const TRIALS: u64 = 300;
    let laws = [Law::Normal, Law::HeavyTailed, Law::Unequal(1), Law::Unequal(3)];
    let cubes = laws.map(|law| Scenario::new(12, 3, &[]).law(law));
    let matrix = Scenario::new(60, 2, &[]).law(Law::HeavyTailed);
    let blurred = Scenario { blur: 1e-3, ..Scenario::new(24, 3, &[]).symmetric() };
    for scenario in cubes
        .iter()
        .flat_map(|cube| [cube.clone(), cube.clone().symmetric()])
        .chain([matrix, blurred])
    {
        let finds = scenario.trials(TRIALS).iter().filter(|trial| !trial.is_exact()).count();
        let most = Binomial::new(0.01, TRIALS).unwrap().inverse_cdf(1.0 - FALSE_ALARM);
        assert!(finds as u64 <= most, "{finds} false finds for {scenario:?}");
    }
}

#[test]
fn a_noisy_row_of_a_matrix_is_no_pair_of_spikes() {
    // Its diagonal entry may still pass for one spike, which nothing in the data would contradict.
    let trials = Scenario::new(60, 2, &[]).law(Law::Hub).trials(200);
    assert!(trials.iter().all(|trial| trial.fit.components.len() < 2));
}

#[test]
fn intervals_cover() {
    let cube = |strengths| Scenario::new(24, 3, strengths);
    let scenarios = [
        Scenario { scale: 37.0, ..cube(&[5.0]) },
        cube(&[4.5]).symmetric(),
        Scenario { symmetric_modes: 2, ..cube(&[5.0]) },
        Scenario { blur: 1e-3, ..cube(&[5.0]).symmetric() },
        Scenario { blur: 0.5, ..cube(&[6.0]).symmetric() },
        Scenario { support: 8, ..Scenario::new(60, 2, &[10.0]) },
        Scenario { support: 5, ..cube(&[12.0]).symmetric() },
        // The last coordinate is the noisiest.
        cube(&[8.0]).law(Law::Unequal(1)),
        cube(&[20.0]).law(Law::Bernoulli),
        cube(&[25.0]).law(Law::Hypergraph),
        Scenario { overlap: 0.3, ..cube(&[10.0, 8.0]) },
        Scenario::new(100, 2, &[5.0, 4.7]),
        Scenario::new(100, 2, &[5.0, -5.0]),
    ];
    for scenario in scenarios {
        // One component of each tensor, so that the trials are independent. A missing one is a miss.
        let trials = scenario.trials(300);
        let scores: Vec<_> = (trials.iter().enumerate())
            .map(|(index, trial)| {
                trial.z_scores().nth(index % scenario.strengths.len()).unwrap_or([f64::NAN; 3])
            })
            .collect();
        let targets = if scenario.overlap == 0.0 { 2 } else { 3 };
        for target in 0..targets {
            let covered = scores.iter().filter(|z| z[target].abs() < Level::default().quantile());
            assert_rate(covered.count(), scores.len(), 0.95, &(target, &scenario));
        }
    }
}

#[test]
fn results_scale_with_the_data() {
    let scenario = Scenario::new(20, 3, &[9.0, -6.0]);
    let plain = scenario.trial(1, Options::default()).fit;
    for scale in [1e-170, 1e-8, 1e8, 1e170] {
        let scaled = Scenario { scale, ..scenario.clone() }.trial(1, Options::default()).fit;
        assert_relative_eq!(scaled.noise_sd / scale, plain.noise_sd, max_relative = 1e-12);
        for (scaled, plain) in itertools::zip_eq(&scaled.components, &plain.components) {
            assert_relative_eq!(
                scaled.strength.value / scale,
                plain.strength.value,
                max_relative = 1e-12
            );
            assert_relative_eq!(
                scaled.strength.se.unwrap() / scale,
                plain.strength.se.unwrap(),
                max_relative = 1e-9
            );
            assert_abs_diff_eq!(scaled.vector[..], plain.vector, epsilon = 1e-12);
        }
    }
}

#[test]
fn the_noise_level_is_that_of_one_entry() {
    let (n, plain) = (60, Scenario::new(60, 3, &[8.0]));
    // Averaging c entries divides their variance by c. The estimates are good to 0.4%.
    for (symmetric_modes, averaged) in [(1, 1), (2, 2), (3, 6)] {
        let scenario = Scenario { symmetric_modes, ..plain.clone() };
        let (sd, estimated) =
            (f64::from(n * averaged).sqrt().recip(), scenario.trial(1, Options::default()).fit);
        assert_relative_eq!(estimated.noise_sd, sd, max_relative = 0.02);
        let known = scenario.trial(1, options(|o| o.noise_sd = Some(sd))).fit;
        assert_relative_eq!(
            known.components[0].strength.se.unwrap(),
            f64::from(n).sqrt().recip(),
            max_relative = 0.05
        );
    }
}

#[test]
fn spikes_that_overlap_come_out_unbiased() {
    for (order, overlap) in iproduct!([3, 4], [0.3, 0.7, 0.9]) {
        let scenario = Scenario { overlap, ..Scenario::new(12, order, &[5.0, 4.0]).law(Law::None) };
        let trial = scenario.trial(1, Options::default());
        assert!(trial.is_exact(), "{scenario:?}");
        for (found, spike, _) in trial.matches() {
            assert_relative_eq!(
                found.strength.value,
                scenario.strengths[spike],
                max_relative = 1e-6
            );
        }
    }
}

#[test]
fn spikes_on_single_coordinates_are_shown_but_not_claimed() {
    let n = 40;
    let mut cells =
        Key::new(1).unit_vectors(Purpose::Noise, n, 0..(n * n) as u64).as_flat().to_vec();
    for (i, strength) in [(3, 9.0), (20, 7.0), (31, 6.0)] {
        cells[i * (n * n + n + 1)] += strength;
    }
    let fit = fit_cells(&cells, n, 3, Options::default());
    assert_eq!((fit.components.len(), fit.candidates.len()), (0, 3));
    assert!(fit.candidates.iter().zip([3, 20, 31]).all(|(found, i)| found.vector[i] > 0.95));
}

#[test]
fn communities_of_a_hypergraph_keep_their_intervals() {
    let trial = Scenario::new(120, 3, &[15.0; 8]).law(Law::Hypergraph).trial(1, Options::default());
    assert!(trial.is_exact() && trial.fit.model.missing == Missing::Repeated);
    assert_eq!(trial.fit.caveat, None);
}

#[test]
fn a_rank_is_a_cap_and_not_a_promise() {
    let scenario = Scenario::new(30, 3, &[20.0, 15.0, 10.0]);
    let outcome = |rank, max_rank| {
        let fit = scenario.trial(1, options(|o| (o.rank, o.max_rank) = (rank, max_rank))).fit;
        (fit.components.len(), fit.stopped, fit.caveat)
    };
    assert_eq!(outcome(Some(5), 32), (3, Stopped::NoiseFloor, None));
    assert_eq!(outcome(Some(3), 32), (3, Stopped::Rank, None));
    assert_eq!(outcome(Some(1), 32), (1, Stopped::Rank, Some(Caveat::MoreLeft)));
    assert_eq!(outcome(None, 2), (2, Stopped::MaxRank, Some(Caveat::MoreLeft)));
}

#[test]
fn moments_of_smooth_signals_get_directions_but_no_intervals() {
    // Random walks with skewed steps, as the rows of an image are.
    let (n, samples) = (16, 400);
    let fit_moment = |order: u32, seed| {
        let mut walks = Key::new(seed).unit_vectors(Purpose::Noise, n, 0..samples);
        for walk in walks.iter_mut() {
            (0..n).fold(0.0, |sum, i| {
                walk[i] = sum + walk[i].powi(2) - 1.0 / n as f64;
                walk[i]
            });
        }
        let moment = |cell: usize| {
            let product =
                |walk: &[f64]| (0..order).map(|mode| walk[cell / n.pow(mode) % n]).product::<f64>();
            walks.iter().map(product).sum()
        };
        let cells: Vec<f64> = (0..n.pow(order)).map(moment).collect();
        fit_cells(&cells, n, order as usize, Options::default())
    };
    // The third moment is that of the 16 steps. One search in twenty fits so many of those that the rest
    // passes as noise, and four of eight would be a chance of 4e-4.
    for (order, least) in [(2, 8), (3, 5)] {
        let fits = (1..=8).map(|seed| fit_moment(order, seed)).collect_vec();
        assert!(fits.iter().filter(|fit| fit.caveat == Some(Caveat::NotNoise)).count() >= least);
        assert!(fits.iter().all(|fit| !fit.components.is_empty()));
        // Where it passes, a weak step may get an interval, but the top direction is too close to the others.
        let doubted = |fit: &inference::Fit| if fit.caveat.is_some() { usize::MAX } else { 1 };
        for found in fits.iter().flat_map(|fit| fit.components.iter().take(doubted(fit))) {
            assert!(
                found.strength.se.is_none() && found.coordinate(0).se.is_none(),
                "order {order}"
            );
        }
    }
}

#[test]
fn many_equal_spikes_do_not_hide_each_other() {
    let falling: Vec<f64> = (0..12).map(|j| 100.0 - 5.0 * f64::from(j)).collect();
    let scenarios = [
        Scenario::new(20, 2, &[1000.0; 3]),
        Scenario::new(60, 2, &falling),
        Scenario::new(60, 2, &[1.0; 10]).law(Law::None),
        Scenario::new(10, 3, &[1000.0; 8]).symmetric(),
        Scenario::new(20, 3, &[1.0; 20]).law(Law::None),
    ];
    for (scenario, rank) in iproduct!(scenarios, [None, Some(2)]) {
        let found = scenario.trial(1, options(|o| o.rank = rank)).fit.components;
        assert_eq!(found.len(), rank.unwrap_or(scenario.strengths.len()), "{scenario:?}");
    }
}

#[test]
fn a_spectrum_with_no_gap_keeps_every_direction_that_clears_the_floor() {
    let falling: Vec<f64> = (0..64).map(|j| 1e8 / (1.0 + f64::from(j * j) / 9.0)).collect();
    let fit = Scenario::new(64, 2, &falling).trial(1, Options::default()).fit;
    assert_relative_eq!(fit.components[0].eigenvalue, 1e8, max_relative = 1e-6);
    // The first round confirms eight. The next is provisional, and only a part of it stands.
    let (claimed, shown) = (fit.components.len(), fit.components.len() + fit.candidates.len());
    assert!(claimed > 8 && shown <= claimed + 1 && falling[shown] < fit.floor);
    // The last may clear the common floor and not its own.
    for (candidate, strength) in fit.candidates.iter().zip(&falling[claimed..]) {
        assert_relative_eq!(candidate.eigenvalue, *strength, max_relative = 1e-6);
        assert!(candidate.eigenvalue < candidate.floor);
    }
    assert!(fit.caveat.is_some());
}

#[test]
fn a_stray_loop_leaves_a_hypergraph_one() {
    let mut cells: Vec<f64> = (0..8000)
        .map(|c| [c / 400, c / 20 % 20, c % 20])
        .map(|[i, j, l]| f64::from(i != j && j != l && i != l))
        .collect();
    for cell in [1, 20, 400] {
        cells[cell] = 1.0;
    }
    let fit = fit_cells(&cells, 20, 3, Options::default());
    assert_eq!(fit.model.missing, Missing::Repeated);
    assert_relative_eq!(fit.components[0].strength.value, 8000_f64.sqrt(), max_relative = 1e-3);
}

#[test]
fn a_tensor_of_zeros_has_no_spike() {
    for order in 2..=4 {
        let fit = fit_cells(&vec![0.0; 5_usize.pow(order)], 5, order as usize, Options::default());
        assert_eq!((fit.components.len(), fit.noise_sd, fit.caveat), (0, 0.0, None));
    }
}

#[test]
fn more_equal_spikes_than_there_is_room_for_are_not_called_noise() {
    let scenario = Scenario::new(200, 2, &[1000.0; 90]);
    let capped = scenario.trial(1, Options::default()).fit;
    assert!(capped.caveat == Some(Caveat::NotNoise) && capped.could_miss > Some(1000.0));
    let asked = scenario.trial(1, options(|o| o.rank = Some(90))).fit;
    assert_eq!(asked.components.len(), 90);
}

#[test]
fn missing_cells_look_like_neither_symmetry_nor_structure() {
    for ((n, order), mean) in iproduct!([(30_usize, 3), (16, 4)], [1.0, 1e4]) {
        let noise = Key::new(1).unit_vectors(Purpose::Noise, n, 0..n.pow(order - 1) as u64);
        let is_there = |cell: usize| (0..order).map(|mode| cell / n.pow(mode) % n).all_unique();
        let entry = |(cell, z): (usize, &f64)| f64::from(is_there(cell)) * (mean + z);
        let cells: Vec<f64> = noise.as_flat().iter().enumerate().map(entry).collect();
        let fit = fit_cells(&cells, n, order as usize, Options::default());
        assert_eq!((fit.model.missing, fit.caveat), (Missing::Repeated, None), "{n}, {mean}");
        // β is √(n^k) times the mean of the cells that are there, whose variance is 1/n.
        let share =
            (0..cells.len()).filter(|&cell| is_there(cell)).count() as f64 / cells.len() as f64;
        let se = (n as f64 * share).sqrt().recip();
        assert_relative_eq!(fit.components[0].strength.se.unwrap(), se, max_relative = 0.1);
    }
}

#[test]
fn one_cell_that_breaks_the_symmetry_hides_no_spike() {
    for (n, order) in [(700, 2), (90, 3), (30, 4)] {
        let scenario = Scenario::new(n, order, &[9.0]).symmetric();
        let mut cells = scenario.cells(&scenario.spikes(Key::new(1)), Key::new(1));
        cells[5 * n + 17] += 3.0;
        let fit = fit_cells(&cells, n, order, Options::default());
        assert_eq!(fit.stopped, Stopped::NoiseFloor, "order {order}");
        assert!(fit.components[0].strength.value.abs() > 8.0, "order {order}");
    }
}

#[test]
fn a_known_noise_level_does_not_let_a_wild_entry_pass() {
    // Student's t with three degrees of freedom has three times the variance.
    let noise_sd = Some((3.0 / 60.0_f64).sqrt());
    let options = options(|o| (o.start, o.noise_sd) = (Start::Random, noise_sd));
    let scenario = Scenario::new(60, 2, &[30.0, 25.0]).law(Law::HeavyTailed);
    let wrong = (1..=300).filter(|&seed| !scenario.trial(seed, options.clone()).is_exact()).count();
    let most = Binomial::new(0.01, 300).unwrap().inverse_cdf(1.0 - FALSE_ALARM);
    assert!(wrong as u64 <= most, "{wrong} wrong fits");
}

#[test]
fn unsound_options_are_named_when_they_are_made() {
    let refusal =
        |change: fn(&mut Choices)| Options::default().with(change).unwrap_err().to_string();
    for (error, name) in [
        (refusal(|o| o.start = Start::Given(Vectors::zeros(2, 1))), "`start`"),
        (refusal(|o| o.start = Start::Given(Vectors::from_rows(2, [[1.0, f64::NAN]]))), "`start`"),
        (refusal(|o| o.starts = 0), "`starts`"),
        (refusal(|o| o.rank = Some(0)), "`rank`"),
        (refusal(|o| o.max_rank = 0), "`max_rank`"),
        (refusal(|o| o.tolerance = Some(f64::NAN)), "`tolerance`"),
        (refusal(|o| o.noise_sd = Some(-1.0)), "`noise_sd`"),
    ] {
        assert!(error.starts_with(name), "{error}");
    }
    let too_long = options(|o| o.start = Start::Given(Vectors::from_rows(3, [[1.0; 3]])));
    assert!(try_fit(&[1.0; 8], 2, 3, too_long).unwrap_err().to_string().starts_with("`start`"));
}

#[test]
fn a_random_start_may_wander_for_the_papers_hundred_steps() {
    let longest = |start| {
        let fit = Scenario::new(30, 3, &[]).trial(1, options(|o| o.start = start)).fit;
        fit.runs.iter().map(|run| run.iterations).max()
    };
    assert_eq!([Start::Unfolding, Start::Random].map(longest), [Some(12), Some(100)]);
}

#[test]
fn the_papers_intervals_are_not_valid_on_a_symmetric_tensor() {
    let plain = Scenario::new(20, 3, &[30.0]);
    for options in [Options::paper(20), options(|o| o.intervals = IntervalKind::Paper)] {
        assert!(plain.trial(1, options.clone()).fit.intervals_valid);
        let fit = plain.clone().symmetric().trial(1, options).fit;
        assert_eq!((fit.components.len(), fit.caveat, fit.intervals_valid), (1, None, false));
    }
}
