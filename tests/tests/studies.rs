//! `study`, `threshold` and `reproduce`, as a user runs them.

use std::{collections::HashMap, fs};

use end_to_end::{Folder, Running, Signal, Value};

type Row = HashMap<String, String>;

fn number(row: &Row, column: &str) -> f64 {
    row[column].parse().expect(column)
}

fn trials_run(result: &Value) -> u64 {
    result["timings"]["trials_run"].as_u64().unwrap()
}

/// Waits until the checkpoint in `out` holds trials: it is then longer than when it was claimed.
fn wait_for_progress(folder: &Folder, running: &mut Running, out: &str) {
    let (path, mut first) = (folder.path(out).join("checkpoint"), None);
    running.wait_until(|_| {
        fs::metadata(&path).is_ok_and(|file| file.len() > *first.get_or_insert(file.len()))
    });
}

#[test]
fn the_summary_follows_from_the_trials_and_those_from_the_trace() {
    let folder = Folder::new();
    let study = "study --n 40 --k 4 --beta -9,7 --overlap -0.4 --trials 300 --keep-trials --trace";
    let result = folder.tpca(&format!("{study} --out s")).json();
    let [summary, trials, trace] =
        ["summary", "trials", "trace"].map(|name| folder.read_csv(&format!("s/{name}.csv")));
    let row = &summary[0];
    assert_eq!(result["cells"][0]["recovered"], number(row, "recovered"));
    assert!((number(row, "criterion") + 9.0 * 0.16).abs() < 1e-12);
    assert!(row["weight_theory"].is_empty() && summary[1]["criterion"].is_empty());

    let recovered = |t: &&Row| t["spike"] == "0" && number(t, "final_overlap").abs() >= 0.5;
    assert_eq!(trials.iter().filter(recovered).count() as f64 / 300.0, number(row, "recovered"));
    let judged = || trials.iter().filter(recovered).filter(|t| t["stop"] == "converged");
    let judged = || judged().filter(|t| number(t, "z_beta").is_finite());
    assert_eq!(judged().count() as f64, number(row, "intervals"));
    for target in ["beta", "functional", "beta_paper", "functional_paper"] {
        let covered = judged().filter(|t| number(t, &format!("z_{target}")).abs() <= 1.959964);
        let coverage = covered.count() as f64 / judged().count() as f64;
        assert_eq!(coverage, number(row, &format!("coverage_{target}")));
    }

    let runs: Vec<_> = trace.chunk_by(|a, b| a["run"] == b["run"]).collect();
    assert_eq!(runs.len(), 300);
    for (trial, steps) in trials.iter().zip(&runs) {
        let (first, last) = (&steps[0], &steps[steps.len() - 1]);
        assert!((number(first, "overlap_0") + 0.4).abs() < 1e-12);
        assert_eq!(
            (&last["step"], &last["eigenvalue"]),
            (&trial["iterations"], &trial["eigenvalue"])
        );
    }
    let signed: f64 = runs.iter().map(|steps| number(&steps[steps.len() - 1], "overlap_0")).sum();
    assert!((signed / 300.0 - number(row, "mean_signed_overlap")).abs() < 1e-12);
}

#[test]
fn a_limit_too_weak_for_an_interval_has_an_infinite_score() {
    let folder = Folder::new();
    folder.tpca("study --n 100 --beta 0.1 --max-iter 3 --trials 20 --keep-trials --out s").ok();
    let trials = folder.read_csv("s/trials.csv");
    assert!(trials.iter().any(|trial| number(trial, "z_beta") == f64::INFINITY));
}

#[test]
fn the_settings_hold_the_precision() {
    let folder = Folder::new();
    for command in ["study --trials 5", "threshold --n 100 --trials 16", "reproduce --dry-run"] {
        let result = folder.tpca(&format!("{command} --precision f32")).json();
        assert_eq!(result["settings"]["precision"], "f32", "{command}");
    }
}

#[test]
fn the_dense_engine_is_chosen_and_named_where_only_it_is_valid() {
    let folder = Folder::new();
    let flags =
        ["--init unfolding", "--init trace --symmetrize", "--method fit", "--noise-law t:5"];
    for flag in flags {
        let study = format!("study --n 12 --beta 20 --trials 20 {flag}");
        assert!(folder.tpca(&study).ok().stdout.contains("Engine: dense"));
        folder.tpca(&format!("{study} --engine tensor-free")).fails(2, "--engine");
    }
}

