//! The signs that lines with no header are not the cells of a cubical tensor: a line of sizes, or
//! modes of different lengths.

use tensor_core::Indices;

use crate::error::{Cause, LineProblem};

/// A mode is short if lines drawn at random would all miss its last indices with a probability
/// below this.
const SHORT_MODE: f64 = 1e-6;

/// What the lines so far have in common.
#[derive(Default)]
pub(super) struct Signs {
    /// The first line's place, and its numbers.
    first: (u64, Vec<f64>),
    lines: f64,
    /// The largest index in each mode.
    reach: Vec<f64>,
    /// Whether some line's indices rise somewhere, and whether some line's fall.
    rises: bool,
    falls: bool,
    /// The cell of the last line, while each has come before that of the line above.
    backwards: Option<Indices>,
    /// The largest value after the first line.
    largest_later: f64,
    /// Whether some value could not be an index.
    pub(super) has_values: bool,
}

impl Signs {
    /// Takes in a line of `numbers`, which give this `cell` and then its value.
    #[inline]
    pub(super) fn add(&mut self, line: u64, numbers: &[f64], cell: &Indices) {
        let (indices, value) = (&numbers[..cell.len()], numbers[cell.len()]);
        if self.lines == 0.0 {
            (self.first, self.reach) = ((line, numbers.into()), indices.into());
            self.backwards = Some(cell.clone());
        } else {
            self.backwards = self.backwards.take_if(|above| cell < above).map(|_| cell.clone());
            self.largest_later = self.largest_later.max(value);
        }
        self.lines += 1.0;
        self.has_values |= value < 1.0 || value as i64 as f64 != value;
        for (reach, &index) in self.reach.iter_mut().zip(indices) {
            if index > *reach {
                *reach = index;
            }
        }
        for [a, b] in indices.array_windows() {
            (self.rises, self.falls) = (self.rises | (a < b), self.falls | (a > b));
        }
    }

    pub(super) fn order(&self) -> usize {
        self.reach.len()
    }

    /// The largest index.
    pub(super) fn n(&self) -> f64 {
        self.reach.iter().copied().fold(0.0, f64::max)
    }

    /// Refuses a first line that reads as the sides and then a count of lines, right or wrong, or as
    /// the order and then the sides.
    pub(super) fn check_size_line(&self) -> Result<(), Cause> {
        let ((line, first), order, n) = (&self.first, self.order(), self.n());
        // An edge can reach furthest in every mode, and a list that runs backwards begins with its
        // last cell. The value of either is like the others.
        let may_lead = self.backwards.is_some() || self.reach != vec![n; order];
        let is_count = |count: f64| {
            let is_cell = may_lead && count <= self.largest_later;
            count == self.lines - 1.0 || count >= 1.0 && count.fract() == 0.0 && !is_cell
        };
        let sides = match &first[..] {
            _ if self.lines < 2.0 => return Ok(()),
            [k, sides @ ..] if *k == order as f64 && n > *k && sides == vec![n; order] => sides,
            [sides @ .., count] if sides == self.reach && is_count(*count) => sides,
            _ => return Ok(()),
        };
        Err(LineProblem::SizeLine(sides.iter().map(|&side| side as u64).collect()).on(*line))
    }

    /// Whether some mode stops too short for the cells of a cube.
    pub(super) fn is_ragged(&self) -> bool {
        self.has_short_mode(1)
    }

    /// Whether it stops too short for edges as well. Sorted ones may reach any distance in the
    /// early modes; the others reach at least as far as the least of k nodes drawn at random.
    pub(super) fn is_ragged_for_edges(&self) -> bool {
        self.rises && self.falls && self.has_short_mode(self.order())
    }

    /// Whether a mode stops too short to hold, in each line, the least of so many random indices.
    fn has_short_mode(&self, draws: usize) -> bool {
        let beyond = |reach: f64| (1.0 - reach / self.n()).powi(draws as i32);
        self.reach.iter().any(|&reach| (1.0 - beyond(reach)).powf(self.lines) < SHORT_MODE)
    }

    pub(super) fn not_cubical(&self) -> Cause {
        let reach = self.reach.iter().map(|&reach| reach as u64).collect();
        Cause::Reach { reach, n: self.n() as usize }
    }
}
