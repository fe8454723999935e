//! What lies between the solvers and any interface: output folders, and the limits of a machine.

mod error;
mod folder;
mod machine;

pub use error::{Error, ErrorKind, Result};
pub use folder::{
    Claim, FIT_CHECKPOINT, Folder, Lock, RESULT, STUDY_CHECKPOINT, Staged, same_place,
};
pub use machine::{Launch, Share, catch_stop_signals};
