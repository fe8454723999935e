//! Independent components of a table, by their skewness or their kurtosis.
//!
//! If each sample is a mixture of independent sources, then the third or fourth cumulant of the
//! whitened samples is Σ β_c u_c^⊗k, with an orthogonal spike for each source that is not Gaussian.

mod samples;
mod search;
mod table;

use inference::Interval;
use nalgebra::DMatrix;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tensor_core::{Key, Vectors};

pub use self::table::{Table, Values};
use self::{
    samples::{Influence, Samples},
    search::{Found, search, until},
    table::{STRETCH, Whitening},
};
use crate::{
    Error, Run, Settings, Stage,
    algebra::scale_columns,
    frame::{Contraction, fit_frame},
    reweighting::{Replicates, Signs},
};

/// The ε of the weights 1 + ε σ: small enough that no replicate swaps two sources.
const EPSILON: f64 = 0.2;
/// A sample that has missed a heavy tail also shows too little skewness. Intervals allow for this
/// many times what it shows, which in simulations restores their coverage for exponential sources.
const UNSEEN_TAIL: f64 = 1.75;
/// Each half must have at least 20 samples for its test, and more rows than columns to be whitened.
const LEAST_SAMPLES: usize = 40;
const ROWS_PER_COLUMN: usize = 3;
/// The whitening takes time as the cube of the columns.
const MOST_COLUMNS: usize = 2000;
/// The pairs of neighbouring rows that are looked at for signs of a time series.
const NEIGHBOURS: usize = 1 << 14;
/// So many standard errors of a correlation between neighbouring rows are not chance.
const CORRELATED: f64 = 5.0;

/// Which cumulant is fitted, and what counts as a sample.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Cumulant {
    /// 3 for the skewness, or 4 for the excess kurtosis.
    pub order: usize,
    /// How many consecutive rows make one independent sample.
    pub block: usize,
}

impl Default for Cumulant {
    fn default() -> Self {
        Self { order: 4, block: 1 }
    }
}

impl Cumulant {
    /// Refuses values that cannot be followed.
    pub fn check(&self) -> Result<(), Error> {
        if !(3..=4).contains(&self.order) {
            Err(Error::setting("k", "be 3, for skewness, or 4, for kurtosis"))
        } else if self.block == 0 {
            Err(Error::setting("block", "be at least 1"))
        } else {
            Ok(())
        }
    }
}

/// One source, of mean 0 and variance 1. Without replicates, or if it has not passed the test, only
/// the estimates of its intervals are numbers.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Component {
    /// Its skewness or excess kurtosis.
    pub beta: Interval,
    /// Its column of the mixing matrix: what it adds to each column of the table.
    pub mixing: Vec<Interval>,
    /// The row that gives it from a centred sample.
    pub unmixing: Vec<f64>,
    /// The chance of so clear a source in noise; `None` if it only fills up a given rank.
    pub p_value: Option<f64>,
}

/// The independent components of a table, the strongest first.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Components {
    /// The sources.
    pub components: Vec<Component>,
    /// The mean of each column.
    pub mean: Vec<f64>,
    /// The columns that are constant, and so were left out.
    pub constant: Vec<usize>,
    /// The dimensions that the columns span.
    pub span: usize,
    /// Whether there were enough rows to test for sources. If not, none has passed.
    pub tested: bool,
    /// How many sources passed the test.
    pub significant: usize,
    /// Whether the search went on until no more passed.
    pub counted_all: bool,
    /// The largest correlation between neighbouring rows, where that is beyond chance.
    pub serial_correlation: Option<f64>,
    /// Whether the joint fit reached its tolerance.
    pub converged: bool,
}

impl Components {
    /// The sources in each row of `table`, which need not be the one that was fitted.
    pub fn transform(&self, table: &Table) -> Result<Vectors, Error> {
        table.check()?;
        let (count, columns) = (self.components.len(), self.mean.len());
        if table.columns != columns {
            return Err(Error::Malformed("columns of this table and of the fitted one"));
        }
        let unmixing = DMatrix::from_fn(count, columns, |c, j| self.components[c].unmixing[j]);
        let (mut sources, ones) = (vec![0.0; table.rows * count], vec![1.0; columns]);
        sources.par_chunks_mut(STRETCH * count.max(1)).enumerate().for_each(|(stretch, out)| {
            let rows = stretch * STRETCH..stretch * STRETCH + out.len() / count;
            out.copy_from_slice((&unmixing * table.centred(rows, &self.mean, &ones)).as_slice());
        });
        Ok(Vectors::from_flat(count, sources))
    }
}

