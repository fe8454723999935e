//! What release 0.1 wrote: checkpoints of format 1, and a result.
//!
//! Each subfolder of `release-0.1` holds what that release's `tpca` left in `--out` when it was
//! stopped in the stage of the folder's name. Its `answer.json` has the command, and what that
//! release gave when it resumed. The tensors and the start lie beside the subfolders.

use std::{fs, path::PathBuf, thread, time::Duration};

use end_to_end::{Folder, numbers};
use serde_json::{Value, json};
use spiked_model::{Key, Purpose};
use sysinfo::Signal;

use crate::{SAME_SPIKE, SAME_STUDY, assert_holds, copy_files, passes, table};

fn stored(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "release-0.1", name].iter().collect()
}

/// Stored work, in the subfolder `out` of a folder that has its inputs.
struct Stopped {
    folder: Folder,
    command: String,
    answer: Value,
}

impl Stopped {
    fn new(name: &str) -> Self {
        println!("{name}");
        let folder = Folder::new();
        copy_files(&stored(""), &folder.path(""));
        copy_files(&stored(name), &folder.path("out"));
        let answer = folder.read_json("out/answer.json");
        Self { command: answer["command"].as_str().unwrap().to_owned(), folder, answer }
    }

    /// Its result. The refusal of another seed shows that the checkpoint is read.
    #[track_caller]
    fn resume(&self) -> Value {
        let command = format!("{} --out out --resume", self.command);
        self.folder.tpca(&format!("{command} --seed 2")).fails(2, "seed");
        self.folder.tpca(&command).json()
    }

    #[track_caller]
    fn assert_saves_passes(&self, resumed: &Value) {
        let fresh = self.folder.tpca(&self.command).json();
        assert!(passes(resumed) < passes(&fresh), "it started afresh");
    }
}

#[track_caller]
fn resumed_fit(name: &str) -> (Stopped, Value) {
    let stopped = Stopped::new(name);
    let result = stopped.resume();
    assert_holds(&result["components"], &stopped.answer["components"], SAME_SPIKE);
    assert!(!stopped.folder.path("out/runs.checkpoint").exists());
    (stopped, result)
}

#[test]
fn a_fit_goes_on_from_before_its_first_run() {
    // These hold no iterate yet, so the few passes behind them may be made again.
    for name in ["fit-survey", "fit-unfolding", "fit-matrix-unfolding"] {
        resumed_fit(name);
    }
}

#[test]
fn a_fit_of_three_spikes_goes_on_from_every_later_stage() {
    let first_round = ["runs", "judging"];
    let second_round = ["later-unfolding", "later-runs", "refinement", "later-judging"];
    let last_check = ["last-unfolding", "last-runs"];
    for stage in [&first_round[..], &second_round, &last_check].concat() {
        let (stopped, result) = resumed_fit(&format!("fit-{stage}"));
        stopped.assert_saves_passes(&result);
    }
}

#[test]
fn every_kind_of_fit_goes_on() {
    for name in ["fit-matrix", "fit-hollow", "fit-f32", "fit-paper"] {
        let (stopped, result) = resumed_fit(name);
        stopped.assert_saves_passes(&result);
    }
}

#[test]
fn a_spike_that_others_hid_from_that_release_is_found_as_in_a_fresh_fit() {
    let stopped = Stopped::new("fit-given-start");
    let (result, fresh) = (stopped.resume(), stopped.folder.tpca(&stopped.command).json());
    assert_holds(&result["components"][0]["beta"], &fresh["components"][0]["beta"], SAME_SPIKE);
    assert!(fresh["components"][0]["eigenvalue"].as_f64() > Some(40.0));
    stopped.assert_saves_passes(&result);
}

#[test]
fn a_simulation_goes_on_and_keeps_its_trace() {
    let (stopped, result) = resumed_fit("simulate-trace");
    stopped.assert_saves_passes(&result);
    let first_steps = &table(&stopped.folder, "out/trace.csv")[..4];
    assert_holds(&json!(first_steps), &stopped.answer["trace"], SAME_SPIKE);
}

#[test]
fn eig_goes_on() {
    for name in ["eig-odd", "eig-even", "eig-plain", "eig-unfolding", "eig-after-unfolding"] {
        let stopped = Stopped::new(name);
        let result = stopped.resume();
        assert_holds(&result["limits"], &stopped.answer["limits"], SAME_SPIKE);
        // An unfolding holds no iterate yet, and is made again.
        if name != "eig-unfolding" {
            stopped.assert_saves_passes(&result);
        }
    }
}

#[track_caller]
fn resumed_trials(name: &str) -> Folder {
    let stopped = Stopped::new(name);
    let (result, answer) = (stopped.resume(), &stopped.answer);
    assert_holds(&result, &answer["result"], SAME_STUDY);
    // A reproduction has gained the searches of a figure.
    let added = result["comparisons"].as_array().into_iter().flatten();
    let added = added.flat_map(|part| part["thresholds"].as_array().unwrap());
    let added: u64 = added.map(|row| row["trials"].as_u64().unwrap()).sum();
    assert_eq!(result["timings"]["trials_run"], answer["trials_left"].as_u64().unwrap() + added);
    assert!(answer["trials_left"].as_u64() < answer["trials_in_all"].as_u64());
    stopped.folder
}

