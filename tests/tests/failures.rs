//! A job that fails ends soon, says why once, leaves no half-written result, and can be resumed.

#![cfg(target_os = "linux")]

use std::{fs, os::unix::fs::MetadataExt, thread, time::Duration};

use end_to_end::{Folder, Run, Running, Signal, Value, binary};

/// The seconds in which a job must end, with room for a busy machine.
const SOON: u64 = 30;
/// About two seconds of chaotic steps, which would magnify any slip in resuming them.
const LONG_FIT: &str = "simulate --n 200 --beta 1 --init random --starts 96 --tol 0 --max-iter 99";

/// Adds one more rank to a launch, with its own options of the launcher and its own arguments.
fn and_one_rank(run: Run, options: &[&str], arguments: &str) -> Run {
    let run = run.args([":", "-n", "1"]).args(options).args([binary("tpca-dist")]);
    run.args(arguments.split_whitespace()).time_out(SOON)
}

/// Starts a run with `--out result`, and lets its ranks get under way.
fn under_way(folder: &Folder, run: Run) -> Running {
    let mut running = run.time_out(SOON).start();
    running.wait_until(|_| folder.list("result").iter().any(|name| name.ends_with("lock")));
    thread::sleep(Duration::from_millis(500));
    running
}

#[test]
fn a_fit_that_is_stopped_and_then_loses_a_rank_resumes_to_the_same_bits() {
    let folder = Folder::new();
    let command = format!("{LONG_FIT} --out result --resume");

    let warned = under_way(&folder, folder.dist(2, &command));
    warned.signal(Signal::User1);
    let stopped = warned.finish();
    assert_eq!(stopped.status, Some(75), "{stopped:#?}");
    assert_eq!(stopped.stderr.matches("--resume").count(), 1, "{stopped:#?}");
    let checkpoint = folder.list("result");
    assert_eq!(checkpoint, ["runs.checkpoint"]);

    let wounded = under_way(&folder, folder.dist(3, &command));
    wounded.signal_one_rank(Signal::Kill);
    let killed = wounded.finish();
    assert_ne!(killed.status, Some(0), "{killed:#?}");
    assert_eq!(folder.list_visible("result"), checkpoint);

    let (resumed, whole) = (folder.dist(1, &command).json(), folder.tpca(LONG_FIT).json());
    let passes = |result: &Value| result["timings"]["passes"].as_u64().unwrap();
    assert!(passes(&resumed) < passes(&whole), "it began afresh");
    assert!(whole["runs"][95]["vector"].is_array() && resumed["runs"] == whole["runs"]);
    assert!(!folder.path("result/runs.checkpoint").exists());
}

#[test]
fn a_resumed_eig_does_not_unfold_again() {
    let folder = Folder::new();
    folder.tpca("generate x.npy --n 100 --beta 1").ok();
    let eig = "eig x.npy --init unfolding --starts 96 --tol 0 --max-iter 1500";
    let command = format!("{eig} --out result --resume");
    let running = under_way(&folder, folder.tpca(&command));
    running.signal(Signal::User1);
    assert_eq!(running.finish().status, Some(75));

    let (resumed, whole) = (folder.tpca(&command).json(), folder.tpca(eig).json());
    let passes = |result: &Value| result["timings"]["analysis_passes"].as_u64().unwrap();
    assert!(passes(&resumed) < passes(&whole), "it unfolded afresh");
    assert!(whole["unconverged"][95].is_object() && resumed["unconverged"] == whole["unconverged"]);
}

#[test]
fn each_signal_stops_a_fit_at_a_checkpoint() {
    for signal in [Signal::User1, Signal::Term, Signal::Interrupt] {
        let folder = Folder::new();
        let running = under_way(&folder, folder.tpca(&format!("{LONG_FIT}000 --out result")));
        running.signal(signal);
        assert_eq!(running.finish().status, Some(75), "{signal}");
        assert_eq!(folder.list("result"), ["runs.checkpoint"]);
    }
}

#[test]
fn a_file_missing_on_one_host_is_named_with_its_rank() {
    let folder = Folder::new();
    folder.tpca("generate x.npy --n 20").ok();
    let elsewhere = folder.path("elsewhere");
    fs::create_dir(&elsewhere).unwrap();
    let (command, options) = ("fit x.npy --out result", ["-wdir", elsewhere.to_str().unwrap()]);
    let outcome = and_one_rank(folder.dist(2, command), &options, command).fails(2, "on rank 2");
    assert!(outcome.stderr.contains("x.npy"), "{outcome:#?}");
    assert_eq!(folder.list("result"), [""; 0]);
}

