//! Sparse storage: of each folded row, only the entries that are not zero.
//!
//! A pass takes time in proportion to those entries and to n. What spikes leave in the other cells has
//! low rank, so its sums have closed forms: see [`low_rank`].

mod contraction;
mod gram;
mod loading;
mod low_rank;
mod residual;
mod step;

use std::{ops::Range, sync::OnceLock};

use rayon::prelude::*;

pub use self::loading::EntrySource;
use self::{gram::SharedFibres, low_rank::Layers};
use crate::{
    Amendment, Data, Distributed, Error, Examined, Indices, Info, Layout, Missing, Operator,
    Probes, Residual, Rest, Spikes, Vectors, add_scaled, prefetch_line, rest::Largest,
};

/// Enough tasks for any node's threads.
const TASKS: usize = 128;
/// Fewer entries are not worth a task.
const TASK_ENTRIES: usize = 1 << 13;
/// About as many entries as are worked through while memory answers.
const ENTRIES_AHEAD: usize = 12;

/// A sparse tensor, split over ranks by its first mode so that each holds about as many entries.
/// Loading it is collective.
///
/// As in a [`Tensor`](crate::Tensor), the bits of an image do not depend on the ranks, the threads or
/// the other vectors.
pub type SparseTensor<'a> = Distributed<'a, Sparse>;

/// One rank's rows of a [`SparseTensor`].
pub struct Sparse {
    info: Info,
    layout: Layout,
    /// Whether this is the rank that adds those closed forms which need adding only once.
    leads: bool,
    rows: Range<usize>,
    /// Where the entries of each of those rows begin, and where the last end.
    starts: Vec<usize>,
    /// The k - 1 later indices of each entry, in rising order. A row's entries are sorted by them.
    indices: Vec<u32>,
    /// The sum of each entry's cells.
    sums: Vec<f64>,
    amendment: Amendment,
    /// The cells that it replaces, with their sums as they were given.
    originals: Vec<(usize, f64)>,
    fibres: OnceLock<SharedFibres>,
    /// The diagonal of the Gram matrix under the amendment.
    diagonal: OnceLock<Vec<f64>>,
}

/// The cells X̄[`slab`, `later`], in any order of the later indices.
#[derive(Clone, Copy)]
struct Entry<'a> {
    slab: usize,
    later: &'a [u32],
    /// The number of those orders.
    cells: f64,
    /// The value of each cell.
    mean: f64,
}

/// The entries of a slab. Their indices lead all over memory, so it asks for what later ones will need.
struct Entries<'a> {
    sparse: &'a Sparse,
    slab: usize,
    numbers: Range<usize>,
    missing: Missing,
    /// A table that the pass looks up, and its numbers for each index.
    table: (&'a [f64], usize),
}

impl<'a> Iterator for Entries<'a> {
    type Item = Entry<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Entry<'a>> {
        let (sparse, (table, width)) = (self.sparse, self.table);
        loop {
            let number = self.numbers.next()?;
            if number + ENTRIES_AHEAD < sparse.sums.len() {
                for &j in sparse.later(number + ENTRIES_AHEAD) {
                    prefetch_line(table.as_ptr().wrapping_add(j as usize * width));
                    if let Some(scales) = &sparse.amendment.scales {
                        prefetch_line(scales.as_ptr().wrapping_add(j as usize));
                    }
                }
            }
            let entry = sparse.entry(self.slab, number);
            if !entry.is_in(self.missing) {
                return Some(entry);
            }
        }
    }
}

/// A fibre through an [`Entry`], along one of its distinct later indices.
#[derive(Clone, Copy)]
struct Crossing {
    /// That index, and its first place among the later ones.
    index: usize,
    place: usize,
    /// The orderings of the others.
    cells: f64,
}

impl Entry<'_> {
    #[inline(always)]
    fn indices(&self) -> impl Iterator<Item = usize> + Clone {
        std::iter::once(self.slab).chain(self.later.iter().map(|&j| j as usize))
    }

    /// The later indices, but for the one at `place`.
    #[inline(always)]
    fn others(&self, place: usize) -> impl Iterator<Item = usize> + Clone {
        let later = self.later;
        (0..later.len() - 1).map(move |other| later[other + usize::from(other >= place)] as usize)
    }

    #[inline(always)]
    fn is_in(&self, missing: Missing) -> bool {
        missing == Missing::Repeated
            && (self.later.contains(&(self.slab as u32))
                || self.later.array_windows().any(|[a, b]| a == b))
    }

    /// The crossing whose index stands first at `place`.
    #[inline(always)]
    fn crossing(&self, place: usize) -> Crossing {
        let index = self.later[place];
        let times = self.later[place..].iter().take_while(|&&j| j == index).count();
        let cells = self.cells * times as f64 / self.later.len() as f64;
        Crossing { index: index as usize, place, cells }
    }

    #[inline(always)]
    fn crossings(&self) -> impl Iterator<Item = Crossing> {
        let is_first = |&place: &usize| place == 0 || self.later[place - 1] != self.later[place];
        (0..self.later.len()).filter(is_first).map(|place| self.crossing(place))
    }
}

