//! `moments`: the independent components of a table, by their skewness or their kurtosis.

use std::path::{Path, PathBuf};

use inference::{Interval, Level};
use moments::cumulants::{self, Component, Components, Cumulant, Table, Values};
use serde::Serialize;
use tensor_core::Vectors;
use tensor_io::{DataTable, Options, Separator, write_vectors};

use crate::{
    error::Result,
    folder::{Folder, Work},
    frame::{
        command::Command,
        context::Context,
        dry_run::Plan,
        settings::{Check, require},
    },
    samples::{self, SampleOptions, number_cell, text_cell},
};

/// What a fit holds for each entry: the table, its whitened copy, and the sources.
const BYTES_PER_ENTRY: u64 = 8 + 4 + 8;
/// About the time of a replicate, over that of the fit.
const REPLICATE_TIME: f64 = 0.2;

/// Finds the independent components of a table with a sample in each row.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Moments {
    /// 3 for directions of skewness, or 4 for directions of kurtosis.
    pub k: usize,
    /// How many components, and their intervals.
    #[serde(flatten)]
    pub fit: SampleOptions,
    /// How many consecutive rows count as one independent sample, as in a time series.
    pub block: usize,
    /// What parts the fields of a text file, where it does not show that itself.
    pub separator: Option<Separator>,
}

impl Default for Moments {
    fn default() -> Self {
        let Cumulant { order, block } = Cumulant::default();
        Self { k: order, fit: SampleOptions::default(), block, separator: None }
    }
}

/// A table, in a file or in memory.
#[derive(Debug, Clone)]
pub enum TableSource<'a> {
    /// A NumPy or text file, and the array to take if it holds several.
    File(PathBuf, Option<String>),
    /// A table, and the names of its columns if it has any.
    Table(Table<'a>, Option<Vec<String>>),
}

impl<P: AsRef<Path> + ?Sized> From<&P> for TableSource<'_> {
    fn from(path: &P) -> Self {
        Self::File(path.as_ref().into(), None)
    }
}

impl<'a> From<Table<'a>> for TableSource<'a> {
    fn from(table: Table<'a>) -> Self {
        Self::Table(table, None)
    }
}

/// The table of a [`Moments`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct MomentsSetup {
    /// Its file, if it came from one.
    pub file: Option<PathBuf>,
    /// The number of its rows.
    pub rows: usize,
    /// The names of its columns.
    pub columns: Vec<String>,
}

/// The result of a [`Moments`].
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct MomentsResult {
    /// The order of the cumulant.
    pub k: usize,
    /// The number of rows.
    pub rows: usize,
    /// The names of the columns.
    pub columns: Vec<String>,
    /// Their means.
    pub mean: Vec<f64>,
    /// The names of those that are constant.
    pub constant: Vec<String>,
    /// The dimensions that they span.
    pub span: usize,
    /// The confidence level.
    pub level: Level,
    /// The sources, the strongest first.
    pub components: Vec<SourceComponent>,
    /// Whether there were enough rows to test for sources. If not, none has passed.
    pub tested: bool,
    /// How many sources passed the test.
    pub significant: usize,
    /// Whether the search went on until no more passed.
    pub counted_all: bool,
    /// The largest correlation between neighbouring rows, where that is beyond chance.
    pub serial_correlation: Option<f64>,
    /// Whether the fit reached its tolerance.
    pub converged: bool,
    /// The sources in each row.
    #[serde(skip)]
    pub sources: Vectors,
    /// All that [`transform`](Self::transform) needs.
    #[serde(skip)]
    pub fitted: Components,
}

/// One source, of variance 1. Without replicates or a `p_value`, only the estimates of its intervals
/// are numbers.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct SourceComponent {
    /// Its skewness or excess kurtosis.
    pub beta: Interval,
    /// Its column of the mixing matrix.
    pub mixing: Mixing,
    /// The row that gives it from a centred sample.
    pub unmixing: Vec<f64>,
    /// The chance of so clear a source in noise; `None` if it only fills up a given rank.
    pub p_value: Option<f64>,
}

/// What a source adds to each column of the table.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Mixing {
    /// The estimates.
    pub estimate: Vec<f64>,
    /// Their standard errors.
    pub se: Vec<f64>,
    /// The lower ends of their intervals.
    pub low: Vec<f64>,
    /// The upper ends.
    pub high: Vec<f64>,
}

impl From<&Component> for SourceComponent {
    fn from(Component { beta, mixing, unmixing, p_value }: &Component) -> Self {
        let part = |part: fn(&Interval) -> f64| mixing.iter().map(part).collect();
        let (estimate, se, low, high) =
            (part(|x| x.estimate), part(|x| x.se), part(|x| x.low), part(|x| x.high));
        Self {
            beta: *beta,
            mixing: Mixing { estimate, se, low, high },
            unmixing: unmixing.clone(),
            p_value: *p_value,
        }
    }
}

impl MomentsResult {
    /// The sources in each row of a `table` with the same columns.
    pub fn transform(&self, table: &Table) -> Result<Vectors> {
        Ok(self.fitted.transform(table)?)
    }
}

