//! Monte Carlo studies of tensor power iteration.
//!
//! A [`Design`] says what a trial is. A [`Study`] repeats it over a [`Grid`], a
//! [`threshold::Search`] finds the strength at which half the trials recover the spike, and
//! [`paper`] holds the paper's own experiments. A [`Runner`] spreads the trials over threads and
//! ranks, and keeps a [`checkpoint`]. Results depend on the seed alone, to the bit.
//!
//! ```
//! use studies::{Design, Grid, Runner, Study};
//! use tensor_core::Alone;
//!
//! // β = √n, in a billion dimensions.
//! let design = Design { beta_exponent: 0.5, ..Design::default() };
//! let study = Study { design, grid: Grid::over_n([1_000_000_000]), trials: 200 };
//! let summary = study.run(&mut Runner::new(&Alone))?;
//! assert!(summary[0].recovered > 0.9);
//! # Ok::<(), studies::Error>(())
//! ```

pub mod checkpoint;
mod design;
mod encoding;
mod engine;
mod error;
mod job;
pub mod paper;
mod plan;
mod runner;
mod study;
mod tally;
pub mod threshold;
mod trial;

pub use design::{Cell, Design, Engine, Grid, Init};
pub use error::Error;
pub use job::Speed;
pub use plan::{Needs, Plan};
pub use runner::Runner;
pub use study::{Study, Summary};
pub use tally::{Coverage, Rate};
pub use trial::{Scores, Step, Trial};
