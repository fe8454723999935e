//! Every term of a fit is a component, a candidate or below the floor, and every wild cell is named.

use end_to_end::{Folder, Signal, Value, numbers};
use serde_json::json;
use tensor_core::{Key, Purpose, dot};

/// A tensor in C order.
struct Cube {
    n: usize,
    order: u32,
    cells: Vec<f64>,
}

impl Cube {
    /// Entries of variance 1/n.
    fn noise(n: usize, order: u32) -> Self {
        let fibres = Key::new(7).unit_vectors(Purpose::Noise, n, 0..(n as u64).pow(order - 1));
        Self { n, order, cells: fibres.as_flat().to_vec() }
    }

    /// Gives each cell a new value, from its indices and its old value.
    fn map(mut self, change: impl Fn(&[usize], f64) -> f64) -> Self {
        for place in 0..self.cells.len() {
            self.cells[place] = change(&self.index(place), self.cells[place]);
        }
        self
    }

    fn index(&self, place: usize) -> Vec<usize> {
        (0..self.order).rev().map(|mode| place / self.n.pow(mode) % self.n).collect()
    }

    /// Adds a spike of this `strength` along [`spike`].
    fn with_spike(self, strength: f64) -> Self {
        let v = spike(self.n);
        self.map(|index, x| x + strength * index.iter().map(|&i| v[i]).product::<f64>())
    }

    fn with_cell(self, cell: &[usize], value: f64) -> Self {
        self.map(|index, x| if index == cell { value } else { x })
    }

    /// Copies each cell with rising indices to its other orderings.
    fn mirrored(self) -> Self {
        let (n, cells) = (self.n, self.cells.clone());
        self.map(|index, _| {
            let mut sorted = index.to_vec();
            sorted.sort_unstable();
            cells[sorted.iter().fold(0, |place, i| place * n + i)]
        })
    }

    /// Writes it as x.npy, and as x.tns.
    fn write(&self, folder: &Folder) {
        folder.write_npy("x.npy", &vec![self.n as u64; self.order as usize], &self.cells);
        let line = |(place, value): (usize, &f64)| {
            let index: String = self.index(place).iter().map(|i| format!("{} ", i + 1)).collect();
            format!("{index}{value:?}\n")
        };
        folder.write("x.tns", self.cells.iter().enumerate().map(line).collect::<String>());
    }
}

fn spike(n: usize) -> Vec<f64> {
    Key::new(8).unit_vectors(Purpose::Noise, n, 0..1)[0].to_vec()
}

/// A spike, in noise that is four times as loud on a fifth of the coordinates, and a wild cell.
fn uneven(n: usize) -> Cube {
    let loudness = |i: &usize| if *i < n / 5 { 4.0 } else { 1.0 };
    let noise = Cube::noise(n, 3).map(|index, x| x * index.iter().map(loudness).product::<f64>());
    noise.with_spike(60.0).with_cell(&[n - 1, 19, 15], -1e5)
}

fn list<'a>(result: &'a Value, field: &str) -> &'a [Value] {
    result[field].as_array().unwrap_or_else(|| panic!("no {field}"))
}

#[track_caller]
fn assert_says(report: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(report.contains(phrase), "no {phrase:?} in\n{report}");
    }
}

