//! Whether the last column of lines with no header holds values, or one more member of each edge.
//!
//! Whole numbers could be either, so they count as values only where edges would hardly look as the
//! lines do. Each sign of that is weighed by -ln of its chance among edges, whose members may be
//! listed in any order, rising, or falling.

use tensor_core::{Shape, factorial};

use super::buckets::Entry;

/// At about this rate, short lists of random edges pass for cells with values.
const MISREAD: f64 = 1e-3;
/// Real edges are not random: up to this share of them may break any rule.
const SLIPS: f64 = 0.1;
/// Their last member may be the least in this share of them.
const LEAST: f64 = 2.0 / 3.0;
/// The last two members of sorted edges reach equally far to within this factor.
const FURTHER: f64 = 4.0;

/// Whether the values of these `entries`, though whole and positive, cannot be one more index. They
/// are a fair sample of a list of this `shape`.
pub(super) fn holds_values(entries: &[Entry], shape: Shape, is_symmetric: bool) -> bool {
    let order = shape.order();
    if entries.iter().all(|entry| entry.value == 1.0) {
        return true;
    }
    let numbers = |entry: &Entry| {
        entry.indices(order).into_iter().map(|index| index as f64 + 1.0).chain([entry.value])
    };
    let numbers: Vec<f64> = entries.iter().flat_map(numbers).collect();
    let lines = Lines { numbers: &numbers, order };
    let (count, loops) = (lines.count(|_| true), lines.count(has_repeat));
    let last_columns = [order - 1, order].map(|place| lines.column(place).sum::<f64>());
    // Edges look symmetric only if they are listed in every order, and then all columns are alike.
    if 2.0 * loops > count || is_symmetric && last_columns[0] != last_columns[1] {
        return true;
    }
    // Edges that are careless of loops would also begin alike by chance, which cells never do.
    let collisions = if loops > 0.0 { count * (count - 1.0) / 2.0 } else { 0.0 };
    let against_all = lines.surprise(loops, SLIPS) + collisions / shape.cells() as f64;
    let against_sorted = [1.0, -1.0].map(|sign| lines.against_sorted(sign));
    against_all + against_sorted.into_iter().fold(lines.against_unsorted(), f64::min)
        > -MISREAD.ln()
}

/// Lines of `order` indices and one more number.
struct Lines<'a> {
    numbers: &'a [f64],
    order: usize,
}

impl Lines<'_> {
    fn count(&self, is: impl Fn(&[f64]) -> bool) -> f64 {
        self.numbers.chunks(self.order + 1).filter(|line| is(line)).count() as f64
    }

    fn column(&self, place: usize) -> impl Iterator<Item = f64> {
        self.numbers[place..].iter().step_by(self.order + 1).copied()
    }

    fn reach(&self, place: usize) -> f64 {
        self.column(place).fold(0.0, f64::max)
    }

    /// -ln of Chernoff's bound on the chance that so many lines have what each has at this `rate`.
    fn surprise(&self, count: f64, rate: f64) -> f64 {
        let lines = self.count(|_| true);
        let term = |count: f64, rate: f64| count * (count.max(1.0) / (lines * rate)).ln();
        if count > rate * lines { term(count, rate) + term(lines - count, 1.0 - rate) } else { 0.0 }
    }

    /// The evidence against edges whose members come in any order.
    fn against_unsorted(&self) -> f64 {
        let (order, lines, width) = (self.order, self.count(|_| true), self.order as f64 + 1.0);
        // The largest numbers of all would be spread over all the columns.
        let (largest, n) =
            (self.reach(order), (0..order).map(|p| self.reach(p)).fold(0.0, f64::max));
        let apart = |above: f64, places: f64| {
            let count = self.numbers.iter().filter(|&&number| number > above).count();
            let chances = (0..count).map(|i| (places - i as f64) / (width * lines - i as f64));
            if count as f64 > SLIPS * places { -chances.map(f64::ln).sum::<f64>() } else { 0.0 }
        };
        // So would the least number of a line, and a number that is in every line.
        let least = self.count(|line| line.iter().all(|&number| line[order] <= number));
        let is_constant = self.column(order).all(|value| value == largest);
        let signs = [
            apart(largest, order as f64 * lines),
            apart(n, lines),
            if least > LEAST * lines { self.surprise(least, 1.0 / width) } else { 0.0 },
            if is_constant { (lines - 1.0) * width.ln() } else { 0.0 },
        ];
        let are_sorted = |sign| self.count(|line| is_sorted(&line[..order], sign)) == lines;
        let sorted = lines * (factorial(order) as f64).ln() - 2f64.ln();
        // These signs overlap, so only the strongest counts.
        signs.into_iter().fold(0.0, f64::max)
            + if are_sorted(1.0) || are_sorted(-1.0) { sorted } else { 0.0 }
    }

    /// The evidence against edges whose members rise, if `sign` is 1, or fall.
    fn against_sorted(&self, sign: f64) -> f64 {
        let ratio = self.reach(self.order) / self.reach(self.order - 1);
        let (ratio, width) = (ratio.max(ratio.recip()), self.order as f64 + 1.0);
        let beyond = if ratio > FURTHER { (ratio / width).max(1.0).ln() } else { 0.0 };
        self.surprise(self.count(|line| !is_sorted(line, sign)), SLIPS)
            + beyond * self.count(|_| true)
    }
}

fn is_sorted(numbers: &[f64], sign: f64) -> bool {
    numbers.is_sorted_by_key(|number| sign * number)
}

fn has_repeat(numbers: &[f64]) -> bool {
    (1..numbers.len()).any(|place| numbers[..place].contains(&numbers[place]))
}
