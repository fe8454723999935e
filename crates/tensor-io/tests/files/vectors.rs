use tensor_core::Vectors;
use tensor_io::read_vectors;

use super::*;

#[test]
fn vectors_are_the_rows_or_the_columns() {
    let (by_row, by_column) = ([0.5, 2.0, 3.0, 4.0, 5.0, 6.0], [0.5, 4.0, 2.0, 5.0, 3.0, 6.0]);
    for content in [
        npy("<f8", false, &[2, 3], &bytes(&by_row)),
        npy("<f8", true, &[2, 3], &bytes(&by_column)),
        npy("<f8", false, &[3, 2], &bytes(&by_column)),
        npy("<f8", true, &[3, 2], &bytes(&by_row)),
        b"0.5 2 3\n4 5 6\n".to_vec(),
        gzip("0.5 2 3\n4 5 6\n"),
        b"%%MatrixMarket matrix array real general\n3 2\n0.5\n2\n3\n4\n5\n6\n".to_vec(),
        b"tensor\n2\n2 3\n0.5\n4\n2\n5\n3\n6\n".to_vec(),
        b"a,b\n0.5,4\n2,5\n3,6\n".to_vec(),
    ] {
        assert_eq!(
            read_vectors(file("", content), 3).unwrap(),
            Vectors::from_flat(3, by_row.into())
        );
    }
    assert_eq!(read_vectors(file("", "1 2\n3 4"), 2).unwrap()[0], [1.0, 2.0]);
    for content in [npy("|i1", false, &[3], &[1, 2, 3]), b"1 2 3".to_vec(), b"1\n2\n3".to_vec()] {
        assert_eq!(read_vectors(file("", content), None).unwrap()[0], [1.0, 2.0, 3.0]);
    }
}

#[test]
fn doubtful_vectors_are_refused() {
    for (content, expected) in [
        (b"1 2\n3 4\n".to_vec(), "shape is (2, 2), but it should hold vectors of length 3"),
        (b"1 2 3\n3 4\n".to_vec(), "line 2: it has 2 numbers"),
        (b"0,1,2\n.5,.5,0\n".to_vec(), "first row just counts"),
        (b",v\n0,.5\n1,.5\n2,0\n".to_vec(), "first column just counts"),
        (b"0,25\n-0,5\n1,75\n".to_vec(), "line 1: its comma may be a decimal comma"),
        (b"%%MatrixMarket matrix coordinate real general\n3 3 1\n1 2 5\n".to_vec(), "np.save"),
        (npy("<f8", false, &[0, 3], &[]), "no numbers"),
        (npy("|u1", false, &[3, 3, 3], &[1; 27]), "shape is (3, 3, 3)"),
        (npy("<f8", false, &[3], &bytes(&[1.0, f64::INFINITY, 0.0])), "index [1] is inf"),
    ] {
        assert_refused(read_vectors(file("", content), 3), expected);
    }
}
