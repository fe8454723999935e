//! The flags of the iteration and of the inference.

use std::path::PathBuf;

use clap::ValueEnum;
use inference::{IntervalKind, Level, Options, Start};
use serde::Serialize;
use tensor_core::Vectors;

use super::{Request, Subject};
use crate::{
    context::Context,
    error::{Error, Result},
    parse::{self, Parsed, ShiftFlag},
    starts::{Init, MAX_STARTS, read_nonzero, read_starts, start_in_words},
};

/// Refining r spikes takes r³ work a step, and their intervals r⁵.
const MAX_RANK: u64 = 100;

#[derive(clap::Args, Serialize)]
#[command(next_help_heading = "Iteration")]
pub(crate) struct IterationArgs {
    /// Where runs start: unfolding, random, or a .npy or text file with a start in each row
    /// [default: unfolding; for eig and --paper, random]
    #[arg(long, value_name = "START")]
    pub init: Option<Init>,

    /// Runs made side by side [default: 8; for eig, 32; for --paper, 1]
    #[arg(long, value_name = "B", value_parser = parse::within(1..=MAX_STARTS))]
    pub starts: Option<usize>,

    /// The most steps of a run [default: 1000; for --paper, 100]
    #[arg(long, value_name = "T")]
    pub max_iter: Option<usize>,

    /// The relative residual at which a run has converged; 0 takes exactly --max-iter plain steps
    /// [default: 1e-8; for f32, 1e-5; for --paper, 1e-6]
    #[arg(long, value_name = "X", value_parser = parse::tolerance, allow_negative_numbers = true)]
    pub tol: Option<f64>,

    /// Shift the step on symmetric data, so that it cannot cycle [default: auto; for --paper, none]
    #[arg(long, value_name = "WHEN")]
    pub shift: Option<ShiftFlag>,

    /// Average over the orderings of the modes, which gives the maximum-likelihood estimate; in a
    /// .tns file that lists each set of indices once, copy its value to every ordering
    #[arg(long)]
    pub symmetrize: bool,

    /// Give every step of every run: in trace.csv with --out, and otherwise in the output
    #[arg(long)]
    pub trace: bool,
}

#[derive(clap::Args, Serialize)]
#[command(next_help_heading = "Inference")]
pub(crate) struct InferenceArgs {
    /// The most spikes to find, or auto for all above the noise [default: auto; for --paper, 1]
    #[arg(long, value_name = "R|auto", value_parser = rank)]
    rank: Option<Rank>,

    /// Where --rank auto gives up
    #[arg(long, value_name = "R", default_value_t = Options::default().max_rank)]
    #[arg(value_parser = parse::within(1..=MAX_RANK))]
    max_rank: usize,

    /// The confidence level
    #[arg(long, value_name = "P", default_value = "0.95", value_parser = parse::level)]
    level: Level,

    /// The formulas of the intervals [default: calibrated; for --paper, paper]
    #[arg(long, value_name = "KIND")]
    interval: Option<IntervalFlag>,

    /// The standard deviation of one entry's noise [default: estimated; for --paper, 1/√n]
    #[arg(long, value_name = "S", value_parser = parse::deviation, allow_negative_numbers = true)]
    noise_sd: Option<f64>,

    /// Also estimate <a,v> for each row a of this .npy or text file
    #[arg(long, value_name = "FILE")]
    functionals: Option<PathBuf>,

    /// Also estimate v[I] - v[J], and test whether it is zero; may be repeated. Indices count from
    /// 0, but from 1 for a .tns file
    #[arg(long, value_name = "I,J", value_parser = parse::pair)]
    contrast: Vec<[usize; 2]>,

    /// Run the paper's algorithm as written: one run, its noise level, its intervals
    #[arg(long)]
    paper: bool,
}

#[derive(Clone, Copy, Serialize)]
#[serde(untagged)]
enum Rank {
    Auto,
    AtMost(usize),
}

#[derive(Clone, Copy, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
enum IntervalFlag {
    Calibrated,
    Paper,
}

impl IterationArgs {
    /// Whether the user asks for a number of plain steps, rather than for a limit.
    pub(crate) fn counts_steps(&self) -> bool {
        self.tol == Some(0.0)
    }
}

impl InferenceArgs {
    /// Whether the tensor must be taken as it is, even where symmetrising would suit it better.
    pub(crate) fn as_it_is(&self, iteration: &IterationArgs) -> bool {
        self.paper || iteration.counts_steps()
    }

    pub(super) fn request(
        &self,
        iteration: &IterationArgs,
        overlapping_starts: Option<(f64, Vectors)>,
        subject: &Subject,
        n: usize,
        context: &Context,
    ) -> Result<Request> {
        let base = if self.paper { Options::paper(n) } else { Options::default() };
        let overlap = overlapping_starts.as_ref().map(|(overlap, _)| *overlap);
        let init = iteration.init.clone().unwrap_or(if self.paper {
            Init::Random
        } else {
            Init::Unfolding
        });
        let start = match (overlapping_starts, &init) {
            (Some((_, starts)), _) => Start::Given(starts),
            (None, Init::File(path)) => Start::Given(read_starts(path, Some(n), iteration.starts)?),
            (None, Init::Random) => Start::Random,
            (None, Init::Unfolding) => Start::Unfolding,
        };
        let options = base.with(|options| {
            options.start = start;
            options.starts = iteration.starts.unwrap_or(options.starts);
            options.rank = match self.rank {
                Some(Rank::AtMost(rank)) => Some(rank),
                Some(Rank::Auto) => None,
                None => options.rank,
            };
            options.max_rank = self.max_rank;
            (options.max_iterations, options.tolerance) = (iteration.max_iter, iteration.tol);
            options.shift = iteration.shift.map_or(options.shift, |shift| shift == ShiftFlag::Auto);
            options.noise_sd = self.noise_sd.or(options.noise_sd);
            options.intervals = match self.interval {
                Some(IntervalFlag::Calibrated) => IntervalKind::Calibrated,
                Some(IntervalFlag::Paper) => IntervalKind::Paper,
                None => options.intervals,
            };
            options.seed = context.flags.seed;
        })?;
        let functionals =
            self.functionals.as_ref().map(|path| read_nonzero("--functionals", path, Some(n)));
        Ok(Request {
            start: start_in_words(&init, overlap, options.starts),
            options,
            level: self.level,
            functionals: functionals.transpose()?.unwrap_or_default(),
            contrasts: self.contrasts(subject.index_base, n)?,
        })
    }

    fn contrasts(&self, base: usize, n: usize) -> Result<Vec<[usize; 2]>> {
        let from_zero = |&[i, j]: &[usize; 2]| {
            if [i, j].iter().all(|index| (base..base + n).contains(index)) {
                Ok([i - base, j - base])
            } else {
                let last = base + n - 1;
                Err(Error::bad_input(format_args!(
                    "--contrast {i},{j}: the indices of this tensor run from {base} to {last}"
                )))
            }
        };
        self.contrast.iter().map(from_zero).collect()
    }
}

fn rank(text: &str) -> Parsed<Rank> {
    match text.parse() {
        Ok(rank @ 1..=MAX_RANK) => Ok(Rank::AtMost(rank as usize)),
        _ if text == "auto" => Ok(Rank::Auto),
        _ => Err(format!("give auto, or a whole number from 1 to {MAX_RANK}")),
    }
}