/// Collective: finds the independent components of `table`, which every rank must hold whole.
pub fn fit(
    table: &Table,
    cumulant: Cumulant,
    settings: &Settings,
    run: &mut Run,
) -> Result<Components, Error> {
    settings.check()?;
    cumulant.check()?;
    check_shape(table, cumulant.block)?;
    let (Cumulant { order, block }, key) = (cumulant, Key::new(settings.seed));
    (run.observe)(Stage::Whitening)?;
    let whitening = Whitening::new(table)?;
    let span = whitening.forward.nrows();
    if let Some(asked) = settings.rank.filter(|&rank| rank > span) {
        return Err(Error::TooManyComponents { asked, most: span });
    }
    (run.observe)(Stage::Whitening)?;
    let samples = Samples::new(table, &whitening, block, key);
    // Sources beyond a given rank are fitted too: they help to place the others.
    let least = settings.rank.unwrap_or(0);
    let tested = table.rows >= LEAST_SAMPLES.max(ROWS_PER_COLUMN * span);
    let most = if tested { least.max(settings.max_rank) } else { 0 };
    let found = search(&samples, order, (least, most), key, run)?;

    let mut components = describe(&samples, &whitening, &found, cumulant, settings, run)?;
    let strength = |c: &Component| (c.p_value.is_some(), c.beta.estimate.abs());
    components.sort_by(|a, b| strength(b).partial_cmp(&strength(a)).expect("cumulants are finite"));
    components.truncate(settings.rank.unwrap_or(usize::MAX));
    Ok(Components {
        components,
        constant: (0..table.columns).filter(|&j| whitening.factors[j] == 0.0).collect(),
        span,
        tested,
        significant: found.p_values.len(),
        counted_all: !(tested && found.is_capped),
        serial_correlation: serial_correlation(table, &whitening),
        converged: found.frame.converged,
        mean: whitening.mean,
    })
}

fn check_shape(table: &Table, block: usize) -> Result<(), Error> {
    table.check()?;
    let (Table { rows, columns, .. }, most) = (*table, MOST_COLUMNS);
    if rows <= columns {
        Err(Error::FewRows { rows, columns })
    } else if columns == 0 {
        Err(Error::Constant)
    } else if columns > most {
        Err(Error::ManyColumns { columns, most })
    } else if block > 1 && rows / block < LEAST_SAMPLES {
        let longest = (rows / LEAST_SAMPLES).max(1);
        let rule =
            format!("be at most {longest} for {rows} rows: the test needs {LEAST_SAMPLES} blocks");
        Err(Error::setting("block", rule))
    } else {
        Ok(())
    }
}

