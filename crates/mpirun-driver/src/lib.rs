//! Tensor PCA under MPI.
