//! NumPy's arrays, in and out, through the buffer protocol.

use std::slice;

use bytemuck::Pod;
use pyo3::{buffer::PyUntypedBuffer, exceptions::PyValueError, prelude::*, types::PyByteArray};

/// An array that stays in place for as long as this is held.
pub(crate) struct Buffer(PyUntypedBuffer);

impl FromPyObject<'_, '_> for Buffer {
    type Error = PyErr;

    fn extract(object: Borrowed<PyAny>) -> PyResult<Self> {
        let buffer = PyUntypedBuffer::get(&object)?;
        match buffer.suboffsets() {
            Some(_) => Err(PyValueError::new_err("an array of pointers cannot be read")),
            None => Ok(Self(buffer)),
        }
    }
}

impl Buffer {
    pub(crate) fn shape(&self) -> &[usize] {
        self.0.shape()
    }

    /// In bytes.
    pub(crate) fn strides(&self) -> &[isize] {
        self.0.strides()
    }

    pub(crate) fn item_size(&self) -> usize {
        self.0.item_size()
    }

    /// All from its lowest entry to its highest.
    #[expect(unsafe_code)]
    pub(crate) fn bytes(&self) -> &[u8] {
        if self.shape().contains(&0) {
            return &[];
        }
        let modes = self.shape().iter().zip(self.strides());
        let reaches = modes.map(|(&side, stride)| (side as isize - 1) * stride);
        let lowest: isize = reaches.clone().filter(|reach| reach.is_negative()).sum();
        let length = reaches.map(isize::unsigned_abs).sum::<usize>() + self.item_size();
        // SAFETY: a strided buffer lies in one allocation, which its exporter neither moves nor frees
        // until it is released. As with NumPy's own functions, no other thread may write to it.
        unsafe { slice::from_raw_parts(self.0.buf_ptr().cast::<u8>().offset(lowest), length) }
    }

    /// The same as numbers, which the package has given that type and alignment.
    pub(crate) fn numbers<T: Pod>(&self) -> &[T] {
        if self.bytes().is_empty() { &[] } else { bytemuck::cast_slice(self.bytes()) }
    }
}

/// What `np.frombuffer` makes an array of.
pub(crate) fn exported<'py>(py: Python<'py>, numbers: &[impl Pod]) -> Bound<'py, PyByteArray> {
    PyByteArray::new(py, bytemuck::cast_slice(numbers))
}
