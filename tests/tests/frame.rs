//! What all commands share: usage errors, launchers, and who prints.

use end_to_end::{Folder, binary};

#[test]
fn only_one_rank_prints() {
    let folder = Folder::new();
    let version = folder.dist(3, "--version").ok();
    assert_eq!(version.stdout, concat!("tpca-dist ", env!("CARGO_PKG_VERSION"), "\n"));
    let script = folder.dist(3, "completions bash").ok().stdout;
    assert_eq!(script, folder.dist(1, "completions bash").ok().stdout);
    assert!(script.contains("tpca-dist") && script.contains("--memory-limit"));
    folder.dist(3, "completions bash --threads 0").fails(2, "--threads");
}

#[test]
fn the_binary_without_mpi_is_refused_under_a_launcher() {
    let folder = Folder::new();
    let launch = |ranks| folder.launch(ranks, binary("tpca")).args(["completions", "bash"]);
    let refusal = launch(4).fails_on_each_copy(2, "launch tpca-dist instead");
    assert!(refusal.stderr.contains("4 copies") && !refusal.stdout.contains("--seed"));
    launch(1).ok();
}

#[test]
fn bash_completes_the_flags_of_both_binaries() {
    let folder = Folder::new();
    let command = "completions bash";
    for (name, run) in [("tpca", folder.tpca(command)), ("tpca-dist", folder.dist(1, command))] {
        let press_tab = format!(
            "{}
             COMP_WORDS=({name} fit --mem) COMP_CWORD=2
             $(complete -p {name} | grep -o '_tpca[a-z_]*') {name} --mem fit
             echo $COMPREPLY",
            run.ok().stdout
        );
        folder.write("press-tab", press_tab);
        assert_eq!(folder.command("bash").args(["press-tab"]).ok().stdout, "--memory-limit\n");
    }
}

#[test]
fn a_result_leaves_no_file_of_the_one_that_it_replaces() {
    let folder = Folder::new();
    folder.tpca("generate x.npy --n 8 --beta 20").ok();
    folder.tpca("eig x.npy --out fresh").ok();
    folder.tpca("fit x.npy --trace --out used").ok();
    folder.write("fresh/notes.txt", "mine");
    folder.write("used/notes.txt", "mine");
    assert_ne!(folder.list("used"), folder.list("fresh"));
    folder.tpca("eig x.npy --out used").ok();
    assert_eq!(folder.list("used"), folder.list("fresh"));
}

#[test]
fn a_fit_keeps_its_folder_from_other_work() {
    let folder = Folder::new();
    folder.tpca("generate x.npy --n 8 --beta 20 --out r").ok();
    folder.tpca("eig x.npy --out r").ok();
    folder.dist(2, "generate y.npy --n 8 --out r").fails(2, "holds a fit");
    assert_eq!(folder.read_json("r/result.json")["command"], "eig");

    std::fs::remove_file(folder.path("r/result.json")).unwrap();
    folder.write("r/runs.checkpoint", "unfinished");
    let study = |flag: &str| folder.tpca(&format!("study --n 10 --trials 10 --out r {flag}"));
    folder.tpca("generate y.npy --n 8 --out r").fails(2, "holds a fit");
    folder.tpca("eig x.npy --out r").fails(2, "--resume");
    study("").fails(2, "an unfinished fit");
    study("--resume").fails(2, "an unfinished fit");
    study("--overwrite").ok();
    assert!(!folder.path("r/runs.checkpoint").exists());
}

#[test]
fn neither_an_input_nor_a_stranger_s_result_is_replaced() {
    let folder = Folder::new();
    folder.tpca("simulate --n 10 --beta 20 --out r").ok();
    for signal in ["--signal r/vectors.npy", "--signal=./r/vectors.npy"] {
        let study = format!("study --n 10 --trials 10 {signal} --out r --overwrite");
        folder.tpca(&study).fails(2, "this command reads");
    }
    assert!(folder.path("r/vectors.npy").exists());

    folder.write("result.json", "{}");
    folder.tpca("simulate --n 10 --out .").fails(2, "not one of ours");
    assert_eq!(folder.read("result.json"), "{}");
}
