//! What release 0.2 wrote: checkpoints of format 2, and a result of every command.
//!
//! The inputs lie beside the subfolders; `uneven.npy` has a wild cell and noise to be equalised.
//!
//! `cargo test --workspace --test stored -- --ignored` writes the files of the version that is being
//! built to `target/tmp`. Copy them to `tests` when that version is released, and never again.

use std::{
    fs,
    mem::discriminant,
    path::{Path, PathBuf},
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use end_to_end::{Folder, Value};
use serde_json::json;
use tpca::{Command, Eig, ErrorKind, Fit, Job, Observer, Request, Settings, Simulate};

use crate::{SAME_SPIKE, SAME_STUDY, assert_holds, copy_files, passes, table};

/// Each has a subfolder with the `result.json` that it left.
const RESULTS: [(&str, &str); 6] = [
    ("generate", "generate new.npy --n 5 --truth v.npy"),
    ("fit", "fit uneven.npy --rank 3 --contrast 0,1"),
    ("simulate", "simulate --n 8 --beta 12,-9"),
    ("eig", "eig symmetric.npy --starts 4"),
    ("groups", "groups papers.txt --pair Ana,Ben"),
    ("moments", "moments table.csv"),
];

/// These left their checkpoints too.
const STUDIES: [(&str, &str); 4] = [
    ("study", "study --n 20 --beta 6,5 --noise iid,symmetric --keep-trials --trace --trials 3"),
    ("study-fit", "study --n 12 --beta 9 --method fit --contrast 0,1 --keep-trials --trials 3"),
    ("threshold", "threshold --n 1e3,1e6 --init trace --target 0.8 --trials 100"),
    ("reproduce", "reproduce --trials 2"),
];

/// Each has a subfolder with the checkpoints `1` to `3`, from so many quarters of the way through.
const STOPPED: [(&str, &str, &str); 3] = [
    ("stopped-fit", "fit uneven.npy", "components"),
    ("stopped-simulate", "simulate --n 8 --beta 12,-9", "components"),
    ("stopped-eig", "eig symmetric.npy --starts 4", "limits"),
];

fn stored(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "release-0.2", name].iter().collect()
}

fn with_inputs() -> Folder {
    let folder = Folder::new();
    copy_files(&stored(""), &folder.path(""));
    folder
}

/// A folder whose `out` holds the stored result `name` and files of the names that it lists, and
/// that result.
fn with_result(name: &str) -> (Folder, Value) {
    let folder = with_inputs();
    copy_files(&stored(name), &folder.path("out"));
    let result = folder.read_json("out/result.json");
    for file in result["files"].as_array().unwrap() {
        folder.write(&format!("out/{}", file.as_str().unwrap()), "old");
    }
    (folder, result)
}

/// Asserts that `found` has every field of `expected`, with a value of the same type or `null`.
#[track_caller]
fn assert_has_fields(found: &Value, expected: &Value, path: &str) {
    match (found, expected) {
        (Value::Object(found), Value::Object(fields)) => {
            for (name, value) in fields {
                let path = format!("{path}.{name}");
                let found = found.get(name).unwrap_or_else(|| panic!("{path} is gone"));
                assert_has_fields(found, value, &path);
            }
        }
        (Value::Array(found), Value::Array(items)) => {
            assert!(items.is_empty() || !found.is_empty(), "{path} is empty");
            found.iter().zip(items).for_each(|(found, item)| assert_has_fields(found, item, path));
        }
        (Value::Null, _) | (_, Value::Null) => {}
        _ => assert_eq!(discriminant(found), discriminant(expected), "{path} has another type"),
    }
}

#[test]
fn every_result_keeps_its_fields_and_files_and_is_replaced() {
    for (name, command) in RESULTS {
        let (folder, old) = with_result(name);
        let new = folder.tpca(&format!("{command} --out out")).json();
        assert_has_fields(&new, &old, name);
        assert_eq!(new["schema"], old["schema"]);
        for file in old["files"].as_array().unwrap() {
            let path = folder.path("out").join(file.as_str().unwrap());
            assert_ne!(fs::read(path).unwrap(), b"old", "{name}: {file}");
        }
    }
}

#[test]
fn finished_studies_are_reported_again_without_a_trial() {
    for (name, command) in STUDIES {
        let (folder, mut old) = with_result(name);
        let new = folder.tpca(&format!("{command} --out out")).json();
        assert_eq!(new["timings"]["trials_run"], 0, "{name}");
        assert_has_fields(&new, &old, name);
        let of_the_run = ["version", "arguments", "resources", "timings", "files"];
        old.as_object_mut().unwrap().retain(|field, _| !of_the_run.contains(&&**field));
        assert_holds(&new, &old, SAME_STUDY);
    }
}

