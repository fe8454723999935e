//! Intervals that need more than the formulas for one spike in a full tensor.

use inference::{Level, Options};
use itertools::Itertools;
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;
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
    let v = unit((0..12).map(|i| (-0.8_f64).powi(i)));
    assert_covers((300.0, &v, 3), |index, signal, key| match index.iter().all_unique() {
        true => signal + stream(key, index).sample::<f64, _>(StandardNormal),
        false => 0.0,
    });
}

#[test]
fn a_community_allows_for_a_background_below_the_floor() {
    let (size, inside, outside) = (20, 0.5, 0.02);
    let v = unit((0..40).map(|i| f64::from(i < size)));
    assert_covers((inside * f64::from(size).powf(1.5), &v, 3), |index, signal, key| {
        let is_edge = stream(key, index.iter().sorted()).random_bool(signal + outside);
        f64::from(is_edge && index.iter().all_unique())
    });
}

#[test]
fn equalising_a_short_tensor_of_high_order_adds_no_error() {
    let v = unit([0.6, -0.5, 0.5, -0.3].into_iter());
    assert_covers((3000.0, &v, 7), |index, signal, key| {
        let sd: f64 = index.iter().map(|&i| [1.0, 2.0, 1.1, 1.8][i]).product();
        signal + sd * stream(key, index).sample::<f64, _>(StandardNormal)
    });
}
