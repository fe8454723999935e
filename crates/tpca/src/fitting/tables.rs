//! The arrays and CSV tables that `fit` and `simulate` leave in `--out`.

use std::iter::once;

use inference::Interval;
use tensor_core::Vectors;

use super::result::{Component, Outcome};
use crate::{error::Result, output::Output};

const INTERVAL: [&str; 4] = ["estimate", "se", "low", "high"];

/// The cells that name an interval, and the interval.
type Row = (Vec<String>, Interval);

pub(super) fn write(output: &Output, outcome: &Outcome) -> Result<()> {
    let vectors =
        Vectors::from_rows(outcome.n, outcome.components.iter().map(|found| found.vector));
    output.write("vectors.npy", |file| tensor_io::write_vectors(file, &vectors))?;

    // Each table has a row for each interval of each component, after the columns that name it.
    let table = |name, names: &[&str], rows_of: &dyn Fn(&Component) -> Vec<Row>| {
        let header = ["component"].iter().chain(names).chain(&INTERVAL).map(ToString::to_string);
        let rows = outcome.components.iter().enumerate().flat_map(|(number, found)| {
            rows_of(found).into_iter().map(move |(labels, x)| {
                let interval = [x.estimate, x.se, x.low, x.high].map(cell);
                once(number.to_string()).chain(labels).chain(interval).collect()
            })
        });
        output.csv(name, once(header.collect::<Vec<_>>()).chain(rows))
    };
    let counted = |intervals: &[Interval], first: usize| {
        (first..).zip(intervals).map(|(index, &x)| (vec![index.to_string()], x)).collect()
    };
    table("strengths.csv", &["eigenvalue", "floor"], &|found| {
        vec![(vec![cell(found.eigenvalue), cell(found.floor)], found.beta)]
    })?;
    table("coordinates.csv", &["index"], &|found| counted(&found.coordinates, outcome.index_base))?;
    table("functionals.csv", &["functional"], &|found| counted(&found.functionals, 0))?;
    table("contrasts.csv", &["i", "j", "p_value"], &|found| {
        let contrasts = found.contrasts.iter();
        contrasts
            .map(|c| (vec![c.i.to_string(), c.j.to_string(), cell(c.p_value)], c.difference))
            .collect()
    })
}

/// A number with all its digits, or nothing for NaN.
pub(crate) fn cell(value: f64) -> String {
    if value.is_nan() { String::new() } else { format!("{value:?}") }
}

/// `name_0`, `name_1` and so on.
pub(super) fn numbered(name: &str, count: usize) -> impl Iterator<Item = String> {
    (0..count).map(move |index| format!("{name}_{index}"))
}
