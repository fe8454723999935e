//! Tensor power iteration, with its starts, shifts and deflation.
