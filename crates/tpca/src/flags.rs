//! The flags that commands share. Each sets the option of its name, and has no default of its own.

pub(crate) mod fitting;
pub(crate) mod general;
pub(crate) mod grid;
pub(crate) mod model;
pub(crate) mod parse;
pub(crate) mod samples;
pub(crate) mod trial;
