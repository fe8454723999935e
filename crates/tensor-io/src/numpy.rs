//! NumPy's .npy and .npz files.

pub(crate) mod archive;
mod descr;
pub(crate) mod header;
pub(crate) mod write;
