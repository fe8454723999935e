//! Every pass over a folded tensor, against plain loops over the cells of the full one.

use std::{collections::HashMap, ops::Range};

use proptest::{prelude::*, test_runner::RngSeed};
use rand::SeedableRng;
use rand_distr::{Distribution, StandardNormal};
use rand_pcg::Pcg64Dxsm;
use tensor_core::{
    Alone, Amendment, Batch, Columns, Data, Element, Error, FibrePass, Fibres, Indices,
    Instructions, Lines, Missing, Operator, Precision, RowSource, Shape, Spikes, Storage, Tensor,
    Vectors, normalize, orderings,
};

/// All n^k cells, in C order.
#[derive(Debug, Clone)]
struct Full {
    shape: Shape,
    cells: Vec<f64>,
}

fn normals(seed: u64, count: usize) -> Vec<f64> {
    StandardNormal.sample_iter(Pcg64Dxsm::seed_from_u64(seed)).take(count).collect()
}

fn unit_vectors(seed: u64, n: usize, count: usize) -> Vectors {
    let mut vectors = Vectors::from_flat(n, normals(!seed, n * count));
    vectors.iter_mut().for_each(|vector| _ = normalize(vector));
    vectors
}

fn sorted(indices: &[usize]) -> Indices {
    let mut sorted: Indices = indices.iter().copied().collect();
    sorted.sort_unstable();
    sorted
}

fn product(u: &[f64], indices: &[usize]) -> f64 {
    indices.iter().map(|&j| u[j]).product()
}

impl Full {
    fn random(n: usize, order: usize, seed: u64) -> Self {
        Self { shape: Shape::new(n, order).unwrap(), cells: normals(seed, n.pow(order as u32)) }
    }

    fn indices(&self, cell: usize) -> Indices {
        let n = self.shape.n();
        (0..self.shape.order()).rev().map(|mode| cell / n.pow(mode as u32) % n).collect()
    }

    fn iter(&self) -> impl Iterator<Item = (Indices, f64)> {
        self.cells.iter().enumerate().map(|(cell, &x)| (self.indices(cell), x))
    }

    fn map(&self, entry: impl Fn(&[usize], f64) -> f64) -> Self {
        Self { shape: self.shape, cells: self.iter().map(|(index, x)| entry(&index, x)).collect() }
    }

    fn contract(&self, u: &[f64]) -> Vec<f64> {
        let mut image = vec![0.0; u.len()];
        self.iter().for_each(|(index, x)| image[index[0]] += x * product(u, &index[1..]));
        image
    }

    /// Some rows, each a sum over orderings.
    fn folded(&self, rows: Range<usize>) -> Vec<Vec<f64>> {
        let (columns, slab) = (Columns::new(self.shape), self.cells.len() / self.shape.n());
        let fold = |row| {
            let mut sums = vec![0.0; columns.count()];
            for cell in row * slab..(row + 1) * slab {
                sums[columns.position(&sorted(&self.indices(cell)[1..]))] += self.cells[cell];
            }
            sums
        };
        rows.map(fold).collect()
    }

    /// Σ_i S_i S_iᵀ, row after row.
    fn gram(&self) -> Vectors {
        let (n, columns) = (self.shape.n(), Columns::new(self.shape));
        let folded = self.folded(0..n);
        let averaged = self.map(|index, _| {
            let tuple = sorted(&index[1..]);
            folded[index[0]][columns.position(&tuple)] / orderings(&tuple) as f64
        });
        // The last mode is as good as the second, once they are averaged.
        let mut gram = Vectors::zeros(n, n);
        for line in averaged.cells.chunks(n) {
            for (row, a) in gram.iter_mut().zip(line) {
                row.iter_mut().zip(line).for_each(|(sum, b)| *sum += a * b);
            }
        }
        gram
    }

    fn load(&self, precision: Precision) -> Tensor<'_> {
        Tensor::load(Source::<false>(self), &Storage { precision, ..Storage::default() }, &Alone)
            .unwrap()
    }
}

struct Source<'a, const REGENERATES: bool>(&'a Full);

