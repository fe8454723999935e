//! FROSTT's coordinate text: on each line a cell's indices, counted from 1, and then its value.

use std::{fs::File, io::BufReader, path::Path};

use tensor_core::{Indices, MAX_ORDER, MIN_ORDER};

use crate::{
    Cause, LineProblem,
    array::cube,
    buckets::{Buckets, Entry, index_bits},
    text::{self, Line},
};

/// From this many lines on, values do not all exceed their indices by chance.
const TELLING_LINES: u64 = 5;
/// The last index of sorted edges reaches at most this many times as far as the one before it.
const FURTHER: f64 = 4.0;

/// The lines of a file, each sound by itself.
pub(crate) struct Listing {
    pub(crate) entries: Buckets,
    pub(crate) count: u64,
    /// The length of each mode: as the header gives it, or else its largest index.
    pub(crate) sides: Vec<u64>,
    pub(crate) has_header: bool,
    /// Whether the numbers of every line are whole and rise, the value among them.
    rising: bool,
    /// The largest magnitude of a value.
    pub(crate) largest: f64,
}

pub(crate) fn read(file: BufReader<File>, scratch: &Path) -> Result<Listing, Cause> {
    let entries = Buckets::new(file.get_ref().metadata()?.len(), scratch);
    let mut listing = Listing {
        entries,
        count: 0,
        sides: Vec::new(),
        has_header: false,
        rising: true,
        largest: 0.0,
    };
    // The extended form begins with a line of the order, perhaps with the count of cells, and then
    // a line of the sides. Without the second, the first is a cell that is too short.
    let (mut announced, mut cells) = (None, None);
    text::visit_lines(file, |line| match (announced.take(), line.values) {
        (None, &[order] | &[order, _]) if listing.sides.is_empty() => {
            cells = line.values.get(1).copied();
            announced = Some((order, LineProblem::Order(line.values.len()).on(line.number)));
            Ok(())
        }
        (None, _) => listing.push(&line),
        (Some((order, _)), sides) if sides.len() as f64 == order => listing.declare(&line),
        (Some((_, too_short)), _) => Err(too_short),
    })?;
    match (announced, cells) {
        (Some((_, too_short)), _) => Err(too_short),
        (_, Some(announced)) if announced != listing.count as f64 => {
            Err(Cause::Count { announced, found: listing.count })
        }
        _ if listing.lacks_values() => Err(Cause::NoValues),
        _ => Ok(listing),
    }
}

impl Listing {
    /// Whether the values look like the last indices of sorted edges.
    fn lacks_values(&self) -> bool {
        let reach = self.sides.last().map_or(0.0, |&side| side as f64);
        !self.has_header
            && self.rising
            && self.count >= TELLING_LINES
            && self.largest <= FURTHER * reach
    }

    fn declare(&mut self, line: &Line) -> Result<(), Cause> {
        self.sides = line.values.iter().map(|&side| side as u64).collect();
        self.has_header = true;
        cube(&self.sides).map(drop)
    }

    #[inline]
    fn push(&mut self, line: &Line) -> Result<(), Cause> {
        let indices = self.check(line.values).map_err(|problem| problem.on(line.number))?;
        for (side, &index) in self.sides.iter_mut().zip(&indices) {
            *side = (index as u64 + 1).max(*side);
        }
        let value = line.values[indices.len()];
        self.count += 1;
        self.rising = self.rising && line.values.is_sorted_by(|a, b| a < b) && value.fract() == 0.0;
        self.largest = self.largest.max(value.abs());
        self.entries.push(Entry::new(&indices, line.number, value))
    }

    #[inline]
    fn check(&mut self, values: &[f64]) -> Result<Indices, LineProblem> {
        let order = values.len() - 1;
        if self.sides.is_empty() {
            self.sides = vec![0; order];
        }
        if order != self.sides.len() {
            return Err(LineProblem::Width { found: order + 1, expected: self.sides.len() + 1 });
        }
        if !(MIN_ORDER..=MAX_ORDER).contains(&order) {
            return Err(LineProblem::Order(order + 1));
        }
        let declared = if self.has_header { self.sides[0] } else { u64::MAX };
        indices(&values[..order], declared.min(1 << index_bits(order)))
    }
}

/// The indices, counted from 0, that `values` give from 1 to `most`.
#[inline]
fn indices(values: &[f64], most: u64) -> Result<Indices, LineProblem> {
    let mut indices = Indices::new();
    for &index in values {
        match index as i64 {
            _ if index == 0.0 => return Err(LineProblem::ZeroIndex),
            whole if whole as f64 == index && (1..=most as i64).contains(&whole) => {
                indices.push(whole as usize - 1)
            }
            _ => return Err(LineProblem::Index { index, most }),
        }
    }
    Ok(indices)
}