#[test]
fn starts_are_given_as_they_are_for_a_fit() {
    let folder = Folder::new();
    let study = |flags: &str| folder.tpca(&format!("study --beta 20 --trials 20 {flags}"));
    folder.write("u.txt", "1 2 3 5\n2 -1 0 4\n");
    study("--init unfoldng --starts 4").fails(2, "no such file; give unfolding, random");
    study("--init u.txt --starts 3").fails(2, "holds 2 starts");
    let cells = |flags| study(flags).json()["cells"].take();
    assert_eq!(cells("--init u.txt --starts 2"), cells("--init u.txt"));
    assert_eq!(cells("--overlap-exponent -0.25"), cells("--overlap 1 --overlap-exponent -0.25"));
}

#[test]
fn dense_ranks_form_groups_and_change_no_bit() {
    let folder = Folder::new();
    let study =
        "study --engine dense --n 20,60 --sweep 0.3,1 --max-iter 12 --trials 5 --keep-trials";
    folder.tpca(&format!("{study} --out alone")).ok();
    // Half of the limit is kept free, so two ranks hold the 0.9 MB of n = 60.
    let result = folder.dist(5, &format!("{study} --memory-limit 1M --out groups")).json();
    assert_eq!(result["timings"]["groups"], 2);
    folder.tpca(&format!("{study} --memory-limit 1M --out streamed")).ok();
    for (out, name) in [("groups", "summary"), ("groups", "trials"), ("streamed", "trials")] {
        assert_eq!(
            folder.read(&format!("{out}/{name}.csv")),
            folder.read(&format!("alone/{name}.csv"))
        );
    }
}

#[test]
fn a_killed_study_resumes_on_other_ranks_to_the_same_tables() {
    let folder = Folder::new();
    let study =
        "study --n 1e4,1e9 --sweep 0.2:0.5:0.1 --trials 1000 --keep-trials --checkpoint-every 0";
    folder.tpca(&format!("{study} --out alone")).ok();
    let mut running = folder.tpca(&format!("{study} --threads 1 --out killed")).start();
    wait_for_progress(&folder, &mut running, "killed");
    running.signal(Signal::Kill);
    running.finish();
    folder.tpca(&format!("{study} --out killed")).fails(2, "--resume");
    let result = folder.dist(3, &format!("{study} --out killed --resume")).json();
    assert!((1..8000).contains(&trials_run(&result)));
    for name in ["summary.csv", "trials.csv"] {
        assert!(folder.read(&format!("killed/{name}")) == folder.read(&format!("alone/{name}")));
    }
}

#[test]
fn a_search_stops_on_each_signal_and_ends_as_if_left_alone() {
    let folder = Folder::new();
    let search = "threshold --n 1e3,1e6,1e9 --trials 4000 --checkpoint-every 0";
    let alone = folder.tpca(&format!("{search} --out alone")).json();
    let exponent = &alone["exponents"][0];
    assert_eq!(exponent["theory"], 0.5);
    assert!((exponent["exponent"]["estimate"].as_f64().unwrap() - 0.5).abs() < 0.005);

    let resume = format!("{search} --out stopped --resume --threads 1");
    for signal in [Signal::Term, Signal::Interrupt, Signal::User1] {
        let on_ranks = signal == Signal::User1;
        let mut running =
            if on_ranks { folder.dist(2, &resume) } else { folder.tpca(&resume) }.start();
        wait_for_progress(&folder, &mut running, "stopped");
        if on_ranks {
            running.signal_one_rank(signal)
        } else {
            running.signal(signal)
        }
        let outcome = running.finish();
        assert_eq!(outcome.status, Some(75), "{}", outcome.stderr);
        assert_eq!(folder.list("stopped"), ["checkpoint"]);
    }
    assert!(trials_run(&folder.tpca(&resume).json()) < trials_run(&alone));
    assert_eq!(folder.read("stopped/threshold.csv"), folder.read("alone/threshold.csv"));
}

#[test]
fn a_study_with_no_folder_makes_one_when_it_is_stopped() {
    let folder = Folder::new();
    let study = "study --trials 1e12";
    let mut running = folder.tpca(study).start();
    running.wait_until(|running| running.stderr().contains("Trials"));
    running.signal(Signal::Term);
    let (outcome, made) = (running.finish(), folder.list("."));
    assert!(outcome.stderr.contains(&format!("--out {} --resume", made[0])), "{}", outcome.stderr);
    assert_eq!(folder.list(&made[0]), ["checkpoint"]);
}

#[test]
fn a_study_in_a_read_only_folder_is_saved_in_scratch() {
    let folder = Folder::new();
    let study = folder.tpca("study --trials 1e12 --scratch").args([folder.path("")]);
    // Not even root can make a file there.
    let mut running = study.under(&["sh", "-c", "cd /proc && exec \"$@\"", "sh"]).start();
    running.wait_until(|running| running.stderr().contains("Trials"));
    running.signal(Signal::Term);
    let outcome = running.finish();
    assert_eq!(outcome.status, Some(75), "{}", outcome.stderr);
    assert_eq!(folder.list(&folder.list(".")[0]), ["checkpoint"]);
}

