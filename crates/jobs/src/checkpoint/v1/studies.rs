//! The state of a study, a threshold search or a reproduction, as release 0.1 laid it out.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use studies::{Engine, Init, Variant};

use crate::trials::session::Ways;

type BatchId = [u64; 6];

/// The studies of a reproduction that had warm starts. Their numbers are in the top byte of a seed.
const WARM_STUDIES: [u64; 3] = [2, 3, 10];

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
    #[serde(skip_deserializing)]
    engine: Option<Engine>,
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
    /// The same under the names of format 2, for work with these `settings`.
    pub(super) fn upgraded(self, settings: &Value) -> Option<impl Serialize + use<>> {
        #[derive(Serialize)]
        struct Saved {
            trials: u64,
            finished: bool,
            tallies: BTreeMap<studies::BatchId, Tally>,
            log: Index,
            ways: Ways,
        }
        #[derive(Serialize)]
        struct Index {
            bytes: u64,
            blocks: BTreeMap<studies::BatchId, Vec<Block>>,
        }

        // A reproduction has no design, and its settings fix its engines.
        let design = settings.get("design");
        let own = design.map_or(Some(Variant::PAPER), variant)?;
        let engine = design.and_then(|design| Engine::deserialize(&design["engine"]).ok());
        let Self { trials, finished, log_bytes, entries } = self;
        let split = entries.into_iter().map(|(id, (tally, mut blocks))| {
            blocks.iter_mut().for_each(|block| block.is_format_1 = true);
            let [seed, n, sweep, overlap, probe, budget] = id;
            let study = settings["seed"].as_u64().map(|first| (first ^ seed) >> 56);
            let is_warm = study.is_some_and(|study| WARM_STUDIES.contains(&study));
            let variant = if is_warm { Variant { init: Init::Warm, ..own } } else { own };
            let id = [seed, n, sweep, overlap, probe, budget, variant.code()];
            ((id, Tally { engine, ..tally }), (id, blocks))
        });
        let (tallies, blocks) = split.unzip();
        // Only random starts on whole tensors would now get another engine by default.
        let engine = engine.filter(|&engine| engine == Engine::Dense && own.init == Init::Random);
        let ways = Ways { engine, first_rules: design.is_some() };
        Some(Saved { trials, finished, tallies, log: Index { bytes: log_bytes, blocks }, ways })
    }
}

/// The settings of format 2, in which the start and the noise have moved from the design to the grid.
pub(super) fn settings(mut old: Value) -> Option<Value> {
    if let Some(design) = old.get("design") {
        let (Variant { init, method, noise, starts }, given) =
            (variant(design)?, design["init"]["given"].clone());
        old["design"].as_object_mut()?.insert("given".into(), given);
        let axes =
            json!({"init": [init], "method": [method], "noise": [noise], "starts": [starts]});
        old["grid"].as_object_mut()?.extend(axes.as_object()?.clone());
    }
    Some(old)
}

fn variant(design: &Value) -> Option<Variant> {
    let (init, starts) = match design["init"].get("given") {
        Some(given) => {
            let values = given["values"].as_array()?.len() as u64;
            (Init::Given, values.checked_div(given["dim"].as_u64()?)?)
        }
        None => (Init::deserialize(&design["init"]).ok()?, design["starts"].as_u64()?),
    };
    let noise = Deserialize::deserialize(&design["noise"]).ok()?;
    Some(Variant { init, noise, starts: starts as usize, ..Variant::PAPER })
}
