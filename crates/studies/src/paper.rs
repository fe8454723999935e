//! The experiments of Huang, Huang, Yang and Cheng, "Power Iteration for Tensor PCA", section 3,
//! and some that only the tensor-free engine can afford.

mod table;

use serde::Serialize;
use spiked_model::Noise;
use tensor_core::Precision;

pub use self::table::{Comparison, Quantity, TABLE_SIDES};
use self::table::{TABLE_TRIALS, compare};
use crate::{
    Design, Engine, Error, Grid, Init, Method, Plan, Runner, Study, Summary,
    threshold::{ThresholdSearch, Thresholds},
};

/// The side of the tensors in all figures but the fourth.
pub const N: u64 = 600;
/// The strengths of Figures 5 and 6, in units of √n.
pub const MIXTURE_STRENGTHS: [f64; 2] = [1.2, 1.0];
/// <a,v₁> and <a,v₂> in Figures 5 and 6.
pub const MIXTURE_FUNCTIONALS: [f64; 2] = [0.0, 0.039];
/// The budget of steps with which starts and methods are compared. Twice as many would cost eight
/// times as much under symmetric noise.
const COMPARED_STEPS: usize = 20;

/// All of the experiments, under the names of their results in [`Reproduction`].
#[derive(Debug, Clone, PartialEq)]
pub struct Experiments {
    single_spike: [Study; 3],
    random_starts: Study,
    informed_starts: Study,
    mixture: Study,
    table: Study,
    /// What Table 1 is judged against.
    precise: Study,
    recovery: Study,
    coverage: Study,
    search: ThresholdSearch,
    comparisons: [ThresholdSearch; 2],
}

/// What came of the experiments.
#[derive(Debug, Clone, Serialize)]
pub struct Reproduction {
    /// Figure 4, left: random starts, with β/√n as the sweep.
    #[serde(skip)]
    pub random_starts: Vec<Summary>,
    /// Figure 4, right: β = 3, and starts of set overlap.
    #[serde(skip)]
    pub informed_starts: Vec<Summary>,
    /// Table 1, row after row.
    #[serde(rename = "table1")]
    pub table: Vec<Comparison>,
    /// The left of Figure 4, out to n = 10⁹.
    #[serde(skip)]
    pub recovery: Vec<Summary>,
    /// The threshold out to n = 10⁹, for two budgets.
    #[serde(flatten)]
    pub thresholds: Thresholds,
    /// Coverage out to n = 10⁹, at β = 3 and 10, with <a,v> = 1/2.
    #[serde(skip)]
    pub coverage: Vec<Summary>,
    /// Thresholds out to n = 10¹²: from a random start and from the trace under independent noise,
    /// and with and without AMP under symmetric noise.
    pub comparisons: [Thresholds; 2],
}

impl Experiments {
    /// The trials of the largest cells: those that Table 1 is judged against.
    pub const MOST_TRIALS: u64 = 20 * TABLE_TRIALS;

    /// The fewest trials for a threshold, below which it often has no interval.
    pub const LEAST_THRESHOLD_TRIALS: u64 = 200;