#[test]
fn results_are_extended_or_replaced_only_on_request() {
    let folder = Folder::new();
    let study = |flags: &str| folder.tpca(&format!("study --n 100 {flags}"));
    study("--trials 50 --keep-trials --out s").ok();
    let before = folder.read("s/summary.csv");
    assert_eq!(trials_run(&study("--trials 50 --keep-trials --out s").json()), 0);
    folder.dist(2, "generate x.npy --n 5 --out s").fails(2, "holds a study");
    study("--trials 50 --keep-trials --seed 2 --out s").fails(2, "--overwrite");
    study("--trials 50 --keep-trials --seed 2 --out s --resume").fails(2, "seed = 1, not 2");
    study("--trials 20 --keep-trials --out s --resume").fails(2, "--trials");
    folder.tpca("threshold --out s --resume").fails(2, "of the kind \"study\"");
    assert_eq!(folder.read("s/summary.csv"), before);

    assert_eq!(trials_run(&study("--trials 80 --keep-trials --out s --resume").json()), 30);
    study("--trials 80 --keep-trials --out fresh").ok();
    assert_eq!(folder.read("s/trials.csv"), folder.read("fresh/trials.csv"));

    folder.write("s/checkpoint", "tpca checkpoint\nbut cut short");
    folder.dist(2, "study --out s --resume").fails(2, "damaged");
    folder.write("s/notes.txt", "mine");
    study("--out s --overwrite").ok();
    let names = folder.list("s");
    assert!(
        names.contains(&"notes.txt".into()) && !names.iter().any(|name| name.contains("trials"))
    );
}

#[test]
fn a_refused_study_leaves_the_folder_as_it_was() {
    let folder = Folder::new();
    let study = |flags: &str| folder.tpca(&format!("study --n 20 --out s --resume {flags}"));
    study("--trials 20").ok();
    study("--trials 20 --engine dense").fails(2, "--engine");
    assert_eq!(trials_run(&study("--trials 20").json()), 0);

    fs::create_dir(folder.path("u")).unwrap();
    folder.write("u/checkpoint.trials", "mine");
    folder.tpca("study --n 20 --out u --trials 20").fails(2, "not one of ours");
}

#[test]
fn a_job_script_that_always_resumes_can_overwrite() {
    let folder = Folder::new();
    let study = |flags: &str| {
        folder.tpca(&format!("study --n 100 --trials 50 --keep-trials --out s --resume {flags}"))
    };
    study("").ok();
    fs::remove_file(folder.path("s/checkpoint")).unwrap();
    study("").fails(2, "--overwrite");
    assert_eq!(trials_run(&study("--overwrite").json()), 50);
    assert_eq!(trials_run(&study("--overwrite").json()), 0);
    // A checkpoint that cannot be resumed is still work.
    study("--overwrite --seed 2").fails(2, "seed");
    folder
        .tpca("study --n 100 --trials 9 --keep-trials --out s --resume --overwrite")
        .fails(2, "at least");
    assert_eq!(trials_run(&study("").json()), 0);
}

