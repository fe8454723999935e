//! No run costs the user a file, or another run its work.

#![cfg(target_os = "linux")]

use std::{fs, os::unix::fs::symlink};

use end_to_end::{Folder, Run, Signal};

/// Days of work for each command that keeps a checkpoint.
const ENDLESS: [&str; 2] = [
    "simulate --n 30 --init random --starts 1 --tol 0 --max-iter 100000000000 --threads 1",
    "study --n 1e6 --trials 1e12 --keep-trials --threads 1",
];

/// Runs with one kind of system call answered as `fault` says, in the words of strace.
fn with_fault(run: Run, only_on: &[&str], fault: &str) -> Run {
    let inject = format!("--inject={fault}");
    let trace = format!("--trace={}", fault.split(':').next().unwrap());
    run.under(&[&["strace", "-f", "-qq", "-o", "/dev/null", &trace, &inject], only_on].concat())
}

#[test]
fn every_command_refuses_to_replace_a_file_of_the_user_s() {
    let folder = Folder::new();
    folder.tpca("generate x.npy --n 8 --beta 20").ok();
    for command in [
        "fit x.npy --trace",
        "simulate --n 8",
        "eig x.npy --trace",
        "generate y.npy --n 8",
        "study --n 10 --trials 5 --keep-trials --trace --overwrite",
        "threshold --n 100 --trials 16 --resume",
        "reproduce --trials 2",
    ] {
        let command = format!("{command} --out r");
        folder.tpca(&command).ok();
        let mut names = folder.list("r");
        names.retain(|name| !name.starts_with("checkpoint"));
        fs::remove_dir_all(folder.path("r")).unwrap();
        fs::create_dir(folder.path("r")).unwrap();
        names.iter().for_each(|name| folder.write(&format!("r/{name}"), "mine"));

        let refusal = folder.dist(2, &command).fails(2, "not one of ours");
        assert_eq!((folder.list("r"), refusal.stdout), (names.clone(), String::new()));
        for name in names {
            assert!(refusal.stderr.contains(&name), "{name}: {}", refusal.stderr);
            assert_eq!(folder.read(&format!("r/{name}")), "mine");
        }
        fs::remove_dir_all(folder.path("r")).unwrap();
    }
}

#[test]
fn a_command_without_checkpoints_spares_that_of_a_fit() {
    let folder = Folder::new();
    folder.write("edges.txt", "a b c\nb c d\n");
    folder.write("runs.checkpoint", "a day's work");
    folder.tpca("groups edges.txt --out . --resume").fails(2, "an unfinished fit");
    assert_eq!(folder.read("runs.checkpoint"), "a day's work");
}

#[test]
fn only_the_files_that_a_result_lists_are_replaced() {
    let folder = Folder::new();
    folder.write("trace.csv", "mine");
    folder.write("checkpoint", "another program's");
    folder.tpca("simulate --n 8 --out .").ok();
    folder.tpca("simulate --n 9 --out .").ok();
    folder.tpca("simulate --n 8 --out . --trace").fails(2, "trace.csv");
    folder.tpca("study --trials 5 --out . --overwrite").fails(2, "holds checkpoint");
    assert_eq!(folder.read_json("result.json")["n"], 9);
    assert_eq!(folder.read("trace.csv") + &folder.read("checkpoint"), "mineanother program's");
}

#[test]
fn no_input_is_replaced_even_if_a_result_lists_it() {
    let folder = Folder::new();
    folder.tpca("generate x.npy --n 8 --beta 20 --truth v.npy").ok();
    folder.tpca("fit x.npy --out r").ok();
    folder.write("r/functionals.csv", "1,0,0,0,0,0,0,-1\n");
    symlink("r/vectors.npy", folder.path("link.npy")).unwrap();
    let read_all = || {
        ["r/vectors.npy", "r/functionals.csv", "v.npy"]
            .map(|name| fs::read(folder.path(name)).unwrap())
    };
    let before = read_all();
    for command in [
        "fit x.npy --functionals r/functionals.csv --out r",
        "eig x.npy --init r/functionals.csv --out r",
        "fit x.npy --init link.npy --out r/../r",
        "simulate --signal r/vectors.npy --out r",
        "threshold --signal link.npy --out r --overwrite",
        "generate y.npy --signal v.npy --truth ./v.npy",
        "generate v.npy --signal v.npy",
    ] {
        folder.tpca(command).fails(2, "this command reads");
        assert!(read_all() == before, "{command}");
    }
    folder.tpca("generate y.npy --n 8 --truth g/result.json --out g").fails(2, "result.json");
}