impl<const REGENERATES: bool> RowSource for Source<'_, REGENERATES> {
    const REGENERATES: bool = REGENERATES;

    fn shape(&self) -> Shape {
        self.0.shape
    }

    fn fill<T: Element>(
        &self,
        rows: Range<usize>,
        scale: f64,
        out: &mut [T],
    ) -> Result<f64, Error> {
        let folded = self.0.map(|_, x| scale * x).folded(rows);
        for (out, row) in out.chunks_mut(self.0.shape.stride()).zip(folded) {
            out.iter_mut().zip(row).for_each(|(out, sum)| *out = T::from_f64(sum));
        }
        Ok(self.0.cells.iter().fold(0.0, |largest, x| x.abs().max(largest)))
    }
}

/// Gives every cell, and then the number of slabs.
struct Copying(Shape);

impl FibrePass for Copying {
    fn own(&self) -> usize {
        self.0.cells() as usize / self.0.n()
    }

    fn shared(&self) -> usize {
        1
    }

    fn add_slab(&self, _: usize, fibres: &Fibres<'_>, own: &mut [f64], shared: &mut [f64]) {
        let (n, order) = (self.0.n(), self.0.order());
        let (mut lines, mut by_tuple) = (Lines::for_batches(n, order), HashMap::new());
        for batch in Batch::all(n, order) {
            fibres(&batch, 1.0, &mut lines);
            by_tuple.extend(batch.tuples().zip(lines.iter_mut().map(|line| line[..n].to_vec())));
        }
        for (fibre, out) in own.chunks_mut(n).enumerate() {
            let tuple: Indices =
                (2..order as u32).map(|mode| fibre / n.pow(mode - 2) % n).collect();
            out.copy_from_slice(&by_tuple[&sorted(&tuple)]);
        }
        shared[0] += 1.0;
    }
}

fn images(tensor: &mut Tensor, vectors: &Vectors) -> Vectors {
    let mut images = Vectors::default();
    tensor.apply(vectors, &mut images).unwrap();
    images
}

/// Agreement to 200 roundings of the largest entry, or of 1.
#[track_caller]
fn assert_close(found: &[f64], expected: &[f64], precision: Precision) {
    let size = expected.iter().fold(1.0, |largest, x| x.abs().max(largest));
    approx::assert_abs_diff_eq!(found, expected, epsilon = 200.0 * precision.epsilon() * size);
}

/// Any order, with any side that keeps the tensor below about 30,000 cells.
fn tensors() -> impl Strategy<Value = Full> {
    let sides = |order: usize| 2..=30_000_f64.powf(1.0 / order as f64) as usize;
    (2..=8_usize)
        .prop_flat_map(move |order| (sides(order), Just(order), any::<u64>()))
        .prop_map(|(n, order, seed)| Full::random(n, order, seed))
}

