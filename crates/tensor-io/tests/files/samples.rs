//! Edges and tables, in the ways that people save them.

use std::{fs, io::Write, path::PathBuf};

use flate2::{Compression, write::GzEncoder};
use proptest::prelude::*;
use tempfile::TempDir;
use tensor_io::{DataTable, EdgeFormat, EdgeList, Options};

fn save(folder: &TempDir, name: &str, text: &str) -> PathBuf {
    let (path, mut packed) =
        (folder.path().join(name), GzEncoder::new(Vec::new(), Compression::fast()));
    packed.write_all(text.as_bytes()).unwrap();
    fs::write(&path, if name.ends_with(".gz") { packed.finish().unwrap() } else { text.into() })
        .unwrap();
    path
}

/// As `a+b c+d*2`.
fn spelled(edges: &EdgeList) -> String {
    let edge = |(edge, (&start, &end)): (usize, (&usize, &usize))| {
        let names: Vec<_> =
            edges.members[start..end].iter().map(|&n| &edges.nodes[n as usize]).collect();
        names.join("+") + &edges.weights.as_ref().map_or(String::new(), |w| format!("*{}", w[edge]))
    };
    [0].iter()
        .chain(&edges.ends)
        .zip(&edges.ends)
        .enumerate()
        .map(edge)
        .collect::<Vec<_>>()
        .join(" ")
}

fn edges(name: &str, text: &str, format: Option<EdgeFormat>) -> String {
    let read = EdgeList::read(save(&TempDir::new().unwrap(), name, text), format, None);
    read.map_or_else(|error| error.to_string(), |edges| spelled(&edges))
}

fn table(text: &str) -> Result<DataTable, String> {
    let read =
        DataTable::read(save(&TempDir::new().unwrap(), "t.csv", text), &Options::default(), None);
    read.map_err(|error| error.to_string())
}

#[test]
fn the_way_edges_are_saved_changes_nothing() {
    for (name, text) in [
        ("e.txt", "3 1 2\n7\n2 900000000\n1 2 3"),
        ("e.txt.gz", "\u{feff}# made up\r\n3\t1\t2\r\n7\r\n\r\n2\t900000000 # far\r\n1\t2\t3\r\n"),
        ("e.csv", "node 1;node 2;node 3\r3;1;2\r7;;\r2;900000000;\r1;2;3\r;;\r"),
        ("e.csv", "Meetings of May\n\"3\", \"1\", \"2\"\n7.0\n2.0, 9.0e+08\n1,2,3\n"),
        ("e.txt", "3\u{a0}1 2\n7\n2\u{a0}900000000\n1 2 3"),
        ("e.txt", "[3, 1, 2]\n[7]\n[2, 900000000]\n[1, 2, 3]\n"),
        ("e.csv", "edge_id,node_id\na,3\nb,7\na,1\nc,2\nc,900000000\na,2\nd,1\nd,2\nd,3\n"),
        ("e.tsv", "Node\tEdge\n3\t1\n1\t1\n2\t1\n7\t2\n2\t3\n900000000\t3\n1\t4\n2\t4\n3\t4\n"),
    ] {
        assert_eq!(edges(name, text, None), "3+1+2 7 2+900000000 1+2+3", "{text:?}");
    }
    let folder = TempDir::new().unwrap();
    for path in [
        save(&folder, "x-nverts.txt", "3\n1\n"),
        save(&folder, "x-simplices.txt.gz", "3\n1\n2\n7\n"),
    ] {
        assert_eq!(spelled(&EdgeList::read(path, None, None).unwrap()), "3+1+2 7");
    }
    let short = save(&folder, "x-nverts.txt", "3\n2\n");
    assert!(EdgeList::read(short, None, None).unwrap_err().to_string().contains("add up to the 4"));
}

#[test]
fn names_and_weights_are_kept() {
    let hif = r#"{"incidences": [{"edge": 1, "node": "a"}, {"edge": "x", "node": 5}, {"edge": 1, "node": 5}],
                  "edges": [{"edge": "x", "weight": 2.5}]}"#;
    for (name, text, expected) in [
        ("e.csv", "Ann Lee,\"Ro, \"\"B\"\"\",007\n=1+1,<b>\n", "Ann Lee+Ro, \"B\"+007 =1+1+<b>"),
        ("e.txt", "#a #b c\n# remark\nc #a\n", "#a+#b+c c+#a"),
        ("e.txt", "a b\nb c\nc a\n", "a+b b+c c+a"),
        ("e.csv", "source,target,weight\n1,2,3\n2,3,0.5\n", "1+2*3 2+3*0.5"),
        ("e.tns", "3\n9 9 9\n1 2 3 2\n4 5 6 1\n", "1+2+3*2 4+5+6*1"),
        ("e.txt", "Zoe\u{308} a b\nZo\u{eb} c\nZoe\u{308}\n", "Zoë+a+b Zoë+c Zoë"),
        ("e.json", hif, "a+5*1 5*2.5"),
    ] {
        assert_eq!(edges(name, text, None), expected);
    }
}

