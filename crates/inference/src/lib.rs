//! The spikes of a tensor, with confidence intervals.

mod calibration;
mod interval;
mod weights;

pub use calibration::{Calibration, IntervalKind, NoiseMoments, Projection};
pub use interval::{BadLevel, Estimate, Interval, Level};
pub use weights::mixture_weights;
