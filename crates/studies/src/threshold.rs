//! The strength at which some share of the trials recover a spike, and how it grows with n.

mod quantile_search;

use std::ops::RangeInclusive;

use inference::{Estimate, Interval, Level};
use serde::Serialize;
use spiked_model::Noise;

use self::quantile_search::{Probe, QuantileSearch, bracketing_trials};
use crate::{
    Cell, Design, Engine, Error, Grid, Init, Method, Plan, Rate, Runner, Variant,
    design::batch::Batch, error::require,
};

/// The strengths that are searched. The upper end is above n^((k-2)/2) for every n and k allowed.
const STRENGTHS: RangeInclusive<f64> = 1e-3..=1e120;
/// Fewer trials could not give a slope.
const MIN_TRIALS: u64 = 16;
/// Beyond these rates, finding the flanks of the curve would take more trials than the search.
const TARGETS: RangeInclusive<f64> = 0.01..=0.99;

/// A search in each cell of a grid. All strengths are scaled together, and the first is reported.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ThresholdSearch {
    /// What a trial is.
    pub design: Design,
    /// The cells. Its sweep is what the search finds, so it has only the value 1.
    pub grid: Grid,
    /// The share of the trials that are to recover a spike or, if the design has a contrast, to
    /// recover the first and reject the contrast in it.
    pub target: f64,
    /// The trials for each threshold, after a few hundred that find where it lies.
    #[serde(skip)]
    pub trials: u64,
}

/// The threshold of one cell. It has none if recovery is never rare, or never common.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Threshold {
    /// The side of the tensor.
    pub n: u64,
    /// Its order.
    pub k: usize,
    /// The factor of the design's strengths at the threshold.
    pub sweep: Option<f64>,
    /// The cell's overlap, before the design's power of n.
    pub overlap: Option<f64>,
    /// The budget of steps.
    pub max_iter: usize,
    /// The |β| at which the target is met.
    pub beta_half: Option<f64>,
    /// The lower end of its interval, unless the trials were too few to give one.
    pub low: Option<f64>,
    /// The upper end.
    pub high: Option<f64>,
    /// |β <u₀,v>^(k-2)| at the threshold, where the overlap is set.
    pub criterion: Option<f64>,
    /// The trials that the search took.
    pub trials: u64,
    /// Where runs start.
    pub init: Init,
    /// What is run.
    pub method: Method,
    /// The symmetry of the noise.
    pub noise: Noise,
    /// The number of starts.
    pub starts: usize,
    /// The rate that was solved for.
    pub target: f64,
    /// What ran the trials.
    pub engine: Engine,
    /// The cell as a whole.
    #[serde(skip)]
    pub cell: Cell,
    /// Each |β| that was tried, with its rate.
    #[serde(skip)]
    pub probes: Vec<(f64, Rate)>,
}

/// The power of n with which the thresholds of one budget, overlap and variant grow.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Exponent {
    /// The budget of steps.
    pub max_iter: usize,
    /// The overlap, before the design's power of n.
    pub overlap: Option<f64>,
    /// The slope of ln β against ln n, by weighted least squares. Its interval is widened by as
    /// much as the thresholds stray from a line.
    pub exponent: Interval,
    /// What theory gives as n grows.
    pub theory: f64,
    /// The start, the method and the noise.
    #[serde(flatten)]
    pub variant: Variant,
}

/// What a [`ThresholdSearch`] found.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Thresholds {
    /// One for each cell.
    pub thresholds: Vec<Threshold>,
    /// One for each budget, overlap and variant that has thresholds at two sides or more.
    pub exponents: Vec<Exponent>,
}

impl Thresholds {
    /// The exponent of the curve through `cell`, if it has one.
    pub fn exponent(&self, Cell { overlap, variant, max_iter, .. }: Cell) -> Option<&Exponent> {
        let curve = (overlap, variant, max_iter);
        self.exponents.iter().find(|fit| (fit.overlap, fit.variant, fit.max_iter) == curve)
    }
}

