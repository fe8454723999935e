//! The arrays and CSV tables that `fit`, `simulate` and `eig` leave in a folder.

use std::iter::once;

use tensor_core::Vectors;

use super::{
    result::{Component, Estimate, FitResult},
    trace::Trace,
};
use crate::{error::Result, folder::Folder};

/// The cells that name an estimate, and the estimate.
type Row = (Vec<String>, Estimate);

/// The files of a fit, beside those of [`write_runs`].
pub(crate) const OF_A_FIT: [&str; 5] =
    ["candidates.npy", "strengths.csv", "coordinates.csv", "functionals.csv", "contrasts.csv"];

/// These `tables`, and the files of [`write_runs`].
pub(crate) fn names(tables: &[&str], trace: bool) -> Vec<String> {
    let names = ["vectors.npy"].iter().chain(tables).chain(trace.then_some(&"trace.csv"));
    names.map(ToString::to_string).collect()
}

/// Writes the `vectors` that were found, and the `trace` if that was asked for.
pub(crate) fn write_runs(folder: &mut Folder, vectors: &Vectors, trace: &Trace) -> Result<()> {
    folder.write("vectors.npy", |file| tensor_io::write_vectors(file, vectors))?;
    if trace.is_asked_for { folder.csv("trace.csv", trace.rows(cell)) } else { Ok(()) }
}

pub(crate) fn write_fit(fit: &FitResult, folder: &mut Folder) -> Result<()> {
    let vectors = Vectors::from_rows(fit.n, fit.components.iter().map(|found| &found.vector));
    write_runs(folder, &vectors, &fit.trace)?;
    let [candidates, strengths, coordinates, functionals, contrasts] = OF_A_FIT;
    let vectors = Vectors::from_rows(fit.n, fit.candidates.iter().map(|found| &found.vector));
    folder.write(candidates, |file| tensor_io::write_vectors(file, &vectors))?;

    // Each table has a row for each estimate of each component, after the columns that name it.
    let mut table = |name, names: &[&str], rows_of: &dyn Fn(&Component) -> Vec<Row>| {
        let header = ["component"].iter().chain(names).chain(&Estimate::COLUMNS);
        let rows = fit.components.iter().enumerate().flat_map(|(number, found)| {
            rows_of(found).into_iter().map(move |(labels, estimate)| {
                once(number.to_string()).chain(labels).chain(estimate.columns().map(cell)).collect()
            })
        });
        folder.csv(name, once(header.map(ToString::to_string).collect::<Vec<_>>()).chain(rows))
    };
    let counted = |estimates: &[Estimate], first: usize| {
        (first..).zip(estimates).map(|(index, &x)| (vec![index.to_string()], x)).collect()
    };
    table(strengths, &["eigenvalue", "floor"], &|found| {
        vec![(vec![cell(found.eigenvalue), cell(found.floor)], found.beta)]
    })?;
    table(coordinates, &["index"], &|found| counted(&found.coordinates, fit.index_base))?;
    table(functionals, &["functional"], &|found| counted(&found.functionals, 0))?;
    table(contrasts, &["i", "j", "p_value"], &|found| {
        let contrasts = found.contrasts.iter();
        contrasts
            .map(|c| (vec![c.i.to_string(), c.j.to_string(), cell(c.p_value)], c.difference))
            .collect()
    })
}

/// A number with all its digits, or nothing if there is none.
pub(crate) fn cell(value: impl Into<Option<f64>>) -> String {
    value.into().filter(|x| !x.is_nan()).map_or_else(String::new, |x| format!("{x:?}"))
}
