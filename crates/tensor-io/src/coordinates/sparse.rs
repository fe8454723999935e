//! A tensor given by a list of its cells: what the list means, and its folded rows.

use std::{collections::HashMap, ops::Range};

use rayon::prelude::*;
use tensor_core::{Columns, Element, Indices, MAX_ORDER, Shape, factorial, orderings};

use super::{
    buckets::{Buckets, Entry},
    listing::{Listing, Meaning},
};
use crate::{
    error::{Cause, LineProblem},
    symmetry::{self, Finding, Symmetrize, Symmetry},
};

/// The cells, in whole sets, from which a partial symmetry is judged: a few milliseconds' work.
const SAMPLE: usize = 1 << 14;
/// Terms are added in batches, so that their cache misses overlap.
const BATCH: usize = 256;
/// Sets that break a pattern are slips if more than this many keep it for each of them: under 5%.
const RARE: u64 = 19;

#[derive(Debug)]
pub(crate) struct Sparse {
    entries: Buckets,
    pub(crate) shape: Shape,
    pub(crate) finding: Finding,
}

/// What the sets of indices seen so far have in common. An edge is a set with several orderings.
#[derive(Default)]
struct Survey {
    edges: u64,
    /// The first line of any edge.
    first_edge: Option<u64>,
    /// The edges that are listed in several orders.
    reordered: u64,
    /// Two lines of the first of them.
    first_reordered: Option<[u64; 2]>,
    /// One of them has the value 0 in some order, which says that the order matters.
    directed: bool,
    /// The edges whose orderings differ in value.
    uneven: u64,
    /// The edges whose orderings all have one value, other than 0.
    even: u64,
    /// How often that value was not that of the even edge before.
    changes: u64,
    last_even: f64,
    nonzero_cells: u64,
}

impl Sparse {
    pub(crate) fn new(listing: Listing, symmetrize: Symmetrize) -> Result<Self, Cause> {
        let Listing { mut entries, shape, meaning } = listing;
        let order = shape.order();
        let mut survey = Survey::default();
        // Only sets whose orderings differ in value tell one permutation from another.
        let (mut sample, mut most_uneven) = (Vec::new(), 0);
        let surveyed = entries.visit_sorted(|bucket| {
            let bucket = match meaning {
                Meaning::Cells { repeats_add_up: true } => &added_up(bucket),
                _ => bucket,
            };
            let mut uneven = Vec::new();
            for set in bucket.chunk_by(|a, b| a.set == b.set) {
                if !survey.is_even(set, order)? {
                    uneven.push(set);
                }
            }
            let cells: usize = uneven.iter().map(|set| set.len()).sum();
            if cells > most_uneven {
                let sets = uneven.into_iter().step_by(cells / SAMPLE + 1);
                sample = sets.flatten().filter(|entry| entry.value != 0.0).copied().collect();
                most_uneven = cells;
            }
            Ok(())
        });
        let may_be_edges = !matches!(meaning, Meaning::Cells { .. });
        let listed_once = survey.first_edge.filter(|_| may_be_edges && survey.reordered == 0);
        let stray_repeat = survey.stray_repeat().filter(|_| may_be_edges);
        let mut is_ragged = false;
        if let Meaning::Unstated(signs) = &meaning {
            signs.check_values(surveyed.is_ok() && most_uneven == 0)?;
            is_ragged = signs.is_ragged();
            let are_edges = listed_once.is_some() || stray_repeat.is_some() || surveyed.is_err();
            if is_ragged && (!are_edges || signs.is_ragged_for_edges()) {
                return Err(signs.not_cubical());
            }
        }
        surveyed.map_err(|cause| match cause {
            Cause::Line { line, problem: LineProblem::Repeated(first) } if !may_be_edges => {
                LineProblem::Mirrored(first).on(line)
            }
            _ => cause,
        })?;
        if let Some([first, second]) = stray_repeat
            && (symmetrize == Symmetrize::Always || is_ragged)
        {
            return Err(LineProblem::Reordered(first).on(second));
        }
        let finding = match listed_once {
            _ if most_uneven == 0 => Finding::complete(Symmetry::Full, order),
            None if survey.is_nearly_even(shape) => Finding::complete(Symmetry::Rounded, order),
            None => partial_symmetry(&sample, order)?,
            Some(_) if symmetrize == Symmetrize::Always => {
                Finding::complete(Symmetry::ListedOnce, order)
            }
            Some(line) => return Err(LineProblem::ListedOnce.on(line)),
        };
        Ok(Self { entries, shape, finding })
    }

