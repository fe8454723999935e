//! Tensors and vectors in .npy, .npz, .tns and text files.