#[test]
fn a_study_is_extended_and_keeps_its_trials() {
    for (name, command) in &STUDIES[..2] {
        let (folder, _) = with_result(name);
        let command = command.replace("--trials 3", "--trials 4");
        let result = folder.tpca(&format!("{command} --out out --resume")).json();
        let kept = table(&folder, "out/expected-trials.csv");
        assert_eq!(result["timings"]["trials_run"], kept.len() / 3);
        let mut rows = table(&folder, "out/trials.csv");
        rows.retain(|row| row["trial"].as_f64() < Some(3.0));
        assert_holds(&json!(rows), &json!(kept), SAME_STUDY);
    }
}

#[test]
fn stopped_work_ends_as_fresh_work_does() {
    for (name, command, found) in STOPPED {
        let folder = with_inputs();
        let fresh = folder.tpca(command).json();
        let pair = |x: &Value| json!({"eigenvalue": x["eigenvalue"], "vector": x["vector"]});
        let pairs: Vec<_> = fresh[found].as_array().unwrap().iter().map(pair).collect();
        assert!(pairs.len() > 1, "{name}");
        for quarter in ["1", "2", "3"] {
            fs::create_dir(folder.path(quarter)).unwrap();
            let checkpoint = folder.path(quarter).join("runs.checkpoint");
            fs::copy(stored(name).join(quarter), checkpoint).unwrap();
            let resume = format!("{command} --out {quarter} --resume");
            folder.tpca(&format!("{resume} --seed 2")).fails(2, "seed");
            let resumed = folder.tpca(&resume).json();
            assert_holds(&resumed[found], &json!(pairs), SAME_SPIKE);
            // An early checkpoint may save less than measuring the noise again costs.
            assert!(quarter != "3" || passes(&resumed) < passes(&fresh), "{name} began afresh");
        }
    }
}

#[test]
#[ignore = "it writes the files of a release"]
fn store_this_version() {
    let release = concat!(env!("CARGO_PKG_VERSION_MAJOR"), ".", env!("CARGO_PKG_VERSION_MINOR"));
    let home = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("release-{release}"));
    let folder = with_inputs();
    copy_files(&stored(""), &home);
    let keep = |from: &str, to: &str| {
        fs::create_dir_all(home.join(to).parent().unwrap()).unwrap();
        fs::copy(folder.path(from), home.join(to)).unwrap();
    };
    for (name, command) in RESULTS.into_iter().chain(STUDIES) {
        folder.tpca(&format!("{command} --out {name}")).ok();
        for file in folder.list(name) {
            let path = format!("{name}/{file}");
            match &*file {
                "result.json" | "checkpoint" | "checkpoint.trials" => keep(&path, &path),
                "trials.csv" => keep(&path, &format!("{name}/expected-trials.csv")),
                _ => {}
            }
        }
    }

    let file = |name| tpca::Source::File(folder.path(name), None);
    let [fit, simulate, eig] = STOPPED.map(|(name, ..)| home.join(name));
    store_stops(|| file("uneven.npy"), |_: &mut Fit| {}, &fit);
    let planted = |x: &mut Simulate| (x.model.n, x.model.beta) = (Some(8), vec![12.0, -9.0]);
    store_stops(|| (), planted, &simulate);
    store_stops(|| file("symmetric.npy"), |x: &mut Eig| x.iteration.starts = Some(4), &eig);
}

/// Counts the passes of some work, and stops it after the `last`.
struct Countdown {
    passes: AtomicU64,
    last: u64,
}

impl Observer for Countdown {
    fn progress(&self, _: &str, done: u64, _: u64) {
        self.passes.store(done, Relaxed);
    }

    fn request(&self) -> Request {
        if self.passes.load(Relaxed) > self.last { Request::Stop } else { Request::Continue }
    }
}

/// Stores in `home` the checkpoints of some work after each quarter of its passes.
fn store_stops<'a, C: Command + Default>(
    data: impl Fn() -> C::Data<'a>,
    set: impl Fn(&mut C),
    home: &Path,
) {
    let run = |last, folder: &Folder| {
        let (countdown, mut job) = (Countdown { passes: 0.into(), last }, Job::default());
        job.observer = &countdown;
        let settings = Settings::new(|command, general| {
            set(command);
            general.out = Some(folder.path("out"));
        });
        let ending = job.run(data(), &settings.unwrap()).err().map(|error| error.kind());
        (ending, countdown.passes.load(Relaxed))
    };
    let (_, passes) = run(u64::MAX, &Folder::new());
    fs::create_dir_all(home).unwrap();
    for quarter in 1..=3 {
        let folder = Folder::new();
        assert_eq!(run(passes * quarter / 4, &folder).0, Some(ErrorKind::Stopped));
        fs::copy(folder.path("out/runs.checkpoint"), home.join(quarter.to_string())).unwrap();
    }
}
