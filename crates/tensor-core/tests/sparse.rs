//! Each pass of the sparse storage, with its closed forms, against the folded one's over every cell.

use std::ops::Range;

use itertools::{Itertools, iproduct};
use rand::RngExt;
use tensor_core::{
    Alone, Amendment, Columns, Data, Element, EntrySource, Error, Key, Missing, Precision, Probes,
    Purpose, Rest, RowSource, Shape, SparseTensor, Spikes, Storage, Structure, Tensor, Vectors,
    largest_magnitude,
};

/// Terms of folded entries: the indices of each, all but the first in rising order, and its value.
struct List(Shape, Vec<(Vec<usize>, f64)>);

impl List {
    fn random(n: usize, order: usize, terms: usize) -> Self {
        let mut random = Key::new(order as u64).stream(Purpose::Noise, 0);
        let term = |_| {
            let mut cell = (0..order).map(|_| random.random_range(0..n)).collect_vec();
            cell[1..].sort_unstable();
            (cell, random.random_range(-1.0..2.0))
        };
        Self(Shape::new(n, order).unwrap(), (0..terms).map(term).collect())
    }

    fn both(&self) -> (Tensor<'_>, SparseTensor<'_>) {
        let storage = &Storage::default();
        let sparse = SparseTensor::from_entries(self, storage, &Alone, 0).unwrap();
        (Tensor::load(self, storage, &Alone).unwrap(), sparse)
    }
}

impl RowSource for List {
    fn shape(&self) -> Shape {
        self.0
    }

    fn fill<T: Element>(&self, _: Range<usize>, scale: f64, out: &mut [T]) -> Result<f64, Error> {
        out.fill(T::zeroed());
        let columns = Columns::new(self.0);
        for (cell, value) in &self.1 {
            out[cell[0] * self.0.stride() + columns.position(&cell[1..])] +=
                T::from_f64(scale * value);
        }
        Ok(1.0)
    }
}

impl EntrySource for List {
    fn shape(&self) -> Shape {
        self.0
    }

    fn structure(&self) -> Structure {
        Structure::INDEPENDENT
    }

    fn terms(&self) -> u64 {
        self.1.len() as u64
    }

    fn visit(&self, add: &mut dyn FnMut(usize, &[u32], f64)) -> Result<(), Error> {
        for (cell, value) in &self.1 {
            add(cell[0], &cell[1..].iter().map(|&j| j as u32).collect_vec(), *value);
        }
        Ok(())
    }
}

/// The results of every pass, by name.
fn passes(data: &mut dyn Data, rest: Rest) -> Vec<(&'static str, Vec<f64>)> {
    let (n, order) = (data.info().shape.n(), data.order());
    let vectors = |count| Key::new(5).unit_vectors(Purpose::Start, n, 0..count);
    let (mut results, xs) = (Vec::new(), &vectors(2));
    for count in [1, 2, 3, 11] {
        let mut images = Vectors::default();
        data.apply(&vectors(count), &mut images).unwrap();
        results.push(("step", images.as_flat().to_vec()));
    }
    let measured = &data.residual(rest.spikes, rest.missing).unwrap();
    let under = &rest.spikes.vectors;
    let probes = Probes {
        measured,
        symmetry: 0.6,
        of_gram: xs,
        of_flips: xs,
        under,
        precision: Precision::F64,
    };
    let examined = data.examine(rest, probes).unwrap();
    let cells = (0..500 * order).map(|place| place * place / 7 % n).collect_vec();
    let largest = data.largest_entries(rest, 3).unwrap();
    let by_size = |slab: &[f64]| {
        slab.chunks(order).sorted_by(|a, b| a[0].total_cmp(&b[0])).flatten().copied().collect_vec()
    };
    results.extend([
        ("all modes", data.apply_modes(xs, 0.3).unwrap().as_flat().to_vec()),
        ("gram", data.apply_gram(&xs[0]).unwrap()),
        ("cells", data.cells(&cells).unwrap()),
        ("variances", measured.variances.as_flat().to_vec()),
        ("diagonal", measured.gram_diagonal.clone()),
        ("squares", measured.squares.clone()),
        ("fourth powers", measured.fourth_powers.clone()),
        ("gram of the rest", examined.of_gram.as_flat().to_vec()),
        ("flips", examined.of_flips.as_flat().to_vec()),
        ("largest", largest.chunks(3 * order).flat_map(by_size).collect()),
    ]);
    for (u, sums) in under.iter().zip(examined.under) {
        results.extend([
            ("products of M", data.apply_contraction(rest, u, &xs[0]).unwrap().as_flat().to_vec()),
            ("squares of M", vec![sums.squares]),
            ("squares of V", vec![sums.spread]),
            ("rows of V", sums.row_variances),
            ("columns of V", sums.later_variances),
        ]);
    }
    results.push(("cubes", data.cubes(rest).unwrap().as_flat().to_vec()));
    results
}