    /// Fills `rows`, and returns the largest magnitude listed.
    pub(crate) fn fill<T: Element>(
        &self,
        rows: Range<usize>,
        scale: f64,
        symmetrize: bool,
        out: &mut [T],
    ) -> Result<f64, Cause> {
        let (stride, columns) = (self.shape.stride(), Columns::new(self.shape));
        out.par_chunks_mut(stride).for_each(|row| row.fill(T::zeroed()));
        let turns = self.turns(symmetrize);
        let height = rows.len().div_ceil(rayon::current_num_threads());
        self.entries.visit(|entries| {
            out.par_chunks_mut(height * stride).enumerate().for_each(|(band, out)| {
                let first = rows.start + band * height;
                let (rows, mut terms) = (first..first + out.len() / stride, Vec::new());
                for batch in entries.chunks(BATCH) {
                    for entry in batch {
                        self.share_out(entry, turns, &rows, |row, later, term| {
                            let later: Indices = later.iter().map(|&j| j as usize).collect();
                            terms.push(((row - first) * stride + columns.position(&later), term));
                        });
                    }
                    for (place, term) in terms.drain(..) {
                        out[place] += T::from_f64(scale * term);
                    }
                }
            });
        })?;
        Ok(self.entries.largest)
    }

    /// The values of these `cells`; `None` for an ordering of an edge other than the one listed.
    pub(crate) fn entries(&self, cells: &[Vec<usize>]) -> Result<Vec<Option<f64>>, Cause> {
        let packed = || cells.iter().map(|cell| Entry::new(cell, 0, 0.0).cell());
        let unlisted = (self.finding.symmetry != Symmetry::ListedOnce).then_some(0.0);
        let mut values: HashMap<_, _> = packed().map(|cell| (cell, unlisted)).collect();
        self.entries.visit(|entries| {
            for entry in entries {
                if let Some(value) = values.get_mut(&entry.cell()) {
                    *value.get_or_insert(0.0) += entry.value;
                }
            }
        })?;
        Ok(packed().map(|cell| values[&cell]).collect())
    }

    /// The rows in which each listed cell stands. A symmetrised one is shared out among its modes, each
    /// of which takes a turn as the first.
    fn turns(&self, symmetrize: bool) -> usize {
        if symmetrize { self.shape.order() } else { 1 }
    }

    /// The number of terms that [`visit`](Self::visit) gives.
    pub(crate) fn terms(&self, symmetrize: bool) -> u64 {
        self.entries.nonzeros * self.turns(symmetrize) as u64
    }

    /// Calls `add` with the row, the later indices and the value of each term that is not zero.
    pub(crate) fn visit(
        &self,
        symmetrize: bool,
        add: &mut dyn FnMut(usize, &[u32], f64),
    ) -> Result<(), Cause> {
        let (turns, rows) = (self.turns(symmetrize), 0..self.shape.n());
        self.entries.visit(|entries| {
            let nonzeros = entries.iter().filter(|entry| entry.value != 0.0);
            nonzeros.for_each(|entry| self.share_out(entry, turns, &rows, &mut *add));
        })
    }

