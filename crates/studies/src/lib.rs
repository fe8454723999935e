//! Monte Carlo studies of tensor power iteration.