/// The directions in terms of the table's columns, with their intervals.
fn describe(
    samples: &Samples,
    whitening: &Whitening,
    found: &Found,
    Cumulant { order, block }: Cumulant,
    settings: &Settings,
    run: &mut Run,
) -> Result<Vec<Component>, Error> {
    let (all, columns, count) = (samples.all(), whitening.mean.len(), found.weights.len());
    if count == 0 {
        return Ok(Vec::new());
    }
    // A skewness is made positive, and otherwise the largest standardised entry of the mixing.
    let (sources, mixing) =
        (all.sources(order, &found.frame.vectors), &whitening.backward * &found.frame.vectors);
    let frame = scale_columns(found.frame.vectors.clone(), |c| match order {
        3 => sources[c].beta().signum(),
        _ => mixing[(mixing.column(c).iamax(), c)].signum(),
    });
    let (sources, mixing) = (all.sources(order, &frame), &whitening.backward * &frame);

    // For each source: its β, the angle by which it strays, and its standardised mixing.
    let error = |signs: &Signs| {
        let weighted = samples.reweighted(signs, EPSILON);
        let mut operator = Contraction(order, |u: &DMatrix<f64>| Ok(weighted.cumulant(order, u)));
        let moved =
            fit_frame(&mut operator, &frame, &found.weights, until(all.total, 1.0))?.vectors;
        let (pulls, directions) = (weighted.cumulant(order, &moved), &weighted.whitening * &moved);
        let colouring = weighted.whitening.clone().try_inverse().expect("a whitening is positive");
        let remixed = &whitening.backward * colouring * &moved - &mixing;
        let errors = (0..count).flat_map(|c| {
            let beta = pulls.column(c).dot(&moved.column(c)) - sources[c].beta();
            let angle = (directions.column(c).normalize() - frame.column(c)).norm();
            [beta, angle].into_iter().chain(remixed.column(c).iter().copied().collect::<Vec<_>>())
        });
        Ok(errors.map(|error| (error / EPSILON) as f32).collect())
    };
    let (mut variances, mut quantile) = (vec![f64::NAN; count * (columns + 2)], f64::NAN);
    let mut influences = vec![Influence { se: f64::NAN, inflation: 1.0, skewness: 0.0 }; count];
    if settings.replicates > 0 && !found.p_values.is_empty() {
        let replicates = Replicates {
            key: Key::new(settings.seed),
            count: settings.replicates,
            samples: samples.block_numbers,
            length: variances.len(),
            bytes: (size_of::<f64>() * 16 * samples.dim * columns) as u64,
        };
        variances = replicates.variances(run, error)?;
        variances[found.p_values.len() * (columns + 2)..].fill(f64::NAN);
        let blocks = all.total as usize / block;
        quantile = Replicates { samples: blocks, ..replicates }.quantile(settings.level);
        influences = all.influences(&frame, &sources);
    }

    let unmixing = scale_columns(frame.transpose() * &whitening.forward, |j| whitening.factors[j]);
    let component = |(c, variances): (usize, &[f64])| {
        let entry = |j: usize| {
            let deviation = whitening.deviations[j];
            let (estimate, se) = (mixing[(j, c)] * deviation, variances[2 + j].sqrt() * deviation);
            Interval { estimate, se, low: estimate - quantile * se, high: estimate + quantile * se }
        };
        let (estimate, se) = (sources[c].beta(), variances[0].sqrt());
        // A direction that strays by δ changes β by k β δ² / 2, which no first-order error shows.
        let second_order = order as f64 / 2.0 * estimate.abs() * variances[1];
        let end = |z: f64| {
            let [seen, unseen] =
                [1.0, UNSEEN_TAIL].map(|factor| unskew(z, factor * influences[c].skewness));
            estimate - z.signum() * (se * seen.abs().max(unseen.abs()) + second_order)
        };
        Component {
            beta: Interval { estimate, se, low: end(quantile), high: end(-quantile) },
            mixing: (0..columns).map(entry).collect(),
            unmixing: unmixing.row(c).iter().copied().collect(),
            p_value: found.p_values.get(c).copied(),
        }
    };
    Ok(variances.chunks(columns + 2).enumerate().map(component).collect())
}

/// The quantile of (estimate - truth) / se that matches the normal one `z`, for an estimate of this
/// `skewness`: the inverse of Hall's cubic. A sample that has missed a heavy tail has both too low a
/// cumulant and too low an error, so the interval must reach further on that side.
fn unskew(z: f64, skewness: f64) -> f64 {
    let a = skewness / 3.0;
    if a.abs() < 1e-9 { z } else { ((1.0 + 3.0 * a * (z - a / 2.0)).cbrt() - 1.0) / a }
}

/// The largest correlation of a column, or of its size, between neighbouring rows, if it is beyond
/// chance. The signs of the deviations from the median are used, which no heavy tail upsets.
fn serial_correlation(table: &Table, whitening: &Whitening) -> Option<f64> {
    let rows = table.rows.min(NEIGHBOURS);
    let samples = table.centred(0..rows, &whitening.mean, &whitening.factors);
    let correlation = |values: Vec<f64>| {
        let median = *values.clone().select_nth_unstable_by(rows / 2, f64::total_cmp).1;
        let signs: Vec<f64> = values.iter().map(|&x| f64::from(x > median)).collect();
        let mean = signs.iter().sum::<f64>() / rows as f64;
        let lagged: f64 = signs.array_windows().map(|[a, b]| (a - mean) * (b - mean)).sum();
        // So few rows on one side could be neighbours by chance.
        let is_rare = (mean * (1.0 - mean)).powi(2) * (rows as f64) < CORRELATED;
        if is_rare { 0.0 } else { lagged / (rows as f64 * mean * (1.0 - mean)) }
    };
    let of_column = |j: usize| {
        let column = samples.row(j);
        [correlation(column.iter().copied().collect()), correlation(column.abs().data.into())]
    };
    let all: Vec<f64> = (0..table.columns).into_par_iter().flat_map_iter(of_column).collect();
    let (_, largest) = tensor_core::find_largest(all.into_iter())?;
    (largest.abs() * (rows as f64).sqrt() > CORRELATED).then_some(largest)
}
