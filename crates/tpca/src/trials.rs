//! What `study`, `threshold` and `reproduce` share: their flags, and the session around their work.

mod flags;
mod session;

pub(crate) use flags::Flags;
pub(crate) use session::{Saving, Session};
