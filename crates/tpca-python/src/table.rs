//! The CSV tables of a result, as columns of one type each.

use pyo3::{exceptions::PyValueError, prelude::*};
use tpca::tensor_io::Names;

use crate::{buffer::exported, error::released};

enum Column {
    Whole(Vec<i64>),
    /// An empty cell is NaN.
    Real(Vec<f64>),
    Truth(Vec<u8>),
    Text(Names),
}

impl Column {
    /// The narrowest type that holds all the `cells`.
    fn new(cells: Names) -> Self {
        fn all<T>(cells: &Names, parse: impl Fn(&str) -> Option<T>) -> Option<Vec<T>> {
            cells.iter().map(parse).collect()
        }
        let real = |cell: &str| if cell.is_empty() { Some(f64::NAN) } else { cell.parse().ok() };
        let truth = |cell: &str| cell.parse::<bool>().ok().map(u8::from);
        (all(&cells, |cell| cell.parse().ok()).map(Self::Whole))
            .or_else(|| all(&cells, real).map(Self::Real))
            .or_else(|| all(&cells, truth).map(Self::Truth))
            .unwrap_or(Self::Text(cells))
    }
}

/// The name, the NumPy type and the entries of each column of a `table`. Those in `verbatim` are text.
#[pyfunction]
pub(crate) fn columns<'py>(
    py: Python<'py>,
    table: &[u8],
    verbatim: Vec<String>,
) -> PyResult<Vec<(String, &'static str, Bound<'py, PyAny>)>> {
    let read = || {
        let mut reader = csv::Reader::from_reader(table);
        let mut columns: Vec<_> =
            reader.headers()?.iter().map(|name| (name.to_owned(), Names::default())).collect();
        let mut row = csv::StringRecord::new();
        while reader.read_record(&mut row)? {
            columns.iter_mut().zip(&row).for_each(|((_, cells), cell)| cells.push(cell));
        }
        let typed = |(name, cells)| {
            let column =
                if verbatim.contains(&name) { Column::Text(cells) } else { Column::new(cells) };
            (name, column)
        };
        csv::Result::Ok(columns.into_iter().map(typed).collect::<Vec<_>>())
    };
    let columns = released(py, read)?.map_err(|error| PyValueError::new_err(error.to_string()))?;
    let export = |(name, column)| {
        Ok(match column {
            Column::Whole(all) => (name, "int64", exported(py, &all).into_any()),
            Column::Real(all) => (name, "float64", exported(py, &all).into_any()),
            Column::Truth(all) => (name, "bool", exported(py, &all).into_any()),
            Column::Text(all) => {
                (name, "object", all.iter().collect::<Vec<_>>().into_pyobject(py)?)
            }
        })
    };
    columns.into_iter().map(export).collect()
}
