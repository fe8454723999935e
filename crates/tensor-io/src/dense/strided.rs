//! An array in memory that is in neither C nor Fortran order, read as if it were in C order.

use crate::error::Cause;

#[derive(Debug)]
pub(crate) struct Strided<'a> {
    /// The entries, in words of four bytes.
    words: &'a [u32],
    /// The words of one entry.
    width: usize,
    n: usize,
    /// In entries.
    strides: Vec<isize>,
    /// The place of the entry whose indices are all 0.
    origin: usize,
}

impl<'a> Strided<'a> {
    /// A cube of side `n` whose lowest entry is the first of `cells`.
    pub(crate) fn new<T: bytemuck::Pod>(
        cells: &'a [T],
        n: usize,
        strides: &[isize],
    ) -> Result<Self, Cause> {
        let reach = |stride: &isize| stride.unsigned_abs().saturating_mul(n - 1);
        let last = strides.iter().map(reach).fold(0, usize::saturating_add);
        if last >= cells.len() {
            return Err(Cause::Strides);
        }
        let origin = strides.iter().filter(|stride| stride.is_negative()).map(reach).sum();
        let (words, width) = (bytemuck::cast_slice(cells), size_of::<T>() / size_of::<u32>());
        Ok(Self { words, width, n, strides: strides.to_vec(), origin })
    }

    /// Fills `out` with whole entries, from byte `offset` of the array in C order.
    pub(super) fn read(&self, offset: u64, out: &mut [u8]) {
        let Self { words, width, n, strides, origin } = self;
        let (size, step) = (width * size_of::<u32>(), strides[strides.len() - 1]);
        let (mut next, mut entries) = (offset as usize / size, out.chunks_exact_mut(size));
        while entries.len() > 0 {
            let (mut place, mut rest) = (*origin, next);
            for stride in strides.iter().rev() {
                (place, rest) = (place.wrapping_add_signed((rest % n) as isize * stride), rest / n);
            }
            for entry in entries.by_ref().take(n - next % n) {
                for (bytes, word) in entry.as_chunks_mut().0.iter_mut().zip(&words[place * width..])
                {
                    *bytes = word.to_ne_bytes();
                }
                (place, next) = (place.wrapping_add_signed(step), next + 1);
            }
        }
    }
}
