//! Tensors in the caller's memory: arrays, which are read in place, and lists of cells.

use tensor_core::Element;

use super::{Cells, Input, Options};
use crate::{
    coordinates::{CellList, Listing, Sparse},
    dense::{Array, Bytes, Dtype, Strided, cube},
    error::{Cause, Error},
    numpy::descr,
};

impl<'a> Input<'a> {
    /// Borrows a tensor with these `sides`, in C order or else with these `strides`, which count
    /// cells and may be negative. The `cells` begin with the entry that lies lowest in memory.
    pub fn from_strided<T: Element>(
        cells: &'a [T],
        sides: &[usize],
        strides: Option<&[isize]>,
        options: &Options,
    ) -> Result<Self, Error> {
        let (bytes, dtype) = (bytemuck::cast_slice(cells), Dtype::of::<T>());
        let in_bytes = |stride: &isize| stride.saturating_mul(dtype.bytes as isize);
        let strides: Option<Vec<_>> = strides.map(|strides| strides.iter().map(in_bytes).collect());
        Self::borrow(bytes, dtype, sides, strides.as_deref(), options).map_err(in_memory)
    }

    /// The same for any real `dtype` of NumPy's, such as `<f2` or `>i8`, with `strides` in bytes.
    pub fn from_bytes(
        bytes: &'a [u8],
        dtype: &str,
        sides: &[usize],
        strides: Option<&[isize]>,
        options: &Options,
    ) -> Result<Self, Error> {
        let input = |dtype| Self::borrow(bytes, dtype, sides, strides, options);
        descr::parse(dtype).and_then(input).map_err(in_memory)
    }

    /// The tensor that has the cells of `list`, and zeros elsewhere.
    pub fn from_list(list: &CellList, options: &Options) -> Result<Self, Error> {
        let listing = Listing::of(list, options);
        let sparse = listing.and_then(|listing| Sparse::new(listing, options.symmetrize));
        let input = sparse.and_then(|sparse| Self::new(Cells::Sparse(sparse), options));
        input.map_err(|cause| in_memory(CellList::reworded(cause)))
    }

    fn borrow(
        bytes: &'a [u8],
        dtype: Dtype,
        sides: &[usize],
        strides: Option<&[isize]>,
        options: &Options,
    ) -> Result<Self, Cause> {
        let sides: Vec<u64> = sides.iter().map(|&side| side as u64).collect();
        let (shape, size) = (cube(&sides)?, dtype.bytes);
        let (expected, found) = (shape.cells(), (bytes.len() / size) as u64);
        let power = |mode| (shape.n() as isize).pow(mode).saturating_mul(size as isize);
        let powers = (0..sides.len() as u32).map(power);
        let fortran = strides.is_some_and(|strides| strides.iter().copied().eq(powers.clone()));
        let bytes = match strides {
            Some(strides) if strides.len() != sides.len() => return Err(Cause::Strides),
            None if found != expected => {
                return Err(tensor_core::Error::Length { expected, found }.into());
            }
            Some(strides)
                if found < expected || !fortran && !strides.iter().copied().eq(powers.rev()) =>
            {
                Bytes::Strided(Strided::new(bytes, size, shape.n(), strides)?)
            }
            _ => Bytes::Memory(bytes.into()),
        };
        Self::new(Cells::Dense(Array { bytes, start: 0, dtype, sides, fortran }), options)
    }
}

fn in_memory(cause: Cause) -> Error {
    Error::Array(cause.in_tensor())
}
