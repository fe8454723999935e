//! `fit`, `simulate` and `eig`, as a user calls them.

use std::{ffi::OsStr, os::unix::ffi::OsStrExt};

use end_to_end::{Folder, Value, numbers};

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is not a number"))
}

#[track_caller]
fn assert_close(a: &[f64], b: &[f64], tolerance: f64) {
    assert_eq!(a.len(), b.len());
    assert!(a.iter().zip(b).all(|(a, b)| (a - b).abs() <= tolerance), "{a:?}\n{b:?}");
}

/// Numbers with no pattern that a tensor's modes could pick up.
fn scattered(count: usize) -> Vec<f64> {
    (1..=count).map(|i| ((i * i) as f64).sin()).collect()
}

#[test]
fn counted_steps_are_those_of_the_full_tensor() {
    let folder = Folder::new();
    for (n, order) in [(37_usize, 2), (13, 3), (7, 4), (5, 5), (3, 6)] {
        let cells = scattered(n.pow(order));
        let mut u: Vec<f64> = (0..n).map(|i| 1.0 + i as f64).collect();
        folder.write_npy("x.npy", &vec![n as u64; order as usize], &cells);
        folder.write_npy("u.npy", &[n as u64], &u);
        let contract = |u: &[f64]| {
            (1..order).fold(cells.clone(), |x, _| x.chunks(n).map(|line| dot(line, u)).collect())
        };
        for _ in 0..3 {
            let y = contract(&u);
            u = y.iter().map(|x| x / dot(&y, &y).sqrt()).collect();
        }
        let flags = "x.npy --init u.npy --tol 0 --max-iter 3";
        let (eig, fit) = (
            folder.tpca(&format!("eig {flags}")).json(),
            folder.tpca(&format!("fit {flags}")).json(),
        );
        for run in [&eig["unconverged"][0], &fit["runs"][0]] {
            assert_eq!(run["iterations"], 3);
            assert_close(&numbers(&run["vector"]), &u, 1e-10);
            assert_close(&[number(&run["eigenvalue"])], &[dot(&contract(&u), &u)], 1e-10);
        }
    }
}

#[test]
fn fitting_a_generated_file_is_simulating() {
    let folder = Folder::new();
    let cases = [
        ("--n 30 --beta 9,-6", ""),
        ("--n 30 --beta 9", "--symmetrize"),
        ("--n 12 --k 4 --beta -8 --noise symmetric", ""),
        ("--n 50 --k 2 --beta 5,-4", ""),
    ];
    for (model, flags) in cases {
        folder.tpca(&format!("generate x.npy {model}")).ok();
        let fitted = folder.tpca(&format!("fit x.npy {flags}")).json();
        let simulated = folder.tpca(&format!("simulate {model} {flags}")).json();
        assert_eq!(fitted["noise"]["symmetric"], simulated["noise"]["symmetric"]);
        assert_close(&[number(&fitted["noise"]["sd"])], &[number(&simulated["noise"]["sd"])], 1e-9);
        for (spike, planted) in simulated["planted"].as_array().unwrap().iter().enumerate() {
            let (a, b) = (&fitted["components"][spike], &simulated["components"][spike]);
            assert_close(
                &numbers(&a["coordinates"]["high"]),
                &numbers(&b["coordinates"]["high"]),
                1e-7,
            );
            assert_eq!(number(&b["truth"]["beta"]).abs(), number(&planted["beta"]).abs());
            // Five standard errors: a false alarm once in a million.
            assert_close(
                &[number(&a["beta"]["estimate"])],
                &[number(&b["truth"]["beta"])],
                5.0 * number(&a["beta"]["se"]),
            );
        }
    }
}

#[test]
fn the_papers_algorithm_gives_the_papers_interval_or_reports_its_failure() {
    let folder = Folder::new();
    let warm = folder.tpca("simulate --n 100 --beta 6 --overlap 0.7 --paper").json();
    let (found, run) = (&warm["components"][0], &warm["runs"][0]);
    let lambda = number(&found["eigenvalue"]);
    assert_close(&[number(&found["beta"]["low"])], &[lambda + 0.5 / lambda - 0.195_996_4], 1e-6);
    assert_close(&numbers(&run["start_overlaps"]), &[0.7], 1e-12);

    let cold = folder.tpca("simulate --n 100 --beta 1 --paper").json();
    assert_eq!(cold["components"], Value::Array(vec![]));
    assert_eq!(
        (&cold["runs"][0]["stop"], &cold["runs"][0]["iterations"]),
        (&"max_iter".into(), &100.into())
    );
    let report = |flags| folder.tpca(&format!("simulate --n 100 --beta 1 {flags}")).ok().stdout;
    assert!(report("--paper").contains("No term passed the test"));
    assert_eq!(cold["candidates"][0]["reason"], "it is below the noise floor");
    assert!(report("").contains("No spike was found"));

    let symmetric = folder.tpca("simulate --n 40 --beta 30 --noise symmetric --paper").json();
    assert_eq!(symmetric["intervals"]["valid"], false);
}

