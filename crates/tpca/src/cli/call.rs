//! The flags of one command, for a front end that runs the job itself.

use std::{any::TypeId, ffi::OsString};

use clap::{Arg, Args, FromArgMatches};
use jobs::{General, Init, Result, Rows, Settings};

use crate::{
    commands::Show,
    flags::{general::Flags, grid::Values},
};

/// The flags of the command `C`, once they have been read.
pub struct Call<C: Show> {
    args: C::Args,
    flags: Flags,
}

impl<C: Show> Call<C> {
    /// All its flags. Building them costs far more than reading them, so a caller may keep this.
    pub fn parser() -> clap::Command {
        let parser = clap::Command::new(C::NAME).disable_help_flag(true);
        let mut parser = Flags::augment_args(C::Args::augment_args(parser));
        parser.build();
        parser
    }

    /// Whether this flag may name a file of vectors.
    pub fn takes_vectors(flag: &Arg) -> bool {
        let kinds = [TypeId::of::<Rows>(), TypeId::of::<Init>(), TypeId::of::<Values<Init>>()];
        kinds.iter().any(|kind| flag.get_value_parser().type_id() == *kind)
    }

    /// Reads `arguments`, which begin with the name of the command, with its [`parser`](Self::parser).
    pub fn read(parser: &mut clap::Command, arguments: &[OsString]) -> Result<Self, clap::Error> {
        let matches = parser.try_get_matches_from_mut(arguments)?;
        let args = C::Args::from_arg_matches(&matches)?;
        Ok(Self { args, flags: Flags::from_arg_matches(&matches)? })
    }

    /// What the flags give the command to work on.
    pub fn data(&self) -> C::Data<'_> {
        C::data(&self.args)
    }

    /// The settings of the flags, as `amend` leaves them.
    pub fn settings(&self, amend: impl FnOnce(&mut C, &mut General)) -> Result<Settings<C>> {
        C::settings(&self.args, &self.flags.general(), amend)
    }

    /// For a dry run, the ranks that it plans for, if they are given.
    pub fn dry_run(&self) -> Option<Option<usize>> {
        self.flags.dry_run.then_some(self.flags.ranks)
    }

    /// Whether progress and notes are unwanted.
    pub fn is_quiet(&self) -> bool {
        self.flags.quiet
    }
}