fn precisions() -> impl Strategy<Value = Precision> {
    prop_oneof![Just(Precision::F64), Just(Precision::F32)]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_instruction_set_contracts_as_the_full_tensor_does(
        full in tensors(), precision in precisions(), starts in 1..70_usize
    ) {
        let vectors = unit_vectors(0, full.shape.n(), starts);
        let expected = Vectors::from_rows(vectors.dim(), vectors.iter().map(|u| full.contract(u)));
        let mut tensor = full.load(precision);
        for instructions in Instructions::available() {
            tensor.use_instructions(instructions);
            assert_close(images(&mut tensor, &vectors).as_flat(), expected.as_flat(), precision);
        }
    }

    #[test]
    fn the_gram_matrix_is_that_of_the_symmetrised_slabs(full in tensors(), precision in precisions()) {
        let (gram, x) = (full.gram(), &unit_vectors(1, full.shape.n(), 1)[0]);
        let expected: Vec<f64> = gram.iter().map(|row| tensor_core::dot(row, x)).collect();
        let mut tensor = full.load(precision);
        for instructions in Instructions::available() {
            tensor.use_instructions(instructions);
            assert_close(&tensor.apply_gram(x).unwrap(), &expected, precision);
        }
    }

    #[test]
    fn a_sweep_sees_the_mean_of_each_cell(full in tensors(), precision in precisions()) {
        let (n, columns) = (full.shape.n(), Columns::new(full.shape));
        let folded = full.folded(0..n);
        let averaged = full.map(|index, _| {
            let tuple = sorted(&index[1..]);
            folded[index[0]][columns.position(&tuple)] / orderings(&tuple) as f64
        });
        let mut expected = averaged.cells.clone();
        expected.push(n as f64);
        assert_close(&full.load(precision).sweep(&Copying(full.shape)).unwrap(), &expected, precision);
    }

    #[test]
    fn an_amended_tensor_is_that_of_its_cells(full in tensors(), storage in 0..3, cell: usize) {
        let (n, index) = (full.shape.n(), full.indices(cell % full.cells.len()));
        let scales: Vec<f64> = normals(7, n).iter().map(|x| (x / 3.0).exp()).collect();
        let changed = full.map(|other, x| {
            let is_replaced = other[0] == index[0] && sorted(&other[1..]) == sorted(&index[1..]);
            product(&scales, other) * if is_replaced { 0.7 } else { x }
        });
        let spikes = Spikes { strengths: normals(2, 2), vectors: unit_vectors(2, n, 2) };
        let passes = |tensor: &mut Tensor| {
            let residual = tensor.residual(&spikes, Missing::None).unwrap();
            [
                images(tensor, &spikes.vectors).as_flat().to_vec(),
                tensor.apply_gram(&spikes.vectors[0]).unwrap(),
                tensor.cells(&index).unwrap(),
                tensor.sweep(&Copying(full.shape)).unwrap(),
                residual.variances.as_flat().to_vec(),
                residual.gram_diagonal,
                residual.fourth_powers,
            ]
        };

        let two_rows = Storage { memory_limit: Some(36 * full.shape.stride() as u64), ..Storage::default() };
        let mut tensor = match storage {
            0 => full.load(Precision::F64),
            1 => Tensor::load(Source::<false>(&full), &two_rows, &Alone).unwrap(),
            _ => Tensor::load(Source::<true>(&full), &two_rows, &Alone).unwrap(),
        };
        let before = passes(&mut tensor);
        let replaced = vec![([&index[..1], &sorted(&index[1..])].concat(), 0.7)];
        tensor.amend(Amendment { replaced, scales: Some(scales), rough: false });
        for (found, expected) in passes(&mut tensor).iter().zip(passes(&mut changed.load(Precision::F64))) {
            assert_close(found, &expected, Precision::F64);
        }
        tensor.amend(Amendment::default());
        prop_assert_eq!(passes(&mut tensor), before);
    }

    #[test]
    fn the_residual_is_that_of_the_cells(
        full in tensors(), precision in precisions(), count in 0..3_usize,
        missing in prop_oneof![Just(Missing::None), Just(Missing::Repeated)], set: usize
    ) {
        let n = full.shape.n();
        let repeats = |index: &[usize]| sorted(index).windows(2).any(|p| p[0] == p[1]);
        let is_missing = |index: &[usize]| missing == Missing::Repeated && repeats(index);
        let full = full.map(|index, x| if is_missing(index) { 0.0 } else { x });
        let spikes = Spikes { strengths: normals(2, count), vectors: unit_vectors(2, n, count) };
        let left = full.map(|index, x| {
            let fitted: f64 = spikes.iter().map(|(beta, u)| beta * product(u, index)).sum();
            if is_missing(index) { 0.0 } else { x - fitted }
        });

        let mut tensor = full.load(precision);
        let sets = Instructions::available();
        tensor.use_instructions(sets[set % sets.len()]);
        let residual = tensor.residual(&spikes, missing).unwrap();
        if count == 0 {
            let repeated = full.map(|index, x| if repeats(index) { x } else { 0.0 }).gram();
            assert_close(&[residual.repeated], &[(0..n).map(|j| repeated[j][j]).sum()], precision);
        }
        let diagonal: Vec<f64> = left.gram().iter().enumerate().map(|(j, row)| row[j]).collect();
        assert_close(&residual.gram_diagonal, &diagonal, precision);
        let (columns, rows) = (Columns::new(full.shape), left.folded(0..n));
        let over_rows = |add: fn(f64, f64) -> f64| -> Vec<f64> {
            let entry = |(m, sum): (usize, &f64)| sum / (orderings(&columns.indices(m)) as f64).sqrt();
            rows.iter().map(|row| row.iter().enumerate().map(entry).fold(0.0, add)).collect()
        };
        assert_close(&residual.squares, &over_rows(|sum, z| sum + z * z), precision);
        assert_close(&residual.fourth_powers, &over_rows(|sum, z| sum + z.powi(4)), precision);
        assert_close(&residual.peaks, &over_rows(|peak, z| z.abs().max(peak)), precision);
        for (u, variances) in spikes.vectors.iter().zip(residual.variances.iter()) {
            let term = |(m, sum): (usize, &f64)| (sum * product(u, &columns.indices(m))).powi(2);
            let expected: Vec<f64> = rows.iter().map(|row| row.iter().enumerate().map(term).sum()).collect();
            assert_close(variances, &expected, precision);
        }
    }
}

