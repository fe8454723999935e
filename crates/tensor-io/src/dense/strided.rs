//! An array in memory that is in neither C nor Fortran order, read as if it were in C order.

use crate::error::Cause;

#[derive(Debug)]
pub(crate) struct Strided<'a> {
    bytes: &'a [u8],
    /// The bytes of one entry.
    size: usize,
    n: usize,
    /// In bytes.
    strides: Vec<isize>,
    /// The place of the entry whose indices are all 0.
    origin: usize,
}

impl<'a> Strided<'a> {
    /// A cube of side `n`, whose lowest entry begins the `bytes`. An entry has `size` of them.
    pub(crate) fn new(
        bytes: &'a [u8],
        size: usize,
        n: usize,
        strides: &[isize],
    ) -> Result<Self, Cause> {
        let reach = |stride: &isize| stride.unsigned_abs().saturating_mul(n - 1);
        if strides.iter().map(reach).fold(size, usize::saturating_add) > bytes.len() {
            return Err(Cause::Strides);
        }
        let origin = strides.iter().filter(|stride| stride.is_negative()).map(reach).sum();
        Ok(Self { bytes, size, n, strides: strides.to_vec(), origin })
    }

    /// Fills `out` with whole entries, from byte `offset` of the array in C order.
    pub(super) fn read(&self, offset: u64, mut out: &mut [u8]) {
        let &Self { bytes, size, n, ref strides, origin } = self;
        let (mut next, step) = (offset as usize / size, strides[strides.len() - 1]);
        while !out.is_empty() {
            let (mut place, mut rest) = (origin, next);
            for stride in strides.iter().rev() {
                (place, rest) = (place.wrapping_add_signed((rest % n) as isize * stride), rest / n);
            }
            let line;
            (line, out) = out.split_at_mut(out.len().min(size * (n - next % n)));
            match size {
                _ if step == size as isize => line.copy_from_slice(&bytes[place..][..line.len()]),
                1 => gather::<1>(bytes, place, step, line),
                2 => gather::<2>(bytes, place, step, line),
                4 => gather::<4>(bytes, place, step, line),
                8 => gather::<8>(bytes, place, step, line),
                _ => gather::<16>(bytes, place, step, line),
            }
            next += line.len() / size;
        }
    }
}

/// Fills `line` with the entry at `place`, and those at each `step` from there.
fn gather<const SIZE: usize>(bytes: &[u8], mut place: usize, step: isize, line: &mut [u8]) {
    for entry in line.as_chunks_mut::<SIZE>().0 {
        entry.copy_from_slice(&bytes[place..][..SIZE]);
        place = place.wrapping_add_signed(step);
    }
}
