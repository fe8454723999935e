//! Damaged files give an error that names the file, or finite numbers: never a panic.

use proptest::{collection::vec, prelude::*, sample::Index, test_runner::RngSeed};
use tensor_io::read_vectors;
use zip::CompressionMethod::{Deflated, Stored};

use super::{arrays::npz, *};

fn check(suffix: &str, content: &[u8]) {
    let file = file(suffix, content);
    let names_file = |error: Error| error.to_string().starts_with(file.path().to_str().unwrap());
    for symmetrize in [Symmetrize::Auto, Symmetrize::Always] {
        match Input::open(&file, &Options { symmetrize, ..Options::default() }) {
            Ok(input) if input.shape().columns() > 1 << 16 => {}
            Ok(input) => assert!(rows(&input, 0..2).iter().flatten().all(|x| !x.is_nan())),
            Err(error) => assert!(names_file(error)),
        }
    }
    match read_vectors(&file, 3) {
        Ok(vectors) => {
            assert!(vectors.dim() == 3 && vectors.as_flat().iter().all(|x| x.is_finite()))
        }
        Err(error) => assert!(names_file(error)),
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn damaged_files(
        kind in 0..9,
        edits in vec((any::<Index>(), prop_oneof![any::<u8>(), b' '..b'A']), 1..4),
        cut in any::<Option<Index>>(),
    ) {
        let cube = Cube::new(3, 2, uniform);
        let (suffix, mut content) = match kind {
            0 => (".npy", cube.npy(true)),
            1 => (".npz", npz(Stored, &[("x.npy", &cube.npy(false))])),
            2 => (".npz", npz(Deflated, &[("x.npy", &cube.npy(false))])),
            3 => (".tns.gz", gzip(cube.tns())),
            4 => ("", format!("sptensor\n2\n3 3\n9\n{}", cube.tns()).into()),
            5 => ("", format!("tensor\n2\n3 3\n{}", "1\n".repeat(9)).into()),
            6 => ("", b"%%MatrixMarket matrix array real skew-symmetric\n3 3\n1\n2\n3\n".into()),
            7 => ("", b"%%MatrixMarket matrix coordinate pattern symmetric\n3 3 2\n2 1\n3 3".into()),
            _ => (".tns", cube.tns().into()),
        };
        edits.into_iter().for_each(|(place, byte)| *place.get_mut(&mut content) = byte);
        content.truncate(cut.map_or(usize::MAX, |cut| cut.index(content.len())));
        check(suffix, &content);
    }

    #[test]
    fn any_lines_of_fields(lines in vec(vec(0..12usize, 0..6), 0..6), separator in 0..3usize) {
        let fields = ["1", "2", "3", "1", "2", "3", "0", "-1", "2.5", "1e30", "x", "#"];
        let line = |line: &Vec<usize>| {
            line.iter().map(|&field| fields[field]).collect::<Vec<_>>().join([" ", ",", ";"][separator])
        };
        check(".tns", lines.iter().map(line).collect::<Vec<_>>().join("\n").as_bytes());
    }

    #[test]
    fn any_shape_in_a_header(
        sides in vec(prop_oneof![0..4usize, any::<usize>()], 0..10),
        fortran: bool,
    ) {
        check(".npy", &npy("<i2", fortran, &sides, &[7; 200]));
    }
}
