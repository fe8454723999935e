//! `simulate`: plants spikes in noise, fits them, and compares with the truth.

use std::path::PathBuf;

use serde::Serialize;
use spiked_model::{Key, Noise, Planted, Purpose, start_with_overlap};
use tensor_core::{RowSource, Vectors};
use tensor_io::Symmetrize;

use super::fit::Fit;
use crate::{
    error::{Error, Result},
    fitting::{options::FitSetup, result::FitResult, search, source::Subject, tables},
    folder::{Folder, Work},
    frame::{
        command::Command,
        context::Context,
        dry_run::Plan,
        settings::{Check, require},
    },
    model::ModelOptions,
    starts::Rows,
};

/// Plants spikes in noise, fits them, and compares with the truth.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Simulate {
    /// The tensor.
    #[serde(flatten)]
    pub model: ModelOptions,
    /// How it is fitted.
    #[serde(flatten)]
    pub fit: Fit,
    /// The overlap of the start with the first spike. There is then one run, unless `starts` is given.
    pub overlap: Option<f64>,
    /// That overlap, or else 1, is multiplied by n to this power.
    pub overlap_exponent: Option<f64>,
}

impl Check for Simulate {
    fn check(&self) -> Result<()> {
        let has_one_start =
            self.overlap.or(self.overlap_exponent).is_none() || self.fit.iteration.init.is_none();
        require(has_one_start, "overlap", "it sets the start, so leave out `init`")?;
        self.model.check().and(self.fit.check())
    }
}

impl Simulate {
    fn plant(&self, context: &Context) -> Result<(FitSetup, Planted)> {
        let (Fit { iteration, inference }, model) = (&self.fit, self.model.plant(context)?);
        // As `fit` treats the file that `generate` writes.
        let symmetrized = match iteration.symmetrizing(inference.paper) {
            _ if model.noise() == Noise::Symmetric => false,
            Symmetrize::Auto => model.shape().order() == 2,
            symmetrize => symmetrize == Symmetrize::Always,
        };
        let subject = Subject {
            shape: model.shape(),
            precision: context.precision(),
            index_base: 0,
            file: None,
            symmetry: None,
            refuted: false,
            symmetrized,
            planted: Some(model.clone()),
        };
        let seed = context.general.seed;
        let starts = self.overlapping_starts(&model, Key::new(seed))?;
        let setup = context.agree(FitSetup::new((iteration, inference), starts, subject, seed))?;
        Ok((setup, if symmetrized { model.symmetrized() } else { model }))
    }

    /// The overlap that was asked for, if one was, and the starts that have it.
    fn overlapping_starts(&self, model: &Planted, key: Key) -> Result<Option<(f64, Vectors)>> {
        if self.overlap.or(self.overlap_exponent).is_none() {
            return Ok(None);
        }
        let n = model.shape().n();
        let overlap =
            self.overlap.unwrap_or(1.0) * (n as f64).powf(self.overlap_exponent.unwrap_or(0.0));
        if !(-1.0..=1.0).contains(&overlap) {
            let rule = "must lie between -1 and 1";
            return Err(Error::bad_input(format_args!("`overlap` comes to {overlap}, but {rule}")));
        }
        let start = |index| {
            start_with_overlap(&model.spikes()[0], overlap, &mut key.stream(Purpose::Start, index))
        };
        let starts = (0..self.fit.iteration.starts.unwrap_or(1) as u64).map(start);
        Ok(Some((overlap, Vectors::from_rows(n, starts))))
    }
}

impl Command for Simulate {
    const NAME: &'static str = "simulate";
    const WORK: Work = Work::Fit;
    type Data<'a> = ();
    type Setup = FitSetup;
    type Output = FitResult;

    fn reads(&self, (): &()) -> Vec<PathBuf> {
        let Fit { iteration, inference } = &self.fit;
        Rows::files([
            self.model.signal.as_ref(),
            iteration.given_starts(),
            inference.functionals.as_ref(),
        ])
    }

    fn tables(&self) -> Vec<String> {
        self.fit.tables()
    }

    fn plan(
        &self,
        (): (),
        context: &mut Context,
        ranks: Option<usize>,
    ) -> Result<(FitSetup, Plan)> {
        search::plan(self.plant(context)?, context, ranks)
    }

    fn run(&self, (): (), context: &mut Context) -> Result<(FitSetup, FitResult)> {
        let (setup, model) = self.plant(context)?;
        search::run(setup, model, None, context)
    }

    fn write(_: &FitSetup, fit: &FitResult, folder: &mut Folder) -> Result<()> {
        tables::write_fit(fit, folder)
    }
}
