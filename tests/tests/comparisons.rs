//! Studies that compare starts, methods and noises, and the laws of other models.

use end_to_end::{Folder, Value, numbers};

fn column(rows: &Value, name: &str) -> Vec<Value> {
    rows.as_array().unwrap().iter().map(|row| row[name].clone()).collect()
}

#[test]
fn symmetric_noise_is_tensor_free_unless_whole_tensors_cost_less() {
    let folder = Folder::new();
    let study = |flags: &str| folder.tpca(&format!("study --beta 1e7 --trials 2 {flags}")).json();
    assert_eq!(study("--n 1e12 --noise symmetric --shift auto")["engine"], "tensor-free");
    assert_eq!(study("--n 600 --symmetrize")["engine"], "tensor-free");
    let mixed = study("--n 30 --noise symmetric --starts 1,200");
    assert_eq!(column(&mixed["cells"], "engine"), ["tensor-free", "dense"]);
    assert!(mixed["engine"].is_null());
}

#[test]
fn a_finished_study_is_extended_by_cells_and_loses_none() {
    let folder = Folder::new();
    let study = |flags: &str| folder.tpca(&format!("study --trials 40 --keep-trials {flags}"));
    study("--n 100 --out s").ok();
    let wider = "--n 50,100 --init trace,random --method power,amp --max-iter 100,7";
    study(&format!("{wider} --out s")).fails(2, "--resume");
    let extended = study(&format!("{wider} --out s --resume")).json();
    assert_eq!(extended["timings"]["trials_run"], 15 * 40);
    folder.dist(3, &format!("study --trials 40 --keep-trials {wider} --out fresh")).ok();
    for name in ["summary.csv", "trials.csv"] {
        assert!(folder.read(&format!("s/{name}")) == folder.read(&format!("fresh/{name}")));
    }
    study("--n 100 --out s --resume").fails(2, "n = [50,100], not [100]");
    study(&format!("{wider} --engine dense --out s --resume")).fails(2, "--engine");
    let header = folder.read("s/summary.csv");
    assert!(header.contains(",converged,init,method,noise,starts,intervals,rank_found,"));
}

#[test]
fn each_variant_has_a_curve_and_an_exponent_of_its_own() {
    let folder = Folder::new();
    let search = "threshold --n 1e4,1e8 --max-iter 15 --trials 200 --out t";
    folder.tpca(search).ok();
    let result = folder.tpca(&format!("{search} --init random,trace --resume")).json();
    assert_eq!(column(&result["exponents"], "init"), ["random", "trace"]);
    assert_eq!(column(&result["exponents"], "theory"), [0.5, 0.25]);
    let figure = folder.read("t/threshold.svg");
    assert!(figure.contains("random start: slope") && figure.contains("trace start: slope"));
    folder.tpca("threshold --n 1e4 --max-iter 4:12:1 --trials 100 --out b").ok();
    assert!(folder.read("b/threshold.svg").contains("budget of steps"));
}

#[test]
fn fits_are_studied_alike_on_any_ranks() {
    let folder = Folder::new();
    let study = "study --method power,fit --n 12 --beta 9,7 --noise-law t:5 --spike-overlap 0.3 \
                 --contrast 0,1 --trials 12 --keep-trials";
    folder.tpca(&format!("{study} --out alone")).ok();
    folder.dist(3, &format!("{study} --out ranks")).ok();
    assert_eq!(folder.read("alone/trials.csv"), folder.read("ranks/trials.csv"));
    let rows = folder.read_csv("alone/summary.csv");
    assert!(rows[0]["rank_found"].is_empty() && rows[0]["rejected"].is_empty());
    assert_eq!([&rows[2]["init"], &rows[2]["starts"]], ["unfolding", "8"]);
    assert!(rows[2]["rank_found"].parse::<f64>().unwrap() > 1.5);
}

