//! Saving long work, and going on with it later on any number of ranks.
//!
//! ```
//! use studies::checkpoint::{Action, Checkpoint, Schedule};
//! use tensor_core::Alone;
//!
//! # let folder = tempfile::tempdir()?;
//! let checkpoint = Checkpoint::new(folder.path().join("count"), "count", &["any", "settings"]);
//! let mut schedule = Schedule::never();
//! let mut count: u32 = checkpoint.load(&Alone)?.unwrap_or(0);
//! while count < 10 {
//!     count += 1;
//!     if schedule.decide(&Alone) != Action::Continue {
//!         checkpoint.save(&count, &Alone)?;
//!     }
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod file;
mod schedule;

pub(crate) use file::DAMAGED;
pub use file::{Checkpoint, Error};
pub use schedule::{Action, Schedule};
