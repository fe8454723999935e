//! Files written byte by byte here, read by the crate, and compared with a brute-force fold.

mod arrays;
mod exports;
mod fuzz;
mod lists;
mod samples;
mod symmetry;
mod vectors;
mod writing;

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    io::Write,
    ops::Range,
};

use flate2::{Compression, write::GzEncoder};
use tempfile::NamedTempFile;
use tensor_core::{Columns, RowSource, Shape};
use tensor_io::{Error, Input, Options, Symmetrize};

/// A full tensor in C order.
struct Cube {
    shape: Shape,
    cells: Vec<f64>,
}

impl Cube {
    fn new(n: usize, k: usize, cell: impl Fn(&[usize]) -> f64) -> Self {
        let mut cube = Self { shape: Shape::new(n, k).unwrap(), cells: Vec::new() };
        cube.cells = cube.indices().map(|indices| cell(&indices)).collect();
        cube
    }

    fn indices(&self) -> impl Iterator<Item = Vec<usize>> + use<> {
        let (n, k) = (self.shape.n(), self.shape.order() as u32);
        (0..n.pow(k)).map(move |cell| (0..k).rev().map(|place| cell / n.pow(place) % n).collect())
    }

    fn get(&self, indices: &[usize]) -> f64 {
        self.cells[indices.iter().fold(0, |cell, index| cell * self.shape.n() + index)]
    }

    fn map(&self, cell: impl Fn(&[usize]) -> f64) -> Self {
        Self::new(self.shape.n(), self.shape.order(), cell)
    }

    fn symmetrized(&self) -> Self {
        let sets = Columns::of_degree(self.shape.n(), self.shape.order());
        let mut sums = vec![(0.0, 0.0); sets.count()];
        for (indices, value) in self.indices().zip(&self.cells) {
            let (sum, count) = &mut sums[sets.position(&sorted(&indices))];
            (*sum, *count) = (*sum + value, *count + 1.0);
        }
        self.map(|indices| {
            let (sum, count) = sums[sets.position(&sorted(indices))];
            sum / count
        })
    }

    fn folded(&self) -> Vec<f64> {
        let (columns, stride) = (Columns::new(self.shape), self.shape.stride());
        let mut rows = vec![0.0; self.shape.n() * stride];
        for (indices, value) in self.indices().zip(&self.cells) {
            rows[indices[0] * stride + columns.position(&sorted(&indices[1..]))] += value;
        }
        rows
    }

    fn npy(&self, fortran: bool) -> Vec<u8> {
        let reversed = self.map(|i| self.get(&i.iter().rev().copied().collect::<Vec<_>>()));
        let cells = if fortran { &reversed.cells } else { &self.cells };
        npy("<f8", fortran, &vec![self.shape.n(); self.shape.order()], &bytes(cells))
    }

    /// The nonzero cells as coordinate text.
    fn tns(&self) -> String {
        let listed = self.indices().zip(&self.cells).filter(|(_, value)| **value != 0.0);
        let line = |(indices, value): (Vec<usize>, _)| {
            indices.iter().map(|index| format!("{} ", index + 1)).collect::<String>()
                + &format!("{value}\n")
        };
        listed.map(line).collect()
    }
}

/// A number in (0, 1) that looks random.
fn uniform(indices: &[usize]) -> f64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(indices) as f64 / u64::MAX as f64
}

fn sorted(indices: &[usize]) -> Vec<usize> {
    let mut sorted = indices.to_vec();
    sorted.sort();
    sorted
}

fn bytes(cells: &[f64]) -> Vec<u8> {
    cells.iter().flat_map(|cell| cell.to_le_bytes()).collect()
}

fn npy(description: &str, fortran: bool, sides: &[usize], cells: &[u8]) -> Vec<u8> {
    let fortran = if fortran { "True" } else { "False" };
    let sides: String = sides.iter().map(|side| format!("{side},")).collect();
    let header =
        format!("{{'descr': '{description}', 'fortran_order': {fortran}, 'shape': ({sides})}}\n");
    with_header(1, &header, cells)
}

fn with_header(version: u8, header: &str, cells: &[u8]) -> Vec<u8> {
    let length = &(header.len() as u32).to_le_bytes()[..if version == 1 { 2 } else { 4 }];
    [b"\x93NUMPY", &[version, 0][..], length, header.as_bytes(), cells].concat()
}

fn gzip(content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(content.as_ref()).unwrap();
    encoder.finish().unwrap()
}

fn file(suffix: &str, content: impl AsRef<[u8]>) -> NamedTempFile {
    let file = NamedTempFile::with_suffix(suffix).unwrap();
    std::fs::write(&file, content).unwrap();
    file
}

fn open(
    suffix: &str,
    content: impl AsRef<[u8]>,
    symmetrize: Symmetrize,
) -> Result<Input<'static>, Error> {
    Input::open(file(suffix, content), &Options { symmetrize, ..Options::default() })
}

/// Fills `rows` of a buffer that held rubbish everywhere but in its padding.
fn rows(input: &Input, rows: Range<usize>) -> Result<Vec<f64>, tensor_core::Error> {
    let shape = input.shape();
    let rubbish = |place| if place % shape.stride() < shape.columns() { f64::NAN } else { 0.0 };
    let mut out: Vec<f64> = (0..rows.len() * shape.stride()).map(rubbish).collect();
    input.fill(rows, 1.0, &mut out)?;
    Ok(out)
}

/// The input folds as `cube` does, and to the same bits in pieces on one thread, and whole on 64.
#[track_caller]
fn assert_folds_as(input: &Input, cube: &Cube) {
    let n = cube.shape.n();
    assert_eq!(input.shape(), cube.shape);
    let whole = rows(input, 0..n).unwrap();
    for (found, expected) in whole.iter().zip(cube.folded()) {
        assert!((found - expected).abs() <= 1e-12 * (1.0 + expected.abs()), "{found} {expected}");
    }
    let [one_thread, many] = [1, 64]
        .map(|threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap());
    assert!(many.install(|| rows(input, 0..n).unwrap()) == whole);
    let pieces = [0..1, 1..1, 1..n - 1, n - 1..n];
    assert!(
        one_thread.install(|| pieces.map(|piece| rows(input, piece).unwrap())).concat() == whole
    );
}

#[track_caller]
fn assert_refused<T>(result: Result<T, Error>, expected: &str) {
    let error = result.err().expect("a refusal");
    assert!(error.to_string().contains(expected), "{error}");
    assert!(tensor_core::Fault::is_bad_input(&error));
}
