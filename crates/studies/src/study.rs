//! The same number of trials in every cell of a grid.

use inference::mixture_weights;
use serde::Serialize;
use spiked_model::{Noise, are_orthogonal};

use crate::{
    BatchId, Cell, Coverage, Design, Engine, Error, Grid, Init, Method, Plan, Rate, Runner,
    Variant, design::batch::Batch, trial::tally::Tally,
};

/// A Monte Carlo study.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Study {
    /// What a trial is.
    pub design: Design,
    /// Its cells.
    pub grid: Grid,
    /// The trials of each cell. They are no part of a checkpoint's settings, so that a study can be
    /// extended.
    #[serde(skip)]
    pub trials: u64,
}

/// How one spike fared in one cell. Coverage is over the trials that recovered it, converged and gave
/// an interval.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Summary {
    /// The side of the tensor.
    pub n: u64,
    /// Its order.
    pub k: usize,
    /// The cell's factor of the strengths.
    pub sweep: f64,
    /// The cell's overlap, before the design's power of n.
    pub overlap: Option<f64>,
    /// The budget of steps.
    pub max_iter: usize,
    /// The spike, from 0.
    pub spike: usize,
    /// Its strength.
    pub beta: f64,
    /// β <u₀,v>^(k-2), for the spike whose overlap is set.
    pub criterion: Option<f64>,
    /// The trials of the cell.
    pub trials: u64,
    /// The share of them that recovered this spike.
    pub recovered: f64,
    /// The lower end of its interval.
    pub recovered_low: f64,
    /// The upper end.
    pub recovered_high: f64,
    /// The mean of |<u,v>| over all trials.
    pub mean_overlap: f64,
    /// The mean of <u,v> over all trials.
    pub mean_signed_overlap: f64,
    /// The mean of the steps over all trials.
    pub mean_iterations: f64,
    /// The paper's (25), for one random start and orthonormal spikes.
    pub weight_theory: Option<f64>,
    /// The coverage of the calibrated interval for β.
    pub coverage_beta: Option<f64>,
    /// The coverage of the calibrated interval for <a,v>.
    pub coverage_functional: Option<f64>,
    /// The coverage of the paper's interval for β.
    pub coverage_beta_paper: Option<f64>,
    /// The coverage of the paper's interval for <a,v>.
    pub coverage_functional_paper: Option<f64>,
    /// This spike's share of the recoveries.
    pub weight: Option<f64>,
    /// The standard error of `mean_overlap`.
    pub mean_overlap_se: Option<f64>,
    /// The share of all trials that converged.
    pub converged: f64,
    /// Where runs start.
    pub init: Init,
    /// What is run.
    pub method: Method,
    /// The symmetry of the noise.
    pub noise: Noise,
    /// The number of starts.
    pub starts: usize,
    /// The trials behind each coverage.
    pub intervals: u64,
    /// The mean number of a fit's components.
    pub rank_found: Option<f64>,
    /// The share of the fits with as many components as there are spikes of a strength other than 0.
    pub rank_right: Option<f64>,
    /// The share of them with a component that recovered no spike.
    pub false_spikes: Option<f64>,
    /// The share of them that recovered this spike and rejected the contrast in it.
    pub rejected: Option<f64>,
    /// The trials that recovered this spike and converged, but gave no interval.
    pub without_interval: u64,
    /// What ran the trials.
    pub engine: Engine,
    /// The cell as a whole.
    #[serde(skip)]
    pub cell: Cell,
    /// The counts behind `weight`.
    #[serde(skip)]
    pub recoveries: Rate,
    /// The counts behind the four coverages.
    #[serde(skip)]
    pub coverage: Coverage,
}

