//! The state of a study, a threshold search or a reproduction, as release 0.1 laid it out.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

type BatchId = [u64; 6];

#[derive(Deserialize)]
pub(super) struct State {
    trials: u64,
    finished: bool,
    log_bytes: u64,
    entries: BTreeMap<BatchId, (Tally, Vec<Block>)>,
}

#[derive(Serialize, Deserialize)]
struct Block {
    offset: u64,
    length: u64,
    checksum: u32,
    #[serde(skip_deserializing)]
    is_format_1: bool,
}

#[derive(Serialize, Deserialize)]
struct Tally {
    trials: u64,
    converged: u64,
    iterations: u64,
    spikes: Vec<SpikeTally>,
}

#[derive(Serialize, Deserialize)]
struct SpikeTally {
    recovered: u64,
    sums: [i128; 3],
    coverage: Coverage,
}

#[derive(Serialize, Deserialize)]
struct Coverage {
    beta: Rate,
    functional: Rate,
    beta_paper: Rate,
    functional_paper: Rate,
}

#[derive(Serialize, Deserialize)]
struct Rate {
    hits: u64,
    trials: u64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Trial {
    number: u64,
    spike: usize,
    predicted_spike: usize,
    eigenvalue: f64,
    iterations: usize,
    stop: Stop,
    start_overlaps: Vec<f64>,
    overlaps: Vec<f64>,
    functional: f64,
    functional_true: f64,
    calibrated: Scores,
    paper: Scores,
    trace: Vec<Step>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Stop {
    Converged,
    MaxIter,
    Breakdown,
    Abandoned,
}

#[derive(Serialize, Deserialize)]
struct Scores {
    beta: Option<f64>,
    functional: Option<f64>,
}

#[derive(Serialize, Deserialize)]
struct Step {
    eigenvalue: f64,
    residual: f64,
    overlaps: Vec<f64>,
}

impl State {
    /// The same under the names of format 2.
    pub(super) fn upgraded(self) -> impl Serialize {
        #[derive(Serialize)]
        struct Saved {
            trials: u64,
            finished: bool,
            tallies: BTreeMap<BatchId, Tally>,
            log: Index,
        }
        #[derive(Serialize)]
        struct Index {
            bytes: u64,
            blocks: BTreeMap<BatchId, Vec<Block>>,
        }

        let Self { trials, finished, log_bytes, entries } = self;
        let split = entries.into_iter().map(|(id, (tally, mut blocks))| {
            blocks.iter_mut().for_each(|block| block.is_format_1 = true);
            ((id, tally), (id, blocks))
        });
        let (tallies, blocks) = split.unzip();
        Saved { trials, finished, tallies, log: Index { bytes: log_bytes, blocks } }
    }
}
