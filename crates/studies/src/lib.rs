//! Monte Carlo studies of tensor power iteration.
//!
//! A [`Design`] says what a trial is. A [`Study`] repeats it over a [`Grid`] of sizes, strengths and
//! [`Variant`]s, a [`threshold::ThresholdSearch`] finds the strength at which some share of the trials
//! recover the spike, and [`paper`] holds the paper's own experiments. A [`Runner`] spreads the trials
//! over threads and ranks, in rounds that an observer can save. Neither changes a bit of the results.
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

mod design;
mod error;
pub mod paper;
mod runner;
mod study;
pub mod threshold;
mod trial;

pub use design::{
    Design,
    batch::BatchId,
    cost::Speed,
    engine::Engine,
    grid::{Cell, Grid},
    variant::{Init, Method, Variant},
};
pub use error::Error;
pub use runner::{
    Round, Runner, Tallies,
    plan::{Needs, Plan},
};
pub use study::{Study, Summary};
pub use trial::{
    Fitted, Found, Scores, Step, Trial,
    tally::{Coverage, Rate},
};