#[test]
fn coverage_is_shown_with_its_count_and_only_from_enough_intervals() {
    let folder = Folder::new();
    let few = folder.tpca("study --beta 100 --trials 3").ok().stdout;
    assert!(few.contains("intervals") && few.contains("3     - (-)"), "{few}");
    // Tiny tensors have weak limits near the spike, which give no interval.
    let weak = "study --n 4 --beta 0.6 --noise symmetric --shift auto --trials 300";
    let cell = folder.tpca(weak).json()["cells"][0].take();
    let [intervals, without, recovered] =
        ["intervals", "without_interval", "recovered"].map(|name| cell[name].as_f64().unwrap());
    assert!(without > 50.0 && intervals + without <= (300.0 * recovered).round(), "{cell}");
}

#[test]
fn a_shift_that_does_nothing_says_so() {
    let folder = Folder::new();
    let note =
        |flags: &str| folder.tpca(&format!("study --shift auto --trials 2 {flags}")).ok().stderr;
    assert!(note("").contains("does nothing") && !note("--symmetrize").contains("does nothing"));
}

#[test]
fn simulate_fits_the_tensor_that_generate_writes_under_every_law() {
    let folder = Folder::new();
    for (laws, fitting) in [
        ("--noise-law t:6 --signal-law sparse:0.5 --spike-overlap 0.4", ""),
        ("--noise-law signs --signal-law signs", "--symmetrize"),
        ("--noise-law t:8 --noise symmetric", ""),
    ] {
        let model = format!("--n 20 --beta 30,20 {laws}");
        folder.tpca(&format!("generate x.npy {model}")).ok();
        let [file, drawn] = ["fit x.npy".to_owned(), format!("simulate {model}")]
            .map(|command| folder.tpca(&format!("{command} {fitting}")).json());
        let [file, drawn] = [file, drawn].map(|fit| numbers(&fit["components"][1]["vector"]));
        assert!(file.iter().zip(&drawn).all(|(a, b)| (a - b).abs() < 1e-6), "{laws}");
    }
}

#[test]
fn a_fit_from_the_trace_finds_what_an_unfolding_does_and_needs_the_diagonals() {
    let folder = Folder::new();
    for model in ["--k 2 --n 60", "--n 50", "--k 4 --n 20 --noise symmetric", "--k 5 --n 8"] {
        let simulate = format!("simulate {model} --beta 14,-10 --starts 1");
        let strengths = |fit: Value| numbers(&column(&fit["components"], "eigenvalue").into());
        let usual = strengths(folder.tpca(&simulate).json());
        let traced = strengths(folder.dist(2, &format!("{simulate} --init trace")).json());
        assert!(
            traced.len() == 2 && (0..2).all(|j| (usual[j] - traced[j]).abs() < 1e-5),
            "{model}"
        );
    }
    folder.write("edges.tns", "3\n5 5 5\n1 2 3 1\n2 3 4 1\n1 3 5 1\n2 4 5 1\n");
    let refused = folder.tpca("fit edges.tns --symmetrize --init trace").fails(2, "--init");
    assert!(refused.stderr.contains("repeated index") && refused.stderr.contains("unfolding"));
}

/// Fits this large are timed on a shorter side, which these vectors and coordinates do not have.
#[test]
fn a_dry_run_plans_large_fits_of_given_spikes_from_given_starts() {
    let folder = Folder::new();
    folder.write_npy("v.npy", &[1, 900], &[1.0; 900]);
    let fits = "--method fit --signal v.npy --init v.npy --contrast 0,899 --trials 70";
    let plan = folder.tpca(&format!("study {fits} --dry-run")).json();
    assert_eq!(plan["plan"]["assumption"], "for 70 trials");
}

#[test]
fn eig_reaches_a_spike_from_the_trace() {
    let folder = Folder::new();
    folder.tpca("generate x.npy --n 30 --k 4 --beta -9").ok();
    let result = folder.tpca("eig x.npy --init trace --starts 1").json();
    assert!((result["limits"][0]["eigenvalue"].as_f64().unwrap() + 9.0).abs() < 1.0);
}
