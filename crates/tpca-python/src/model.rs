//! The questions that a result can answer without its data, also in another process.

use pyo3::{
    exceptions::PyValueError,
    prelude::*,
    types::{PyByteArray, PyType},
};
use serde::{Deserialize, Serialize};
use tpca::{
    Error, Estimator, Result, Rows,
    method_of_moments::{
        cumulants::Components,
        groups::{Memberships, Pair},
    },
    tensor_core::Vectors,
};

use crate::{
    buffer::exported,
    data::{Members, Table},
    error::{exception, on_threads, released},
};

/// What a command has learnt. Each fills in its own part.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Knowledge {
    pub estimator: Option<Estimator>,
    pub planted: Option<Vectors>,
    pub memberships: Option<Memberships>,
    pub nodes: Vec<String>,
    pub sources: Option<Components>,
}

#[pyclass(frozen, module = "_tpca.native")]
pub(crate) struct Model {
    known: Knowledge,
    threads: usize,
}

/// The flat entries of some vectors.
type Flat<'py> = PyResult<Bound<'py, PyByteArray>>;

fn part<T>(part: &Option<T>) -> Result<&T> {
    part.as_ref().ok_or(Error::bad_input("this result cannot answer that"))
}

/// An answer that takes no threads, as JSON.
fn answer<T: Serialize>(
    py: Python,
    question: impl FnOnce() -> Result<T> + Send,
) -> PyResult<String> {
    let json = || serde_json::to_string(&question()?).map_err(Error::failure);
    released(py, json)?.map_err(exception)
}

impl Model {
    pub(crate) fn new(known: Knowledge, threads: usize) -> Self {
        Self { known, threads }
    }
}

#[pymethods]
impl Model {
    #[classmethod]
    fn from_bytes(_: &Bound<PyType>, bytes: &[u8]) -> PyResult<Self> {
        let (known, threads) = rmp_serde::from_slice(bytes).map_err(|_| {
            PyValueError::new_err(
                "another version of tpca pickled this result: fit again to ask more of it",
            )
        })?;
        Ok(Self { known, threads })
    }

    fn to_bytes(&self, py: Python) -> PyResult<Vec<u8>> {
        let bytes =
            || rmp_serde::to_vec_named(&(&self.known, self.threads)).map_err(Error::failure);
        released(py, bytes)?.map_err(exception)
    }

    fn contrast(&self, py: Python, i: usize, j: usize) -> PyResult<String> {
        answer(py, || part(&self.known.estimator)?.contrast([i, j]))
    }

    fn functionals(&self, py: Python, rows: Vec<Vec<f64>>) -> PyResult<String> {
        answer(py, || part(&self.known.estimator)?.functionals(&Rows::Memory(rows)))
    }

    fn planted<'py>(&self, py: Python<'py>) -> Flat<'py> {
        Ok(exported(py, part(&self.known.planted).map_err(exception)?.as_flat()))
    }

    fn nodes(&self) -> &[String] {
        &self.known.nodes
    }

    fn pair(&self, py: Python, a: usize, b: usize) -> PyResult<String> {
        answer(py, || {
            let Pair { together, verdict } = part(&self.known.memberships)?.pair(a, b);
            Ok((together, verdict))
        })
    }

    /// The likeliest group of each edge, or -1.
    fn assign<'py>(&self, py: Python<'py>, edges: Members) -> Flat<'py> {
        let groups = on_threads(py, self.threads, || {
            let groups =
                part(&self.known.memberships)?.assign(&edges.among(self.known.nodes.len()));
            Ok(groups.into_iter().map(|group| group.map_or(-1, i64::from)).collect::<Vec<_>>())
        })?;
        Ok(exported(py, &groups))
    }

    fn chances<'py>(&self, py: Python<'py>, edges: Members) -> Flat<'py> {
        let chances = on_threads(py, self.threads, || {
            Ok(part(&self.known.memberships)?.chances(&edges.among(self.known.nodes.len())))
        })?;
        Ok(exported(py, chances.as_flat()))
    }

    fn sources<'py>(&self, py: Python<'py>, table: Table) -> Flat<'py> {
        let sources = on_threads(py, self.threads, || {
            Ok(part(&self.known.sources)?.transform(&table.table())?)
        })?;
        Ok(exported(py, sources.as_flat()))
    }
}
