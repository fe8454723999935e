//! The flags of the tensor, of the iteration and of the inference.

use std::path::PathBuf;

use jobs::{
    InferenceOptions, Init, IntervalKind, IterationOptions, Level, Rank, Rows, Shift, Source,
};

use super::parse;

#[derive(clap::Args)]
pub(crate) struct FileArgs {
    /// The tensor: a .npy, .npz, .tns, Tensor Toolbox or Matrix Market file, with n entries along
    /// each of 2 to 8 modes. Text may be gzipped
    #[arg(value_name = "FILE")]
    file: PathBuf,

    /// The array to take from a .npz file that holds several
    #[arg(long, value_name = "NAME")]
    array: Option<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Iteration")]
pub(crate) struct IterationArgs {
    /// Where runs start: unfolding, random, trace, or a .npy or text file with a start in each row
    /// [default: unfolding; for eig and --paper, random]
    #[arg(long, value_name = "START", value_parser = parse::init())]
    init: Option<Init>,

    /// Runs made side by side [default: 8; for eig, 32; for --paper, 1]
    #[arg(long, value_name = "B")]
    starts: Option<usize>,

    /// The most steps of a run [default: 1000; for --paper, 100]
    #[arg(long, value_name = "T")]
    max_iter: Option<usize>,

    /// The relative residual at which a run has converged; 0 takes exactly --max-iter plain steps
    /// [default: 1e-8; for f32, 1e-5; for --paper, 1e-6]
    #[arg(long, value_name = "X", allow_negative_numbers = true)]
    tol: Option<f64>,

    /// Shift the step on symmetric data, so that it cannot cycle [default: auto; for --paper, none]
    #[arg(long, value_name = "WHEN", value_parser = parse::shift())]
    shift: Option<Shift>,

    /// Average over the orderings of the modes, which gives the maximum-likelihood estimate; in a
    /// .tns file that lists each set of indices once, copy its value to every ordering
    #[arg(long)]
    symmetrize: bool,

    /// Give every step of every run: in trace.csv with --out, and otherwise in the output
    #[arg(long)]
    trace: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Inference")]
pub(crate) struct InferenceArgs {
    /// The most spikes to find, made up with candidates if fewer pass the test; or auto for all
    /// above the noise [default: auto; for --paper, 1]
    #[arg(long, value_name = "R|auto", value_parser = parse::rank)]
    rank: Option<Rank>,

    /// Where --rank auto gives up [default: 32]
    #[arg(long, value_name = "R")]
    max_rank: Option<usize>,

    /// The confidence level [default: 0.95]
    #[arg(long, value_name = "P", value_parser = parse::level)]
    level: Option<Level>,

    /// The formulas of the intervals [default: calibrated; for --paper, paper]
    #[arg(long, value_name = "KIND", value_parser = parse::interval())]
    interval: Option<IntervalKind>,

    /// The standard deviation of one entry's noise [default: estimated; for --paper, 1/√n]
    #[arg(long, value_name = "S", allow_negative_numbers = true)]
    noise_sd: Option<f64>,

    /// Also estimate <a,v> for each row a of this .npy or text file
    #[arg(long, value_name = "FILE", value_parser = parse::rows())]
    functionals: Option<Rows>,

    /// Also estimate v[I] - v[J], and test whether it is zero; may be repeated. Indices count from
    /// 0, but from 1 for a text file
    #[arg(long, value_name = "I,J", value_parser = parse::pair)]
    contrast: Vec<[usize; 2]>,

    /// Run the paper's algorithm as written: one run, its noise level, its intervals
    #[arg(long)]
    paper: bool,
}

impl FileArgs {
    pub(crate) fn source(&self) -> Source<'static> {
        Source::File(self.file.clone(), self.array.clone())
    }
}

impl IterationArgs {
    pub(crate) fn set(&self, options: &mut IterationOptions) {
        (options.init, options.starts) = (self.init.clone(), self.starts);
        (options.max_iter, options.tol, options.shift) = (self.max_iter, self.tol, self.shift);
        (options.symmetrize, options.trace) = (self.symmetrize, self.trace);
    }
}

impl InferenceArgs {
    pub(crate) fn set(&self, options: &mut InferenceOptions) {
        (options.rank, options.max_rank) = (self.rank, self.max_rank);
        (options.level, options.interval) = (self.level.unwrap_or(options.level), self.interval);
        (options.noise_sd, options.paper) = (self.noise_sd, self.paper);
        (options.functionals, options.contrast) = (self.functionals.clone(), self.contrast.clone());
    }
}