#[test]
fn a_study_runs_only_the_trials_that_are_left() {
    resumed_trials("study");
    let folder = resumed_trials("study-kept");
    let [kept, expected] =
        ["out/trials.csv", "out/expected-trials.csv"].map(|name| json!(table(&folder, name)));
    assert_holds(&kept, &expected, SAME_STUDY);
}

/// Symmetric noise would now be tensor-free, and the best of several runs another.
#[test]
fn a_study_goes_on_with_the_engine_and_the_rules_that_began_it() {
    for name in ["study-symmetric", "study-given"] {
        resumed_trials(name);
    }
}

#[test]
fn a_threshold_runs_only_the_trials_that_are_left() {
    resumed_trials("threshold");
}

#[test]
fn a_reproduction_runs_only_the_trials_that_are_left() {
    resumed_trials("reproduce");
}

#[test]
fn a_result_is_replaced_with_the_files_that_it_lists() {
    let folder = Folder::new();
    copy_files(&stored(""), &folder.path(""));
    copy_files(&stored("finished-fit"), &folder.path("out"));
    let old = folder.read_json("out/result.json");
    for name in old["files"].as_array().unwrap().iter().chain([&json!("notes.txt")]) {
        folder.write(&format!("out/{}", name.as_str().unwrap()), "old");
    }
    folder.tpca("eig three.npy --out out").ok();
    assert_eq!(folder.read_json("out/result.json")["command"], "eig");
    let is_old = |name: &String| fs::read(folder.path("out").join(name)).unwrap() == b"old";
    assert_eq!(folder.list("out").into_iter().filter(is_old).collect::<Vec<_>>(), ["notes.txt"]);
}

#[test]
fn a_fit_that_is_stopped_and_killed_at_random_moments_ends_the_same() {
    let folder = Folder::new();
    // Streaming draws the tensor anew for each pass, which leaves time to interrupt it.
    let simulate = "simulate --n 110 --beta 40,-30,20 --memory-limit 4M";
    let whole = folder.tpca(simulate).json();
    let seconds = whole["timings"]["total"].as_f64().unwrap();
    let spikes = whole["components"].as_array().unwrap().iter();
    let spikes = spikes.map(|x| json!({"eigenvalue": x["eigenvalue"], "vector": x["vector"]}));
    let spikes: Vec<_> = spikes.collect();
    assert_eq!(spikes.len(), 3);

    for seed in 0..3 {
        let command = format!("{simulate} --out {seed} --resume");
        let shares = Key::new(seed).unit_vectors(Purpose::Start, 4, 0..1);
        // A signal saves the work, and a kill loses what was done since.
        for (share, signal) in shares[0].iter().zip([Signal::User1, Signal::Kill].repeat(2)) {
            let mut running = folder.tpca(&command).start();
            running.wait_for_ranks(1);
            thread::sleep(Duration::from_secs_f64(0.7 * seconds * share.powi(2)));
            running.signal(signal);
            let status = running.finish().status;
            assert!(matches!(status, None | Some(0 | 75)), "{status:?}");
        }
        assert_holds(&folder.tpca(&command).json()["components"], &json!(spikes), 1e-6);
    }
}

#[test]
fn a_stopped_command_ends_as_a_fresh_one_does() {
    let folder = Folder::new();
    folder.tpca("generate x.npy --n 120 --beta 9 --noise symmetric").ok();
    for (name, command, found) in [
        ("simulate", "simulate --n 120 --beta 9 --noise symmetric --starts 2", "components"),
        ("eig", "eig x.npy --starts 2", "limits"),
    ] {
        fs::create_dir(folder.path(name)).unwrap();
        fs::copy(stored(name), folder.path(name).join("runs.checkpoint")).unwrap();
        folder.tpca(&format!("{command} --out {name} --resume --seed 2")).fails(2, "seed");
        let resumed = folder.tpca(&format!("{command} --out {name} --resume")).json();
        let fresh = folder.tpca(command).json();
        assert!(resumed["timings"]["passes"].as_u64() < fresh["timings"]["passes"].as_u64());
        let [resumed, fresh] = [resumed, fresh].map(|result| numbers(&result[found][0]["vector"]));
        assert!(resumed.iter().zip(fresh).all(|(a, b)| (a - b).abs() < 1e-6));
    }
}

/// It has two trials. A third also shows that a seed still means the same trials.
#[test]
fn a_traced_study_is_extended() {
    let folder = Folder::new();
    copy_files(&stored("study-trace"), &folder.path("out"));
    let study = "study --n 100 --beta 30 --trace --trials 3";
    let extended = folder.tpca(&format!("{study} --out out --resume")).json();
    assert_eq!(extended["timings"]["trials_run"], 1);
    folder.tpca(&format!("{study} --out fresh")).ok();
    let [old, fresh] = ["out/trace.csv", "fresh/trace.csv"].map(|name| json!(table(&folder, name)));
    assert_holds(&old, &fresh, SAME_STUDY);
}
