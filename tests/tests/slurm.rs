//! The job scripts of cluster/, under a real `sbatch`.

use std::{env, os::unix::fs::symlink};

use end_to_end::{Folder, Run, binary};

/// Some ten seconds of trials on two ranks.
const STUDY: &str = "study --n 600,1e9 --beta 1 --beta-exponent 0.5 --trials 1e6";

/// Submits a script, with `options` that shrink it to the test cluster. It logs to `log`.
fn sbatch(folder: &Folder, options: &str, script: &str, arguments: &str) -> Run {
    symlink(binary("tpca-dist"), folder.path("tpca-dist")).unwrap();
    let path = format!("{}:{}", folder.path("").display(), env::var("PATH").unwrap());
    (folder.command("sbatch").env("PATH", path))
        .args(["--parsable", "--output=log"])
        .args(options.split_whitespace())
        .args([format!("{}/../cluster/{script}", env!("CARGO_MANIFEST_DIR"))])
        .args(arguments.split_whitespace())
}

#[test]
#[ignore = "needs Slurm: run tools/test slurm"]
fn a_large_tensor_is_streamed_to_fit_the_memory_of_its_job() {
    let folder = Folder::new();
    let command = "simulate --n 400 --beta 60 --paper --out result";
    sbatch(&folder, "--wait --ntasks=2 --mem-per-cpu=150M", "large-tensor.sbatch", command).ok();
    let result = folder.read_json("result/result.json");
    assert_eq!(result["resources"]["ranks"], 2);
    assert!(result["resources"]["memory_limit"].as_u64().unwrap() < 150 << 20);
    assert_ne!(result["storage"]["streamed_rows"], 0);
    assert!(result["components"][0]["truth"]["overlap"].as_f64().unwrap() > 0.99);
}

#[test]
#[ignore = "needs Slurm: run tools/test slurm"]
fn ranks_get_the_threads_of_their_tasks() {
    let folder = Folder::new();
    let options = "--wait --nodes=1 --cpus-per-task=2";
    sbatch(&folder, options, "threads.sbatch", "simulate --out result").ok();
    let result = folder.read_json("result/result.json");
    assert_eq!([&result["resources"]["ranks"], &result["resources"]["threads"]], [2, 2]);
    assert!(result["components"][0]["truth"]["overlap"].as_f64().unwrap() > 0.9);
}

#[test]
#[ignore = "needs Slurm: run tools/test slurm"]
fn a_study_that_is_warned_requeues_itself_and_gives_the_same_table() {
    let folder = Folder::new();
    let submitted =
        sbatch(&folder, "--ntasks=2", "requeue.sbatch", &format!("{STUDY} --out warned"));
    let job = submitted.ok().stdout.trim().to_owned();
    let script = format!(
        "until grep -qs % log; do sleep 0.1; done
         scancel --batch --signal=USR1 {job}
         until scontrol show job {job} | grep -E 'JobState=(COMPLETED|FAILED)'; do sleep 1; done
         scontrol show job {job}"
    );
    let record = folder.command("sh").args(["-c", &script]).ok().stdout;
    let log = folder.read("log");
    assert!(record.contains("COMPLETED") && record.contains("Restarts=1"), "{record}\n{log}");
    assert!(log.contains("stopped at a checkpoint"), "{log}");

    folder.tpca(&format!("{STUDY} --out alone")).ok();
    assert_eq!(folder.read("warned/summary.csv"), folder.read("alone/summary.csv"));
}

#[test]
#[ignore = "needs Slurm: run tools/test slurm"]
fn only_several_copies_of_the_plain_binary_are_refused_in_a_job() {
    let folder = Folder::new();
    let tpca = |step: &[&str]| {
        let job = folder.command("salloc").args(["--quiet", "--ntasks=2", "--mem=1G"]);
        job.args(step).args([binary("tpca")]).args(["simulate"])
    };
    tpca(&[]).ok();
    tpca(&["srun", "--ntasks=1"]).ok();
    tpca(&["srun"]).fails_on_each_copy(2, "srun started 2 copies");
}

#[test]
#[ignore = "needs Slurm: run tools/test slurm"]
fn an_interactive_shell_runs_one_copy_and_refuses_several() {
    let folder = Folder::new();
    symlink(binary("tpca"), folder.path("tpca")).unwrap();
    folder.write(
        "typed",
        "[ $SLURM_PROCID = 0 ] || exit 0
         ./tpca simulate --json >one.json
         srun --overlap ./tpca simulate >several 2>&1; echo $? >status",
    );
    // `script` gives srun the terminal that it needs.
    let shell = "srun --ntasks=2 --mem=1G --pty sh typed";
    folder.command("script").args(["--quiet", "--command", shell, "/dev/null"]).ok();
    assert_eq!(folder.read_json("one.json")["command"], "simulate");
    let several = folder.read("several");
    assert_eq!(folder.read("status"), "2\n", "{several}");
    assert!(several.contains("srun started 2 copies") && !several.contains("Model"), "{several}");
}

#[test]
#[ignore = "needs Slurm: run tools/test slurm"]
fn a_job_of_one_cpu_takes_one_thread_where_nothing_binds_it() {
    let folder = Folder::new();
    let job = format!("--wrap={} simulate --out r", binary("tpca").display());
    folder.command("sbatch").args(["--wait", "--ntasks=1", "--mem=1G", &job]).ok();
    assert_eq!(folder.read_json("r/result.json")["resources"]["threads"], 1);
}