/// The number of distinct orderings of some `sorted` indices.
#[inline(always)]
fn orderings(sorted: &[u32]) -> f64 {
    let (mut all, mut alike, mut run) = (1, 1, 1);
    for (place, [a, b]) in sorted.array_windows().enumerate() {
        run = if a == b { run + 1 } else { 1 };
        (all, alike) = (all * (place as u32 + 2), alike * run);
    }
    if alike == 1 { f64::from(all) } else { f64::from(all / alike) }
}

impl Sparse {
    fn n(&self) -> usize {
        self.info.shape.n()
    }

    fn degree(&self) -> usize {
        self.info.shape.order() - 1
    }

    /// The numbers of the entries of one of this rank's slabs.
    #[inline(always)]
    fn span(&self, slab: usize) -> Range<usize> {
        self.starts[slab - self.rows.start]..self.starts[slab - self.rows.start + 1]
    }

    #[inline(always)]
    fn later(&self, entry: usize) -> &[u32] {
        &self.indices[entry * self.degree()..][..self.degree()]
    }

    #[inline(always)]
    fn entry(&self, slab: usize, number: usize) -> Entry<'_> {
        let later = self.later(number);
        let cells = orderings(later);
        let mut entry = Entry { slab, later, cells, mean: self.sums[number] / cells };
        if let Some(scales) = &self.amendment.scales {
            entry.mean *= scales[slab];
            for &j in later {
                entry.mean *= scales[j as usize];
            }
        }
        entry
    }

    /// The entries of a slab, but for the `missing` ones.
    #[inline(always)]
    fn entries(&self, slab: usize, missing: Missing) -> impl Iterator<Item = Entry<'_>> {
        Entries { sparse: self, slab, numbers: self.span(slab), missing, table: (&[], 0) }
    }

    /// The same, for a pass that looks up the spikes of some `layers` at each.
    #[inline(always)]
    fn entries_under<'a>(&'a self, slab: usize, layers: &'a Layers) -> Entries<'a> {
        let (missing, table) = (layers.missing, layers.table());
        Entries { sparse: self, slab, numbers: self.span(slab), missing, table }
    }

    /// Whether a sum over the cells with a given later index is the same as that over its slab. Slabs
    /// need no results in common, and so can go to any number of threads.
    fn is_symmetric(&self) -> bool {
        self.info.structure.symmetric && self.amendment.replaced.is_empty()
    }

    /// The number of the entry that holds a `cell` of this rank's, or else the number that it would have.
    fn find(&self, cell: &[usize]) -> Result<usize, usize> {
        let mut later: Indices = cell[1..].iter().copied().collect();
        later.sort_unstable();
        let compare = |entry| self.later(entry).iter().map(|&j| j as usize).cmp(later.clone());
        let Range { start: mut low, end: mut high } = self.span(cell[0]);
        while low < high {
            let middle = low.midpoint(high);
            match compare(middle) {
                std::cmp::Ordering::Less => low = middle + 1,
                std::cmp::Ordering::Equal => return Ok(middle),
                std::cmp::Ordering::Greater => high = middle,
            }
        }
        Err(low)
    }

    /// Makes an entry of zero for a `cell` of this rank's, if it has none.
    fn list(&mut self, cell: &[usize]) {
        let Err(number) = self.find(cell) else { return };
        let place = number * self.degree();
        self.indices.splice(place..place, cell[1..].iter().map(|&j| j as u32));
        self.sums.insert(number, 0.0);
        self.starts[cell[0] - self.rows.start + 1..].iter_mut().for_each(|start| *start += 1);
        self.fibres.take();
    }

    /// Cuts this rank's slabs into bands of about as many entries, and at least the `least` of them.
    fn bands(&self, least: usize) -> Vec<Range<usize>> {
        let count = (self.sums.len() / least.max(TASK_ENTRIES)).clamp(1, TASKS);
        let band = |band| loading::balanced(&self.starts, band, count);
        let shift = |band: Range<usize>| self.rows.start + band.start..self.rows.start + band.end;
        (0..count).map(band).map(shift).collect()
    }

    /// Lets `add` write the `own` results of each slab and add to some `shared` ones, and returns both.
    /// Other ranks' slabs get zeros.
    fn by_slab(
        &self,
        [own, shared]: [usize; 2],
        add: impl Fn(usize, &mut [f64], &mut [f64]) + Sync,
    ) -> [Vec<f64>; 2] {
        let mut owned = vec![0.0; self.n() * own];
        let mut left = &mut owned[self.rows.start * own..];
        // Each band has shared results of its own, which together take less memory than the entries.
        let tasks: Vec<_> = (self.bands(2 * shared).into_iter())
            .map(|band| (left.split_off_mut(..band.len() * own).unwrap_or_default(), band))
            .collect();
        let mut parts: Vec<_> = (tasks.into_par_iter().with_max_len(1))
            .map(|(owned, band)| {
                let mut sums = vec![0.0; shared];
                for (place, slab) in band.enumerate() {
                    add(slab, &mut owned[place * own..][..own], &mut sums);
                }
                sums
            })
            .collect();
        let mut sums = parts.remove(0);
        sums.par_chunks_mut(TASK_ENTRIES).enumerate().for_each(|(chunk, sums)| {
            for part in &parts {
                add_scaled(sums, 1.0, &part[chunk * TASK_ENTRIES..][..sums.len()]);
            }
        });
        [owned, sums]
    }
}

