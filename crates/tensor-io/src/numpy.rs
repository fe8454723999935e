//! NumPy's .npy and .npz files.

pub(crate) mod archive;
pub(crate) mod descr;
pub(crate) mod header;
pub(crate) mod write;
