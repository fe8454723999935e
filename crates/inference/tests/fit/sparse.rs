//! The sparse storage gives the fits of the folded one.

use std::{fmt::Write, iter::repeat_n};

use inference::{Component, Fit, Options, fit};
use itertools::Itertools;
use power_iter::trace_start;
use rand::RngExt;
use tensor_core::{Alone, Data, Key, Purpose, SparseTensor, Spikes, Storage, Tensor};
use tensor_io::{Input, Symmetrize};

use crate::scenario::{Law, Scenario, assert_same_fit};

/// What `work` gives on the folded and on the sparse storage of these `cells`, in C order.
fn on_both<T>(cells: &[f64], n: usize, order: usize, work: impl Fn(&mut dyn Data) -> T) -> [T; 2] {
    let mut text = format!("sptensor\n{order}\n{}\n", vec![n; order].iter().join(" "));
    writeln!(text, "{}", cells.iter().filter(|&&cell| cell != 0.0).count()).unwrap();
    let indices = (0..order).map(|_| 1..=n).multi_cartesian_product();
    for (index, cell) in indices.zip(cells).filter(|(_, cell)| **cell != 0.0) {
        writeln!(text, "{} {cell:e}", index.iter().join(" ")).unwrap();
    }
    let file = tempfile::Builder::new().suffix(".tns").tempfile().unwrap();
    std::fs::write(&file, text).unwrap();
    let (input, storage) = (Input::open(&file, &Default::default()).unwrap(), &Storage::default());
    let mut sparse = SparseTensor::from_entries(&input, storage, &Alone, 0).unwrap();
    [work(&mut Tensor::load(&input, storage, &Alone).unwrap()), work(&mut sparse)]
}

fn fits(cells: &[f64], n: usize, order: usize) -> [Fit; 2] {
    on_both(cells, n, order, |data| fit(data, Options::default()).unwrap())
}

#[test]
fn full_tensors_of_every_kind_get_the_same_fit() {
    let plain = Scenario::new(20, 3, &[12.0, -9.0]);
    for scenario in [
        plain.clone(),
        plain.clone().symmetric(),
        plain.clone().law(Law::Unequal(3)),
        Scenario { overlap: 0.6, ..plain },
        Scenario::new(30, 3, &[18.0, 15.0]).law(Law::Hypergraph),
        Scenario::new(12, 4, &[25.0, 20.0]).symmetric(),
        Scenario::new(60, 2, &[12.0, -9.0]).symmetric(),
    ] {
        let mut cells = scenario.cells(&scenario.spikes(Key::new(1)), Key::new(1));
        cells[0] -= if scenario.law == Law::Unequal(3) { 999.0 } else { 0.0 };
        let [folded, sparse] = fits(&cells, scenario.n, scenario.order);
        assert_eq!(folded.components.len(), 2, "{scenario:?}");
        assert_eq!(sparse.outliers, folded.outliers);
        assert_same_fit(&sparse, &folded, 1e-6);
    }
}

/// Cells that are 1 with the chance `inside` within either of two blocks, and rarely elsewhere. If they
/// are `edges`, all orderings are alike and no index is repeated.
fn blocks(n: usize, order: usize, inside: f64, edges: bool) -> Vec<f64> {
    let cell = |mut index: Vec<usize>| {
        if edges {
            index.sort_unstable();
        }
        let is_inside = [0..n / 3, n / 3..n / 3 + n / 4]
            .iter()
            .any(|block| index.iter().all(|j| block.contains(j)));
        let key = index.iter().fold(Key::new(3), |key, &j| key.with(j as u64));
        let is_drawn =
            key.stream(Purpose::Noise, 0).random_bool(if is_inside { inside } else { 0.002 });
        f64::from(is_drawn && (!edges || index.iter().all_unique()))
    };
    (0..order).map(|_| 0..n).multi_cartesian_product().map(cell).collect()
}

#[test]
fn graphs_hypergraphs_and_counts_get_the_same_fit() {
    for (n, order, inside, edges) in
        [(600, 2, 0.2, true), (90, 3, 0.15, true), (90, 3, 0.1, false), (40, 4, 0.5, true)]
    {
        let [folded, sparse] = fits(&blocks(n, order, inside, edges), n, order);
        // The rare cells elsewhere are a true term too, which is constant.
        let is_block =
            |found: &&Component| found.vector.iter().sum::<f64>().powi(2) < n as f64 / 2.0;
        assert_eq!(folded.components.iter().filter(is_block).count(), 2, "n = {n}, k = {order}");
        assert!(folded.components.len() <= 3, "n = {n}, k = {order}");
        assert_same_fit(&sparse, &folded, 1e-6);
    }
}

/// The fit of a random hypergraph, and its passes. For each of the `sides`, it has an edge among so many first nodes.
fn fit_edges(sides: impl Iterator<Item = usize>) -> (Fit, u64) {
    let mut random = Key::new(1).stream(Purpose::Noise, 0);
    let mut text = String::new();
    let edge = |side: usize| {
        [(); 3].map(|()| random.random_range(1..=side)).into_iter().sorted().collect_vec()
    };
    for edge in sides.map(edge).filter(|edge| edge.iter().all_unique()).unique() {
        writeln!(text, "{} 1", edge.iter().join(" ")).unwrap();
    }
    let file = tempfile::Builder::new().suffix(".tns").tempfile().unwrap();
    std::fs::write(&file, text).unwrap();
    let options = tensor_io::Options { symmetrize: Symmetrize::Always, ..Default::default() };
    let input = Input::open(&file, &options).unwrap();
    let mut tensor = SparseTensor::from_entries(&input, &Storage::default(), &Alone, 0).unwrap();
    (fit(&mut tensor, Options::default()).unwrap(), tensor.timings().passes)
}

#[test]
fn runs_do_not_linger_on_the_noise_within_a_dense_community() {
    let (fit, passes) = fit_edges(repeat_n(40, 3000).chain(repeat_n(3000, 20_000)));
    assert_eq!(fit.components.len(), 1);
    assert!(passes < 150, "{passes}");
}

#[test]
fn what_a_noisy_constant_spike_leaves_of_itself_is_no_background() {
    let (fit, _) = fit_edges(repeat_n(1000, 25_000));
    let [found] = &fit.components[..] else { panic!("{} components", fit.components.len()) };
    // The strength is as certain as a Poisson count of the edges.
    let error = found.strength.se.unwrap() / found.strength.value;
    approx::assert_relative_eq!(error, 25_000_f64.sqrt().recip(), max_relative = 0.2);
}

#[test]
fn the_trace_start_is_the_same() {
    for (n, order) in [(12, 3), (8, 4), (6, 5), (5, 6)] {
        let scenario = Scenario::new(n, order, &[5.0]);
        let cells = scenario.cells(&scenario.spikes(Key::new(2)), Key::new(2));
        let guess = Key::new(0).unit_vectors(Purpose::Start, n, 0..1);
        let start = |data: &mut dyn Data| {
            trace_start(data, &Spikes::none(n), &guess[0], |_| Ok(())).unwrap()
        };
        let [folded, sparse] = on_both(&cells, n, order, start);
        approx::assert_abs_diff_eq!(sparse[..], folded, epsilon = 1e-10);
    }
}