    /// Calls `add` with each term that `entry` adds to `rows`.
    #[inline]
    fn share_out(
        &self,
        entry: &Entry,
        turns: usize,
        rows: &Range<usize>,
        mut add: impl FnMut(usize, &[u32], f64),
    ) {
        let (order, set) = (self.shape.order(), &entry.set);
        let copied = self.finding.symmetry == Symmetry::ListedOnce;
        let weight =
            if copied { orderings(&entry.sorted(order)) as f64 } else { 1.0 } / turns as f64;
        for own in entry.places(order).take(turns) {
            if rows.contains(&(set[own] as usize)) {
                let later: [u32; MAX_ORDER - 1] =
                    std::array::from_fn(|place| set[place + usize::from(place >= own)]);
                add(set[own] as usize, &later[..order - 1], entry.value * weight);
            }
        }
    }
}

impl Survey {
    /// Takes in the entries of one set of indices, sorted by cell, and tells whether all
    /// its orderings have one value.
    fn is_even(&mut self, set: &[Entry], order: usize) -> Result<bool, Cause> {
        if let Some([a, b]) = set.array_windows().find(|[a, b]| a.cell() == b.cell()) {
            return Err(LineProblem::Repeated(a.line().min(b.line())).on(a.line().max(b.line())));
        }
        let (line, value) = (set[0].line(), set[0].value);
        let cells = orderings(&set[0].sorted(order));
        let nonzeros = set.iter().filter(|entry| entry.value != 0.0).count();
        self.nonzero_cells += nonzeros as u64;
        if cells == 1 {
            return Ok(true);
        }
        self.edges += 1;
        self.first_edge = Some(self.first_edge.map_or(line, |first| first.min(line)));
        if let [a, b, ..] = set {
            let lines = [a.line().min(b.line()), a.line().max(b.line())];
            self.reordered += 1;
            self.first_reordered = Some(self.first_reordered.map_or(lines, |old| old.min(lines)));
            self.directed |= nonzeros < set.len();
        }
        let is_even =
            set.iter().all(|entry| entry.value == value) && (set.len() == cells || value == 0.0);
        if !is_even {
            self.uneven += 1;
        } else if value != 0.0 {
            self.even += 1;
            self.changes += u64::from(value != self.last_even);
            self.last_even = value;
        }
        Ok(is_even)
    }

    /// Two lines that give one edge, in a list that gives nearly every edge once.
    fn stray_repeat(&self) -> Option<[u64; 2]> {
        let once = self.edges - self.reordered;
        let is_stray = self.reordered == 1 && once > 0 || RARE * self.reordered < once;
        self.first_reordered.filter(|_| is_stray && !self.directed)
    }

    /// Whether the tensor is symmetric but for a few slips.
    fn is_nearly_even(&self, shape: Shape) -> bool {
        // A constant background is even under any permutation, so only what stands out from it counts.
        let blank = (shape.cells() - self.nonzero_cells) / factorial(shape.order()) as u64;
        RARE * self.uneven < self.even.min(self.changes + blank)
    }
}

/// Sorted entries, with those of one cell made one.
fn added_up(entries: &[Entry]) -> Vec<Entry> {
    let sum = |cell: &[Entry]| Entry { value: cell.iter().map(|e| e.value).sum(), ..cell[0] };
    entries.chunk_by(|a, b| a.cell() == b.cell()).map(sum).collect()
}

/// The symmetry of a tensor that is not exactly symmetric, from the sorted nonzeros of some sets.
fn partial_symmetry(entries: &[Entry], order: usize) -> Result<Finding, Cause> {
    let sample = entries.iter().map(|entry| (entry.indices(order), entry.value)).collect();
    let get = |indices: &[usize]| {
        let place = entries.binary_search_by_key(&Entry::new(indices, 0, 0.0).cell(), Entry::cell);
        Ok(place.map_or(0.0, |place| entries[place].value))
    };
    Ok(match symmetry::of_sample(sample, order, 0.0, get)? {
        Finding { symmetry: Symmetry::Full, .. } => Finding::complete(Symmetry::Rounded, order),
        partial => partial,
    })
}
