//! What `study`, `threshold` and `reproduce` share: their flags, and the session around their work.

mod flags;
mod grid;
mod session;

pub(crate) use flags::{Flags, describe, engine};
pub(crate) use grid::{Values, count, reals};
pub(crate) use session::{Saving, Session};
