//! The spikes of a tensor, with confidence intervals.
//!
//! [`fit`] needs to be told nothing of a tensor: it finds every spike above the noise in any
//! [`Data`](tensor_core::Data), and gives each as a [`Component`] that can be asked for estimates.
//! [`fit_from`] does the same under an [`Observer`], which can save a [`Snapshot`] to go on from, and
//! [`eig`] runs the bare iteration likewise. [`Calibration`] holds the interval formulas alone, and
//! [`mixture_weights`] says which spike a random start will find.
//!
//! ```
//! use inference::{Level, Options, fit};
//! use spiked_model::{Key, Noise, Planted, random_spikes};
//! use tensor_core::{Alone, Shape, Storage, Tensor};
//!
//! let (shape, key) = (Shape::new(50, 3)?, Key::new(1));
//! let model = Planted::new(shape, vec![9.0, 6.0], random_spikes(50, 2, key), Noise::Iid, key)?;
//! let mut tensor = Tensor::load(model, &Storage::default(), &Alone)?;
//!
//! let found = fit(&mut tensor, Options::default())?.components;
//! assert_eq!(found.len(), 2);
//! assert!(found[1].strength.interval(Level::new(0.999)?).is_some_and(|x| x.covers(6.0)));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod chance;
mod doubt;
mod eig;
mod frame;
mod intervals;
mod model;
mod noise;
mod observer;
mod options;
mod search;
mod snapshot;
mod swept;
mod weights;

pub use doubt::Doubt;
pub use eig::{EigStart, Eigenpairs, eig};
pub use frame::Frame;
pub use intervals::{
    BadLevel, Calibration, Component, Estimate, Interval, IntervalKind, Level, NoiseMoments,
    Projection, Quantity,
};
pub use model::Model;
pub use observer::{Observer, Pause, Phase};
pub use options::{Choices, Options, Start, default_tolerance};
pub use search::{Candidate, Caveat, Fit, Outlier, Stopped, fit, fit_from};
pub use snapshot::{Course, Digging, Pending, Polish, Snapshot, Standing, Term};
pub use weights::mixture_weights;
