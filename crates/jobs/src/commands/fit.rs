//! `fit`: finds the spikes in the user's tensor.

use std::path::PathBuf;

use serde::Serialize;
use tensor_io::Input;

use crate::{
    error::Result,
    fitting::{
        options::{FitSetup, InferenceOptions, IterationOptions},
        result::FitResult,
        search,
        source::Source,
        tables,
    },
    folder::{Folder, Work},
    frame::{command::Command, context::Context, dry_run::Plan, settings::Check},
    starts::Rows,
};

/// Finds the spikes in a tensor, with confidence intervals.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Fit {
    /// How the iteration runs.
    #[serde(flatten)]
    pub iteration: IterationOptions,
    /// What is inferred from its limits.
    #[serde(flatten)]
    pub inference: InferenceOptions,
}

impl Check for Fit {
    fn check(&self) -> Result<()> {
        self.iteration.check().and(self.inference.check())
    }
}

impl Fit {
    fn open<'a>(&self, source: &'a Source, context: &mut Context) -> Result<(FitSetup, Input<'a>)> {
        let Self { iteration, inference } = self;
        let (input, subject) = source.open(iteration.symmetrizing(inference.paper), context)?;
        let setup = FitSetup::new((iteration, inference), None, subject, context.general.seed);
        Ok((context.agree(setup)?, input))
    }
}

impl Command for Fit {
    const NAME: &'static str = "fit";
    const WORK: Work = Work::Fit;
    type Data<'a> = Source<'a>;
    type Setup = FitSetup;
    type Output = FitResult;

    fn reads(&self, source: &Source) -> Vec<PathBuf> {
        let vectors =
            Rows::files([self.iteration.given_starts(), self.inference.functionals.as_ref()]);
        source.file().into_iter().chain(vectors).collect()
    }

    fn tables(&self) -> Vec<String> {
        tables::names(&tables::OF_A_FIT, self.iteration.trace)
    }

    fn plan(
        &self,
        source: Source,
        context: &mut Context,
        ranks: Option<usize>,
    ) -> Result<(FitSetup, Plan)> {
        search::plan(self.open(&source, context)?, context, ranks)
    }

    fn run(&self, source: Source, context: &mut Context) -> Result<(FitSetup, FitResult)> {
        let (setup, input) = self.open(&source, context)?;
        search::run(setup, &input, Some(&input), context)
    }

    fn write(_: &FitSetup, fit: &FitResult, folder: &mut Folder) -> Result<()> {
        tables::write_fit(fit, folder)
    }
}
