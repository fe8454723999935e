//! What the columns of a text of edges mean: by its header, or else by what they hold.

use std::collections::HashSet;

use super::{EdgeFormat, EdgeProblem, rows::Rows};

/// What headers call the column of the edges, of their members, of the two ends of a pair, and of
/// the weights. A plural, a number or "id" may follow.
const EDGE: [&str; 12] = [
    "edge",
    "hyperedge",
    "simplex",
    "document",
    "doc",
    "basket",
    "transaction",
    "order",
    "paper",
    "event",
    "meeting",
    "",
];
const NODE: [&str; 11] = [
    "node", "vertex", "member", "word", "term", "token", "item", "product", "author", "person",
    "name",
];
const END: [&str; 6] = ["source", "target", "from", "to", "src", "dst"];
const WEIGHT: [&str; 4] = ["weight", "count", "value", "frequency"];
/// The most lines of titles above the edges.
const MOST_TITLES: usize = 8;
/// Fewer rows than this can look like anything by chance.
const EVIDENT: usize = 12;
/// The rows that are looked at.
const SAMPLE: usize = 1 << 12;

/// The lines above the edges.
#[derive(Debug, Default)]
pub(super) struct Heading {
    pub(super) lines: usize,
    /// What the last of them says of the columns.
    pub(super) format: Option<EdgeFormat>,
    /// Whether it puts the node before the edge.
    pub(super) is_swapped: bool,
    /// Whether it names columns of several kinds, in an order that no format has.
    pub(super) is_mixed: bool,
}

fn is_one_of(title: &str, words: &[&str]) -> bool {
    let title = title.to_lowercase();
    let stem = title.trim_end_matches(|c: char| !c.is_alphabetic());
    let stem = stem.strip_suffix("id").unwrap_or(stem).trim_end_matches([' ', '_', '-', '.']);
    let is_known = |stem: &str| words.contains(&stem);
    (title.is_empty() || title.starts_with(char::is_alphabetic))
        && (is_known(stem)
            || stem.strip_suffix('s').is_some_and(|stem| !stem.is_empty() && is_known(stem)))
}

impl Heading {
    /// A line is a header if it has the usual titles, and none that stands below. Above lines
    /// of numbers, any lines of words are titles.
    pub(super) fn of(sample: &[Vec<String>]) -> Self {
        let is_number = |field: &String| field.is_empty() || field.parse::<f64>().is_ok();
        let is_header = |&line: &usize| {
            let (titles, later) = (&sample[line], &sample[line + 1..]);
            let is_usual = |title: &&String| {
                [&EDGE[..], &NODE, &END, &WEIGHT].iter().any(|words| is_one_of(title, words))
            };
            let recurs = |title: &String| {
                !title.is_empty() && later.iter().flatten().any(|field| field == title)
            };
            let named = titles.iter().filter(|title| !title.is_empty()).filter(is_usual).count();
            (named > 1 || titles.iter().all(|title| is_usual(&title)))
                && titles.len() >= later.iter().map(Vec::len).max().unwrap_or(0)
                && !titles.iter().any(recurs)
        };
        let above_numbers =
            sample.iter().rposition(|row| !row.iter().all(is_number)).filter(|&line| {
                line < MOST_TITLES
                    && 2 * line + 2 < sample.len()
                    && !sample[line].iter().all(is_number)
                    && sample[..=line]
                        .iter()
                        .all(|row| row.first().is_none_or(|f| f.parse::<f64>().is_err()))
            });
        let Some(line) = (0..sample.len().min(MOST_TITLES)).find(is_header) else {
            return Self { lines: above_numbers.map_or(0, |line| line + 1), ..Self::default() };
        };
        let (titles, lines) = (&sample[line], line + 1);
        let are = |titles: &[String], kinds: &[&[&str]]| {
            titles.iter().all(|title| kinds.iter().any(|words| is_one_of(title, words)))
        };
        let (first, rest) = titles.split_at(1.min(titles.len()));
        let (front, last) = titles.split_at(titles.len().saturating_sub(1));
        let is_swapped = titles.len() == 2 && are(first, &[&NODE]) && are(rest, &[&EDGE]);
        let format = if are(titles, &[&NODE, &END]) {
            Some(EdgeFormat::Lines)
        } else if is_swapped
            || !rest.is_empty() && are(first, &[&EDGE]) && are(rest, &[&NODE, &END])
        {
            Some(EdgeFormat::Incidence)
        } else if front.len() > 1 && are(front, &[&NODE, &END]) && are(last, &[&WEIGHT]) {
            Some(EdgeFormat::Weighted)
        } else {
            None
        };
        Self { lines, format, is_swapped, is_mixed: format.is_none() && titles.len() > 1 }
    }
}

