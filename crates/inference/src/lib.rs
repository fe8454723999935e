//! The spikes of a tensor, with confidence intervals.
