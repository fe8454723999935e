//! The spellings of a number type that `np.dtype` takes.

use std::ffi::c_long;

use crate::{dense::Dtype, error::Cause};

/// Each type's kind and bytes, and its letters and names. As in NumPy, C's types are this machine's.
const TYPES: [(char, usize, &str); 18] = [
    ('b', 1, "? bool bool_ bool8"),
    ('i', 1, "b byte int8"),
    ('i', 2, "h short int16"),
    ('i', 4, "i intc int32"),
    ('i', 8, "q longlong int64"),
    ('i', size_of::<c_long>(), "l long"),
    ('i', size_of::<isize>(), "n p int int_ intp"),
    ('u', 1, "B ubyte uint8"),
    ('u', 2, "H ushort uint16"),
    ('u', 4, "I uintc uint32"),
    ('u', 8, "Q ulonglong uint64"),
    ('u', size_of::<c_long>(), "L ulong"),
    ('u', size_of::<usize>(), "N P uint uintp"),
    ('f', 2, "e half float16"),
    ('f', 4, "f single float32"),
    ('f', 8, "d double float float_ float64"),
    ('f', 16, "g longdouble longfloat float128"),
    ('c', 0, "F D G csingle cdouble clongdouble complex complex64 complex128 complex256"),
];

/// The type of a description such as `<f8`, `<d` or `float64`.
pub(crate) fn parse(descr: &str) -> Result<Dtype, Cause> {
    let code = descr.strip_prefix(['<', '>', '|', '=']).unwrap_or(descr);
    let named = TYPES.iter().find(|(.., names)| names.split(' ').any(|name| name == code));
    let sized = || Some((code.chars().next()?, code.get(1..)?.parse().ok()?));
    let swapped = descr.starts_with(if cfg!(target_endian = "little") { '>' } else { '<' });
    match named.map(|&(kind, bytes, _)| (kind, bytes)).or_else(sized) {
        Some(('c', _)) => Err(Cause::Complex),
        found => found
            .and_then(|(kind, bytes)| Dtype::new(kind, bytes, swapped))
            .ok_or_else(|| Cause::Dtype(format!("{descr:?}"))),
    }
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
                parse(&format!("{order}{code}")).unwrap().convert(&mut raw, &mut out);
                assert_eq!(out, [expected], "{order}{code}");
            }
        }
    }
}
