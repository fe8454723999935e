//! Samples that are drawn here from a known model, and what the two methods make of them.

mod groups;
mod sources;

use moments::Settings;
use tensor_core::{Key, Purpose, Stream};

fn stream(seed: u64) -> Stream {
    Key::new(seed).stream(Purpose::Noise, 0)
}

fn settings(seed: u64, replicates: usize) -> Settings {
    Settings { seed, replicates, ..Settings::default() }
}

fn share(hits: &[bool]) -> f64 {
    hits.iter().filter(|&&hit| hit).count() as f64 / hits.len() as f64
}