#[test]
fn wild_cells_are_named_as_they_stand_in_the_file() {
    let (cube, matrix) =
        (|| Cube::noise(30, 3).with_spike(10.0), || Cube::noise(60, 2).with_spike(6.0));
    type Cells<'a> = &'a [(&'a [usize], f64)];
    let cases: [(Cube, &str, Cells); 7] = [
        (cube(), "", &[(&[1, 9, 5], -999.0)]),
        (cube(), "--symmetrize", &[(&[9, 1, 5], -999.0)]),
        (cube(), "", &[(&[4, 4, 2], 5e3), (&[1, 5, 9], -999.0), (&[1, 9, 5], -999.0)]),
        (cube().mirrored(), "", &[(&[9, 5, 1], 777.0)]),
        (matrix(), "", &[(&[40, 3], -999.0)]),
        (Cube::noise(12, 4).with_spike(20.0), "", &[(&[3, 8, 0, 5], 1e36)]),
        // Beside an offset, the wild cell is the smallest of its orderings.
        (cube().map(|_, x| x + 100.0), "", &[(&[1, 9, 5], 0.5)]),
    ];
    for (cube, flags, wild) in cases {
        let folder = Folder::new();
        wild.iter().fold(cube, |cube, (cell, value)| cube.with_cell(cell, *value)).write(&folder);
        for (file, base) in [("x.npy", 0), ("x.tns", 1)] {
            let named = wild.iter().map(|(cell, value)| {
                json!({"index": cell.iter().map(|i| i + base).collect::<Vec<_>>(), "value": value})
            });
            let result = folder.tpca(&format!("fit {file} {flags}")).json();
            assert_eq!(result["outliers"], named.collect::<Value>(), "{file} {flags}");
            assert!(!list(&result, "components").is_empty(), "{file} {wild:?}");
        }
    }
}

#[test]
fn the_copies_of_a_symmetric_input_are_one_wild_cell() {
    let folder = Folder::new();
    let cube = Cube::noise(30, 3).with_spike(10.0).with_cell(&[1, 5, 9], -999.0).mirrored();
    cube.write(&folder);
    let outliers = |command| folder.tpca(command).json()["outliers"].take();
    assert_eq!(outliers("fit x.npy"), json!([{"index": [1, 5, 9], "value": -999.0}]));
    assert_eq!(outliers("fit x.tns"), json!([{"index": [2, 6, 10], "value": -999.0}]));

    // An edge is named in the order in which it is listed.
    let edges = (0..cube.cells.len()).map(|place| (cube.index(place), cube.cells[place]));
    let edges = edges.filter(|(index, _)| index[1] < index[2] && index[2] < index[0]);
    let line = |(i, x): (Vec<usize>, f64)| format!("{} {} {} {x}\n", i[0] + 1, i[1] + 1, i[2] + 1);
    folder.write("edges.tns", edges.map(line).collect::<String>());
    let named = outliers("fit edges.tns --symmetrize");
    assert_eq!(named, json!([{"index": [10, 2, 6], "value": -999.0}]));
}

#[test]
fn the_papers_model_gets_a_calm_report() {
    let folder = Folder::new();
    let report = folder.tpca("simulate --n 40 --beta 9 --out out").ok().stdout;
    for word in ["andidate", "Wild", "equalised", "Caution", "No interval"] {
        assert!(!report.contains(word), "{report}");
    }
    let result = folder.read_json("out/result.json");
    assert_eq!((&result["candidates"], &result["outliers"]), (&json!([]), &json!([])));
    assert_eq!(result["noise"]["equalised"], false);
    assert_eq!(result["components"][0].get("reason"), Some(&Value::Null));
    assert_eq!(folder.read_npy("out/candidates.npy").0, [0, 40]);
}

#[test]
fn a_rank_is_made_up_with_candidates() {
    let folder = Folder::new();
    let report = folder.tpca("simulate --n 20 --beta 12 --rank 11 --out out").ok().stdout;
    assert_says(
        &report,
        &["Found 1 spike", "10 candidates", "below the noise floor", "and 2 more"],
    );
    let result = folder.read_json("out/result.json");
    let candidates = list(&result, "candidates");
    let vectors: Vec<f64> = candidates.iter().flat_map(|term| numbers(&term["vector"])).collect();
    assert_eq!(folder.read_npy("out/candidates.npy"), (vec![10, 20], vectors));
    for term in candidates {
        assert!(term["eigenvalue"].as_f64().unwrap().abs() < term["floor"].as_f64().unwrap());
        assert_eq!(term["reason"], "it is below the noise floor");
        assert!(term["truth"]["overlap"].as_f64().unwrap() < 0.7);
    }
}

#[test]
fn a_file_called_candidates_is_not_replaced_unless_it_is_ours() {
    let folder = Folder::new();
    folder.write("candidates.npy", "mine");
    folder.tpca("simulate --n 20 --out .").fails(2, "candidates.npy");
    assert_eq!(folder.read("candidates.npy"), "mine");
    folder.tpca("simulate --n 20 --out out").ok();
    folder.tpca("simulate --n 20 --rank 2 --out out").ok();
    assert_eq!(folder.read_npy("out/candidates.npy").0, [1, 20]);
}

#[test]
fn a_spike_on_one_coordinate_is_shown_though_it_is_not_claimed() {
    let folder = Folder::new();
    Cube::noise(30, 3).with_cell(&[7, 7, 7], 40.0).write(&folder);
    let report = folder.tpca("fit x.tns").ok().stdout;
    assert_says(&report, &["No term passed the test", "1 candidate", "X[8,8,8] = 40", "as wild"]);
    assert!(!report.contains("No spike"), "{report}");
}

#[test]
fn a_rest_that_is_not_noise_is_told_with_or_without_a_component() {
    for strength in [0.0, 300.0] {
        let (folder, n) = (Folder::new(), 30);
        // Each slab repeats one row of noise, so its cells are far from independent.
        let rows = Cube::noise(n, 2).cells;
        let cube =
            Cube::noise(n, 3).map(|i, x| x + 3.0 * rows[i[0] * n + i[1]] * rows[i[2]].signum());
        cube.with_spike(strength).write(&folder);
        let report = folder.tpca("fit x.npy --out out").ok().stdout;
        assert_says(&report, &["Caution", "plainly not independent noise"]);
        let result = folder.read_json("out/result.json");
        assert_eq!(result["intervals"]["caveat"], "not_noise");
        assert_eq!(list(&result, "components").is_empty(), strength == 0.0, "{report}");
        for found in list(&result, "components") {
            assert!(["se", "low", "high"].iter().all(|end| found["beta"][end].is_null()));
            assert_says(&report, &["No interval for", found["reason"].as_str().unwrap()]);
        }
    }
}

#[test]
fn tied_spikes_without_noise_get_intervals_that_span_their_rotations() {
    let folder = Folder::new();
    let cells = (0..1600).map(|place| (place / 40, place % 40)).filter(|(i, j)| i / 20 == j / 20);
    folder
        .write("x.tns", cells.map(|(i, j)| format!("{} {} 1\n", i + 1, j + 1)).collect::<String>());
    let result = folder.tpca("fit x.tns --contrast 1,40").json();
    assert_eq!(list(&result, "components").len(), 2);
    for found in list(&result, "components") {
        let [low, high] = ["low", "high"].map(|end| numbers(&found["coordinates"][end]));
        // A rotation can put all of a spike, of either sign, on either block: 1/√20 = 0.2236.
        assert!(low.iter().all(|&x| x < -0.223) && high.iter().all(|&x| x > 0.223), "{found}");
        assert!(found["contrasts"][0]["p_value"].as_f64().unwrap() > 0.05);
    }
}

/// Asserts that two fits agree on all that they found, to a share of 1e-6.
#[track_caller]
fn assert_same_outcomes(found: &Value, expected: &Value) {
    fn agree(a: &Value, b: &Value) -> bool {
        match (a, b, a.as_f64().zip(b.as_f64())) {
            (.., Some((a, b))) => (a - b).abs() <= 1e-6 * b.abs().max(1.0),
            (Value::Array(a), Value::Array(b), _) => {
                a.len() == b.len() && a.iter().zip(b).all(|(a, b)| agree(a, b))
            }
            (Value::Object(a), Value::Object(b), _) => b.iter().all(|(key, b)| agree(&a[key], b)),
            _ => a == b,
        }
    }
    for field in ["components", "candidates", "outliers", "noise", "intervals", "stopped"] {
        assert!(agree(&found[field], &expected[field]), "{}\n{}", found[field], expected[field]);
    }
}

#[test]
fn uneven_noise_and_a_wild_cell_give_the_same_outcomes_on_any_ranks_and_streamed() {
    let folder = Folder::new();
    uneven(97).write(&folder);
    let report = folder.tpca("fit x.npy").ok().stdout;
    assert_says(&report, &["equalised", "X[96,19,15] = -100000", "Found 1 spike"]);
    for file in ["x.npy", "x.tns"] {
        let command = format!("fit {file} --rank 2 --scratch .");
        let expected = folder.tpca(&command).json();
        assert_eq!(expected["noise"]["equalised"], true);
        assert!(dot(&numbers(&expected["components"][0]["vector"]), &spike(97)) > 0.9);
        assert!(!list(&expected, "candidates").is_empty());
        assert_same_outcomes(&folder.dist(3, &command).json(), &expected);
        let streamed = folder.dist(3, &format!("{command} --memory-limit 1M")).json();
        assert_ne!(streamed["storage"]["streamed_rows"], 0);
        assert_same_outcomes(&streamed, &expected);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_fit_that_is_killed_with_cells_set_aside_resumes_to_the_same_outcomes() {
    let folder = Folder::new();
    let Cube { cells, .. } = uneven(131);
    folder.write_npy("x.npy", &[131; 3], &cells);
    let fit = "fit x.npy --starts 64 --scratch .";
    let command = format!("{fit} --out out --resume");
    let saving = format!("{command} --memory-limit 2M --checkpoint-every 0.001");
    let mut running = folder.dist(3, &saving).start();
    // Only a cell that is set aside has this field.
    let has_wild_cell = |bytes: Vec<u8>| bytes.windows(6).any(|name| name == b"filled");
    running
        .wait_until(|_| std::fs::read(folder.path("out/runs.checkpoint")).is_ok_and(has_wild_cell));
    running.signal_one_rank(Signal::Kill);
    assert_ne!(running.finish().status, Some(0));
    assert_eq!(folder.list_visible("out"), ["runs.checkpoint"]);

    let (resumed, whole) = (folder.dist(2, &command).json(), folder.tpca(fit).json());
    let passes = |result: &Value| result["timings"]["passes"].as_u64().unwrap();
    assert!(passes(&resumed) < passes(&whole), "it began afresh");
    assert_eq!((list(&whole, "outliers").len(), &whole["noise"]["equalised"]), (1, &json!(true)));
    assert_same_outcomes(&resumed, &whole);
}

#[test]
fn pictures_show_every_kind_of_term_at_a_size_that_can_be_opened() {
    let folder = Folder::new();
    Cube::noise(30, 3).with_spike(10.0).with_cell(&[7, 7, 7], 1e36).write(&folder);
    let vast = Cube::noise(30, 3).with_spike(10.0).with_cell(&[7, 7, 7], 1e300);
    folder.write_npy("vast.npy", &[30; 3], &vast.cells);
    let v = spike(30);
    let top = (0..30).max_by(|&a, &b| v[a].abs().total_cmp(&v[b].abs())).unwrap();
    let wild = ["Spike 0: β", &format!("v[{top}]"), "Candidate 0: λ = 1.000e36", "largest: v[7]"];
    let cases: [(&str, &[&str]); 4] = [
        ("fit x.npy", &wild),
        ("fit vast.npy", &["Spike 0", "λ = 1.000e300"]),
        ("simulate --n 400 --k 2 --beta 9 --rank 40", &["Spike 0", "(11 of 39 shown)"]),
        ("simulate --n 2 --beta 0.1", &["largest: v["]),
    ];
    for (command, phrases) in cases {
        folder.tpca(&format!("{command} --out out")).ok();
        assert_says(&folder.read("out/coordinates.svg"), phrases);
        for picture in ["coordinates", "strengths", "convergence"] {
            let png = std::fs::read(folder.path(&format!("out/{picture}.png"))).unwrap();
            let side = |at: usize| u32::from_be_bytes(png[at..at + 4].try_into().unwrap());
            assert!(side(16).max(side(20)) < 3500, "{command}: {picture}");
        }
        if phrases.len() > 1 {
            assert_says(&folder.read("out/strengths.svg"), &["Spikes", "Candidates", "own floor"]);
        }
    }
}
