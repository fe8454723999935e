//! What is printed for a person: the parts of reports that commands share, progress and errors.

pub(crate) mod axes;
pub(crate) mod dry_run;
pub(crate) mod error;
pub(crate) mod fit;
pub(crate) mod progress;
pub(crate) mod tensor;
pub(crate) mod text;
pub(crate) mod trials;
