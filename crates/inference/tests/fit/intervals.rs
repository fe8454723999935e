//! Intervals that need more than the formulas for one spike in a full tensor.

use inference::{Level, Options};
use itertools::Itertools;
use rand::{Rng, RngExt};
use rand_distr::{Poisson, StandardNormal};
use rayon::prelude::*;
use statrs::distribution::{Binomial, DiscreteCDF};
use tensor_core::{Key, Purpose, dot, normalize};

use crate::{FALSE_ALARM, scenario::fit_cells};

/// Asserts that most fits of some tensors claim the spike `beta` v^⊗k, and that 92% of those intervals could cover.
/// `cell` gives an entry from its indices, the spike's entry there, and the key of the tensor.
#[track_caller]
fn assert_covers(
    (beta, v, order): (f64, &[f64], usize),
    cell: impl Fn(&[usize], f64, Key) -> f64 + Sync,
) {
    let covers = |seed| {
        let entry = |index: Vec<usize>| {
            cell(&index, index.iter().fold(beta, |entry, &i| entry * v[i]), Key::new(seed))
        };
        let cells =
            (0..order).map(|_| 0..v.len()).multi_cartesian_product().map(entry).collect_vec();
        let fit = fit_cells(&cells, v.len(), order, Options::default());
        let found = fit.components.iter().find(|found| dot(&found.vector, v).abs() > 0.7)?;
        let sign = dot(&found.vector, v).signum().powi(order as i32);
        Some(found.strength.interval(Level::default())?.covers(sign * beta))
    };
    let covered: Vec<bool> = (1..=100).into_par_iter().filter_map(covers).collect();
    let (hits, tries) = (covered.iter().filter(|&&is| is).count() as u64, covered.len() as u64);
    assert!(
        tries > 80 && Binomial::new(0.92, tries).unwrap().cdf(hits) > FALSE_ALARM,
        "{hits} of {tries}"
    );
}

/// The random numbers of the cell with this `index`.
fn stream<'a>(key: Key, index: impl IntoIterator<Item = &'a usize>) -> impl Rng {
    index.into_iter().fold(key, |key, &i| key.with(i as u64)).stream(Purpose::Noise, 0)
}

fn unit(entries: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut v = entries.collect_vec();
    normalize(&mut v);
    v
}

#[test]
fn the_strength_of_an_uneven_spike_allows_for_its_missing_cells() {
    let v = unit((0..12).map(|i| (-0.85_f64).powi(i)));
    assert_covers((1000.0, &v, 4), |index, signal, key| match index.iter().all_unique() {
        true => signal + stream(key, index).sample::<f64, _>(StandardNormal),
        false => 0.0,
    });
}

/// The same for the first of so many `communities` of this `size` among `n` nodes. A triple is an edge with the
/// chance `everywhere`, and with the further chance `inside` a community.
#[track_caller]
fn assert_covers_community(
    n: usize,
    (communities, size): (usize, usize),
    [everywhere, inside]: [f64; 2],
) {
    let v = unit((0..n).map(|i| f64::from(i < size)));
    assert_covers((inside * (size as f64).powf(1.5), &v, 3), |index, _, key| {
        let is_inside = index.iter().map(|i| i / size).all_equal() && index[0] < communities * size;
        let chance = everywhere + inside * f64::from(is_inside);
        f64::from(
            index.iter().all_unique() && stream(key, index.iter().sorted()).random_bool(chance),
        )
    });
}

#[test]
fn a_community_allows_for_a_background_below_the_floor() {
    assert_covers_community(40, (1, 20), [0.02, 0.5]);
}

#[test]
fn communities_give_back_the_background_that_they_have_taken_up() {
    assert_covers_community(40, (4, 10), [0.1, 0.75]);
}

#[test]
fn a_clique_has_the_error_of_the_background_under_it() {
    assert_covers_community(30, (1, 12), [0.125, 0.875]);
}

#[test]
fn communities_that_equalising_mixes_keep_their_own_strengths() {
    // Rates of 10 among 30 nodes and of 1.5 among 60, and 0.1 everywhere. This is the smaller eigenpair.
    let (first, second, across) = (10.1 * 30.0, 1.6 * 60.0, 0.1 * 1800_f64.sqrt());
    let beta = (first + second) / 2.0 - across.hypot((first - second) / 2.0);
    let v = unit((0..90).map(|i| {
        if i < 30 { across / (beta - first) / 30_f64.sqrt() } else { 60_f64.sqrt().recip() }
    }));
    assert_covers((beta, &v, 2), |index, _, key| {
        let rate = match (index[0] < 30, index[1] < 30) {
            (true, true) => 10.1,
            (false, false) => 1.6,
            _ => 0.1,
        };
        let mut random = stream(key, index.iter().sorted());
        f64::from(random.random_bool(0.3)) * random.sample(Poisson::new(rate / 0.3).unwrap())
    });
}

#[test]
fn equalising_a_short_tensor_of_high_order_adds_no_error() {
    let v = unit([0.3, 0.8, -0.2, 0.5].into_iter());
    assert_covers((3000.0, &v, 8), |index, signal, key| {
        let sd: f64 = index.iter().map(|&i| [1.0, 2.0, 1.1, 1.8][i]).product();
        signal + sd * stream(key, index).sample::<f64, _>(StandardNormal)
    });
}
