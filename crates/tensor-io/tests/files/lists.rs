use tensor_io::Symmetry;

use super::*;

#[test]
fn listed_cells_fold_as_the_full_tensor_does() {
    // The largest has several buckets, which spill to the scratch file.
    for (n, k) in [(9, 2), (95, 3), (6, 4), (3, 8)] {
        let cube = Cube::new(n, k, |i| (uniform(i) - 0.2).max(0.0));
        let input = open(".tns", cube.tns(), Symmetrize::Never).unwrap();
        assert_eq!(input.index_base(), 1);
        assert_folds_as(&input, &cube);
        assert_folds_as(
            &open(".tns", cube.tns(), Symmetrize::Always).unwrap(),
            &cube.symmetrized(),
        );
    }
}

#[test]
fn edges_listed_once_are_copied_on_request_and_refused_otherwise() {
    let text = "2 2 2 5\n1 2 4 1\n3 1 3 7\n";
    let expected = Cube::new(4, 3, |i| match sorted(i)[..] {
        [1, 1, 1] => 5.0,
        [0, 1, 3] => 1.0,
        [0, 2, 2] => 7.0,
        _ => 0.0,
    });
    let input = open(".tns", text, Symmetrize::Always).unwrap();
    assert_eq!(input.symmetry(), Symmetry::ListedOnce);
    assert_folds_as(&input, &expected);
    assert_refused(open(".tns", text, Symmetrize::Auto), "line 2: like every line");
    assert_refused(open(".tns", text, Symmetrize::Never), "`Symmetrize::Always`");

    let directed = open(".tns", format!("{text}2 1 4 0\n"), Symmetrize::Auto).unwrap();
    let listed = |i: &[usize]| [[1, 1, 1], [0, 1, 3], [2, 0, 2]].iter().any(|cell| cell == i);
    assert_folds_as(&directed, &expected.map(|i| f64::from(listed(i)) * expected.get(i)));
}

#[test]
fn a_few_repeated_edges_do_not_turn_a_list_into_a_directed_tensor() {
    let edges = Cube::new(12, 3, |i| f64::from(i[0] < i[1] && i[1] < i[2]));
    let text = format!("2 1 4 1\n3 1 2 1\n{}", edges.tns());
    for symmetrize in [Symmetrize::Always, Symmetrize::Auto] {
        assert_refused(open(".tns", &text, symmetrize), "line 4: its indices are also on line 1");
    }
    let sized = text + "12 12 12 0\n";
    assert_eq!(open(".tns", &sized, Symmetrize::Auto).unwrap().symmetry(), Symmetry::None);
    let directed = open(".tns", sized + "5 2 1 0\n", Symmetrize::Always).unwrap();
    assert_eq!(directed.symmetry(), Symmetry::None);
}

#[test]
fn one_missing_or_altered_line_does_not_hide_symmetry() {
    let laws: [fn(f64) -> f64; 3] = [|u| u, |u| f64::from(u < 0.2), |u| f64::from(u < 0.8)];
    for (law, slip) in laws.into_iter().flat_map(|law| [(law, 0.0), (law, 7.0)]) {
        let cube = Cube::new(14, 3, |i| match sorted(i)[..] {
            _ if i == [1, 2, 3] => slip,
            [1, 2, 3] => 1.0,
            _ => law(uniform(&sorted(i))),
        });
        let input = open(".tns", cube.tns(), Symmetrize::Auto).unwrap();
        assert_eq!(input.symmetry(), Symmetry::Rounded);
        assert_folds_as(&input, &cube.symmetrized());
    }
}

#[test]
fn a_short_mode_is_refused_until_the_size_is_stated() {
    let cube = Cube::new(8, 3, |i| if i[1] < 5 { uniform(i) } else { 0.0 });
    assert_refused(open(".tns", cube.tns(), Symmetrize::Auto), "which reach (8, 5, 8)");
    for text in [cube.tns() + "8 8 8 0", format!("3 320\n8 8 8\n{}", cube.tns())] {
        assert_folds_as(&open(".TNS", text, Symmetrize::Auto).unwrap(), &cube);
    }
}

const BARE_EDGES: &str = "1 2 3\n1 4 5\n2 4 6\n3 5 6\n2 5 7\n";

#[test]
fn a_header_says_that_rising_values_are_values() {
    let input = open(".tns", format!("2\n5 5\n{BARE_EDGES}"), Symmetrize::Always).unwrap();
    assert_eq!(input.shape(), Shape::new(5, 2).unwrap());
}