#[test]
fn bits_depend_on_neither_threads_nor_the_other_starts() {
    // Two segments, several bands of rows, and enough work for threads.
    let (full, vectors) = (Full::random(183, 3, 3), unit_vectors(3, 183, 37));
    let last = Vectors::from_rows(183, [&vectors[36]]);
    for precision in [Precision::F64, Precision::F32] {
        let mut tensor = full.load(precision);
        let together = images(&mut tensor, &vectors);
        assert_close(&together[36], &full.contract(&vectors[36]), precision);
        for threads in [1, 3, 64] {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            let on_pool = || {
                let mut tensor = full.load(precision);
                (images(&mut tensor, &vectors), images(&mut tensor, &last))
            };
            let (all, alone) = pool.install(on_pool);
            assert!(all == together && alone[0] == together[36], "{threads} threads");
        }
    }
}

#[test]
fn spikes_of_no_strength_change_no_residual() {
    // With so many spikes, rows this long are taken in several panels.
    let (full, vectors) = (Full::random(257, 3, 5), unit_vectors(5, 257, 20));
    let mut tensor = full.load(Precision::F64);
    for missing in [Missing::None, Missing::Repeated] {
        let [few, many] = [2, 20].map(|count| {
            let mut strengths = normals(5, 2);
            strengths.resize(count, 0.0);
            let vectors = Vectors::from_rows(257, vectors.iter().take(count));
            tensor.residual(&Spikes { strengths, vectors }, missing).unwrap()
        });
        assert_eq!(many.peaks, few.peaks);
        assert_close(&many.gram_diagonal, &few.gram_diagonal, Precision::F64);
        assert_close(&many.variances[1], &few.variances[1], Precision::F64);
    }
}

#[test]
fn streamed_rows_give_the_bits_of_resident_ones() {
    let (full, vectors) = (Full::random(23, 3, 4), unit_vectors(4, 23, 5));
    let results = |mut tensor: Tensor| {
        (images(&mut tensor, &vectors), tensor.apply_gram(&vectors[0]).unwrap())
    };
    let resident = results(full.load(Precision::F64));
    for rows in [2, 7, 22] {
        let limit = 2 * rows * full.shape.stride() as u64 * 9;
        let storage = Storage { memory_limit: Some(limit), ..Storage::default() };
        let from_scratch = Tensor::load(Source::<false>(&full), &storage, &Alone).unwrap();
        let regenerated = Tensor::load(Source::<true>(&full), &storage, &Alone).unwrap();
        for tensor in [from_scratch, regenerated] {
            assert_eq!(tensor.layout().streamed_rows > 0, rows < 22);
            assert_eq!(results(tensor), resident);
        }
    }
}

#[test]
fn extreme_entries_are_held_in_a_unit_of_their_own() {
    let (full, vectors) = (Full::random(9, 4, 5), unit_vectors(5, 9, 1));
    for factor in [1e-300, 1e-40, 1e40, 1e300] {
        let scaled = full.map(|_, x| factor * x);
        let mut tensor = scaled.load(Precision::F32);
        let mut image = images(&mut tensor, &vectors);
        tensor_core::scale(&mut image[0], tensor.unit() / factor);
        assert_close(&image[0], &full.contract(&vectors[0]), Precision::F32);
    }
}

#[test]
fn f32_sums_stay_accurate_over_millions_of_terms() {
    /// Every folded entry is 0.1, which no binary sum holds exactly.
    struct Constant(Shape);

    impl RowSource for Constant {
        fn shape(&self) -> Shape {
            self.0
        }

        fn fill<T: Element>(&self, _: Range<usize>, _: f64, out: &mut [T]) -> Result<f64, Error> {
            for row in out.chunks_mut(self.0.stride()) {
                row[..self.0.columns()].fill(T::from_f64(0.1));
            }
            Ok(0.1)
        }
    }

    let shape = Shape::new(25, 8).unwrap();
    assert!(shape.columns() > 2_000_000);
    let storage = Storage { precision: Precision::F32, ..Storage::default() };
    let mut tensor = Tensor::load(Constant(shape), &storage, &Alone).unwrap();
    // One running f32 sum would be off by 2%.
    let image = images(&mut tensor, &Vectors::from_rows(25, [[1.0; 25]]));
    approx::assert_relative_eq!(image[0][24], 0.1 * shape.columns() as f64, max_relative = 2e-6);
}
