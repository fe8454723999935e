//! The text that Tensor Toolbox, pyttb and the writers of Matrix Market export.

use super::*;

/// Whatever its name, and gzipped or not.
#[track_caller]
fn assert_reads_as(text: &str, cube: &Cube) {
    for (suffix, content) in [(".tns", text.into()), (".txt", text.into()), (".gz", gzip(text))] {
        let input = open(suffix, content, Symmetrize::Never).unwrap();
        assert_eq!(input.index_base(), 1);
        assert_folds_as(&input, cube);
    }
}

fn lines(values: impl Iterator<Item = f64>) -> String {
    values.map(|value| format!("{value:e}\n")).collect()
}

#[test]
fn toolbox_exports_are_read() {
    for (n, k) in [(5, 2), (4, 3), (3, 4)] {
        let cube = Cube::new(n, k, |i| if i.is_sorted() { uniform(i) } else { 0.0 });
        let (sides, cells) = (format!("{k} \n{}\n", format!("{n} ").repeat(k)), cube.tns());
        let sparse = format!("sptensor\n{sides}{} \n{cells}", cells.lines().count());
        assert_reads_as(&sparse, &cube);
        assert_folds_as(&open("", sparse, Symmetrize::Always).unwrap(), &cube.symmetrized());
        let by_columns = cube.indices().map(|i| cube.get(&i.into_iter().rev().collect::<Vec<_>>()));
        assert_reads_as(&format!("tensor\n{sides}{}", lines(by_columns)), &cube);

        let by_rows = format!("matrix\n{sides}{}", lines(cube.cells.iter().copied()));
        assert_folds_as(&open("", &by_rows, Symmetrize::Always).unwrap(), &cube.symmetrized());
        match k {
            2 => assert_refused(open("", by_rows, Symmetrize::Never), "does not say which"),
            _ => assert_reads_as(&by_rows, &cube),
        }
    }
}

#[test]
fn matrix_market_files_are_read() {
    for (kind, lines, expected) in [
        ("coordinate real general", "3 3 2\n1 2 5\n1 3 -2", [0, 5, -2, 0, 0, 0, 0, 0, 0]),
        ("coordinate integer general", "3 3 3\n1 2 5\n2 1 6\n1 2 1", [0, 6, 0, 6, 0, 0, 0, 0, 0]),
        ("Coordinate Real Symmetric", "3 3 2\n2 2 4\n3 1 7", [0, 0, 7, 0, 4, 0, 7, 0, 0]),
        ("coordinate real symmetric", "3 3 2\n1 2 4\n3 1 7", [0, 4, 7, 4, 0, 0, 7, 0, 0]),
        ("coordinate real skew-symmetric", "3 3 1\n3 1 7", [0, 0, -7, 0, 0, 0, 7, 0, 0]),
        ("coordinate pattern general", "3 3 2\n1 2\n3 3", [0, 1, 0, 0, 0, 0, 0, 0, 1]),
        ("coordinate pattern symmetric", "3 3 2\n2 1\n3 3", [0, 1, 0, 1, 0, 0, 0, 0, 1]),
        ("array real general", "3 3\n1\n2\n3\n4\n5\n6\n7\n8\n9", [1, 4, 7, 2, 5, 8, 3, 6, 9]),
        ("array integer symmetric", "3 3\n1\n2\n3\n4\n5\n6", [1, 2, 3, 2, 4, 5, 3, 5, 6]),
        ("array real skew-symmetric", "3 3\n1\n2\n3", [0, -1, -2, 1, 0, -3, 2, 3, 0]),
    ] {
        let matrix = Cube::new(3, 2, |i| expected[3 * i[0] + i[1]].into());
        assert_reads_as(&format!("%%MatrixMarket matrix {kind}\n% note\n{lines}\n"), &matrix);
    }
}

#[test]
fn unusable_exports_are_refused_with_their_cause() {
    for (kind, lines, expected) in [
        ("coordinate complex hermitian", "2 2 1\n2 1 1 1", "complex"),
        ("coordinate real upper", "2 2 1\n2 1 1", "banner says"),
        ("coordinate real general", "2 2\n2 1 1", "rows and columns"),
        ("coordinate real general", "2 3 1\n2 1 1", "not cubical"),
        ("coordinate real general", "2 2 2\n2 1 1", "announces 2 cells, but it lists 1"),
        ("coordinate real general", "2 2 1\n2 1", "line 3: it has 2 numbers"),
        ("coordinate real general", "2 2 1\n3 1 1", "from 1 to 2"),
        ("coordinate real symmetric", "2 2 2\n2 1 1\n1 2 1", "one triangle only"),
        ("coordinate real skew-symmetric", "2 2 1\n2 2 1", "on the diagonal"),
        ("array real symmetric", "2 2\n1\n2\n2\n3", "announces 3 cells, but it lists 4"),
        ("array real general", "2 2\n1 2\n3 4", "the header calls for 1"),
    ] {
        let text = format!("%%MatrixMarket matrix {kind}\n{lines}\n");
        assert_refused(open(".mtx", text, Symmetrize::Auto), expected);
    }
    for (text, expected) in [
        ("tensor\n3\n2 2 2\n1\n2\n", "announces 8 cells, but it lists 2"),
        ("tensor\n2\n2 2\n1\nNaN\n", "line 5: NaN is not finite. A tensor with missing cells"),
        ("sptensor\n3\n2 2 2\n2\n1 1 1 1\n", "announces 2 cells, but it lists 1"),
        ("sptensor\n3\n2 3 2\n1\n1 1 1 1\n", "not cubical"),
        ("ktensor\n2\n2 2\n1\n1\nmatrix\n2\n2 1\n", "full(X)"),
    ] {
        assert_refused(open(".tns", text, Symmetrize::Auto), expected);
    }
}
