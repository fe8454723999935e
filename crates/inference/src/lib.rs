//! The spikes of a tensor, with confidence intervals.
//!
//! [`fit`] needs to be told nothing of a tensor: it finds every spike above the
//! noise, and gives each as a [`Component`] that can be asked for estimates. [`Search`] is the same
//! work a pass at a time. [`Calibration`] holds the interval formulas alone, and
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
//! assert!(found[1].strength.interval(Level::new(0.999)?).covers(6.0));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod calibration;
mod component;
mod fit;
mod interval;
mod mirror;
mod neighbours;
mod noise;
mod options;
mod search;
mod terms;
mod weights;

pub use calibration::{Calibration, IntervalKind, NoiseMoments, Projection};
pub use component::Component;
pub use fit::{Caveat, Fit, fit};
pub use interval::{BadLevel, Estimate, Interval, Level};
pub use options::{Options, Start, default_tolerance};
pub use search::{Search, Stopped};
pub use weights::mixture_weights;
