//! The values of flags, from their text. Whether a value is allowed is for the settings to say.

use std::{ffi::OsString, time::Duration};

use bytesize::ByteSize;
use clap::builder::{
    OsStringValueParser, PathBufValueParser, PossibleValuesParser, TypedValueParser,
};
use jobs::{Engine, Init, IntervalKind, Level, Method, Noise, Precision, Rank, Rows, Shift};

use super::grid::{Values, count};

/// A value, or what to give instead.
type Parsed<T> = Result<T, String>;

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

pub(crate) fn method() -> impl TypedValueParser<Value = Method> {
    named([Method::Power, Method::Amp, Method::Fit].map(|method| (method.name(), method)))
}

pub(crate) fn engine() -> impl TypedValueParser<Value = Engine> {
    named([Engine::TensorFree, Engine::Dense].map(|engine| (engine.name(), engine)))
}

pub(crate) fn shift() -> impl TypedValueParser<Value = Shift> {
    named([("auto", Shift::Auto), ("none", Shift::None)])
}

pub(crate) fn interval() -> impl TypedValueParser<Value = IntervalKind> {
    named([("calibrated", IntervalKind::Calibrated), ("paper", IntervalKind::Paper)])
}

pub(crate) fn rows() -> impl TypedValueParser<Value = Rows> {
    PathBufValueParser::new().map(Rows::File)
}

/// Whether a file exists may differ between ranks, so that is not asked here.
pub(crate) fn init() -> impl TypedValueParser<Value = Init> {
    OsStringValueParser::new().map(|text: OsString| {
        text.to_str().and_then(named_init).unwrap_or(Init::Given(Rows::File(text.into())))
    })
}

/// A list of named starts, or else one file, whose name may have commas.
pub(crate) fn inits() -> impl TypedValueParser<Value = Values<Init>> {
    OsStringValueParser::new().map(|text: OsString| {
        let list = text.to_str().and_then(|text| text.split(',').map(named_init).collect());
        Values(list.unwrap_or(vec![Init::Given(Rows::File(text.into()))]))
    })
}

fn named_init(name: &str) -> Option<Init> {
    match name.trim() {
        "unfolding" => Some(Init::Unfolding),
        "trace" => Some(Init::Trace),
        "random" => Some(Init::Random),
        _ => None,
    }
}

pub(crate) fn rank(text: &str) -> Parsed<Rank> {
    let rank = text.parse().ok().map(Rank::AtMost).or((text == "auto").then_some(Rank::Auto));
    rank.ok_or("give auto, or a whole number".into())
}

/// The length of a mode, which may be written as `1e3`.
pub(crate) fn side(text: &str) -> Parsed<usize> {
    count(text)
        .map(|n| n as usize)
        .or(Err("give one whole number of at least 2 and at most 1e12".into()))
}

pub(crate) fn level(text: &str) -> Parsed<Level> {
    let coverage = text.parse().map_err(|_| "give a number between 0 and 1, such as 0.95")?;
    Level::new(coverage).map_err(|error| error.to_string())
}

pub(crate) fn pair(text: &str) -> Parsed<[usize; 2]> {
    match text.split_once(',').map(|(i, j)| (i.trim().parse(), j.trim().parse())) {
        Some((Ok(i), Ok(j))) => Ok([i, j]),
        _ => Err("give two different indices, as 3,17".into()),
    }
}

pub(crate) fn memory_size(text: &str) -> Parsed<u64> {
    text.parse()
        .map(|ByteSize(bytes)| bytes)
        .or(Err("give a size with its unit, as 300M or 8G".into()))
}

pub(crate) fn seconds(text: &str) -> Parsed<Duration> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.ok_or("give a number of seconds".into())
}
