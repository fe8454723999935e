//! Noise whose entries can be drawn in any order.
//!
//! Each index has a random 64-bit label, and an entry is drawn from the hash of the sum of its
//! labels. A sum ignores order, so every rank that meets an entry of a symmetric tensor draws the
//! same number, without sorting, storing or sending anything. Two sums agree by chance as rarely as
//! two outputs of a 64-bit generator do.

use std::{convert::Infallible, iter};

use rand::{Rng, TryRng, rand_core::utils::fill_bytes_via_next_word};
use rand_distr::{Distribution, StandardNormal};
use serde::{Deserialize, Serialize};
use tensor_core::{ColumnRun, Indices, Structure, add_scaled, factorial, orderings, scale};
use xxhash_rust::xxh3::xxh3_64;

use crate::{Key, NoiseLaw, Purpose};

/// The symmetry of the noise Z.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Noise {
    /// Independent N(0, 1/n) entries, as in the paper.
    #[default]
    Iid,
    /// Such noise, averaged over the orderings of its modes.
    Symmetric,
}

/// One draw of the noise, times √n.
#[derive(Debug, Clone)]
pub(crate) struct Field {
    labels: Vec<u64>,
    /// Added to the sum for the index in the first mode; that is what tells the orderings apart.
    first_labels: Vec<u64>,
    form: Form,
    law: NoiseLaw,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Form {
    Iid,
    Symmetric,
    /// The very draw of `Iid`, averaged. If Gaussian, it has the law of `Symmetric`.
    Averaged,
}

impl Field {
    pub(crate) fn new(n: usize, noise: Noise, key: Key) -> Self {
        let mut stream = key.stream(Purpose::Noise, 0);
        let mut labels = || (0..n).map(|_| stream.next_u64()).collect();
        let form = match noise {
            Noise::Iid => Form::Iid,
            Noise::Symmetric => Form::Symmetric,
        };
        Self { labels: labels(), first_labels: labels(), form, law: NoiseLaw::Gaussian }
    }

    pub(crate) fn law(&self) -> NoiseLaw {
        self.law
    }

    pub(crate) fn set_law(&mut self, law: NoiseLaw) {
        self.law = law;
    }

    pub(crate) fn noise(&self) -> Noise {
        match self.form {
            Form::Iid => Noise::Iid,
            Form::Symmetric | Form::Averaged => Noise::Symmetric,
        }
    }

    pub(crate) fn structure(&self, order: usize) -> Structure {
        let copies = if self.form == Form::Symmetric { factorial(order) } else { 1 };
        Structure { symmetric: self.form != Form::Iid, copies }
    }

    pub(crate) fn symmetrize(&mut self) {
        if self.form == Form::Iid {
            self.form = Form::Averaged;
        }
    }

    /// The sum of the labels of `indices`.
    fn label(&self, indices: &[usize]) -> u64 {
        indices.iter().fold(0, |sum, &j| sum.wrapping_add(self.labels[j]))
    }

    /// Writes the labels of the columns of `run`.
    #[inline(always)]
    pub(crate) fn label_run(&self, run: &ColumnRun, out: &mut [u64]) {
        let prefix = self.label(&run.prefix);
        for (out, last) in out.iter_mut().zip(&self.labels[run.tails.clone()]) {
            *out = last.wrapping_add(prefix);
        }
    }

    /// Draws the folded entries of `row` in the columns of `runs`, whose labels are `labels`,
    /// each divided by the root of its column's orderings.
    #[inline(always)]
    pub(crate) fn draw(&self, row: usize, runs: &[ColumnRun], labels: &[u64], out: &mut [f64]) {
        let own = self.labels[row];
        match (self.form, self.law) {
            (Form::Iid, NoiseLaw::Gaussian) => {
                return set_normals(self.row_label(row), labels, out);
            }
            (Form::Iid, _) => return self.sum_cells(row, runs, labels, out),
            (Form::Symmetric, NoiseLaw::Gaussian) => set_normals(own, labels, out),
            (Form::Symmetric, _) => {
                let draw = |label: &u64| self.cell(label.wrapping_add(own), 0);
                out.iter_mut().zip(labels).for_each(|(out, label)| *out = draw(label));
            }
            (Form::Averaged, _) => {}
        }
        let start = runs[0].columns.start;
        for run in runs {
            let place = run.columns.start - start..run.columns.end - start;
            let (labels, out) = (&labels[place.clone()], &mut out[place]);
            if self.form == Form::Averaged {
                self.average(row, run, labels, out);
            }
            // A symmetric entry in which the row's index stands r times has r/k of the variance.
            let order = (run.prefix.len() + 2) as f64;
            let times = (1 + run.prefix.iter().filter(|&&j| j == row).count()) as f64;
            scale(out, (times / order).sqrt());
            if run.tails.contains(&row) {
                out[row - run.tails.start] *= (1.0 + 1.0 / times).sqrt();
            }
        }
    }

    /// What `row` adds to the label of a column of independent noise.
    #[inline(always)]
    fn row_label(&self, row: usize) -> u64 {
        self.labels[row].wrapping_add(self.first_labels[row])
    }

    /// The label of the cells of independent noise in `row` whose other indices are `tuple`.
    pub(crate) fn cell_label(&self, row: usize, tuple: &[usize]) -> u64 {
        self.row_label(row).wrapping_add(self.label(tuple))
    }

