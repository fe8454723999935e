//! Starts, functionals and spikes, from NumPy files or text.

use std::path::Path;

use tensor_core::Vectors;

use crate::{
    dense::Array,
    error::{Cause, Error, LineProblem},
    format::{self, Opened},
    input::Options,
    text::{Body, Preamble, Text},
};

/// Reads finite vectors, each a row or each a column of the file, whichever has length `n`.
/// In a square file they are the rows. With no `n`, they are the rows unless there is one column.
pub fn read_vectors(path: impl AsRef<Path>, n: impl Into<Option<usize>>) -> Result<Vectors, Error> {
    read(path.as_ref(), n.into()).map_err(|cause| match cause {
        Cause::SeveralArrays(_) | Cause::ScipySparse => Cause::NotVectors.at(path.as_ref()),
        _ => cause.at(path.as_ref()),
    })
}

fn read(path: &Path, n: Option<usize>) -> Result<Vectors, Cause> {
    let options = Options::default();
    match format::open_alone(path, &options)? {
        Opened::Array(array, _) => from_array(&array, n),
        Opened::Text(text) => match text.preamble()? {
            // Two short lines of whole numbers may as well be vectors.
            None | Some(Preamble { body: Body::CellsOrEdges, .. }) => from_text(text, n),
            Some(Preamble { body: Body::RowsOrColumns, .. }) => Err(Cause::RowsOrColumns),
            Some(preamble) if preamble.is_dense() => {
                from_array(&text.into_array(preamble, &options.scratch)?, n)
            }
            Some(_) => Err(Cause::NotVectors),
        },
    }
}

fn from_array(array: &Array, n: Option<usize>) -> Result<Vectors, Cause> {
    let (rows, columns) = match array.sides[..] {
        [length] => (1, length as usize),
        [rows, columns] => (rows as usize, columns as usize),
        _ => return Err(Cause::VectorLength { shape: array.sides.clone(), n }),
    };
    let in_rows = in_rows(rows, columns, n)
        .ok_or_else(|| Cause::VectorLength { shape: array.sides.clone(), n })?;
    let mut values = vec![0.0; rows * columns];
    array.read(0, &mut values)?;
    arrange(values, if in_rows { columns } else { rows }, in_rows != array.fortran)
}

fn from_text(text: Text, n: Option<usize>) -> Result<Vectors, Cause> {
    let (mut values, mut width) = (Vec::new(), None);
    let (mut like_decimals, mut long_decimals) = (true, None);
    text.visit_lines(0, |line| {
        let (found, expected) = (line.values.len(), *width.get_or_insert(line.values.len()));
        if found != expected {
            return Err(LineProblem::Width { found, expected }.on(line.number));
        }
        // A column of numbers such as 0,25 reads as two columns of whole numbers.
        match *line.values {
            [a, b] if line.has_comma && a.fract() == 0.0 && b.fract() == 0.0 && b >= 0.0 => {
                long_decimals = long_decimals.or((b > 1.0).then_some(line.number));
            }
            _ => like_decimals = false,
        }
        values.extend(line.values);
        Ok(())
    })?;
    if let Some(line) = long_decimals.filter(|_| like_decimals && n != Some(2)) {
        return Err(LineProblem::DecimalComma.on(line));
    }
    let columns = width.unwrap_or(1);
    let rows = values.len() / columns;
    let in_rows = in_rows(rows, columns, n)
        .ok_or_else(|| Cause::VectorLength { shape: vec![rows as u64, columns as u64], n })?;
    let vectors = arrange(values, if in_rows { columns } else { rows }, in_rows)?;
    let counts_from = |first: u32| vectors[0].iter().zip(first..).all(|(&x, i)| x == f64::from(i));
    if vectors.count() > 1 && vectors.dim() > 2 && (counts_from(0) || counts_from(1)) {
        return Err(Cause::Labels(if in_rows { "row" } else { "column" }));
    }
    Ok(vectors)
}

/// Whether the vectors are the rows or the columns, if they are either.
fn in_rows(rows: usize, columns: usize, n: Option<usize>) -> Option<bool> {
    match n {
        None => Some(columns > 1),
        Some(n) => (columns == n || rows == n).then_some(columns == n),
    }
}

/// The vectors of length `n` in `values`: one after another if `contiguous`, or else interleaved.
fn arrange(values: Vec<f64>, n: usize, contiguous: bool) -> Result<Vectors, Cause> {
    if values.is_empty() {
        return Err(Cause::Empty);
    }
    if contiguous {
        return Ok(Vectors::from_flat(n, values));
    }
    let count = values.len() / n;
    let gathered = (0..count).flat_map(|vector| values[vector..].iter().step_by(count).copied());
    Ok(Vectors::from_flat(n, gathered.collect()))
}