#[test]
fn what_cannot_be_run_is_refused_by_the_name_of_its_flag() {
    let folder = Folder::new();
    for (arguments, flag) in [
        ("study --n 1", "--n"),
        ("study --n 1e13", "--n"),
        ("study --n 100,100", "--n"),
        ("study --n 2 --beta 1,2,3", "--n"),
        ("study --n 1e9 --engine dense", "--n"),
        ("study --n 1e5 --engine dense --memory-limit 1G", "--n"),
        ("study --k 17", "--k"),
        ("study --k 9 --n 3 --engine dense", "--k"),
        ("study --beta nan", "--beta"),
        ("study --beta-exponent 400", "--beta"),
        ("study --overlap 0.5 --overlap-exponent 1", "--overlap"),
        ("study --overlap 0.5 --init unfolding", "--overlap"),
        ("study --functional-overlap 0.8,0.8 --beta 1,2", "--functional-overlap"),
        ("study --max-iter 1e6", "--max-iter"),
        ("study --max-iter 5000 --n 1e6 --memory-limit 100M", "--max-iter"),
        ("study --n 2:1000:1 --sweep 1:1000:1", "--sweep"),
        ("study --sweep 1:0:1", "--sweep"),
        ("study --tol -1", "--tol"),
        ("study --level 95", "--level"),
        ("study --trials 0", "--trials"),
        ("study --trace", "--out"),
        ("threshold --beta 0", "--beta"),
        ("threshold --target 1", "--target"),
        ("threshold --n 20 --method power,fit --contrast 0,1", "--contrast"),
        ("study --contrast 0,1", "--contrast"),
        ("study --n 20 --method fit --contrast 0,20", "--contrast"),
        ("study --n 1e9 --method fit", "--n"),
        ("study --n 20 --method fit --trace --out s", "--trace"),
        ("study --method power,power", "--method"),
        ("study --init random,nonsense", "--init"),
        ("study --noise iid,symmetric --symmetrize", "--symmetrize"),
        ("study --noise symmetric --k 6 --n 1e6", "--max-iter"),
        ("study --noise symmetric --n 1e4 --max-iter 5000", "--max-iter"),
        ("study --noise-law t:2", "--noise-law"),
        ("study --signal-law sparse:0", "--signal-law"),
        ("study --spike-overlap 0.5", "--spike-overlap"),
        ("study --beta 1,2,3 --spike-overlap -0.5", "--spike-overlap"),
        ("simulate --beta 1,2 --spike-overlap 1", "--spike-overlap"),
    ] {
        let refusal = folder.tpca(arguments).fails(2, flag).stderr;
        assert!(!refusal.contains('`'), "a library's name is left in {refusal}");
    }
    assert!(folder.list(".").is_empty());
}

#[test]
fn a_dry_run_plans_groups_and_writes_nothing() {
    let folder = Folder::new();
    let plan = |command: &str| folder.tpca(&format!("{command} --dry-run")).json()["plan"].take();
    // A folded tensor of n = 2000 has 32 GB.
    let dense = plan("study --engine dense --n 2000 --ranks 64 --memory-limit 8G --out d");
    assert_eq!(dense["ranks_needed"], 5);
    assert!((6.4e9..8e9).contains(&dense["bytes_per_rank"].as_f64().unwrap()));
    let seconds = |command| plan(command)["seconds"].as_f64().unwrap();
    assert!(seconds("threshold --max-iter 1000") > 100.0 * seconds("threshold"));
    assert!(seconds("reproduce --engine dense") > 1000.0 * seconds("reproduce"));
    assert!(folder.list(".").is_empty());
}

/// At large n the overlap follows c ↦ β c² / √(1 + β² c⁴), so the threshold is the β that makes c a
/// fixed point: β c = 1 / √(1 - c²).
#[test]
fn the_threshold_from_a_set_overlap_is_where_the_criterion_says() {
    let result = Folder::new().tpca("threshold --n 1e12 --overlap 0.01,0.3 --trials 200").json();
    for (row, c) in result["thresholds"].as_array().unwrap().iter().zip([0.01f64, 0.3]) {
        let criterion = row["criterion"].as_f64().unwrap();
        assert!((criterion * (1.0 - c * c).sqrt() - 1.0).abs() < 1e-3, "{row}");
    }
}

#[test]
fn reproduce_writes_every_figure_its_data_and_one_page() {
    let folder = Folder::new();
    folder.dist(2, "reproduce --trials 20").ok();
    for figure in (1..=9).map(|number| format!("reproduction/figure{number}")) {
        assert!(fs::read(folder.path(&format!("{figure}.png"))).unwrap().starts_with(b"\x89PNG"));
        assert!(!folder.read(&format!("{figure}.svg")).contains("NaN"));
        assert!(folder.read_csv(&format!("{figure}.csv")).len() >= 16);
    }
    let clusters = folder.read_csv("reproduction/figure5.csv");
    let truth = |row: &Row| if row["spike"] == "0" { 0.0 } else { 0.039 };
    assert!(clusters.iter().all(|row| (number(row, "functional") - truth(row)).abs() < 0.01));
    assert_eq!(folder.read_csv("reproduction/table1.csv").len(), 36);
    let page = folder.read("reproduction/index.html");
    assert_eq!(page.matches("<h2>").count(), 10);
    assert!(page.contains("of 30 entries agree") && !page.contains("NaN"));
    assert!(page.contains("0.405") && !page.contains("src=") && !page.contains("href="));
}

#[test]
fn damaged_kept_trials_are_refused_before_any_work() {
    let folder = Folder::new();
    let study = |trials| format!("study --n 100 --keep-trials --out s --resume --trials {trials}");
    folder.tpca(&study("10")).ok();
    let mut bytes = fs::read(folder.path("s/checkpoint.trials")).unwrap();
    bytes[100] ^= 1;
    folder.write("s/checkpoint.trials", bytes);
    folder.dist(2, &study("1e12")).fails(2, "damaged");
}