#[test]
fn a_nan_in_the_last_slab_is_named_with_its_index() {
    let folder = Folder::new();
    folder.tpca("generate x.npy --n 131").ok();
    let (shape, mut cells) = folder.read_npy("x.npy");
    cells[(130 * 131 + 7) * 131 + 99] = f64::NAN;
    folder.write_npy("x.npy", &shape, &cells);
    for memory in ["1G", "2M"] {
        let command = format!("fit x.npy --out result --scratch result --memory-limit {memory}");
        folder.dist(3, &command).time_out(SOON).fails(2, "[130, 7, 99]");
        assert_eq!(folder.list("result"), [""; 0]);
    }
}

#[test]
fn a_rank_that_fails_unseen_by_the_others_still_ends_the_job() {
    let folder = Folder::new();
    let run = and_one_rank(folder.dist(1, "simulate"), &[], "simulate --overlap 2");
    let outcome = run.start().finish();
    assert_ne!(outcome.status, Some(0));
    assert_eq!(outcome.stderr.matches("error: --overlap").count(), 1, "{outcome:#?}");
}

#[test]
fn an_unwritable_folder_is_found_before_the_work() {
    let folder = Folder::new();
    folder.write("taken", "a file");
    for out in ["taken", "taken/result", "/proc/result"] {
        let days_of_work = format!("{LONG_FIT}00000 --out {out}");
        folder.dist(2, &days_of_work).time_out(SOON).fails(2, "--out");
    }
    assert_eq!(folder.read("taken"), "a file");
}

/// Runs with a private `disk/` of 64 KiB, of which `used` KiB are taken, and lists it in `left`.
fn on_small_disk(folder: &Folder, used: usize, run: Run) -> Run {
    let script = format!(
        "mkdir -p disk && mount -t tmpfs -o size=64k tmpfs disk && \
         head -c {used}k /dev/zero >disk/ballast && \"$@\"; \
         status=$?; find disk -type f ! -name ballast >left; exit $status"
    );
    let root = folder.path("").metadata().unwrap().uid() == 0;
    run.under(&["unshare", if root { "-m" } else { "-rm" }, "sh", "-c", &script, "sh"])
}

#[test]
fn a_full_disk_ends_the_job_and_leaves_nothing() {
    let folder = Folder::new();
    folder.tpca("generate x.npy --n 131").ok();
    for (used, command, cause) in [
        (64, format!("{LONG_FIT}00000 --out disk/result"), "No space left"),
        (56, "fit x.npy --out disk/result".to_owned(), "No space left"),
        (0, "fit x.npy --memory-limit 2M --scratch disk".to_owned(), "scratch"),
        (0, "generate disk/x.npy --n 100".to_owned(), "disk/x.npy"),
    ] {
        on_small_disk(&folder, used, folder.dist(2, &command)).time_out(SOON).fails(1, cause);
        assert_eq!(folder.read("left"), "", "{command}");
    }
}

#[test]
fn a_generate_that_is_cut_short_leaves_no_file_that_passes_as_whole() {
    let folder = Folder::new();
    for signal in [Signal::Term, Signal::Kill] {
        let mut running = folder.dist(2, "generate x.npy --n 400").time_out(SOON).start();
        running.wait_for_ranks(2);
        running.wait_until(|_| !folder.list_visible("").is_empty());
        running.signal_one_rank(signal);
        assert_ne!(running.finish().status, Some(0));
        let left = folder.list_visible("");
        assert_eq!(left, if signal == Signal::Kill { &["x.npy.partial"][..] } else { &[] });
        for name in left {
            folder.tpca(&format!("fit {name}")).fails(2, &name);
        }
    }
}

#[test]
fn a_closed_pipe_is_no_failure_but_a_full_stdout_is() {
    let folder = Folder::new();
    let simulate = || folder.tpca("simulate --n 20 --out result");
    let closed = "set -o pipefail; { sleep 0.2; \"$@\"; } | true";
    assert_eq!(simulate().under(&["bash", "-c", closed, "bash"]).ok().stderr, "");
    assert!(folder.path("result/result.json").exists());
    simulate().under(&["sh", "-c", "\"$@\" >/dev/full", "sh"]).fails(1, "stdout");
}

/// MPICH and Open MPI each start lone copies of a program that was built with the other.
#[test]
#[ignore = "needs the launcher of another MPI in TPCA_OTHER_MPIRUN: run tools/test mpich"]
fn the_launcher_of_another_mpi_is_refused() {
    let folder = Folder::new();
    let launcher = folder.command(std::env::var("TPCA_OTHER_MPIRUN").unwrap());
    let run = launcher.args(["-n", "4"]).args([binary("tpca-dist")]).args(["simulate"]);
    let outcome = run.time_out(SOON).fails_on_each_copy(2, "does not belong to the MPI");
    assert!(!outcome.stdout.contains("Model"), "{outcome:#?}");
}