impl Operator for Sparse {
    fn order(&self) -> usize {
        self.info.shape.order()
    }

    fn apply(&mut self, vectors: &Vectors, images: &mut Vectors) -> Result<(), Error> {
        assert_eq!(vectors.dim(), self.n(), "vectors of the wrong length");
        self.step(vectors, images);
        Ok(())
    }
}

impl Data for Sparse {
    fn info(&self) -> Info {
        self.info
    }

    fn amend(&mut self, amendment: Amendment) -> Amendment {
        for (number, sum) in self.originals.drain(..).rev() {
            self.sums[number] = sum;
        }
        let rows = self.rows.clone();
        let replaced = amendment.replaced.iter().filter(|(cell, _)| rows.contains(&cell[0]));
        replaced.clone().for_each(|(cell, _)| self.list(cell));
        for (cell, mean) in replaced {
            let (Ok(number) | Err(number)) = self.find(cell);
            let sum = mean * orderings(self.later(number));
            self.originals.push((number, std::mem::replace(&mut self.sums[number], sum)));
        }
        self.diagonal.take();
        std::mem::replace(&mut self.amendment, amendment)
    }

    fn residual(&mut self, spikes: &Spikes, missing: Missing) -> Result<Residual, Error> {
        Ok(self.measure(&Layers::new(self.info, Rest { spikes, missing })))
    }

    fn apply_gram(&mut self, x: &[f64]) -> Result<Vec<f64>, Error> {
        Ok(self.gram_image(x))
    }

    fn cells(&mut self, indices: &[usize]) -> Result<Vec<f64>, Error> {
        let mean = |cell: &[usize]| {
            let number = self.rows.contains(&cell[0]).then(|| self.find(cell).ok()).flatten();
            number.map_or(0.0, |number| self.entry(cell[0], number).mean)
        };
        Ok(indices.par_chunks(self.order()).map(mean).collect())
    }

    fn listed_cells(&mut self, keep: &dyn Fn(&[usize]) -> bool) -> Vec<usize> {
        let entries = self.rows.clone().flat_map(|slab| self.entries(slab, Missing::None));
        let cells = entries.map(|entry| entry.indices().collect::<Indices>());
        cells.filter(|cell| keep(cell)).flatten().collect()
    }

    fn apply_modes(&mut self, vectors: &Vectors, first: f64) -> Result<Vectors, Error> {
        Ok(self.step_in_all_modes(vectors, first))
    }

    fn examine(&mut self, rest: Rest, probes: Probes) -> Result<Examined, Error> {
        let layers = Layers::new(self.info, rest);
        let unlisted = layers.unlisted(probes.measured);
        let [of_gram, of_flips] = self.probe_gram(&layers, &unlisted, probes);
        let under = probes.under.iter().map(|u| self.contract(&layers, &unlisted[1], u)).collect();
        Ok(Examined { of_gram, of_flips, under })
    }

    fn apply_contraction(&mut self, rest: Rest, u: &[f64], x: &[f64]) -> Result<Vectors, Error> {
        Ok(self.contraction_images(rest, u, x))
    }

    fn largest_entries(&mut self, rest: Rest, count: usize) -> Result<Vec<f64>, Error> {
        let layers = Layers::new(self.info, rest);
        let [largest, _] = self.by_slab([count * self.order(), 0], |slab, own, _| {
            let mut largest = Largest::new(slab, self.info.structure.symmetric, count);
            let mut products = layers.products();
            for entry in self.entries_under(slab, &layers).filter(|entry| entry.mean != 0.0) {
                largest
                    .offer(entry.indices().skip(1).collect(), layers.rest(&entry, &mut products));
            }
            largest.write(own);
        });
        Ok(largest)
    }

    fn cubes(&mut self, rest: Rest) -> Result<Vectors, Error> {
        Ok(self.sum_cubes(&Layers::new(self.info, rest)))
    }
}
