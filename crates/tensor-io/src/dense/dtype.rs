//! NumPy's real number types, and their conversion to `f64`.

use half::f16;
use tensor_core::{Element, Instructions, Precision};

/// How one entry is stored.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Dtype {
    pub(crate) bytes: usize,
    /// Whether the byte order is the reverse of this machine's.
    swapped: bool,
    float: bool,
    convert: fn(&[u8], &mut [f64]),
}

impl Dtype {
    /// The boolean, integer, unsigned or float type of so many bytes, by its first letter.
    pub(crate) fn new(kind: char, bytes: usize, swapped: bool) -> Option<Self> {
        let convert: fn(&[u8], &mut [f64]) = match (kind, bytes) {
            ('b', 1) => |raw, out| each(raw, out, |x: u8| f64::from(x != 0)),
            ('i', 1) => widen::<i8>,
            ('i', 2) => widen::<i16>,
            ('i', 4) => widen::<i32>,
            ('i', 8) => |raw, out| each(raw, out, |x: i64| x as f64),
            ('u', 1) => widen::<u8>,
            ('u', 2) => widen::<u16>,
            ('u', 4) => widen::<u32>,
            ('u', 8) => |raw, out| each(raw, out, |x: u64| x as f64),
            ('f', 2) => |raw, out| each(raw, out, |x| f16::from_bits(x).to_f64_const()),
            ('f', 4) => widen::<f32>,
            ('f', 8) => widen::<f64>,
            ('f', 16) => |raw, out| each(raw, out, long_double),
            _ => return None,
        };
        Some(Self { bytes, swapped, float: kind == 'f', convert })
    }

    pub(crate) fn of<T: Element>() -> Self {
        Self::new('f', size_of::<T>(), false).expect("an element is a float")
    }

    /// Whether the stored bytes are `T`s as they stand.
    pub(crate) fn is<T: Element>(self) -> bool {
        self.float && self.bytes == size_of::<T>() && !self.swapped
    }

    /// The storage that loses nothing of the data's own precision.
    pub(crate) fn precision(self) -> Precision {
        if self.float && self.bytes <= size_of::<f32>() { Precision::F32 } else { Precision::F64 }
    }

    /// The gap between 1 and the next number, where it is wider than that of `f32`.
    pub(crate) fn coarse_epsilon(self) -> f64 {
        if self.float && self.bytes == size_of::<f16>() { f16::EPSILON.into() } else { 0.0 }
    }

    /// Converts the entries in `raw`, which is left in any state.
    pub(crate) fn convert(self, raw: &mut [u8], out: &mut [f64]) {
        if self.swapped {
            raw.chunks_exact_mut(self.bytes).for_each(<[u8]>::reverse);
        }
        (self.convert)(raw, out);
    }
}

fn each<T: bytemuck::Pod>(raw: &[u8], out: &mut [f64], convert: impl Fn(T) -> f64) {
    Instructions::best().run(
        #[inline(always)]
        || {
            for (out, bytes) in out.iter_mut().zip(raw.chunks_exact(size_of::<T>())) {
                *out = convert(bytemuck::pod_read_unaligned(bytes));
            }
        },
    );
}

fn widen<T: bytemuck::Pod + Into<f64>>(raw: &[u8], out: &mut [f64]) {
    each(raw, out, T::into);
}

/// As in NumPy, a long double is this machine's: 80 bits on x86, and IEEE quadruple elsewhere.
/// Both have a sign, then 15 bits of exponent, then the digits.
fn long_double(bits: u128) -> f64 {
    let (head, digits) = if cfg!(target_arch = "x86_64") {
        ((bits >> 64) as u16, bits as u64)
    } else {
        ((bits >> 112) as u16, (bits >> 49) as u64 | 1 << 63)
    };
    let exponent = i32::from(head & 0x7fff) - 16383;
    let magnitude = digits as f64 / 2f64.powi(63) * f64::from(exponent).exp2();
    if head >> 15 == 1 { -magnitude } else { magnitude }
}