    /// The paper's experiments run on `engine`, and the others are always tensor-free. No cell gets
    /// more than `most_trials`, but for those that Table 1 is judged against and the thresholds.
    pub fn new(seed: u64, engine: Engine, precision: Precision, most_trials: u64) -> Self {
        let tenths = |count: u32, unit: f64| -> Vec<f64> {
            (1..=count).map(|tenths| f64::from(tenths) / (10.0 * unit)).collect()
        };
        let ours = Design { seed, precision, ..Design::default() };
        let paper = Design { engine: Some(engine), ..ours.clone() };
        let critical = |design: &Design| Design { beta_exponent: 0.5, ..design.clone() };
        let kept = Design { keep_trials: true, ..paper.clone() };
        let warm = |beta| Design { beta: vec![beta], ..kept.clone() };
        let warmly = |grid| Grid { init: vec![Init::Warm], ..grid };
        let mixture = Design {
            beta: MIXTURE_STRENGTHS.into(),
            functional_overlap: Some(MIXTURE_FUNCTIONALS.into()),
            ..critical(&kept)
        };
        let table = |design| Design { beta: vec![1.0, 1.2], ..critical(design) };
        let covering = Design { functional_overlap: Some(vec![0.5]), ..ours.clone() };
        let (one, five) = (Grid::over_n([N]), Grid::over_n([200, 300, 400, 500, 600]));
        let far = Grid::over_n([1000, 1_000_000, 1_000_000_000]);
        // Each has a seed of its own, so that no two share a trial.
        let study = |number: u64, design, grid, trials| Study {
            design: Design { seed: seed ^ (number << 56), ..design },
            grid,
            trials,
        };
        let capped = |trials: u64| trials.min(most_trials);
        let strengths = Grid { sweep: tenths(40, 2.0), ..five.clone() };
        let informed = Design { beta: vec![3.0], ..paper.clone() };
        let overlaps = Grid { overlap: tenths(20, 3.0), ..five };
        let far_strengths = Grid { sweep: tenths(20, 4.0).split_off(5), ..far };
        let search = |number: u64, grid, trials| ThresholdSearch {
            design: Design { seed: seed ^ (number << 56), ..ours.clone() },
            grid,
            target: 0.5,
            trials: capped(trials).max(Self::LEAST_THRESHOLD_TRIALS),
        };
        let farthest = Grid {
            max_iter: vec![COMPARED_STEPS],
            ..Grid::over_n([100, 10_000, 100_000_000, 1_000_000_000_000])
        };
        let starts = Grid { init: vec![Init::Random, Init::Trace], ..farthest.clone() };
        let (noise, method) = (vec![Noise::Symmetric], vec![Method::Power, Method::Amp]);
        Self {
            single_spike: [
                study(1, critical(&kept), one.clone(), capped(2000)),
                study(2, warm(5.0), warmly(one.clone()), capped(2000)),
                study(3, warm(10.0), warmly(one.clone()), capped(2000)),
            ],
            random_starts: study(4, critical(&paper), strengths, capped(60)),
            informed_starts: study(5, informed, overlaps, capped(60)),
            mixture: study(6, mixture, one, capped(5000)),
            table: study(7, table(&paper), Grid::over_n(TABLE_SIDES), capped(TABLE_TRIALS)),
            precise: study(8, table(&ours), Grid::over_n(TABLE_SIDES), Self::MOST_TRIALS),
            recovery: study(9, critical(&ours), far_strengths, capped(500)),
            coverage: study(
                10,
                covering,
                warmly(Grid { sweep: vec![3.0, 10.0], ..decades() }),
                capped(4000),
            ),
            search: search(0, Grid { max_iter: vec![20, 100], ..decades() }, 2000),
            comparisons: [
                search(11, starts, 1000),
                search(12, Grid { noise, method, ..farthest }, 600),
            ],
        }
    }

    /// The studies that keep their trials. Figures 1 to 3 show the first three: a random start at
    /// β = √n, and warm starts at β = 5 and 10. Figures 5 and 6 show the two spikes of the last.
    pub fn keeping(&self) -> [&Study; 4] {
        let [first, second, third] = &self.single_spike;
        [first, second, third, &self.mixture]
    }

    /// The search behind [`Reproduction::thresholds`], and those behind its `comparisons`.
    pub fn searches(&self) -> [&ThresholdSearch; 3] {
        [&self.search, &self.comparisons[0], &self.comparisons[1]]
    }

    /// Checks the settings.
    pub fn plan(&self) -> Result<Plan<'_>, Error> {
        let studies = self.single_spike.iter().chain([
            &self.random_starts,
            &self.informed_starts,
            &self.mixture,
            &self.table,
            &self.precise,
            &self.recovery,
            &self.coverage,
        ]);
        let cells: Vec<_> = studies.map(Study::batches).collect::<Result<_, _>>()?;
        let searches = self.searches().into_iter().map(ThresholdSearch::batches);
        let searches: Vec<_> = searches.collect::<Result<_, _>>()?;
        Ok(Plan { cells: cells.concat(), searches: searches.concat() })
    }

    /// Collective: runs the trials that `runner` does not have yet.
    pub fn run(&self, runner: &mut Runner) -> Result<Reproduction, Error> {
        // All cells at once first, so that the estimate of the time left is that of the whole.
        let plan = self.plan()?;
        runner.expect(&[&plan.cells[..], &plan.searches].concat());
        runner.run(&plan.cells)?;
        let thresholds = self.search.run(runner)?;

        Ok(Reproduction {
            random_starts: self.random_starts.run(runner)?,
            informed_starts: self.informed_starts.run(runner)?,
            table: compare(&self.table.run(runner)?, &self.precise.run(runner)?),
            recovery: self.recovery.run(runner)?,
            thresholds,
            coverage: self.coverage.run(runner)?,
            comparisons: [self.comparisons[0].run(runner)?, self.comparisons[1].run(runner)?],
        })
    }
}

/// n = 10², 10³, …, 10⁹.
fn decades() -> Grid {
    Grid::over_n((2..=9).map(|power| 10u64.pow(power)).collect::<Vec<_>>())
}