impl Study {
    pub(crate) fn batches(&self) -> Result<Vec<Batch<'_>>, Error> {
        self.design.check(&self.grid)?;
        let batch = |cell| Batch::new(&self.design, cell, 0, self.trials);
        self.grid.cells(&self.design)?.into_iter().map(batch).collect()
    }

    /// Checks the settings.
    pub fn plan(&self) -> Result<Plan<'_>, Error> {
        Ok(Plan { cells: self.batches()?, searches: Vec::new() })
    }

    /// Collective: runs the trials that `runner` does not have yet. Gives a row for each cell and
    /// spike.
    pub fn run(&self, runner: &mut Runner) -> Result<Vec<Summary>, Error> {
        let batches = self.batches()?;
        let tallies = runner.run(&batches)?;
        let weights = self.weights();
        let rows = batches.iter().zip(&tallies).flat_map(|(batch, tally)| {
            let Variant { init, method, starts, .. } = batch.cell.variant;
            let is_one_run = init == Init::Random && starts == 1 && method != Method::Fit;
            let weights = weights.as_ref().filter(|_| is_one_run && batch.overlap.is_none());
            (0..batch.strengths.len()).map(move |spike| Summary {
                weight_theory: weights.map(|weights| weights[spike]),
                ..summarise(batch, tally, spike)
            })
        });
        Ok(rows.collect())
    }

    /// Its cells, each with the name under which a [`Round`](crate::Round) gives its trials.
    pub fn cells(&self) -> Result<Vec<(Cell, BatchId)>, Error> {
        Ok(self.batches()?.iter().map(|batch| (batch.cell, batch.id)).collect())
    }

    /// The weights (25), if the spikes are orthogonal. They depend only on the ratios of the strengths.
    fn weights(&self) -> Option<Vec<f64>> {
        let Design { k, beta, signal, laws, .. } = &self.design;
        let orthogonal = signal.as_ref().is_none_or(are_orthogonal);
        let weights = || if beta.len() == 1 { vec![1.0] } else { mixture_weights(*k, beta) };
        (orthogonal && laws.spike_overlap == 0.0).then(weights)
    }
}

fn summarise(batch: &Batch, tally: &Tally, spike: usize) -> Summary {
    let Cell { n, sweep, overlap, variant, max_iter } = batch.cell;
    let Variant { init, method, noise, starts } = variant;
    let (k, beta, trials) = (batch.design.k, batch.strengths[spike], tally.trials);
    let own = &tally.spikes[spike];
    let recovered = Rate { hits: own.recovered, trials }.interval(batch.design.level);
    let [mean_signed_overlap, mean_overlap, mean_square] = own.means(trials);
    let recoveries = Rate { hits: own.recovered, trials: tally.recoveries() };
    let variance = (mean_square - mean_overlap.powi(2)).max(0.0);
    let per_fit = |count: u64| (method == Method::Fit).then(|| count as f64 / trials as f64);
    Summary {
        n,
        k,
        sweep,
        overlap,
        max_iter,
        spike,
        beta,
        criterion: batch.overlap.filter(|_| spike == 0).map(|c| beta * c.powi(k as i32 - 2)),
        trials,
        recovered: recovered.estimate,
        recovered_low: recovered.low,
        recovered_high: recovered.high,
        mean_overlap,
        mean_signed_overlap,
        mean_iterations: tally.iterations as f64 / trials as f64,
        weight_theory: None,
        coverage_beta: own.coverage.beta.share(),
        coverage_functional: own.coverage.functional.share(),
        coverage_beta_paper: own.coverage.beta_paper.share(),
        coverage_functional_paper: own.coverage.functional_paper.share(),
        weight: recoveries.share(),
        mean_overlap_se: (trials > 1).then(|| (variance / (trials - 1) as f64).sqrt()),
        converged: tally.converged as f64 / trials as f64,
        init,
        method,
        noise,
        starts,
        intervals: own.coverage.intervals(),
        rank_found: per_fit(tally.fits.ranks),
        rank_right: per_fit(tally.fits.rank_right),
        false_spikes: per_fit(tally.fits.with_false_spikes),
        rejected: batch.design.contrast.and(per_fit(own.rejected)),
        without_interval: own.without_interval,
        engine: batch.engine(),
        cell: batch.cell,
        recoveries,
        coverage: own.coverage,
    }
}