#[test]
fn a_second_run_is_refused_and_a_killed_one_blocks_nothing() {
    for endless in ENDLESS {
        let folder = Folder::new();
        let command = format!("{endless} --out r --resume");
        let mut first = folder.tpca(&command).start();
        first.wait_until(|_| !folder.list("r").is_empty());
        folder.dist(2, &command).time_out(30).fails(2, "in use by another run");
        folder.tpca("reproduce --out r --overwrite").fails(2, "in use by another run");
        first.signal(Signal::Kill);
        assert_eq!(first.finish().status, None);

        let mut next = folder.tpca(&command).start();
        next.wait_for_ranks(1);
        next.signal(Signal::Term);
        assert_eq!(next.finish().status, Some(75));
    }
}

#[test]
fn two_runs_cannot_generate_one_file() {
    let folder = Folder::new();
    let first = folder.tpca("generate x.npy --n 30 --truth v.npy");
    // It stands still just before it would give the tensor its name.
    let mut first = with_fault(first, &[], "fdatasync:signal=STOP").start();
    first.wait_until(|_| folder.path("x.npy.partial").exists());
    folder.tpca("generate x.npy --n 5").fails(2, "in use by another run");
    folder.tpca("generate y.npy --n 5 --truth v.npy").fails(2, "in use by another run");
    drop(first);
    folder.tpca("generate x.npy --n 5 --truth v.npy").ok();
    assert_eq!(folder.list(""), ["v.npy", "x.npy"]);
}

#[test]
fn a_run_that_is_killed_while_it_replaces_a_result_blocks_nothing() {
    let folder = Folder::new();
    folder.tpca("generate x.npy --n 8 --beta 20").ok();
    folder.tpca("eig x.npy --trace --out whole").ok();
    let eig = || folder.tpca("eig x.npy --trace --out r");
    for renaming in 1..=5 {
        folder.tpca("eig x.npy --out r").ok();
        let fault = format!("/^rename:signal=KILL:when={renaming}");
        assert_ne!(with_fault(eig(), &[], &fault).start().finish().status, Some(0));
        eig().ok();
        assert_eq!(folder.list("r"), folder.list("whole"));
    }
}

#[test]
fn a_file_system_without_locks_or_synced_folders_serves_all_the_same() {
    let folder = Folder::new();
    fs::create_dir(folder.path("r")).unwrap();
    let out = folder.path("r");
    for (only_on, fault) in [
        (&[][..], "flock:error=ENOSYS"),
        (&[][..], "flock:error=ENOLCK"),
        (&["-P", out.to_str().unwrap()][..], "fsync:error=EINVAL"),
    ] {
        for command in [
            "generate r/x.npy --n 8 --truth r/v.npy",
            "eig r/x.npy",
            "study --trials 5 --overwrite",
        ] {
            with_fault(folder.tpca(&format!("{command} --out r")), only_on, fault).ok();
            assert!(
                command.starts_with(folder.read_json("r/result.json")["command"].as_str().unwrap())
            );
        }
        fs::remove_dir_all(&out).and_then(|()| fs::create_dir(&out)).unwrap();
    }
}

#[test]
fn a_large_result_is_replaced_in_little_memory() {
    let folder = Folder::new();
    let runs = "[0],".repeat(4_000_000);
    let old = format!(r#"{{"schema":1,"command":"fit","runs":[{runs}0],"files":["old.csv"]}}"#);
    folder.write("result.json", old);
    folder.write("old.csv", "listed");
    folder.tpca("generate x.npy --n 8").ok();
    let limited = ["sh", "-c", "ulimit -d 200000 && exec \"$@\"", "sh"];
    folder.tpca("eig x.npy --threads 1 --out .").under(&limited).ok();
    assert!(!folder.path("old.csv").exists());
}

#[test]
fn a_warning_while_the_file_is_opened_stops_the_fit_with_75() {
    let folder = Folder::new();
    folder.write("x.tns", "1 1 1 5.0\n2 2 2 1.0\n1 2 3 0.5\n3 1 2 0.25\n");
    let file = folder.path("x.tns");
    for command in ["fit x.tns --out fit --resume", "eig x.tns --out eig --resume"] {
        let only_on = ["-P", file.to_str().unwrap()];
        let warned = with_fault(folder.tpca(command), &only_on, "read:signal=USR1:when=1");
        assert_eq!(warned.start().finish().status, Some(75), "{command}");
        folder.tpca(command).ok();
    }
}

#[test]
fn a_hang_up_saves_the_work_unless_it_is_to_be_ignored() {
    for endless in ENDLESS {
        let folder = Folder::new();
        let mut running = folder.tpca(&format!("{endless} --out r")).start();
        running.wait_until(|running| !running.stderr().is_empty());
        running.signal(Signal::Hangup);
        assert_eq!(running.finish().status, Some(75));
        assert!(folder.list("r")[0].ends_with("checkpoint"));
    }
    let folder = Folder::new();
    let run = with_fault(folder.tpca("simulate --n 8 --out r"), &[], "flock:signal=HUP");
    run.under(&["nohup"]).ok();
}
