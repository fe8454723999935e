//! Under any launcher or scheduler, a run takes its own share, and status 0 means that it was done.

#![cfg(target_os = "linux")]

use std::{fs, os::unix::fs::PermissionsExt};

use end_to_end::{Folder, Run, Signal, binary};

/// Two ranks of the user's own job, of which the second calls `program`.
fn from_second_rank(folder: &Folder, program: &str, arguments: &str) -> Run {
    let script = r#"[ "${OMPI_COMM_WORLD_RANK:-$PMI_RANK}" = 0 ] || "$@"; exit $?"#;
    let job = folder.launch(2, "sh").args(["-c", script, "sh"]);
    job.args([binary(program)]).args(arguments.split_whitespace())
}

fn with_variables(run: Run, variables: &str) -> Run {
    let pairs = variables.split(' ').filter_map(|pair| pair.split_once('='));
    pairs.fold(run, |run, (name, value)| run.env(name, value))
}

#[test]
fn a_call_from_any_rank_does_the_work_or_says_why_not() {
    let folder = Folder::new();
    let generate = || from_second_rank(&folder, "tpca", "generate x.npy --n 5");
    generate().fails(2, "TPCA_INDEPENDENT");
    assert!(folder.list("").is_empty());
    let independent = folder.launch(2, "env").args(["TPCA_INDEPENDENT=1"]).args([binary("tpca")]);
    assert_eq!(independent.args(["simulate", "--n", "8"]).ok().stdout.matches("Model").count(), 2);
}

#[test]
fn help_and_the_version_always_work() {
    let folder = Folder::new();
    for program in ["tpca", "tpca-dist"] {
        let version = format!("{program} {}\n", env!("CARGO_PKG_VERSION"));
        assert_eq!(from_second_rank(&folder, program, "--version").ok().stdout, version);
        assert!(from_second_rank(&folder, program, "fit --help").ok().stdout.contains("--rank"));
        assert_eq!(folder.launch(3, binary(program)).args(["--version"]).ok().stdout, version);
    }
}

#[test]
fn lone_copies_are_refused_under_pals_and_from_an_interactive_shell() {
    let folder = Folder::new();
    let simulate = |variables| with_variables(folder.tpca("simulate --n 8"), variables);
    simulate("PALS_RANKID=0 PMI_RANK=0 PMI_SIZE=64").fails(2, "64 copies");
    let shell = "SLURM_STEP_NUM_TASKS=64 SLURM_PROCID=0 SLURM_PTY_PORT=4000";
    simulate(shell).ok();
    let as_a_task = ["sh", "-c", "SLURM_TASK_PID=$$ exec \"$@\"", "sh"];
    simulate(shell).under(&as_a_task).fails(2, "64 copies");
}

#[test]
fn a_job_takes_only_the_cpus_that_it_was_given() {
    let folder = Folder::new();
    for variables in ["SLURM_CPUS_ON_NODE=1", "SLURM_CPUS_PER_TASK=1", "NCPUS=1"] {
        let result = with_variables(folder.tpca("simulate --n 8"), variables).json();
        assert_eq!(result["resources"]["threads"], 1, "{variables}");
    }
}

#[test]
fn independent_copies_share_out_the_memory_of_their_job() {
    let folder = Folder::new();
    let copies = folder.launch(4, "env").args(["TPCA_INDEPENDENT=1", "SLURM_MEM_PER_NODE=400"]);
    let printed =
        copies.args([binary("tpca")]).args(["generate", "x.npy", "--dry-run", "--json"]).ok();
    assert_eq!(printed.stdout.lines().count(), 4);
    for line in printed.stdout.lines() {
        let result: end_to_end::Value = serde_json::from_str(line).unwrap();
        // Four on one host, or two on each of two.
        let limit = result["resources"]["memory_limit"].as_u64().unwrap();
        assert!([90 << 20, 180 << 20].contains(&limit), "{limit}");
    }
}

#[test]
fn a_tensor_is_streamed_to_stay_within_ulimit() {
    let folder = Folder::new();
    for limit in ["-v 400000", "-d 400000"] {
        // It takes 500 MB.
        let run = folder.tpca("simulate --n 500 --beta 100 --paper --tol 0 --max-iter 1");
        let result =
            run.under(&["sh", "-c", &format!("ulimit {limit} && exec \"$@\""), "sh"]).json();
        assert_ne!(result["storage"]["streamed_rows"], 0);
    }
}

/// Intel MPI's `mpirun` is a shell script around `mpiexec.hydra`, as this one is.
#[test]
fn the_requeueing_script_warns_the_ranks_behind_an_mpirun_that_is_a_script() {
    let folder = Folder::new();
    let launcher = std::env::var("TPCA_MPIRUN").unwrap_or("mpirun".to_owned());
    let path = std::env::var("PATH").unwrap();
    for (name, body) in [
        ("mpirun", "mpiexec.hydra \"$@\"; exit $?".to_owned()),
        (
            "mpiexec.hydra",
            format!("PATH='{path}' exec {launcher} \"$1\" \"$2\" \"$PWD/$3\" \"${{@:4}}\""),
        ),
        ("scontrol", "echo \"$@\" >asked".to_owned()),
    ] {
        folder.write(name, format!("#!/bin/bash\n{body}\n"));
        fs::set_permissions(folder.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    std::os::unix::fs::symlink(binary("tpca-dist"), folder.path("tpca-dist")).unwrap();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../cluster/requeue.sbatch");
    let job = folder.command("bash").args([script, "study", "--trials", "1e9", "--out", "r"]);
    let job = job.env("PATH", format!("{}:{path}", folder.path("").display()));
    let mut job = with_variables(job, "SLURM_NTASKS=2 SLURM_JOB_ID=7").start();
    job.wait_until(|_| folder.path("r/checkpoint").exists());
    job.signal(Signal::User1);
    let outcome = job.finish();
    assert_eq!(outcome.status, Some(0), "{outcome:#?}");
    assert_eq!(folder.read("asked"), "requeue 7\n");
}
