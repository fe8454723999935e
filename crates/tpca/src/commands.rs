//! The commands. Each has a file with its flags, and with how its outcome is shown.

pub(crate) mod console;
pub(crate) mod eig;
pub(crate) mod fit;
pub(crate) mod generate;
pub(crate) mod groups;
pub(crate) mod moments;
pub(crate) mod reproduce;
pub(crate) mod simulate;
pub(crate) mod study;
pub(crate) mod threshold;
