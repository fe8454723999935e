//! What all commands share: how they are set, run, followed, planned and saved.

pub(crate) mod archive;
pub(crate) mod command;
pub(crate) mod context;
pub(crate) mod dry_run;
pub(crate) mod job;
pub(crate) mod observer;
pub(crate) mod outcome;
pub(crate) mod settings;
mod watch;