impl Check for Moments {
    fn check(&self) -> Result<()> {
        self.cumulant().check()?;
        self.fit.check()
    }
}

impl Moments {
    fn cumulant(&self) -> Cumulant {
        Cumulant { order: self.k, block: self.block }
    }

    /// Collective: does `work` on the table, given about how many bytes its fit needs.
    fn with_table<T>(
        &self,
        source: TableSource,
        context: &Context,
        work: impl FnOnce(&Table, &[String], u64) -> Result<T>,
    ) -> Result<(MomentsSetup, T)> {
        let read;
        let (file, table, columns) = match source {
            TableSource::Table(table, names) => {
                let numbers = || (0..table.columns).map(|column| column.to_string()).collect();
                (None, table, names.unwrap_or_else(numbers))
            }
            TableSource::File(path, array) => {
                let (scratch, stop) = (context.scratch.clone(), context.stop.clone());
                let options = Options { array, scratch, stop, ..Options::default() };
                read = samples::read(context, || DataTable::read(&path, &options, self.separator))?;
                let DataTable { values, rows, strides, columns, notes, .. } = &read;
                notes
                    .iter()
                    .for_each(|note| context.observer.note(&format!("{}: {note}", path.display())));
                let (values, rows, strides) = (Values::F64(values), *rows, *strides);
                (
                    Some(path),
                    Table { values, rows, columns: columns.len(), strides },
                    columns.clone(),
                )
            }
        };
        require(columns.len() == table.columns, "columns", "give one name for each column")?;
        let bytes = BYTES_PER_ENTRY
            .saturating_mul((table.rows as u64).saturating_mul(table.columns as u64));
        context.require_memory(bytes, "this table", "the number of rows or of columns")?;
        let done = work(&table, &columns, bytes)?;
        Ok((MomentsSetup { file, rows: table.rows, columns }, done))
    }
}

impl Command for Moments {
    const NAME: &'static str = "moments";
    const WORK: Work = Work::Samples;
    type Data<'a> = TableSource<'a>;
    type Setup = MomentsSetup;
    type Output = MomentsResult;

    fn reads(&self, source: &TableSource) -> Vec<PathBuf> {
        if let TableSource::File(path, _) = source { vec![path.clone()] } else { Vec::new() }
    }

    fn tables(&self) -> Vec<String> {
        ["sources.npy", "components.csv", "mixing.csv"].map(String::from).into()
    }

    fn plan(
        &self,
        source: TableSource,
        context: &mut Context,
        ranks: Option<usize>,
    ) -> Result<(MomentsSetup, Plan)> {
        self.with_table(source, context, |table, _, bytes| {
            self.fit.plan(context, ranks, (bytes, REPLICATE_TIME), |settings, run| {
                cumulants::fit(table, self.cumulant(), settings, run)
            })
        })
    }

    fn run(
        &self,
        source: TableSource,
        context: &mut Context,
    ) -> Result<(MomentsSetup, MomentsResult)> {
        let settings = self.fit.settings(context.general.seed);
        self.with_table(source, context, |table, columns, bytes| {
            let fitted = samples::follow(context, bytes, |run| {
                cumulants::fit(table, self.cumulant(), &settings, run)
            })?;
            Ok(MomentsResult {
                k: self.k,
                rows: table.rows,
                columns: columns.to_vec(),
                mean: fitted.mean.clone(),
                constant: fitted.constant.iter().map(|&column| columns[column].clone()).collect(),
                span: fitted.span,
                level: settings.level,
                components: fitted.components.iter().map(Into::into).collect(),
                tested: fitted.tested,
                significant: fitted.significant,
                counted_all: fitted.counted_all,
                serial_correlation: fitted.serial_correlation,
                converged: fitted.converged,
                sources: fitted.transform(table)?,
                fitted,
            })
        })
    }

    fn write(_: &MomentsSetup, result: &MomentsResult, folder: &mut Folder) -> Result<()> {
        let ends = |x: &Interval| [x.estimate, x.se, x.low, x.high].map(number_cell);
        folder.write("sources.npy", |file| match result.components.len() {
            0 => tensor_io::write_empty_rows(file, result.rows),
            _ => write_vectors(file, &result.sources),
        })?;
        folder.write("components.csv", |file| {
            writeln!(file, "component,beta,se,low,high,p_value")?;
            let mut table = csv::Writer::from_writer(file);
            for (index, component) in result.components.iter().enumerate() {
                table.serialize((index, ends(&component.beta), component.p_value))?;
            }
            table.flush()
        })?;
        folder.write("mixing.csv", |file| {
            writeln!(file, "component,column,mixing,se,low,high,unmixing")?;
            let mut table = csv::Writer::from_writer(file);
            for (index, Component { mixing, unmixing, .. }) in
                result.fitted.components.iter().enumerate()
            {
                for ((name, entry), weight) in result.columns.iter().zip(mixing).zip(unmixing) {
                    table.serialize((index, text_cell(name), ends(entry), weight))?;
                }
            }
            table.flush()
        })
    }
}
