//! Lists of cells that no dense storage could hold.

use std::{collections::BTreeSet, fmt::Write};

use end_to_end::{Folder, Value, numbers};
use tensor_core::{Key, Purpose};

/// Numbers from 1 to `n`, as good as uniform: the last digits of normal ones.
fn nodes(n: usize, count: usize, seed: u64) -> Vec<usize> {
    let normal = Key::new(seed).unit_vectors(Purpose::Noise, count, 0..1);
    normal[0].iter().map(|x| (x.to_bits() >> 8) as usize % n + 1).collect()
}

/// A list of so many edges of this `order` on `n` nodes, and of so many more among the first few.
fn edges(order: usize, [(n, count), (few, more)]: [(usize, usize); 2]) -> String {
    let drawn = [nodes(n, order * count, 1), nodes(few, order * more, 2)].concat();
    let sets = drawn.chunks(order).map(|edge| edge.iter().copied().collect::<BTreeSet<_>>());
    let sets: BTreeSet<_> = sets.chain([(n + 1 - order..=n).collect()]).collect();
    let mut text = String::new();
    for edge in sets.iter().filter(|edge| edge.len() == order) {
        edge.iter().for_each(|node| write!(text, "{node} ").unwrap());
        text += "1\n";
    }
    text
}

/// The share of a unit vector that lies on its first `few` coordinates.
fn share(vector: &Value, few: usize) -> f64 {
    numbers(vector)[..few].iter().map(|x| x * x).sum()
}

#[test]
fn a_community_is_found_alike_on_any_ranks() {
    let folder = Folder::new();
    folder.write("x.tns", edges(3, [(5000, 40_000), (40, 3000)]));
    let alone = folder.tpca("fit x.tns --symmetrize").json();
    assert_eq!(alone["storage"]["sparse"], true);
    assert_eq!(alone["components"].as_array().unwrap().len(), 1);
    let summary = |result: &Value| {
        let found = &result["components"][0];
        let mut values = numbers(&found["vector"]);
        values.extend(
            [&found["beta"]["estimate"], &found["beta"]["se"], &found["floor"]]
                .map(|x| x.as_f64().unwrap()),
        );
        values
    };
    assert!(share(&alone["components"][0]["vector"], 40) > 0.99);
    for ranks in [1, 3, 8] {
        let result = folder.dist(ranks, "fit x.tns --symmetrize").json();
        assert_eq!(result["intervals"], alone["intervals"]);
        let mut pairs = summary(&result).into_iter().zip(summary(&alone));
        assert!(pairs.all(|(a, b)| (a - b).abs() < 1e-7), "{ranks} ranks");
    }
}

#[test]
fn plain_steps_of_order_eight_have_the_same_bits_on_any_ranks() {
    let folder = Folder::new();
    folder.write("x.tns", edges(8, [(3000, 5000), (20, 500)]));
    let command = "eig x.tns --symmetrize --starts 3 --tol 0 --max-iter 3";
    let alone = folder.tpca(&format!("{command} --threads 1")).json();
    assert_eq!(numbers(&alone["unconverged"][2]["vector"]).len(), 3000);
    for ranks in [3, 8] {
        assert_eq!(folder.dist(ranks, command).json()["unconverged"], alone["unconverged"]);
    }
}

#[test]
fn a_small_list_is_folded_and_a_huge_one_is_planned_or_refused_at_once() {
    let folder = Folder::new();
    folder.write("small.tns", edges(3, [(60, 100), (10, 50)]));
    assert_eq!(folder.tpca("eig small.tns --symmetrize").json()["storage"]["sparse"], false);

    folder.write("huge.tns", edges(8, [(100_000_000, 50), (20, 50)]));
    for command in ["fit", "eig"] {
        let command = format!("{command} huge.tns --symmetrize");
        folder.tpca(&format!("{command} --memory-limit 2G")).fails(2, "n = 100000000");
    }
    let planned = folder.tpca("fit huge.tns --symmetrize --memory-limit 500G --dry-run").ok();
    assert!(planned.stdout.contains("listed cells"), "{planned:#?}");
}

#[test]
fn long_vectors_are_saved_in_their_file_and_not_in_json() {
    let folder = Folder::new();
    folder.write("x.tns", edges(3, [(120_000, 2000), (30, 2000)]));
    let result = folder.tpca("eig x.tns --symmetrize --starts 1 --init unfolding --out out").json();
    assert!(result["limits"][0]["eigenvalue"].is_f64() && result.to_string().len() < 10_000);
    let (shape, vector) = folder.read_npy("out/vectors.npy");
    assert_eq!(shape, [1, 120_000]);
    assert!(vector[..30].iter().map(|x| x * x).sum::<f64>() > 0.99);
}