#[test]
fn every_pass_agrees_with_the_folded_storage() {
    for (n, order, terms) in
        [(30, 2, 200), (14, 3, 400), (40, 3, 30_000), (9, 4, 500), (8, 5, 900), (11, 6, 2000)]
    {
        // Few tuples of so many indices are distinct, so their closed forms cancel in more digits.
        let tolerance = if order < 6 { 1e-9 } else { 1e-7 };
        let list = List::random(n, order, terms);
        let (mut folded, mut sparse) = list.both();
        let amended = Amendment {
            replaced: vec![(list.1[0].0.clone(), 5.0), ((0..order).collect(), -2.0)],
            rough: false,
            scales: Some((0..n).map(|j| 0.5 + (j % 4) as f64 / 3.0).collect()),
        };
        let amendments = [Amendment::default(), amended, Amendment::default()];
        for (amendment, count, missing) in
            iproduct!(amendments, [0, 3], [Missing::None, Missing::Repeated])
        {
            folded.amend(amendment.clone());
            sparse.amend(amendment);
            let vectors = Key::new(9).unit_vectors(Purpose::Spikes, n, 0..count as u64);
            let rest = Rest {
                spikes: &Spikes { strengths: [9.0, -6.0, 4.0][..count].into(), vectors },
                missing,
            };
            for ((name, due), (_, found)) in
                passes(&mut folded, rest).into_iter().zip_eq(passes(&mut sparse, rest))
            {
                let errors = due.iter().zip_eq(&found).map(|(a, b)| a - b).collect_vec();
                let is_close =
                    errors.iter().all(|error| error.abs() <= tolerance * largest_magnitude(&due));
                assert!(
                    is_close,
                    "{name}, k = {order}, {count} spikes, {missing:?}: {found:?} for {due:?}"
                );
            }
            let [exact, bound] = [&mut folded as &mut dyn Data, &mut sparse]
                .map(|data| data.residual(rest.spikes, missing).unwrap());
            assert!(
                exact.peaks.iter().zip(&bound.peaks).all(|(peak, bound)| *peak <= bound + 1e-9)
            );
        }
    }
}

#[test]
fn the_energy_of_repeated_indices_agrees() {
    let list = List::random(10, 4, 300);
    let (mut folded, mut sparse) = list.both();
    let [due, found] = [&mut folded as &mut dyn Data, &mut sparse]
        .map(|data| data.residual(&Spikes::none(10), Missing::None).unwrap().repeated);
    approx::assert_relative_eq!(found, due, max_relative = 1e-12);
}

#[test]
fn a_huge_spike_on_listed_cells_does_not_drown_the_rest_in_rounding() {
    let mut list = List::random(20, 3, 300);
    let u = (0..20).map(|j| [0.6, 0.8].get(j).copied().unwrap_or(0.0)).collect_vec();
    for (i, j, l) in iproduct!(0..2, 0..2, 0..2) {
        list.1.push((vec![i, j.min(l), j.max(l)], 1e8 * u[i] * u[j] * u[l]));
    }
    let (mut folded, mut sparse) = list.both();
    let rest = Rest {
        spikes: &Spikes { strengths: vec![1e8], vectors: Vectors::from_rows(20, [u]) },
        missing: Missing::None,
    };
    for ((name, due), (_, found)) in
        passes(&mut folded, rest).into_iter().zip(passes(&mut sparse, rest))
    {
        let is_close =
            due.iter().zip(&found).all(|(a, b)| (a - b).abs() <= 1e-6 * largest_magnitude(&due));
        assert!(is_close, "{name}: {found:?} for {due:?}");
    }
}

#[test]
fn work_that_would_not_fit_is_refused_before_anything_is_allocated() {
    let list = List(Shape::new(4_000_000_000, 8).unwrap(), vec![(vec![0; 8], 1.0)]);
    let storage = Storage { memory_limit: Some(1 << 30), ..Storage::default() };
    let loaded = SparseTensor::from_entries(&list, &storage, &Alone, 8);
    assert!(matches!(loaded, Err(Error::SparseMemory { .. })));
}