#[test]
fn a_name_is_one_node_in_either_normal_form() {
    let [composed, apart] = ["Jos\u{e9}", "Jose\u{301}"];
    let edges = EdgeList::from_names([[apart, "a"], [composed, apart]]);
    assert_eq!((edges.nodes.count(), &edges.members[..]), (2, &[0, 1, 0, 0][..]));
    assert_eq!([composed, apart].map(|name| edges.nodes.find(name)), [Some(0); 2]);
    let wide =
        EdgeList::read(save(&TempDir::new().unwrap(), "e.txt", "ab c d\nａｂ c\n"), None, None);
    assert!(wide.unwrap().notes[0].ends_with("are two nodes"));
}

#[test]
fn names_that_look_alike_stay_apart_and_a_note_counts_them() {
    let text = "US us Bo\nbo Cy Cy.\nDi DI\nEd ed Bo\n";
    let edges = EdgeList::read(save(&TempDir::new().unwrap(), "e.txt", text), None, None).unwrap();
    assert_eq!(edges.nodes.count(), 10);
    assert!(edges.notes[0].ends_with(r#"as are "Cy" and "Cy.", and 2 more like these"#));
}

#[test]
fn what_could_be_two_things_names_the_flag() {
    let lines = |line: fn(usize) -> String| (0..40).map(line).collect::<Vec<_>>().join("\n");
    for (name, text, way_out) in [
        ("e.txt", "1 2\n1 3\n2 3\n".into(), "`format` incidence"),
        ("e.txt", "a b 2\nb c 1\n".into(), "`format` weighted"),
        ("e.csv", "from,to,weight\na,b,1.5\nb,c,2\nc,d,4\nTotal,,7.5\n".into(), "like a total"),
        ("e.txt", lines(|i| format!("{} {} {}", 7 * i + 2, 9 * i, 1 + i % 3)), "`format` weighted"),
        ("e.tns", lines(|i| format!("{} {} {}", i + 1, i + 3, i + 9)), "`format` weighted"),
        ("e.tns", "9 9 9 5\n1 2 3 0.5\n2 3 9 2\n".into(), "the sizes and a count"),
        ("e.csv", lines(|i| format!("{i},a,b")), "counts the lines"),
        ("e.csv", lines(|i| format!("{i}.5,0.25,-{i}.1")), "tpca moments"),
        ("e.csv", "edge,node,remark\n1,2,late\n".into(), "its header"),
        ("e.csv", "order,product,count\n1,2,3\n".into(), "its header"),
        (
            "e.txt",
            "when all is said and done, there is not much left to say\n".into(),
            "`separator` space",
        ),
        ("e.json", "{\"edges\": []}".into(), "incidences"),
    ] {
        let message = edges(name, &text, None);
        assert!(message.contains(way_out), "{text}: {message}");
    }
    assert_eq!(edges("e.txt", "1 2\n1 3\n2 3\n", Some(EdgeFormat::Incidence)), "2+3 3");
}

#[test]
fn the_way_a_table_is_saved_changes_nothing() {
    for text in [
        "a,b\n1.5,-2\n0.25,40\n7,1\n",
        "\u{feff}Results\r\n\r\n\"a\";\"b\";\r\n1,5;-2;\r\n0,25;4e1;\r\n7;1;\r\n;;\r\n",
        ",a,b\n0,1.5,-2\n1,0.25,40\n2,7,1\n",
        "day\ta\tb\n2024-01-01\t1.5\t-2\n2024-01-02\t.25\t40\n2024-01-03\t7\t1\n",
        "\"a\" \"b\"\n\"1\"  1.5 -2\n\"2\" 0.25 40\n\"3\"    7  1\n",
    ] {
        let DataTable { values, rows, strides, columns, .. } = table(text).unwrap();
        let found: Vec<f64> = (0..2 * rows).map(|i| values[i / 2 * strides[0] + i % 2]).collect();
        assert_eq!(
            (found, columns.join("")),
            (vec![1.5, -2.0, 0.25, 40.0, 7.0, 1.0], "ab".into()),
            "{text:?}"
        );
    }
    for (text, cause) in [
        ("a,b\r\n1,2\r\n3,NA\r\n5,6\r\n", "line 3 has \"NA\" in column b"),
        ("1,2\n3,4\n5\n7,8\n9,1\n", "line 3 has 1 fields"),
        ("a;b\n1,234;2\n3,456;4\n", "\"1,234\" in column a"),
        ("a,b\n1,2\n#DIV/0!,4\n5,6\n", "line 3 has \"#DIV/0!\""),
        ("ann,bob\nbob,eve\n", "tpca groups"),
    ] {
        assert!(table(text).unwrap_err().contains(cause), "{text:?}: {:?}", table(text));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn no_text_makes_a_reader_panic(text in "([0-3 ,;\t\n\n\r\"#.\\[\\]-]|node|edge|é){0,40}") {
        let _ = (edges("e.txt", &text, None), edges("e.tns", &text, None), table(&text));
        let _ = [EdgeFormat::Weighted, EdgeFormat::Incidence].map(|format| edges("e", &text, Some(format)));
    }
}