/// Rows from all over the file.
fn sample(rows: &Rows) -> Vec<&[u32]> {
    rows.iter().step_by(rows.ends.len() / SAMPLE + 1).filter(|row| !row.is_empty()).collect()
}

/// Whether the last fields are of another kind than those before them: fractions, numbers after
/// words, or numbers that are far smaller and fewer.
pub(super) fn ends_in_weights(rows: &Rows) -> bool {
    let sample = sample(rows);
    let lasts: Option<Vec<f64>> =
        sample.iter().map(|row| rows.value(row[row.len() - 1]).filter(|_| row.len() > 1)).collect();
    let Some(lasts) = lasts.filter(|lasts| !lasts.is_empty()) else { return false };
    let others = || sample.iter().flat_map(|row| &row[..row.len() - 1]).map(|&f| rows.value(f));
    let is_fraction = |value: &f64| value.fract() != 0.0;
    if others().all(|value| value.is_none()) || lasts.iter().any(is_fraction) {
        return !others().flatten().any(|value| is_fraction(&value));
    }
    let median = |mut values: Vec<f64>| {
        values.sort_by(f64::total_cmp);
        values[values.len() / 2]
    };
    let ends: HashSet<_> = sample.iter().map(|row| row[row.len() - 1]).collect();
    let fronts: HashSet<_> = sample.iter().map(|row| row[0]).collect();
    lasts.len() >= EVIDENT
        && (ends.len() == 1
            || 2 * ends.len() < fronts.len()
                && 2.0 * median(lasts) < median(others().flatten().collect()))
}

/// Refuses a first row that gives the largest node for each mode, and then a whole number.
pub(super) fn check_size_line(rows: &Rows) -> Result<(), EdgeProblem> {
    let Some([n, sides @ .., count]) = rows.iter().next() else { return Ok(()) };
    let is_within = |row: &[u32]| row.iter().rev().skip(1).all(|node| node <= n);
    let is_size_line = !sides.is_empty()
        && sides.iter().all(|side| side == n)
        && !Rows::is_word(*count)
        && rows.iter().all(is_within);
    if is_size_line { Err(EdgeProblem::SizeLine) } else { Ok(()) }
}

/// Refuses rows that may be something else than a list of members each.
pub(super) fn check_plain(rows: &Rows) -> Result<(), EdgeProblem> {
    let sample = sample(rows);
    if rows.iter().all(|row| row.len() == 2) {
        // Edges and nodes may well have the same numbers, but hardly the same names.
        let firsts: HashSet<u32> =
            rows.iter().map(|row| row[0]).filter(|&f| Rows::is_word(f)).collect();
        let shared = sample.iter().filter(|row| firsts.contains(&row[1])).count();
        return if 4 * shared > sample.len() { Ok(()) } else { Err(EdgeProblem::TwoColumns) };
    }
    let counts_from = |first: u32| rows.iter().zip(first..).all(|(row, i)| row.first() == Some(&i));
    let is_marks =
        |row: &&[u32]| row.len() == sample[0].len() && row.iter().all(|&field| field < 2);
    if sample.len() >= EVIDENT && (counts_from(0) || counts_from(1)) {
        Err(EdgeProblem::Numbered)
    } else if sample.len() >= EVIDENT && sample.iter().all(is_marks) {
        Err(EdgeProblem::Matrix)
    } else if ends_in_weights(rows) {
        Err(EdgeProblem::LastColumn)
    } else {
        let is_fraction =
            |&field: &u32| rows.value(field).is_some_and(|value| value.fract() != 0.0);
        let fields = || sample.iter().copied().flatten();
        let is_table = 2 * fields().take(SAMPLE).filter(|f| is_fraction(f)).count()
            > fields().take(SAMPLE).count();
        if is_table { Err(EdgeProblem::Measurements) } else { Ok(()) }
    }
}
