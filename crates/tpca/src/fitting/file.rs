//! The user's tensor file.

use std::path::PathBuf;

use serde::Serialize;
use tensor_core::RowSource;
use tensor_io::{Input, Options, Symmetrize, Symmetry};

use super::Subject;
use crate::{context::Context, error::Result};

#[derive(clap::Args, Serialize)]
pub(crate) struct FileArgs {
    /// The tensor: a .npy, .npz, .tns, Tensor Toolbox or Matrix Market file, with n entries along
    /// each of 2 to 8 modes. Text may be gzipped
    #[arg(value_name = "FILE")]
    file: PathBuf,

    /// The array to take from a .npz file that holds several
    #[arg(long, value_name = "NAME")]
    array: Option<String>,
}

impl FileArgs {
    /// Collective: opens the file. Unless it is wanted `as_it_is`, a tensor that the intervals
    /// would not suit is symmetrised, and so is any matrix.
    pub(crate) fn open(
        &self,
        context: &Context,
        symmetrize: bool,
        as_it_is: bool,
    ) -> Result<(Input<'static>, Subject<'static>)> {
        let symmetrize = match (symmetrize, as_it_is) {
            (true, _) => Symmetrize::Always,
            (false, true) => Symmetrize::Never,
            (false, false) => Symmetrize::Auto,
        };
        let options =
            Options { array: self.array.clone(), symmetrize, scratch: context.scratch.clone() };
        let input = Input::open_on(context.ranks, &self.file, &options)?;

        let found = match input.symmetry() {
            Symmetry::None => "not symmetric",
            Symmetry::LaterModes => "symmetric only among its later modes",
            Symmetry::FirstMode => "symmetric in some modes",
            Symmetry::Rounded => "symmetric up to rounding",
            Symmetry::Full => "symmetric",
            Symmetry::ListedOnce => "each set of indices listed once",
        };
        let done = if input.symmetrized() { "; symmetrised" } else { "" };
        let shape = input.shape();
        let subject = Subject {
            description: format!(
                "Tensor: {}, n = {}, k = {}, {found}{done}",
                self.file.display(),
                shape.n(),
                shape.order()
            ),
            precision: context.flags.precision.unwrap_or(input.precision()),
            file_bytes: Some(self.file.metadata().map_or(0, |file| file.len())),
            index_base: input.index_base(),
            truth: None,
        };
        Ok((input, subject))
    }
}
