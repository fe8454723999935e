//! Monte Carlo studies of tensor power iteration.

pub mod checkpoint;
