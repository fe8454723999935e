//! What a list of cells means, judged from the orderings in which it gives each set of indices.

use tensor_core::{Shape, factorial, orderings};

use super::{
    buckets::Entry,
    last_column::holds_values,
    listing::{Listing, Meaning},
};
use crate::{
    error::{Cause, LineProblem},
    symmetry::{self, Finding, Symmetrize, Symmetry},
};

/// The cells, in whole sets, that make a sample: a few milliseconds' work.
const SAMPLE: usize = 1 << 14;
/// Sets that break a pattern are slips if more than this many keep it for each of them: under 5%.
const RARE: u64 = 19;

/// The symmetry of a list, unless it is unsound or may be something else than a cubical tensor.
pub(super) fn judge(listing: &mut Listing, symmetrize: Symmetrize) -> Result<Finding, Cause> {
    let (shape, order, meaning) = (listing.shape, listing.shape.order(), &listing.meaning);
    let mut survey = Survey::default();
    let surveyed = listing.entries.visit_sorted(|bucket| match meaning {
        Meaning::Cells { repeats_add_up: true } => survey.add(&added_up(bucket), order),
        _ => survey.add(bucket, order),
    });
    let may_be_edges = !matches!(meaning, Meaning::Cells { .. });
    let listed_once = survey.first_edge.filter(|_| may_be_edges && survey.reordered == 0);
    let stray_repeat = survey.stray_repeat().filter(|_| may_be_edges);
    let mut is_ragged = false;
    if let Meaning::Unstated(signs) = meaning {
        let is_symmetric = surveyed.is_ok() && survey.uneven == 0;
        if !signs.has_values && !holds_values(&survey.fair_sample, shape, is_symmetric) {
            return Err(Cause::NoValues { order, n: shape.n() as u64 });
        }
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
    let symmetry = match listed_once {
        _ if survey.uneven == 0 => Symmetry::Full,
        None if survey.is_nearly_even(shape) => Symmetry::Rounded,
        None => return partial_symmetry(&survey.uneven_sample, order),
        Some(_) if symmetrize == Symmetrize::Always => Symmetry::ListedOnce,
        Some(line) => return Err(LineProblem::ListedOnce.on(line)),
    };
    Ok(Finding::complete(symmetry, order))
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
    /// The nonzeros of some uneven edges, which alone tell one permutation from another, and the
    /// cells from which they were drawn.
    uneven_sample: Vec<Entry>,
    drawn_from: usize,
    /// Some sets of any kind.
    fair_sample: Vec<Entry>,
}

impl Survey {
    /// Takes in a sorted bucket.
    fn add(&mut self, bucket: &[Entry], order: usize) -> Result<(), Cause> {
        let sets = || bucket.chunk_by(|a, b| a.set == b.set);
        if self.fair_sample.is_empty() {
            self.fair_sample.extend(sets().step_by(bucket.len() / SAMPLE + 1).flatten());
        }
        let mut uneven = Vec::new();
        for set in sets() {
            if !self.is_even(set, order)? {
                uneven.push(set);
            }
        }
        let cells: usize = uneven.iter().map(|set| set.len()).sum();
        if cells > self.drawn_from {
            let drawn = uneven.into_iter().step_by(cells / SAMPLE + 1).flatten();
            self.uneven_sample = drawn.filter(|entry| entry.value != 0.0).copied().collect();
            self.drawn_from = cells;
        }
        Ok(())
    }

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