#[test]
fn out_holds_the_result_as_arrays_tables_and_pictures() {
    let folder = Folder::new();
    let mut difference = [0.0; 20];
    (difference[2], difference[7]) = (1.0, -1.0);
    folder.write_npy("a.npy", &[1, 20], &difference);
    folder
        .tpca("simulate --n 20 --beta 12,8 --functionals a.npy --contrast 2,7 --trace --out out")
        .ok();
    let result = folder.read_json("out/result.json");
    let second = &result["components"][1];
    assert_eq!(folder.read_npy("out/vectors.npy").1[20..], numbers(&second["vector"]));

    let high = |name: &str, row: usize| folder.read_csv(name)[row]["high"].parse::<f64>().unwrap();
    assert_eq!(high("out/strengths.csv", 1), number(&second["beta"]["high"]));
    assert_eq!(high("out/coordinates.csv", 23), number(&second["coordinates"]["high"][3]));
    assert_close(&[high("out/functionals.csv", 1)], &[high("out/contrasts.csv", 1)], 1e-9);
    let steps = result["runs"]
        .as_array()
        .unwrap()
        .iter()
        .map(|run| number(&run["iterations"]) as usize + 1);
    assert_eq!(folder.read_csv("out/trace.csv").len(), steps.sum::<usize>());
    for picture in ["coordinates", "strengths", "convergence"] {
        assert!(folder.read(&format!("out/{picture}.svg")).contains("<svg"));
    }
    // With no spike and no noise, there is still something to draw.
    folder.write_npy("zero.npy", &[3, 3, 3], &[0.0; 27]);
    folder.tpca("fit zero.npy --out out").ok();
    assert_eq!(folder.read_npy("out/vectors.npy").0, [0, 3]);
}

#[test]
fn a_hypergraph_is_numbered_from_one() {
    let folder = Folder::new();
    // Two communities, odd and even, in which half of the triples meet.
    let triples = (1..=40).flat_map(|i| (1..i).flat_map(move |j| (1..j).map(move |l| (i, j, l))));
    let edges = triples
        .zip(scattered(9880))
        .filter(|((i, j, l), x)| i % 2 == j % 2 && j % 2 == l % 2 && *x > 0.0);
    folder.write(
        "edges.tns",
        edges.map(|((i, j, l), _)| format!("{i} {j} {l} 1\n")).collect::<String>(),
    );
    folder.tpca("fit edges.tns").fails(2, "--symmetrize");
    folder.tpca("fit edges.tns --symmetrize --contrast 0,1").fails(2, "from 1 to 40");

    let result = folder.tpca("fit edges.tns --symmetrize --contrast 39,40 --contrast 38,40").json();
    assert_eq!(result["noise"]["hypergraph"], true);
    for found in result["components"].as_array().unwrap() {
        let p_value = |contrast: usize| number(&found["contrasts"][contrast]["p_value"]);
        assert!(p_value(0) < 1e-6 && p_value(1) > 1e-4, "{}", found["contrasts"]);
    }
    assert_eq!(result["components"][1]["contrasts"][0]["j"], 40);
}

#[test]
fn bad_flags_and_starts_are_refused_by_name() {
    let folder = Folder::new();
    folder.tpca("generate x.npy --n 4").ok();
    folder.tpca("study --n 10 --trials 10 --out study").ok();
    folder.write("zero.txt", "1 2 3 5\n0 0 0 0\n");
    folder.write("short.txt", "1 2 4\n");
    let cases = [
        ("fit x.npy --init zero.txt", "vector 2 of 2 is zero"),
        ("eig x.npy --init short.txt", "short.txt"),
        ("fit x.npy --init unfold", "unfolding, random"),
        ("fit x.npy --level 95", "such as 0.95"),
        ("fit x.npy --rank 0", "--rank"),
        ("fit x.npy --tol -1", "--tol"),
        ("fit x.npy --noise-sd nan", "--noise-sd"),
        ("fit x.npy --contrast 1,4", "from 0 to 3"),
        ("fit x.npy --out study", "holds a study"),
        ("simulate --overlap 2", "--overlap"),
        ("simulate --n 5000 --memory-limit 50M", "memory limit"),
    ];
    for (arguments, cause) in cases {
        folder.tpca(arguments).fails(2, cause);
    }
}

#[test]
fn a_file_name_need_not_be_unicode() {
    let (folder, name) = (Folder::new(), OsStr::from_bytes(b"caf\xe9.npy"));
    folder.tpca("generate --n 20").args([name]).ok();
    assert_eq!(folder.tpca("fit").args([name]).json()["components"].as_array().unwrap().len(), 1);
}

#[test]
fn a_search_that_is_cut_short_says_why_and_blames_no_noise() {
    let folder = Folder::new();
    let ending = |flags: &str| {
        let result = folder.tpca(&format!("simulate --n 30 --beta 20,7 {flags}")).json();
        [&result["stopped"], &result["intervals"]["caveat"]].map(Value::to_string).join(" ")
    };
    assert_eq!(ending("--tol 0 --max-iter 60"), r#""steps" null"#);
    assert_eq!(ending("--max-iter 8"), r#""unconverged" "more_left""#);
    assert_eq!(ending("--precision f32 --tol 1e-12"), r#""noise_floor" null"#);
}

#[test]
fn mixture_weights_are_given_only_for_orthogonal_spikes() {
    let folder = Folder::new();
    for (second, is_orthogonal) in [("0 2 0 -1", true), ("1 2 0 -1", false)] {
        folder.write("v.txt", format!("3 0 4 0\n{second}\n"));
        let simulate = || folder.tpca("simulate --signal v.txt --beta 30,20");
        assert_eq!(simulate().json()["planted"][0]["weight"].is_f64(), is_orthogonal);
        assert_eq!(simulate().ok().stdout.contains("mixture weights"), is_orthogonal);
    }
}

#[test]
fn a_tolerance_that_is_raised_is_told() {
    let folder = Folder::new();
    let notes =
        |tol| folder.tpca(&format!("simulate --n 20 --precision f32 --tol {tol}")).ok().stderr;
    assert!(notes("1e-12").contains("--tol is raised to 9.5e-7"));
    assert!(!notes("1e-6").contains("raised") && !notes("0").contains("raised"));
    let study = folder.tpca("study --n 8 --trials 5 --engine dense --precision f32").ok().stdout;
    assert!(study.contains("at least 1.4e-6"), "{study}");
}
