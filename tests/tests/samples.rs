//! `groups` and `moments`, from a user's file to the report, the tables and the pictures.

use end_to_end::{Folder, Value, numbers};
use tpca::{Settings, tensor_io::EdgeList};

const PAPERS: &str = include_str!("../../examples/papers.txt");

/// Two sources, a square wave and a saw, in three columns of which one is constant.
fn table() -> String {
    let row = |i: u64| {
        let noise =
            |salt: u64| ((i + salt) as f64).powi(2).sin().asin() / std::f64::consts::FRAC_PI_2;
        let (square, saw) = (noise(0).signum(), noise(7919) * 3f64.sqrt());
        format!("{},{},1\n", 3.0 * square + saw, square - 2.0 * saw)
    };
    "=1+1,<b>,level\n".to_owned() + &(0..3000).map(row).collect::<String>()
}

#[test]
fn the_guide_s_question_is_answered_and_names_stay_text() {
    let folder = Folder::new();
    folder.write("papers.txt", PAPERS.replace("Chen", "=1+1").replace("Dara", "<b>"));
    let pairs = "--pair Ana,Ben --pair Ana,Kai --pair Ana,Noor";
    let result = folder.tpca(&format!("groups papers.txt {pairs} --out o")).json();
    assert_eq!(result["groups"].as_array().unwrap().len(), 3);
    assert_eq!(
        [0, 1, 2].map(|pair| &result["pairs"][pair]["verdict"]),
        ["same", "different", "undecided"]
    );

    let nodes = folder.read_csv("o/nodes.csv");
    let group = |name: &str| &nodes.iter().find(|node| node["node"] == name).unwrap()["group"];
    assert_eq!([group("'=1+1"), group("<b>"), group("Theo")], [group("Ana"), group("Ana"), ""]);
    let [low, estimates, high] =
        ["_low", "", "_high"].map(|end| folder.read_npy(&format!("o/memberships{end}.npy")));
    assert_eq!(estimates.0, [32, 3]);
    assert!((0..96).all(|i| low.1[i] <= estimates.1[i] && estimates.1[i] <= high.1[i]));
    let edges = folder.read_csv("o/edges.csv");
    assert_eq!((&*edges[399]["edge"], &edges[399]["group"]), ("400", group("Ana")));
    assert!(folder.read("o/top_nodes.svg").contains("&lt;b&gt;"));

    let bare = folder.tpca("groups papers.txt --replicates 0 --out o").json();
    assert!(
        bare["groups"][0]["share"]["low"].is_null()
            && !folder.path("o/memberships_low.npy").exists()
    );
    folder
        .tpca("groups papers.txt --pair Ana,Nobody")
        .fails(2, "--pair: no node is named \"Nobody\"");
    folder.tpca("fit papers.txt").fails(2, "tpca groups");
}

#[test]
fn a_table_is_unmixed_under_its_own_names() {
    let folder = Folder::new();
    folder.write("t.csv", table());
    let result = folder.tpca("moments t.csv --out o").json();
    assert_eq!(result["constant"][0], "level");
    for (component, truth) in [[3.0, 1.0, 0.0], [-1.0, 2.0, 0.0]].into_iter().enumerate() {
        let mixing = numbers(&result["components"][component]["mixing"]["estimate"]);
        assert!(mixing.iter().zip(truth).all(|(found, x)| (found - x).abs() < 0.15), "{mixing:?}");
    }
    assert_eq!(folder.read_npy("o/sources.npy").0, [3000, 2]);
    assert_eq!(folder.read_csv("o/mixing.csv")[0]["column"], "'=1+1");
    folder.tpca("moments t.csv --k 3 --out o").ok();
    assert_eq!(folder.read_npy("o/sources.npy").0, [3000, 0]);
    folder.tpca("moments t.csv --k 5").fails(2, "--k must be 3");
    folder.tpca("fit t.csv").fails(2, "tpca moments");
}

#[test]
fn any_ranks_give_the_same_bits() {
    let folder = Folder::new();
    folder.write("papers.txt", PAPERS);
    folder.write("t.csv", table());
    let answer =
        |result: Value| ["groups", "pairs", "components"].map(|field| result[field].clone());
    for command in ["groups papers.txt --pair Ana,Noor --replicates 7", "moments t.csv"] {
        let expected = answer(folder.tpca(command).json());
        for ranks in [1, 3, 8] {
            assert_eq!(
                answer(folder.dist(ranks, command).json()),
                expected,
                "{command} on {ranks}"
            );
        }
    }
    folder.dist(3, "groups absent.txt").fails(2, "absent.txt");
}

#[test]
fn the_library_takes_edges_in_memory_and_answers_afterwards() {
    let papers = EdgeList::from_names(PAPERS.lines().skip(1).map(|line| line.split(", ")));
    let found = tpca::groups(papers, &Settings::default()).unwrap();
    assert!(found.pair("Uma", "Zoe").unwrap().together.low > 0.5);
    let main = |name| found.main_groups[found.names.find(name).unwrap()];
    let new =
        EdgeList::from_names([vec!["Zoe", "a guest"], vec!["a guest"], vec!["Mo", "Sam", "Ana"]]);
    assert_eq!(found.transform(&new), [main("Uma"), None, main("Kai")]);
}
