//! NumPy's real number types, and their conversion to `f64`.

use half::f16;
use tensor_core::{Element, Instructions, Precision};

use crate::Cause;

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
    /// The type of a description such as `<f8`.
    pub(crate) fn parse(description: &str) -> Result<Self, Cause> {
        let code = description.trim_start_matches(['<', '>', '|', '=']);
        let convert: fn(&[u8], &mut [f64]) = match code {
            "b1" => |raw, out| each(raw, out, |x: u8| f64::from(x != 0)),
            "i1" => widen::<i8>,
            "i2" => widen::<i16>,
            "i4" => widen::<i32>,
            "i8" => |raw, out| each(raw, out, |x: i64| x as f64),
            "u1" => widen::<u8>,
            "u2" => widen::<u16>,
            "u4" => widen::<u32>,
            "u8" => |raw, out| each(raw, out, |x: u64| x as f64),
            "f2" => |raw, out| each(raw, out, |x| f16::from_bits(x).to_f64_const()),
            "f4" => widen::<f32>,
            "f8" => widen::<f64>,
            "f16" => |raw, out| each(raw, out, long_double),
            "c8" | "c16" | "c32" => return Err(Cause::Complex),
            _ => return Err(Cause::Dtype(format!("{description:?}"))),
        };
        let foreign = if cfg!(target_endian = "little") { '>' } else { '<' };
        let bytes = code[1..].parse().expect("every code above ends in its size");
        let (swapped, float) = (description.starts_with(foreign), code.starts_with('f'));
        Ok(Self { bytes, swapped, float, convert })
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_real_type_is_read_in_both_byte_orders() {
        let long: u128 =
            if cfg!(target_arch = "x86_64") { 0xc000_a000 << 48 } else { 0xc000_4000 << 96 };
        let cases: [(&str, &[u8], f64); 13] = [
            ("b1", &[1], 1.0),
            ("i1", &[0xfe], -2.0),
            ("i2", &(-300i16).to_le_bytes(), -300.0),
            ("i4", &(-70_000i32).to_le_bytes(), -7e4),
            ("i8", &(-5_000_000_000i64).to_le_bytes(), -5e9),
            ("u1", &[0xfe], 254.0),
            ("u2", &40_000u16.to_le_bytes(), 4e4),
            ("u4", &3_000_000_000u32.to_le_bytes(), 3e9),
            ("u8", &10u64.pow(19).to_le_bytes(), 1e19),
            ("f2", &[0x00, 0xc1], -2.5),
            ("f4", &(-2.5f32).to_le_bytes(), -2.5),
            ("f8", &0.1f64.to_le_bytes(), 0.1),
            ("f16", &long.to_le_bytes(), -2.5),
        ];
        for (code, little, expected) in cases {
            let big = little.iter().rev().copied().collect();
            for (order, mut raw) in [('<', little.to_vec()), ('>', big)] {
                let mut out = [f64::NAN];
                Dtype::parse(&format!("{order}{code}")).unwrap().convert(&mut raw, &mut out);
                assert_eq!(out, [expected], "{order}{code}");
            }
        }
    }
}
