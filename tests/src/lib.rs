//! Runs `tpca`, or `tpca-dist` on several ranks, in a folder of its own and under a time-out.
//!
//! ```text
//! let folder = Folder::new();
//! folder.tpca("generate x.npy --n 20").ok();
//! let result = folder.dist(3, "fit x.npy").json();
//! folder.dist(3, "fit absent.npy").fails(2, "absent.npy");
//! ```
//!
//! `TPCA_MPIRUN` is the launcher with its flags (default `mpirun`), and `TPCA_BINARIES` a folder
//! with binaries to test instead of those just built.

mod folder;
mod run;

pub use folder::{Folder, binary, numbers};
pub use run::{Outcome, Run, Running};
pub use serde_json::Value;
pub use sysinfo::Signal;
