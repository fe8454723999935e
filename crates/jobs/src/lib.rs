//! Tensor PCA as a library, with a function for each command of `tpca`.
//!
//! Each takes checked [`Settings`], whose names and defaults are those of the flags, and gives an
//! [`Outcome`], which serialises as the command's JSON and can be [saved](Outcome::save). A [`Job`]
//! does the same across MPI ranks, or under an [`Observer`] that shows progress and can cancel.
//!
//! ```
//! # use jobs as tpca;
//! # let cells: Vec<f64> = (0..1000).map(|cell| 1.0 + 0.1 * f64::from(cell * cell).sin()).collect();
//! let array = tpca::Array::new(&cells, &[10, 10, 10]);
//! let settings = tpca::Settings::new(|fit: &mut tpca::Fit, _| fit.inference.contrast = vec![[0, 9]])?;
//! let fit = tpca::fit(array, &settings)?;
//! assert!(fit.components[0].contrasts[0].difference.value.abs() < 0.01);
//! # Ok::<(), tpca::Error>(())
//! ```

mod checkpoint;
mod commands;
mod error;
mod fitting;
mod folder;
mod frame;
mod machine;
mod model;
mod samples;
mod starts;
mod trials;

use std::path::Path;

pub use ::{
    inference, moments as method_of_moments, power_iter, spiked_model, studies, tensor_core,
    tensor_io,
};
pub use inference::{Interval, IntervalKind, Level};
pub use spiked_model::{Laws, Noise, NoiseLaw, SignalLaw};
pub use studies::{Engine, Method};
pub use tensor_core::Precision;

pub use crate::{
    commands::{
        eig::{Eig, EigResult, EigSetup, Unconverged},
        fit::Fit,
        generate::{Generate, GenerateResult},
        groups::{EdgeSource, Group, Groups, GroupsResult, GroupsSetup, NodePair},
        moments::{Mixing, Moments, MomentsResult, MomentsSetup, SourceComponent, TableSource},
        reproduce::{Reproduce, ReproduceResult},
        simulate::Simulate,
        study::{Study, StudyResult},
        threshold::{Threshold, ThresholdResult},
    },
    error::{Error, ErrorKind, Result},
    fitting::{
        estimator::Estimator,
        options::{FitSetup, InferenceOptions, IterationOptions, Rank},
        result::{self as fit_result, FitResult},
        source::{Array, Source, Subject},
        trace::{Step, Trace},
    },
    folder::Folder,
    frame::{
        archive::Archive,
        command::Command,
        context::Resources,
        dry_run::Plan,
        job::Job,
        observer::{Observer, Request},
        outcome::{DryRun, Outcome},
        settings::{Check, General, Settings},
    },
    machine::{Launch, catch_stop_signals, on_threads},
    model::ModelOptions,
    samples::SampleOptions,
    starts::{Init, Rows, Shift},
    trials::{options::TrialOptions, session::Spent},
};

/// Finds the spikes in a tensor, an [`Array`] or a file, with confidence intervals.
pub fn fit<'a>(tensor: impl Into<Source<'a>>, settings: &Settings<Fit>) -> Result<Outcome<Fit>> {
    run_alone(tensor.into(), settings)
}

/// Runs the bare iteration from many starts, and lists the eigenpairs that it reaches.
pub fn eig<'a>(tensor: impl Into<Source<'a>>, settings: &Settings<Eig>) -> Result<Outcome<Eig>> {
    run_alone(tensor.into(), settings)
}

/// Finds overlapping groups in a hypergraph, or topics in documents: a file, or an
/// [`EdgeList`](tensor_io::EdgeList).
pub fn groups(
    edges: impl Into<EdgeSource>,
    settings: &Settings<Groups>,
) -> Result<Outcome<Groups>> {
    run_alone(edges.into(), settings)
}

/// Finds the independent components of a table: a file, or a [`Table`](method_of_moments::cumulants::Table).
pub fn moments<'a>(
    table: impl Into<TableSource<'a>>,
    settings: &Settings<Moments>,
) -> Result<Outcome<Moments>> {
    run_alone(table.into(), settings)
}

/// Plants spikes in noise, fits them, and compares with the truth.
pub fn simulate(settings: &Settings<Simulate>) -> Result<Outcome<Simulate>> {
    run_alone((), settings)
}

/// Writes the tensor that [`simulate`] would fit, as a .npy `file`.
pub fn generate(
    file: impl AsRef<Path>,
    settings: &Settings<Generate>,
) -> Result<Outcome<Generate>> {
    run_alone(file.as_ref(), settings)
}

/// Runs trials over a grid: recovery, mixture weights and coverage.
pub fn study(settings: &Settings<Study>) -> Result<Outcome<Study>> {
    run_alone((), settings)
}

/// Finds for each n the strength at which half the trials, or another share, recover the spike.
pub fn threshold(settings: &Settings<Threshold>) -> Result<Outcome<Threshold>> {
    run_alone((), settings)
}

/// Redoes the experiments behind the paper's Figures 1 to 6 and Table 1.
pub fn reproduce(settings: &Settings<Reproduce>) -> Result<Outcome<Reproduce>> {
    run_alone((), settings)
}

fn run_alone<C: Command>(data: C::Data<'_>, settings: &Settings<C>) -> Result<Outcome<C>> {
    let mut outcome = Job::default().run(data, settings)?;
    outcome.commit(|_, _| Ok(())).map(|()| outcome)
}
