//! Checkpoints and results of each release, which every later release must open.

mod release_0_1;
mod release_0_2;

use std::{collections::HashMap, fs, path::Path};

use end_to_end::Folder;
use serde_json::{Value, json};

/// Well above the tolerance of a fit in `f32`, and far below the error that the noise causes.
const SAME_SPIKE: f64 = 1e-4;
/// A strength is corrected for a bias of a few parts in a thousand, by formulas that may improve.
const SAME_STRENGTH: f64 = 1e-2;
/// Studies repeat to the bit, but for the last digits of another system's logarithms.
const SAME_STUDY: f64 = 1e-9;

fn copy_files(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        if entry.path().is_file() {
            fs::copy(entry.path(), to.join(entry.file_name())).unwrap();
        }
    }
}

fn passes(result: &Value) -> u64 {
    ["passes", "analysis_passes"].iter().map(|kind| result["timings"][kind].as_u64().unwrap()).sum()
}

/// Asserts that `found` has all that `expected` has, with numbers within `tolerance` of the larger
/// of 1 and their size.
#[track_caller]
fn assert_holds(found: &Value, expected: &Value, tolerance: f64) {
    match expected {
        Value::Object(fields) => {
            for (name, value) in fields {
                let is_strength = name == "beta" && value.is_object();
                assert_holds(
                    &found[name],
                    value,
                    if is_strength { SAME_STRENGTH } else { tolerance },
                );
            }
        }
        Value::Array(items) => {
            assert_eq!(
                found.as_array().map(Vec::len),
                Some(items.len()),
                "{found}, not {expected}"
            );
            for (index, item) in items.iter().enumerate() {
                assert_holds(&found[index], item, tolerance);
            }
        }
        Value::Number(number) => {
            let (found, expected) = (found.as_f64().unwrap(), number.as_f64().unwrap());
            let allowed = tolerance * expected.abs().max(1.0);
            assert!((found - expected).abs() <= allowed, "{found}, not {expected}");
        }
        _ => assert_eq!(found, expected),
    }
}

/// The rows of a CSV file, with its numbers as numbers.
fn table(folder: &Folder, name: &str) -> Vec<Value> {
    let cell = |text: String| text.parse::<f64>().map_or(json!(text), |number| json!(number));
    let row = |row: HashMap<String, String>| row.into_iter().map(|(k, v)| (k, cell(v))).collect();
    folder.read_csv(name).into_iter().map(row).collect()
}
