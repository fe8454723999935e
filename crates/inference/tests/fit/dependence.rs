//! Cells that are not independent: the intervals are withheld, or else wide enough.

use inference::{Caveat, Fit, Level, Options};
use itertools::{Itertools, iproduct};
use rand::RngExt;
use rand_distr::StandardNormal;
use rayon::prelude::*;
use tensor_core::{Key, Purpose, add_scaled};

use crate::scenario::{Law, Scenario, fit_cells, symmetric_matrix};

/// The fit of a spike beside the moment of so many normal `samples`, less its expectation.
fn beside_moment(n: usize, order: usize, samples: usize, seed: u64) -> Fit {
    let (scenario, key) = (Scenario::new(n, order, &[8.0]).law(Law::None), Key::new(seed));
    let mut cells = scenario.cells(&scenario.spikes(key), key);
    let (mut random, weight) = (key.stream(Purpose::Noise, 0), ((n * samples) as f64).powf(-0.5));
    for _ in 0..samples {
        let z: Vec<f64> = (&mut random).sample_iter(StandardNormal).take(n).collect();
        let outer = |power: Vec<f64>, _| iproduct!(power, &z).map(|(p, z)| p * z).collect();
        add_scaled(&mut cells, weight, &(0..order).fold(vec![1.0], outer));
    }
    if order == 2 {
        (0..n).for_each(|i| cells[i * n + i] -= weight * samples as f64);
    }
    fit_cells(&cells, n, order, Options::default().with(|o| o.max_rank = 3).unwrap())
}

#[test]
fn the_traces_betray_a_covariance_and_a_raw_third_moment() {
    for ((n, order, samples), seed) in iproduct!([(100, 2, 1000), (24, 3, 1000)], 1..=3) {
        let fit = beside_moment(n, order, samples, seed);
        assert_eq!(fit.caveat, Some(Caveat::NotNoise), "order {order}, seed {seed}");
    }
}

#[test]
fn effects_of_pairs_that_pass_the_check_widen_the_intervals() {
    let (n, beta) = (14, 40.0);
    let covers = |seed| {
        let mut random = Key::new(seed).stream(Purpose::Noise, 0);
        let mut normal = || random.sample::<f64, _>(StandardNormal);
        let pairs = symmetric_matrix(n, |_, _| 0.25 * normal());
        let own = (0..n.pow(3)).map(|_| normal()).collect_vec();
        let cell = |cell: (usize, usize, usize)| {
            let mut cell = <[usize; 3]>::from(cell);
            cell.sort_unstable();
            let [i, j, l] = cell;
            let shared = pairs[i * n + j] + pairs[i * n + l] + pairs[j * n + l];
            beta / (n as f64).powf(1.5) + shared + own[(i * n + j) * n + l]
        };
        let cells = iproduct!(0..n, 0..n, 0..n).map(cell).collect_vec();
        let fit = fit_cells(&cells, n, 3, Options::default());
        Some(fit.components.first()?.strength.interval(Level::default())?.covers(beta))
    };
    let covered: Vec<bool> = (1..=200).into_par_iter().filter_map(covers).collect();
    let rate = covered.iter().filter(|&&is| is).count() as f64 / covered.len() as f64;
    // It is 0.93 of about 150, and 0.7 without the widening: fresh seeds fail in less than 0.1%.
    assert!(covered.len() > 100 && rate > 0.85, "{rate} of {}", covered.len());
}
