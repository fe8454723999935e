use std::io::{Cursor, Seek, SeekFrom};

use tensor_core::Precision;
use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

use super::*;

pub(crate) fn npz(method: CompressionMethod, members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in members {
        // NumPy writes every member in the zip64 form.
        let options = SimpleFileOptions::default().compression_method(method).large_file(true);
        archive.start_file(*name, options).unwrap();
        archive.write_all(content).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

#[test]
fn every_order_folds_in_both_memory_orders_plain_and_symmetrised() {
    // The larger ones take several tiles or blocks of slabs, and the matrix skips its gaps.
    for (n, k) in
        [(2, 2), (2051, 2), (19, 3), (130, 3), (23, 4), (45, 4), (9, 5), (5, 6), (4, 7), (3, 8)]
    {
        let cube = Cube::new(n, k, uniform);
        let mean = cube.symmetrized();
        for content in [cube.npy(false), cube.npy(true)] {
            assert_folds_as(&open(".npy", &content, Symmetrize::Never).unwrap(), &cube);
            assert_folds_as(&open(".npy", &content, Symmetrize::Always).unwrap(), &mean);
        }
    }
}

/// Too large for the brute-force oracle, and large enough to take several blocks of slabs.
#[test]
fn an_outer_product_is_symmetrised_to_its_closed_form() {
    let (shape, columns) = (Shape::new(62, 4).unwrap(), Columns::of_degree(62, 3));
    let [a, b] = [0, 1].map(|vector| (0..62).map(|i| uniform(&[vector, i])).collect::<Vec<_>>());
    let outer = |cells: Vec<f64>, v: &Vec<f64>| {
        cells.iter().flat_map(|x| v.iter().map(move |y| x * y)).collect()
    };
    let cells = [&a, &a, &b, &a].into_iter().fold(vec![1.0], outer);
    let folded =
        rows(&Input::from_slice(&cells, shape, Symmetrize::Always).unwrap(), 40..62).unwrap();
    for (row, entries) in (40..).zip(folded.chunks(shape.stride())) {
        for (column, entry) in entries[..shape.columns()].iter().enumerate() {
            let tuple = columns.indices(column);
            let cell = || tuple.iter().chain([&row]);
            let mean = cell().map(|&i| a[i]).product::<f64>()
                * cell().map(|&i| b[i] / a[i]).sum::<f64>()
                / 4.0;
            assert!((entry / mean - tensor_core::orderings(&tuple) as f64).abs() < 1e-12);
        }
    }
}

#[test]
fn single_precision_folds_in_both_memory_orders() {
    for (n, k) in [(301, 2), (67, 3), (19, 4), (7, 5)] {
        // Sums of these are exact in any order.
        let cube = Cube::new(n, k, |indices| (1000.0 * uniform(indices)).round());
        let reversed = cube.map(|i| cube.get(&i.iter().rev().copied().collect::<Vec<_>>()));
        for (fortran, stored) in [(false, &cube), (true, &reversed)] {
            let cells: Vec<u8> =
                stored.cells.iter().flat_map(|&x| (x as f32).to_le_bytes()).collect();
            let [plain, mean] = [Symmetrize::Never, Symmetrize::Always].map(|symmetrize| {
                let input = open(".npy", npy("<f4", fortran, &vec![n; k], &cells), symmetrize);
                let mut rows = vec![0.0_f32; n * cube.shape.stride()];
                input.unwrap().fill(0..n, 1.0, &mut rows).unwrap();
                rows.into_iter().map(f64::from)
            });
            assert!(plain.eq(cube.folded()), "order {k}, {fortran}");
            let rounding = 1000.0 * tensor_core::factorial(k) as f64 * Precision::F32.epsilon();
            let mut pairs = mean.zip(cube.symmetrized().folded());
            assert!(pairs.all(|(a, b)| (a - b).abs() < rounding), "order {k}, {fortran}");
        }
    }
}

#[test]
fn symmetrised_rows_in_single_precision_have_the_same_bits_in_any_company() {
    for (n, k) in [(150, 2), (70, 3), (9, 4), (5, 5)] {
        let cube = Cube::new(n, k, uniform);
        let input = Input::from_slice(&cube.cells, cube.shape, Symmetrize::Always).unwrap();
        let rows = |rows: Range<usize>| {
            let mut out = vec![0.0_f32; rows.len() * cube.shape.stride()];
            input.fill(rows, 1.0, &mut out).unwrap();
            out
        };
        assert!(rows(0..n) == [rows(0..3), rows(3..n)].concat(), "order {k}");
    }
}

#[test]
fn slices_fold_as_files_do() {
    let cube = Cube::new(11, 3, |indices| (uniform(indices) as f32).into());
    let narrow: Vec<f32> = cube.cells.iter().map(|&cell| cell as f32).collect();
    let wide = Input::from_slice(&cube.cells, cube.shape, Symmetrize::Auto).unwrap();
    let single = Input::from_slice(&narrow, cube.shape, Symmetrize::Auto).unwrap();
    assert_folds_as(&wide, &cube);
    assert_folds_as(&single, &cube);
    assert_eq!([wide.precision(), single.precision()], [Precision::F64, Precision::F32]);
    assert_refused(Input::from_slice(&narrow[1..], cube.shape, Symmetrize::Auto), "1330 entries");
}

#[test]
fn scaling_brings_huge_entries_into_f32() {
    let cube = Cube::new(5, 4, |indices| -1e170 * uniform(indices));
    let largest = cube.cells.iter().fold(0.0, |largest, cell| cell.abs().max(largest));
    for (suffix, content) in
        [(".npy", cube.npy(false)), (".npy", cube.npy(true)), (".tns", cube.tns().into())]
    {
        for (symmetrize, expected) in
            [(Symmetrize::Never, cube.folded()), (Symmetrize::Always, cube.symmetrized().folded())]
        {
            let mut out = vec![0.0f32; expected.len()];
            let input = open(suffix, &content, symmetrize).unwrap();
            assert_eq!(input.fill(0..5, 1e-170, &mut out).unwrap(), largest);
            assert!(
                out.iter().zip(expected).all(|(&x, y)| (f64::from(x) - y / 1e170).abs() < 1e-5)
            );
        }
    }
}

#[test]
fn entries_past_32_bits_are_found() {
    // A file with holes: only its first and last megabytes take space on the disk.
    let (n, filled) = (1700, 1 << 22);
    let header = npy("|u1", false, &[n; 3], &[]);
    let (file, end) = (file(".npy", &header), (header.len() + n.pow(3)) as u64);
    let cells: Vec<u8> = (0..filled).map(|cell| (uniform(&[cell]) * 100.0) as u8).collect();
    for part in 1..=12 {
        let start = end - part * (1 << 28) + (1 << 28) - filled as u64;
        file.as_file().seek(SeekFrom::Start(start)).unwrap();
        file.as_file().write_all(&cells).unwrap();
    }
    let input = Input::open(&file, &Options::default()).unwrap();
    let last_slab = &cells[filled - n * n..];
    let row = rows(&input, n - 1..n).unwrap();
    assert_eq!(row.iter().sum::<f64>(), last_slab.iter().map(|&cell| f64::from(cell)).sum::<f64>());
    assert_eq!(row[5], f64::from(last_slab[5] + last_slab[5 * n]));
}

#[test]
fn archives_give_their_only_array_or_the_one_named() {
    // The larger is inflated into a scratch file.
    let (small, large) =
        (Cube::new(4, 3, uniform), Cube::new(130, 3, |i| (i[0] + 2 * i[1] * i[2]) as f64));
    for method in [CompressionMethod::Stored, CompressionMethod::Deflated] {
        let one = npz(method, &[("arr_0.npy", &small.npy(true))]);
        assert_folds_as(&open(".npz", &one, Symmetrize::Auto).unwrap(), &small);
        assert_refused(open(".npz", &one[..one.len() - 30], Symmetrize::Auto), "cut short");

        let two = file(
            ".npz",
            npz(method, &[("a.npy", &small.npy(false)), ("b.npy", &large.npy(false))]),
        );
        let named = |name: &str| Options { array: Some(name.into()), ..Options::default() };
        assert_folds_as(&Input::open(&two, &named("b")).unwrap(), &large);
        assert_refused(Input::open(&two, &named("c")), "no array named c; its arrays are a, b");
        assert_refused(Input::open(&two, &Options::default()), "arrays a, b: choose");
    }
}

#[test]
fn an_archive_may_be_packed_with_bzip2() {
    let cube = Cube::new(4, 3, uniform);
    let packed = npz(CompressionMethod::Bzip2, &[("x.npy", &cube.npy(false))]);
    assert_folds_as(&open(".npz", packed, Symmetrize::Auto).unwrap(), &cube);
}

#[test]
fn a_nan_is_named_by_its_index_in_either_memory_order() {
    let cube = Cube::new(60, 3, |i| if i == [59, 7, 31] { f64::NAN } else { uniform(i) });
    for (fortran, symmetrize) in
        [(false, Symmetrize::Auto), (true, Symmetrize::Auto), (true, Symmetrize::Always)]
    {
        let message = match open(".npy", cube.npy(fortran), symmetrize) {
            Ok(input) => rows(&input, 58..60).unwrap_err().to_string(),
            Err(error) => error.to_string(),
        };
        assert!(message.contains("index [59, 7, 31] is NaN"), "{message}");
        assert!(message.contains("even 0, makes the intervals and p-values wrong"), "{message}");
    }
}

#[test]
fn headers_are_read_as_numpy_reads_them() {
    let cube = Cube::new(3, 2, uniform);
    let padded = format!("{:20000}", "{'descr':'<f8','fortran_order':False,'shape':(3,3)}");
    for header in [
        "{'descr': '<f8', 'fortran_order': False, 'shape': (3L, 3L), }",
        "{u'descr': u'<d', u'fortran_order': False, u'shape': (3, 3)}",
        "{\"shape\": (3, 3,), # côtés\n \"fortran_order\": False,\r\n \"descr\": \"float64\"}\n",
        "{'descr': ('double', ()), 'fortran_order': False, 'shape': (3, 3)}",
        &padded,
    ] {
        for version in 1..=3 {
            let content = with_header(version, header, &bytes(&cube.cells));
            assert_folds_as(&open("", &content, Symmetrize::Never).unwrap(), &cube);
            assert_folds_as(&open(".gz", gzip(content), Symmetrize::Never).unwrap(), &cube);
        }
    }
    for (spellings, expected) in [("? |b1 bool", 1.0), ("b |i1 >h int32 q", -1.0), ("B", 255.0)] {
        for description in spellings.split(' ') {
            let input = open("", npy(description, false, &[3, 3], &[0xff; 72]), Symmetrize::Never);
            assert_folds_as(&input.unwrap(), &cube.map(|_| expected));
        }
    }
}

#[test]
fn a_member_is_an_array_by_its_content() {
    let cube = Cube::new(4, 3, uniform);
    for method in [CompressionMethod::Stored, CompressionMethod::Deflated] {
        let members = [("notes", &b"x"[..]), ("__MACOSX/._X.npy", b"x"), ("X", &cube.npy(false))];
        assert_folds_as(&open(".npz", npz(method, &members), Symmetrize::Auto).unwrap(), &cube);
    }
}

#[test]
fn one_wrong_bit_anywhere_in_an_archived_array_is_found() {
    // Its checksum is summed in several pieces.
    let array = Cube::new(300, 2, uniform).npy(false);
    for method in [CompressionMethod::Stored, CompressionMethod::Deflated] {
        let whole = npz(method, &[("x.npy", &array)]);
        for place in (500..whole.len() - 200).step_by(whole.len() / 7) {
            let mut damaged = whole.clone();
            damaged[place] ^= 1;
            assert_refused(open(".npz", &damaged, Symmetrize::Auto), "archive is damaged");
            assert_refused(tensor_io::read_vectors(file("", damaged), 300), "archive is damaged");
        }
    }
}

#[test]
fn unusable_files_are_refused_with_their_cause() {
    let array = |description, sides: &[usize]| npy(description, false, sides, &[0; 4096]);
    let torch = npz(CompressionMethod::Stored, &[("archive/data.pkl", b"")]);
    let parts = ["format.npy", "shape.npy", "data.npy"].map(|name| (name, &b""[..]));
    let sparse = npz(CompressionMethod::Stored, &parts);
    for (suffix, content, expected) in [
        (".npy", array("<f8", &[3, 4, 3]), "not cubical: its shape is (3, 4, 3)"),
        (".npy", array("<f8", &[5]), "order 1"),
        (".npy", array("<f8", &[]), "order 0"),
        (".npy", array("<f8", &[2; 9]), "order 9"),
        (".npy", array("<f8", &[0, 0]), "n = 0"),
        (".npy", array("<c16", &[2, 2]), "complex"),
        (".npy", array("|O", &[2, 2]), "type \"|O\""),
        (".npy", array("<f8", &[9; 3]), "takes 5832 bytes, but it holds 4096"),
        (".npy", array("<f8", &[1 << 40; 8]), "cut short"),
        (".npy", array("<f8", &[2, 2])[..30].to_vec(), "header is missing or damaged"),
        (".npy", vec![0; 100], "header is missing or damaged"),
        (".npy", vec![], "no numbers"),
        (".mat", b"MATLAB 5.0 MAT-file".to_vec(), "scipy.io.loadmat"),
        (".mat", b"MATLAB 7.3 MAT-file\0".to_vec(), "h5py.File"),
        (".npy", array("<f8", &[3, 4, 5]), "CP or Tucker"),
        (".npy", array("<f8", &[30, 4]), "singular value"),
        (".npy", array("<f8", &[1, 4, 4]), "np.squeeze"),
        (".npy", array("D", &[2, 2]), "complex"),
        (".npz", sparse, "scipy.sparse.load_npz"),
        (".tns.xz", b"\xfd7zXZ\0".to_vec(), "unpack it first"),
        (".txt", b"1 2 3\n2 5\n4 1 7\n".to_vec(), "use tpca groups"),
        (".csv", b"ann,bob\nbob,eve\n".to_vec(), "use tpca groups"),
        (".csv", b"0.5,2\n2,1\n".to_vec(), "np.loadtxt"),
        (".pt", torch, "torch.load"),
    ] {
        assert_refused(open(suffix, content, Symmetrize::Auto), expected);
    }
    assert_refused(Input::open(std::env::temp_dir(), &Options::default()), "folder");
}
