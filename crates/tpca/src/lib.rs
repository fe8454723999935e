//! Tensor PCA by power iteration: the command line, reports and plots.
mod plot;