#[test]
fn a_last_cell_that_comes_first_is_no_size_line() {
    let diagonal = Cube::new(3, 3, |i| if i == [i[0]; 3] { i[0] as f64 } else { 0.0 });
    let moved = open(".tns", "2 2 2 1\n1 1 1 0\n3 3 3 2\n", Symmetrize::Auto);
    assert_folds_as(&moved.unwrap(), &diagonal);
    let cube = Cube::new(4, 3, |i| 1.0 + (9.0 * uniform(i)).floor());
    let backwards: Vec<_> = cube.tns().lines().rev().map(String::from).collect();
    assert_folds_as(&open(".tns", backwards.join("\n"), Symmetrize::Never).unwrap(), &cube);
}

/// Up to `count` lines, each with a random number from 1 to each of `reach`, and then `value`.
/// No two begin with the same `distinct` numbers.
fn random_lines(count: usize, reach: &[usize], distinct: usize, value: &str) -> String {
    let mut seen = std::collections::HashSet::new();
    let number = |line, column: usize| (uniform(&[line, column]) * reach[column] as f64) as usize;
    (0..count)
        .map(|line| (0..reach.len()).map(|column| number(line, column)).collect::<Vec<_>>())
        .filter(|numbers| seen.insert(sorted(&numbers[..distinct])))
        .map(|numbers| numbers.iter().map(|i| format!("{} ", i + 1)).collect::<String>() + value)
        .collect()
}

#[test]
fn unsorted_edges_without_values_are_told_from_cells_with_counts() {
    for (count, n, k) in [(12, 200, 3), (60, 80, 3), (400, 150, 4), (3000, 5000, 3)] {
        let edges = random_lines(count, &vec![n; k], k - 1, "\n");
        for symmetrize in [Symmetrize::Auto, Symmetrize::Always] {
            assert_refused(open(".tns", &edges, symmetrize), "may be one more index");
        }
        let valued = open(".tns", edges.replace('\n', "1\n"), Symmetrize::Always);
        assert_eq!(valued.unwrap().shape().order(), k);
    }
    // The counts are far smaller than n, far larger, or on too many cells for none to be repeated.
    for (count, reach) in [(60, [80, 80, 9]), (60, [80, 80, 900]), (900, [50, 50, 50])] {
        let cells = open(".tns", random_lines(count, &reach, 2, "\n"), Symmetrize::Always);
        assert_eq!(cells.unwrap().shape().order(), 2);
    }
}

/// `count` edges of `size` distinct nodes out of `n`, no two alike, each put in order by `arrange`.
fn short_list(seed: usize, [count, size, n]: [usize; 3], arrange: fn(&mut [usize])) -> Vec<String> {
    let node = |edge, place| 1 + (uniform(&[seed, edge, place]) * n as f64) as usize;
    let mut seen = std::collections::HashSet::new();
    let edges = (0..).map(|edge| (0..size).map(|place| node(edge, place)).collect::<Vec<_>>());
    let is_new =
        |edge: &Vec<usize>| sorted(edge).is_sorted_by(|a, b| a < b) && seen.insert(sorted(edge));
    let line = |mut edge: Vec<usize>| {
        arrange(&mut edge);
        edge.iter().map(|node| format!("{node} ")).collect()
    };
    edges.filter(is_new).take(count).map(line).collect()
}

const ARRANGEMENTS: [fn(&mut [usize]); 3] =
    [|_| {}, |edge| edge.sort(), |edge| edge.sort_by(|a, b| b.cmp(a))];

/// At the stated rate of 1 in 1,000, more than 9 of 3,000 are misread once in 900 times.
#[test]
fn short_lists_of_edges_are_not_taken_for_cells() {
    let is_misread = |&seed: &usize| {
        let sizes = [3 + seed % 10, 3 + seed / 10 % 2, [15, 40, 200, 5000, 90][seed / 20 % 5]];
        let edges = short_list(seed, sizes, ARRANGEMENTS[seed / 100 % 3]);
        open(".tns", edges.join("\n"), Symmetrize::Always).is_ok()
    };
    let misread: Vec<_> = (0..3000).filter(is_misread).collect();
    assert!(misread.len() <= 9, "{misread:?}");
}

#[test]
fn short_weighted_graphs_are_read() {
    for seed in 0..60 {
        let edges = short_list(seed, [10, 2, 60], ARRANGEMENTS[seed % 2]);
        let weight = |edge| [1, 100][seed / 2 % 2] * (1 + (5.0 * uniform(&[seed, edge])) as usize);
        let lines = edges.iter().enumerate().map(|(e, edge)| format!("{edge}{}\n", weight(e)));
        let input = open(".tns", lines.collect::<String>(), Symmetrize::Always);
        assert_eq!(input.unwrap().shape().order(), 2);
    }
}

