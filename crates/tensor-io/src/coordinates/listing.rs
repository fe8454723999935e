//! Coordinate text: on each line a cell's indices, counted from 1, and then its value.

use std::path::Path;

use tensor_core::{Indices, MAX_ORDER, MIN_ORDER, Shape};

use super::{
    ambiguity::Signs,
    buckets::{Buckets, Entry, MAX_INDEX},
};
use crate::{
    dense::any_cube,
    error::{Cause, LineProblem},
    text::{Body, Line, Preamble, Text},
};

/// The lines of a file, each sound by itself.
pub(crate) struct Listing {
    pub(super) entries: Buckets,
    pub(super) shape: Shape,
    pub(super) meaning: Meaning,
}

/// How far the file says what its lines mean.
pub(super) enum Meaning {
    /// It has no header.
    Unstated(Signs),
    /// It gives the shape, but the lines may be cells or edges.
    Sized,
    /// The lines are cells.
    Cells { repeats_add_up: bool },
}

impl Listing {
    pub(crate) fn read(
        text: Text,
        preamble: Option<Preamble>,
        scratch: &Path,
    ) -> Result<Self, Cause> {
        let entries = Buckets::new(text.length, scratch);
        match preamble {
            Some(preamble) => Self::read_declared(text, &preamble, entries),
            None => Self::read_bare(text, entries),
        }
    }

    fn read_bare(text: Text, mut entries: Buckets) -> Result<Self, Cause> {
        // Sizes without a count are one number short of the cells below them.
        let mut sizes = match &text.head[..] {
            [first, cells @ ..] if cells.iter().all(|cell| is_within(cell, first)) => {
                (first.len() >= MIN_ORDER && !cells.is_empty())
                    .then(|| first.iter().map(|&side| side as u64).collect())
            }
            _ => None,
        };
        let (mut signs, mut width) = (Signs::default(), None);
        text.visit_lines(0, |Line { number, values, .. }| {
            let (found, expected) = (values.len(), *width.get_or_insert(values.len()));
            let indices = match found - 1 {
                _ if sizes.is_some() => Err(LineProblem::Sizes(sizes.take().unwrap_or_default())),
                _ if found != expected => Err(LineProblem::MixedOrders { found, expected }),
                order @ MIN_ORDER..=MAX_ORDER => indices(&values[..order], MAX_INDEX),
                _ => Err(LineProblem::Order(found)),
            };
            let indices = indices.map_err(|problem| problem.on(number))?;
            signs.add(number, values, &indices);
            entries.push(Entry::new(&indices, number, values[found - 1]))
        })?;
        signs.check_size_line()?;
        let shape = Shape::new(signs.n() as usize, signs.order())?;
        Ok(Self { entries, shape, meaning: Meaning::Unstated(signs) })
    }

    fn read_declared(text: Text, preamble: &Preamble, mut entries: Buckets) -> Result<Self, Cause> {
        let (shape, &Preamble { body, mirror, .. }) = (any_cube(&preamble.sides)?, preamble);
        let (n, order) = (shape.n(), shape.order());
        if n as u64 > MAX_INDEX {
            return Err(tensor_core::Error::TooLarge { n, order }.into());
        }
        let expected = match body {
            Body::Triangle => 1,
            Body::Pattern => order,
            _ => order + 1,
        };
        let is_skew = mirror == Some(-1.0);
        let column = |j| (j + usize::from(is_skew)..n).map(move |i| Indices::from_iter([i, j]));
        let mut triangle = (0..n).flat_map(column);
        let (mut count, mut triangles_used) = (0, [false; 2]);
        text.visit_lines(preamble.lines, |Line { number, values, .. }| {
            count += 1;
            if values.len() != expected {
                return Err(LineProblem::Fields { found: values.len(), expected }.on(number));
            }
            let cell = if body == Body::Triangle {
                // Lines past the last cell are only counted.
                let Some(cell) = triangle.next() else { return Ok(()) };
                cell
            } else {
                indices(&values[..order], n as u64).map_err(|problem| problem.on(number))?
            };
            let value = if body == Body::Pattern { 1.0 } else { values[expected - 1] };
            match (mirror, &cell[..]) {
                (Some(sign), &[i, j]) if i != j => {
                    triangles_used[usize::from(i < j)] = true;
                    entries.push(Entry::new(&[j, i], number, sign * value))?;
                }
                _ if is_skew && value != 0.0 => return Err(LineProblem::SkewDiagonal.on(number)),
                _ => {}
            }
            entries.push(Entry::new(&cell, number, value))
        })?;
        preamble.check_count(count)?;
        let meaning = match body {
            Body::CellsOrEdges => Meaning::Sized,
            // Were both triangles of a symmetric matrix listed, adding them up would double it.
            _ => Meaning::Cells { repeats_add_up: triangles_used != [true; 2] },
        };
        Ok(Self { entries, shape, meaning })
    }
}

/// Whether a line is a cell, with its value, of a tensor with these sides.
fn is_within(cell: &[f64], sides: &[f64]) -> bool {
    cell.len() == sides.len() + 1 && cell.iter().zip(sides).all(|(index, side)| index <= side)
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