impl ThresholdSearch {
    /// The power of n that theory gives the threshold from a start of this kind.
    pub fn theory(&self, init: Init) -> f64 {
        let modes = self.design.k as f64 - 2.0;
        match init {
            // An overlap below that of a random start is forgotten after one step.
            _ if !self.grid.overlap.is_empty() => {
                modes * (-self.design.overlap_exponent).clamp(0.0, 0.5) + 0.0
            }
            Init::Random | Init::Given => modes / 2.0,
            Init::Unfolding | Init::Trace => modes / 4.0,
            Init::Warm => 0.0,
        }
    }

    /// A batch for each cell, of the size of its whole search, at the first guess of its threshold.
    pub(crate) fn batches(&self) -> Result<Vec<Batch<'_>>, Error> {
        self.design.check(&self.grid)?;
        require(TARGETS.contains(&self.target), "target", "give a rate from 0.01 to 0.99")?;
        let is_tested = self.design.contrast.is_none() || self.grid.method == [Method::Fit];
        require(is_tested, "contrast", "only a fit tests it: give `method` fit alone")?;
        require(
            self.design.beta[0] != 0.0,
            "beta",
            "the first strength is scaled, so it cannot be 0",
        )?;
        require(self.grid.sweep == [1.0], "sweep", "the search finds it, so give only 1")?;
        require(self.trials >= MIN_TRIALS, "trials", format_args!("give at least {MIN_TRIALS}"))?;
        let batch = |cell: Cell| {
            let cell = Cell { sweep: self.guess(cell) / self.unit(cell), ..cell };
            Batch::new(
                &self.design,
                cell,
                0,
                self.trials.saturating_add(bracketing_trials(self.target)),
            )
        };
        self.grid.cells(&self.design)?.into_iter().map(batch).collect()
    }

    /// Checks the settings.
    pub fn plan(&self) -> Result<Plan<'_>, Error> {
        Ok(Plan { cells: Vec::new(), searches: self.batches()? })
    }

    /// Collective: searches all cells in step, so that their probes run side by side.
    pub fn run(&self, runner: &mut Runner) -> Result<Thresholds, Error> {
        let guesses = self.batches()?;
        runner.expect(&guesses);
        let range = STRENGTHS.start().ln()..=STRENGTHS.end().ln();
        let search = |batch: &Batch| {
            QuantileSearch::new(
                self.guess(batch.cell).ln(),
                range.clone(),
                self.target,
                self.trials,
            )
        };
        let mut searches: Vec<_> = guesses.iter().map(search).collect();
        for round in 1.. {
            let (mut waiting, mut batches) = (Vec::new(), Vec::new());
            for (search, &Batch { cell, .. }) in searches.iter_mut().zip(&guesses) {
                let Some((x, trials)) = search.next() else { continue };
                let cell = Cell { sweep: x.exp() / self.unit(cell), ..cell };
                batches.push(Batch::new(&self.design, cell, round, trials)?);
                waiting.push((search, x));
            }
            if batches.is_empty() {
                break;
            }
            for ((search, x), tally) in waiting.into_iter().zip(runner.run(&batches)?) {
                let rate = match self.design.contrast {
                    Some(_) => Rate { hits: tally.spikes[0].rejected, trials: tally.trials },
                    None => tally.recovery(),
                };
                search.record(Probe { x, rate });
            }
        }
        let found =
            guesses.iter().zip(&searches).map(|(batch, search)| self.threshold(batch, search));
        let thresholds: Vec<_> = found.collect();
        Ok(Thresholds { exponents: self.exponents(&thresholds), thresholds })
    }

    /// The first spike's |β| at a sweep of 1.
    fn unit(&self, cell: Cell) -> f64 {
        self.design.beta[0].abs() * (cell.n as f64).powf(self.design.beta_exponent)
    }

    fn guess(&self, cell: Cell) -> f64 {
        let n = cell.n as f64;
        let Some(overlap) = cell.overlap else { return n.powf(self.theory(cell.variant.init)) };
        let overlap = overlap.abs() * n.powf(self.design.overlap_exponent);
        overlap.recip().min(n.sqrt()).powi(self.design.k as i32 - 2)
    }

    fn threshold(&self, batch: &Batch, search: &QuantileSearch) -> Threshold {
        let (Cell { n, overlap, variant, max_iter, .. }, k) = (batch.cell, self.design.k);
        let Variant { init, method, noise, starts } = variant;
        let quantile = search.quantile(self.design.level);
        let strength =
            |end: fn(Interval) -> f64| Some(end(quantile?).exp()).filter(|x| x.is_finite());
        let beta_half = strength(|x| x.estimate);
        Threshold {
            n,
            k,
            sweep: beta_half.map(|beta| beta / self.unit(batch.cell)),
            overlap,
            max_iter,
            beta_half,
            low: strength(|x| x.low),
            high: strength(|x| x.high),
            criterion: beta_half.zip(batch.overlap).map(|(b, c)| b * c.abs().powi(k as i32 - 2)),
            trials: search.probes().map(|probe| probe.rate.trials).sum(),
            init,
            method,
            noise,
            starts,
            target: self.target,
            engine: batch.engine(),
            cell: batch.cell,
            probes: search.probes().map(|probe| (probe.x.exp(), probe.rate)).collect(),
        }
    }

    fn exponents(&self, thresholds: &[Threshold]) -> Vec<Exponent> {
        let (curves, level) = (thresholds.len() / self.grid.n.len(), self.design.level);
        let point = |row: &Threshold| {
            let se = (row.high? / row.low?).ln() / (2.0 * level.quantile());
            Some(((row.n as f64).ln(), Estimate { value: row.beta_half?.ln(), se }))
        };
        let exponent = |curve: usize| {
            let Cell { max_iter, overlap, variant, .. } = thresholds[curve].cell;
            let points: Vec<_> =
                thresholds[curve..].iter().step_by(curves).filter_map(point).collect();
            Some(Exponent {
                max_iter,
                overlap,
                exponent: slope(&points, level)?,
                theory: self.theory(variant.init),
                variant,
            })
        };
        (0..curves).filter_map(exponent).collect()
    }
}