#[test]
fn a_sparse_tensor_with_unequal_modes_is_no_hypergraph() {
    for reach in [&[2425, 10_816, 29_567][..], &[900, 50, 900], &[300, 800], &[90, 90, 90, 24]] {
        let cells = random_lines(500, reach, reach.len(), "1\n");
        for symmetrize in [Symmetrize::Auto, Symmetrize::Always] {
            assert_refused(open(".tns", &cells, symmetrize), "not cubical");
        }
    }
    // Edges may miss the last nodes in some mode, and sorted ones any number of them.
    let rare_node = random_lines(3000, &[60; 3], 3, "1\n") + "1 63 2 1\n";
    let hub = (3..200).map(|node| format!("1 2 {node} 1\n")).collect();
    for edges in [rare_node, hub] {
        let input = open(".tns", edges, Symmetrize::Always).unwrap();
        assert_eq!(input.symmetry(), Symmetry::ListedOnce);
    }
}

#[test]
fn gzipped_text_is_read_whole_or_not_at_all() {
    let cube = Cube::new(30, 3, uniform);
    let text = cube.tns();
    let (whole, (first, second)) = (gzip(&text), text.split_at(1001));
    for content in [whole.clone(), [gzip(first), gzip(""), gzip(second)].concat()] {
        assert_folds_as(&open(".tns.gz", &content, Symmetrize::Auto).unwrap(), &cube);
        assert_folds_as(&open(".tns", &content, Symmetrize::Auto).unwrap(), &cube);
    }
    // The longer is past the part that is read ahead.
    for whole in [whole, gzip(Cube::new(45, 3, uniform).tns())] {
        for place in [20, whole.len() / 2, whole.len() * 9 / 10, whole.len() - 6] {
            let mut damaged = whole.clone();
            damaged[place] ^= 0x55;
            for content in [&damaged, &whole[..place]] {
                assert_refused(open(".tns.gz", content, Symmetrize::Auto), "gzip file is damaged");
            }
        }
    }
}

#[test]
fn ambiguous_lines_are_named() {
    for (text, expected) in [
        ("1 2 3 1\n0 1 2 1\n", "line 2: an index is 0"),
        ("i j value\n1 2 1\n2 1 1\n\n1 2 3\n", "line 5: its cell is also on line 2"),
        ("1 2 3 1\n1 2 1\n", "line 2: it has 3 numbers, but the lines before it have 4"),
        ("1 2.5 3 1\n", "line 1: 2.5 is not an index"),
        ("1 -2 3 1\n", "line 1: -2 is not an index"),
        ("1 2 5e9 1\n", "line 1: 5000000000 is not an index"),
        ("1 2 3 inf\n", "line 1: inf is not finite"),
        ("1 2 3 1\n1 2 4 NA\n", "missing cells cannot be fitted"),
        ("2 5\n3 4\n1 2\n", "edges of a graph, add a column of ones"),
        ("9 9 9 2\n1 1 1 1\n2 2 2 2\n", "line 1: it may be a size line"),
        ("9 9 9 3\n1 1 1 1\n2 2 2 2\n", "line 1: it may be a size line"),
        ("9 9 9 1\n1 1 1 1\n2 2 2 2\n", "line 1: it may be a size line"),
        ("9 9 9 40\n2 2 2 2\n1 1 1 1\n", "line 1: it may be a size line"),
        ("# sizes\n4 5 2\n4 5 1\n2 2 2\n", "line 2: it may be a size line"),
        ("3 9 9 9\n1 1 1 1\n2 2 2 2\n", "the two lines \"3\" and \"9 9 9\""),
        ("9 9 9\n1 1 1 1\n2 2 2 2\n", "line 1: it is one number short of a cell"),
        ("1 0.5\n2 0.5\n", "line 1: it has 2 numbers, but a cell is"),
        ("1 1 1 1 1 1 1 1 1 1\n", "line 1: it has 10 numbers"),
        ("3 2\n4 4 4\n1 1 1 1\n", "announces 2 cells, but it lists 1"),
        ("3 1\n4 4 4\n1 1 1 1\n2 2 2 1\n", "announces 1 cells, but it lists 2"),
        ("1 2 3 1\n1 2 4 1\n3 2 1 1\n", "line 3: its indices are also on line 1"),
        ("3\n4 5 4\n1 1 1 1\n", "not cubical"),
        ("90 70 3\n80 40 15\n99 50 2\n70 60 1\n95 45 20\n", "may be one more index"),
        (BARE_EDGES, "its last column may be one more index"),
        ("3\n4 4 4\n1 5 1 1\n", "line 3: 5 is not an index: those are whole numbers from 1 to 4"),
    ] {
        assert_refused(open(".tns", text, Symmetrize::Always), expected);
    }
}
