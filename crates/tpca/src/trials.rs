//! What `study`, `threshold` and `reproduce` share: their flags, their session and their plots.

mod flags;
pub(crate) mod plots;
mod session;

pub(crate) use flags::Flags;
pub(crate) use session::{Saving, Session};
