//! Reads format 1, which release 0.1 wrote, and gives the same work in format 2.
//!
//! Its body is the bincode image of the kind of work, its settings as JSON, and its state. That names
//! no fields, so the modules below keep frozen copies of that release's types.

mod fits;
mod studies;

use serde::Deserialize;
use serde_json::{Value, json};

use super::encoding::{Identity, encode};

/// The body of a file in format 2, for that of one in format 1.
pub(super) fn upgrade(body: &[u8]) -> Option<Vec<u8>> {
    // As `&str`: a `String` would be allocated at whatever length the bytes claim.
    let ((kind, settings), state): ((&str, &str), _) = decode(body)?;
    let old: Value = serde_json::from_str(settings).ok()?;
    let (kind, settings, state) = match kind {
        "fit" => {
            let saved = decode::<fits::State<fits::Search>>(state)?.0.upgraded();
            (kind, fit_settings(&old), encode(&saved))
        }
        "eig" | "run from an unfolding" => {
            let saved = match kind {
                "eig" => decode::<fits::State<fits::Iteration>>(state)?.0.upgraded(),
                _ => decode::<fits::State<fits::FromUnfolding>>(state)?.0.upgraded(),
            };
            ("eig", eig_settings(&old, saved.snapshot.live.len()), encode(&saved))
        }
        _ => {
            let state = encode(&decode::<studies::State>(state)?.0.upgraded(&old)?);
            (kind, studies::settings(old)?, state)
        }
    };
    Some([encode(&Identity { kind: kind.to_owned(), settings }), state].concat())
}

/// The same for a block of a study's kept trials.
pub(super) fn upgrade_trials(block: &[u8]) -> Option<Vec<u8>> {
    Some(encode(&decode::<Vec<studies::Trial>>(block)?.0))
}

fn fit_settings(old: &Value) -> Value {
    let method = &old["method"];
    json!({
        "seed": old["seed"], "precision": old["precision"], "paper": method["independent"],
        "init": method["start"].as_str().unwrap_or("given").to_lowercase(),
        "starts": method["starts"], "checksum of the starts": method["start"]["given"],
        "max_iter": method["max_iterations"], "tol": method["tolerance"], "shift": method["shift"],
        "rank": method["rank"], "max_rank": method["max_rank"],
        "noise_sd": method["noise_sd"], "interval": method["intervals"],
    })
}

/// There are no `runs` yet during an unfolding.
fn eig_settings(old: &Value, runs: usize) -> Value {
    let (flags, method) = (&old["flags"], &old["method"]);
    let init = if flags["init"].is_object() { Some("given") } else { flags["init"].as_str() };
    json!({
        "seed": old["seed"], "precision": old["precision"], "trace": flags["trace"],
        "init": init.unwrap_or("random"),
        "starts": if runs > 0 { runs as u64 } else { flags["starts"].as_u64().unwrap_or(32) },
        "max_iter": method["max_iterations"], "tol": method["tolerance"],
        "shift": flags["shift"] != "none",
    })
}

/// A value, and the bytes that follow it.
fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Option<(T, &'a [u8])> {
    let config = bincode::config::standard();
    let (value, length) = bincode::serde::borrow_decode_from_slice(bytes, config).ok()?;
    Some((value, &bytes[length..]))
}