/// The weighted least-squares slope, with its error scaled up by the misfit χ²/dof if that exceeds 1.
fn slope(points: &[(f64, Estimate)], level: Level) -> Option<Interval> {
    let freedom = points.len().checked_sub(2)?;
    let sum = |term: &dyn Fn(f64, f64) -> f64| -> f64 {
        points.iter().map(|(x, y)| term(*x, y.value) / y.se.powi(2)).sum()
    };
    let weight = sum(&|_, _| 1.0);
    let (x0, y0) = (sum(&|x, _| x) / weight, sum(&|_, y| y) / weight);
    let spread = sum(&|x, _| (x - x0).powi(2));
    let value = sum(&|x, y| (x - x0) * (y - y0)) / spread;
    let misfit = sum(&|x, y| (y - y0 - value * (x - x0)).powi(2)) / freedom.max(1) as f64;
    Some(Estimate { value, se: (misfit.max(1.0) / spread).sqrt() }.interval(level))
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;

    #[test]
    fn a_slope_is_less_sure_where_points_stray_from_its_line() {
        let fit = |middle: f64| {
            let points = [(0.0, 1.0), (1.0, middle), (2.0, 5.0)];
            slope(&points.map(|(x, value)| (x, Estimate { value, se: 0.1 })), Level::default())
        };
        let (straight, bent) = (fit(3.0).unwrap(), fit(3.6).unwrap());
        assert_relative_eq!(straight.estimate, 2.0, epsilon = 1e-12);
        assert_relative_eq!(straight.se, 0.1 / 2f64.sqrt(), epsilon = 1e-12);
        // The residuals are -0.2, 0.4 and -0.2.
        assert_relative_eq!(bent.se, (0.24f64 / 2.0).sqrt(), epsilon = 1e-12);
    }

    #[test]
    fn a_search_takes_no_sweep() {
        let grid = Grid { sweep: vec![1.0, 2.0], ..Grid::over_n([100]) };
        let search = ThresholdSearch { design: Design::default(), grid, target: 0.5, trials: 100 };
        assert!(matches!(search.plan(), Err(Error::Setting { name: "sweep", .. })));
    }
}
