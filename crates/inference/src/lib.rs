//! The spikes of a tensor, with confidence intervals.

mod calibration;
mod component;
mod fit;
mod interval;
mod neighbours;
mod noise;
mod options;
mod search;
mod terms;
mod weights;

pub use calibration::{Calibration, IntervalKind, NoiseMoments, Projection};
pub use component::Component;
pub use fit::{Caveat, Fit, Stopped, fit};
pub use interval::{BadLevel, Estimate, Interval, Level};
pub use options::{Options, Start, Structure, default_tolerance};
pub use search::Search;
pub use weights::mixture_weights;
