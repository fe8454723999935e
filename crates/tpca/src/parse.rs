//! The values of flags, from their text.

mod grid;

use std::{ops::RangeInclusive, time::Duration};

use bytesize::ByteSize;
use clap::{
    ValueEnum,
    builder::{PossibleValuesParser, RangedU64ValueParser, TypedValueParser},
};
use inference::Level;
use serde::Serialize;
use spiked_model::Noise;
use studies::Engine;
use tensor_core::Precision;

pub(crate) use self::grid::{Values, count, reals, wholes};

/// No run fits in less, so a smaller limit has lost its unit.
const MIN_MEMORY: ByteSize = ByteSize::mb(1);

/// A value, or what to give instead.
pub(crate) type Parsed<T> = Result<T, String>;

#[derive(Clone, Copy, PartialEq, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ShiftFlag {
    Auto,
    None,
}

/// One of these values, by its name.
fn named<T: Copy + Send + Sync + 'static, const N: usize>(
    choices: [(&'static str, T); N],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(choices.map(|(name, _)| name))
        .map(move |name| choices.iter().find(|choice| choice.0 == name).expect("clap checked it").1)
}

pub(crate) fn precision() -> impl TypedValueParser<Value = Precision> {
    named([("f64", Precision::F64), ("f32", Precision::F32)])
}

pub(crate) fn noise() -> impl TypedValueParser<Value = Noise> {
    named([("iid", Noise::Iid), ("symmetric", Noise::Symmetric)])
}

pub(crate) fn engine() -> impl TypedValueParser<Value = Engine> {
    named([Engine::TensorFree, Engine::Dense].map(|engine| (engine.name(), engine)))
}

/// A whole number in `range`.
pub(crate) fn within(range: RangeInclusive<u64>) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(range)
}

/// The length of a mode, which may be written as `1e3`.
pub(crate) fn side(text: &str) -> Parsed<usize> {
    let side = count(text).ok().filter(|&n| n >= 2).map(|n| n as usize);
    side.ok_or("give one whole number of at least 2 and at most 1e12".into())
}

pub(crate) fn tolerance(text: &str) -> Parsed<f64> {
    text.parse()
        .ok()
        .filter(|x| (0.0..1.0).contains(x))
        .ok_or("give a number from 0 to below 1".into())
}

pub(crate) fn deviation(text: &str) -> Parsed<f64> {
    text.parse()
        .ok()
        .filter(|x: &f64| x.is_normal() && *x > 0.0)
        .ok_or("give a positive number".into())
}

pub(crate) fn level(text: &str) -> Parsed<Level> {
    let coverage = text.parse().map_err(|_| "give a number between 0 and 1, such as 0.95")?;
    Level::new(coverage).map_err(|error| error.to_string())
}

pub(crate) fn pair(text: &str) -> Parsed<[usize; 2]> {
    match text.split_once(',').map(|(i, j)| (i.trim().parse(), j.trim().parse())) {
        Some((Ok(i), Ok(j))) if i != j => Ok([i, j]),
        _ => Err("give two different indices, as 3,17".into()),
    }
}

pub(crate) fn memory_size(text: &str) -> Parsed<u64> {
    match text.parse::<ByteSize>() {
        Ok(size) if size >= MIN_MEMORY => Ok(size.as_u64()),
        _ => Err("give a size of at least 1M with its unit, as 300M or 8G".into()),
    }
}

pub(crate) fn seconds(text: &str) -> Parsed<Duration> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.ok_or("give a number of seconds".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_memory_limit_needs_its_unit() {
        assert_eq!(memory_size("300M"), Ok(300_000_000));
        assert_eq!(memory_size("1.5 GiB"), Ok(3 << 29));
        assert!(memory_size("8").is_err());
        assert!(memory_size("lots").is_err());
    }
}
