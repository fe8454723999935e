//! Saving long work, and going on with it later on any number of ranks.

mod encoding;
mod file;
mod schedule;
pub(crate) mod trial_log;
mod v1;

pub(crate) use self::{
    file::{Checkpoint, GROWING, refusal},
    schedule::Schedule,
};
