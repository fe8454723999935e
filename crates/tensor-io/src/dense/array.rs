//! Any stretch of a stored array, as finite numbers.
//!
//! Files are read with `pread`, not mapped: mapped pages would count as the process's memory, and
//! a file cut short during the run would end it with a signal.

use std::{
    borrow::Cow,
    cell::RefCell,
    fs::File,
    io::{self, Read},
    sync::{Arc, atomic::AtomicBool},
};

use bytemuck::{cast_slice, cast_slice_mut};
use tensor_core::{Element, Instructions, Shape};

use super::{dtype::Dtype, strided::Strided};
use crate::{disk, error::Cause, stop};

/// The entries that are converted and checked at once, while they are in the second-level cache.
pub(crate) const CHUNK: usize = 1 << 14;

thread_local! {
    /// A chunk's bytes, before they are converted.
    static RAW: RefCell<Vec<u8>> = RefCell::default();
}

/// Where an array's bytes are.
#[derive(Debug)]
pub(crate) enum Bytes<'a> {
    File(File),
    Memory(Cow<'a, [u8]>),
    Strided(Strided<'a>),
    /// Any of those, until a flag is raised.
    Stoppable(Box<Self>, Arc<AtomicBool>),
}

impl Bytes<'_> {
    pub(crate) fn read(&self, offset: u64, out: &mut [u8]) -> io::Result<()> {
        match self {
            Self::File(file) => disk::read_at(file, offset, out),
            Self::Memory(bytes) => bytes.get(offset as usize..).unwrap_or_default().read_exact(out),
            Self::Strided(array) => {
                array.read(offset, out);
                Ok(())
            }
            Self::Stoppable(bytes, flag) => {
                stop::check(flag).and_then(|()| bytes.read(offset, out))
            }
        }
    }
}

/// An array whose bytes are known to be all there.
#[derive(Debug)]
pub(crate) struct Array<'a> {
    pub(crate) bytes: Bytes<'a>,
    /// The offset of the first entry.
    pub(crate) start: u64,
    pub(crate) dtype: Dtype,
    pub(crate) sides: Vec<u64>,
    /// Whether the first index changes fastest.
    pub(crate) fortran: bool,
}

impl Array<'_> {
    /// Reads the entries from place `first` on, and returns the largest magnitude among them.
    /// `C` is `f64`, or the stored type itself.
    pub(crate) fn read<C: Element>(&self, first: u64, out: &mut [C]) -> Result<f64, Cause> {
        let mut largest = 0.0;
        for (first, out) in (first..).step_by(CHUNK).zip(out.chunks_mut(CHUNK)) {
            let offset = self.start + first * self.dtype.bytes as u64;
            if self.dtype.is::<C>() {
                self.bytes.read(offset, cast_slice_mut(out))?;
            } else {
                RAW.with_borrow_mut(|raw| {
                    let bytes = out.len() * self.dtype.bytes;
                    raw.resize(raw.len().max(bytes), 0);
                    let raw = &mut raw[..bytes];
                    self.bytes
                        .read(offset, raw)
                        .map(|()| self.dtype.convert(raw, cast_slice_mut(out)))
                })?;
            }
            let peak = peak(out);
            if !peak.is_finite() {
                let place = out.iter().take_while(|&&x| x.into().is_finite()).count();
                let index = self.indices(first + place as u64);
                return Err(Cause::NotFinite { index, value: out[place].into() });
            }
            largest = peak.max(largest);
        }
        Ok(largest)
    }

    /// A copy in memory.
    pub(crate) fn copied(&self) -> Result<Array<'static>, Cause> {
        let mut bytes = vec![0; self.sides.iter().product::<u64>() as usize * self.dtype.bytes];
        self.bytes.read(self.start, &mut bytes)?;
        let (sides, bytes) = (self.sides.clone(), Bytes::Memory(bytes.into()));
        Ok(Array { bytes, start: 0, dtype: self.dtype, sides, fortran: self.fortran })
    }

    /// The entry with these indices.
    pub(crate) fn get(&self, indices: &[usize]) -> Result<f64, Cause> {
        let step = |place, (&index, side): (&usize, &u64)| place * side + index as u64;
        let modes = indices.iter().zip(&self.sides);
        let mut value = [0.0_f64];
        self.read(
            if self.fortran { modes.rev().fold(0, step) } else { modes.fold(0, step) },
            &mut value,
        )?;
        Ok(value[0])
    }

    /// The indices of the entry at `place`.
    pub(crate) fn indices(&self, mut place: u64) -> Vec<usize> {
        let order = self.sides.len();
        let mut indices = vec![0; order];
        for mode in (0..order).map(|m| if self.fortran { m } else { order - 1 - m }) {
            indices[mode] = (place % self.sides[mode]) as usize;
            place /= self.sides[mode];
        }
        indices
    }
}

/// The shape with these sides, if it is that of a tensor whose cells can all be stored.
pub(crate) fn cube(sides: &[u64]) -> Result<Shape, Cause> {
    Ok(any_cube(sides)?.foldable()?)
}

/// The shape with these sides, if it is that of a tensor that can be fitted.
pub(crate) fn any_cube(sides: &[u64]) -> Result<Shape, Cause> {
    let n = sides.first().copied().unwrap_or(0);
    if sides.iter().any(|&side| side != n) {
        return Err(Cause::NotCubical(sides.to_vec()));
    }
    Ok(Shape::new(n as usize, sides.len())?)
}

/// The largest magnitude. Compared as integers, infinity and NaN exceed every finite number.
fn peak<C: Element>(values: &[C]) -> f64 {
    Instructions::best().run(
        #[inline(always)]
        || {
            if size_of::<C>() == size_of::<f32>() {
                let bits = cast_slice(values).iter().map(|x: &f32| x.abs().to_bits());
                f32::from_bits(bits.fold(0, u32::max)).into()
            } else {
                let bits = cast_slice(values).iter().map(|x: &f64| x.abs().to_bits() as i64);
                f64::from_bits(bits.fold(0, i64::max) as u64)
            }
        },
    )
}