    /// Cell number `ordering` of those that share a `label`, with unit variance.
    pub(crate) fn cell(&self, label: u64, ordering: usize) -> f64 {
        let label = label.wrapping_add(ordering as u64);
        match self.law {
            NoiseLaw::Gaussian => normal(label),
            // Through `dyn`, so that the normal sampler on `Hashes` keeps its one caller.
            law => law.sample(&mut Hashes { bits: hash(label), used: false } as &mut dyn Rng),
        }
    }

    /// The sum of the `count` cells that share a `label`, scaled to unit variance.
    fn sum(&self, label: u64, count: usize) -> f64 {
        // Normal cells have a normal sum.
        let count = if self.law == NoiseLaw::Gaussian { 1 } else { count };
        (0..count).map(|ordering| self.cell(label, ordering)).sum::<f64>() / (count as f64).sqrt()
    }

    /// [`draw`](Self::draw) for independent noise, cell by cell.
    fn sum_cells(&self, row: usize, runs: &[ColumnRun], labels: &[u64], out: &mut [f64]) {
        let counts = runs.iter().flat_map(|run| {
            // Within a run, only the first tuple can have another count.
            let count = |last| orderings(&sorted(&run.prefix, last));
            let others = iter::repeat_n(count(run.tails.end - 1), run.tails.len() - 1);
            iter::once(count(run.tails.start)).chain(others)
        });
        for ((out, label), count) in out.iter_mut().zip(labels).zip(counts) {
            *out = self.sum(label.wrapping_add(self.row_label(row)), count);
        }
    }

    /// Writes [`standard`](Self::standard) for each entry of `row` in `run`.
    #[inline(always)]
    fn average(&self, row: usize, run: &ColumnRun, labels: &[u64], out: &mut [f64]) {
        let (own, shared) = (self.labels[row], sorted(&run.prefix, row));
        if self.law != NoiseLaw::Gaussian {
            let entries = run.tails.clone().map(|last| self.standard(&sorted(&shared, last)));
            return out.iter_mut().zip(entries).for_each(|(out, entry)| *out = entry);
        }
        let order = (shared.len() + 1) as f64;
        let last_first = labels.iter().zip(&self.first_labels[run.tails.clone()]);
        set_normals(own, &last_first.map(|(a, b)| a.wrapping_add(*b)).collect::<Vec<_>>(), out);
        scale(out, order.sqrt().recip());
        let mut draws = vec![0.0; out.len()];
        for (j, weight) in weights(&shared, order) {
            set_normals(own.wrapping_add(self.first_labels[j]), labels, &mut draws);
            add_scaled(out, weight, &draws);
        }
        for &repeated in shared.iter().filter(|j| run.tails.contains(j)) {
            out[repeated - run.tails.start] = self.standard(&sorted(&shared, repeated));
        }
    }

    /// The entry of symmetric noise at a sorted tuple of k indices.
    pub(crate) fn symmetric_entry(&self, sorted: &[usize]) -> f64 {
        self.standard(sorted) / (orderings(sorted) as f64).sqrt()
    }

    /// That entry, scaled to unit variance.
    fn standard(&self, sorted: &[usize]) -> f64 {
        let label = self.label(sorted);
        if self.form == Form::Symmetric {
            return self.cell(label, 0);
        }
        let cells = orderings(sorted) as f64;
        let beginning_with = |(j, weight): (usize, f64)| {
            let count = (cells * weight * weight).round() as usize;
            weight * self.sum(label.wrapping_add(self.first_labels[j]), count)
        };
        weights(sorted, sorted.len() as f64).map(beginning_with).sum()
    }
}

/// `indices` and `index`, in order.
pub(crate) fn sorted(indices: &[usize], index: usize) -> Indices {
    let mut all: Indices = indices.iter().copied().chain([index]).collect();
    all.sort_unstable();
    all
}

/// Each distinct index, with the root of the share of the orderings that begin with it.
fn weights(sorted: &[usize], order: f64) -> impl Iterator<Item = (usize, f64)> {
    sorted.chunk_by(|a, b| a == b).map(move |same| (same[0], (same.len() as f64 / order).sqrt()))
}

/// Hashing is a loop of its own, which the compiler turns into SIMD.
#[inline(always)]
fn set_normals(offset: u64, labels: &[u64], out: &mut [f64]) {
    for (out, label) in out.iter_mut().zip(labels) {
        *out = f64::from_bits(hash(label.wrapping_add(offset)));
    }
    bits_to_normals(out);
}

/// The sampler's only caller, so that it is inlined here.
#[inline(never)]
fn bits_to_normals(values: &mut [f64]) {
    for value in values {
        *value = StandardNormal.sample(&mut Hashes { bits: value.to_bits(), used: false });
    }
}

fn normal(label: u64) -> f64 {
    let mut value = [0.0];
    set_normals(0, &[label], &mut value);
    value[0]
}

#[inline(always)]
fn hash(label: u64) -> u64 {
    xxh3_64(&label.to_le_bytes())
}

/// Some bits, then their hash, and so on. One draw in 70 needs more than the first.
struct Hashes {
    bits: u64,
    used: bool,
}

impl TryRng for Hashes {
    type Error = Infallible;

    #[inline(always)]
    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        if std::mem::replace(&mut self.used, true) {
            self.bits = hash(self.bits);
        }
        Ok(self.bits)
    }

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        Ok(self.next_u64() as u32)
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        fill_bytes_via_next_word(bytes, || self.try_next_u64())
    }
}
