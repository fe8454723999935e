//! The signs that lines with no header are not the cells of a cubical tensor: a line of sizes,
//! edges without values, or modes of different lengths.

use crate::error::{Cause, LineProblem};

/// A mode is short if lines drawn at random would all miss its last indices with a probability
/// below this.
const SHORT_MODE: f64 = 1e-6;
/// Fewer lines can look like edges by chance.
const TELLING_LINES: f64 = 5.0;
/// The last column of m edges reaches as far as the others to within this factor if they are sorted,
/// and else to within 1 + this / √m.
const FURTHER: f64 = 4.0;
/// The last two columns of unsorted edges have means within this factor.
const MEANS: f64 = 3.0;
/// Up to this share of edges may name a node twice.
const LOOPS: f64 = 0.1;
/// Where edges would put this many pairs of lines on one cell, and none is, they are no edges. The
/// chance of that is 1 in 1,000.
const COLLISIONS: f64 = 7.0;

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
    /// Whether some value could not be an index. The fields below then no longer count.
    has_values: bool,
    largest_value: f64,
    /// The sums of the last two columns.
    sums: [f64; 2],
    /// The lines that hold some number twice.
    loops: f64,
    /// The lines whose numbers all rise, and all fall, the value among them.
    rising: f64,
    falling: f64,
}

impl Signs {
    /// Takes in a line of sound indices and a value.
    #[inline]
    pub(super) fn add(&mut self, line: u64, numbers: &[f64]) {
        let order = numbers.len() - 1;
        let (indices, value) = (&numbers[..order], numbers[order]);
        if self.lines == 0.0 {
            (self.first, self.reach) = ((line, numbers.into()), indices.into());
        }
        self.lines += 1.0;
        for (reach, &index) in self.reach.iter_mut().zip(indices) {
            if index > *reach {
                *reach = index;
            }
        }
        for [a, b] in indices.array_windows() {
            (self.rises, self.falls) = (self.rises | (a < b), self.falls | (a > b));
        }
        self.has_values = self.has_values || value < 1.0 || value as i64 as f64 != value;
        if !self.has_values {
            self.largest_value = self.largest_value.max(value);
            self.sums = [self.sums[0] + indices[order - 1], self.sums[1] + value];
            let is_loop = (1..=order).any(|place| numbers[..place].contains(&numbers[place]));
            self.loops += f64::from(is_loop);
            self.rising += f64::from(numbers.is_sorted_by(|a, b| a < b));
            self.falling += f64::from(numbers.is_sorted_by(|a, b| a > b));
        }
    }

    pub(super) fn order(&self) -> usize {
        self.reach.len()
    }

    /// The largest index.
    pub(super) fn n(&self) -> f64 {
        self.reach.iter().copied().fold(0.0, f64::max)
    }

    /// Refuses a first line that reads as the sides and then the count of the other lines, or as the
    /// order and then the sides.
    pub(super) fn check_size_line(&self) -> Result<(), Cause> {
        let ((line, first), order, n) = (&self.first, self.order(), self.n());
        let sides = match &first[..] {
            _ if self.lines < 2.0 => return Ok(()),
            [sides @ .., count] if sides == self.reach && *count == self.lines - 1.0 => sides,
            [k, sides @ ..] if *k == order as f64 && n > *k && sides == vec![n; order] => sides,
            _ => return Ok(()),
        };
        Err(LineProblem::SizeLine(sides.iter().map(|&side| side as u64).collect()).on(*line))
    }

    /// Refuses values that look like one more column of nodes.
    pub(super) fn check_values(&self, is_symmetric: bool) -> Result<(), Cause> {
        let (order, n, lines) = (self.order(), self.n(), self.lines);
        let within = |factor: f64, a: f64, b: f64| a <= factor * b && b <= factor * a;
        let varies = self.sums[1] < lines * self.largest_value;
        let are_nodes = if self.rising == lines {
            within(FURTHER, self.largest_value, self.reach[order - 1])
        } else if self.falling == lines {
            varies && within(FURTHER, self.largest_value, self.reach[order - 1])
        } else {
            let collisions = lines * lines / 2.0 / n.powi(order as i32);
            varies
                && within(1.0 + FURTHER / lines.sqrt(), self.largest_value, n)
                && within(MEANS, self.sums[0], self.sums[1])
                && (self.loops == 0.0 || self.loops < LOOPS * lines && collisions < COLLISIONS)
                // Edges look symmetric only if they are listed in every order.
                && (!is_symmetric || self.sums[0] == self.sums[1])
        };
        if are_nodes && !self.has_values && lines >= TELLING_LINES {
            return Err(Cause::NoValues { order, n: n as u64 });
        }
        Ok(())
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
