use std::{fs, io};

use tensor_core::{Alone, Fault, Precision, Vectors};
use tensor_io::{write_tensor, write_vectors};

use super::*;

#[test]
fn vectors_are_written_as_numpy_writes_them() {
    let mut written = Vec::new();
    write_vectors(&mut written, &Vectors::from_flat(2, vec![1.5, -2.0])).unwrap();
    let header = format!("{:117}\n", "{'descr': '<f8', 'fortran_order': False, 'shape': (1, 2), }");
    assert_eq!(
        written,
        [b"\x93NUMPY\x01\x00v\x00", header.as_bytes(), &bytes(&[1.5, -2.0])].concat()
    );
}

#[test]
fn a_written_tensor_reads_back() {
    let (cube, old) = (Cube::new(7, 3, |i| (uniform(i) as f32).into()), file(".npy", "old"));
    for precision in [Precision::F64, Precision::F32] {
        write_tensor(old.path(), cube.shape, precision, &Alone, |row, slab| {
            cube.cells[row * 49..][..49].chunks(10).try_for_each(|chunk| slab.write(chunk))
        })
        .unwrap();
        let input = Input::open(&old, &Options::default()).unwrap();
        assert_eq!(input.precision(), precision);
        assert_folds_as(&input, &cube);
    }
}

#[test]
fn an_unfinished_tensor_never_passes_as_whole_nor_harms_the_old_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("x.npy");
    fs::write(&path, "old").unwrap();
    let result =
        write_tensor(&path, Shape::new(2, 2).unwrap(), Precision::F64, &Alone, |row, slab| {
            slab.write(&[1.0, 2.0])?;
            assert_refused(
                Input::open(folder.path().join("x.npy.partial"), &Options::default()),
                "no header",
            );
            if row == 1 { Err(io::Error::other("cut off")) } else { Ok(()) }
        });
    assert!(result.unwrap_err().to_string().contains("cut off"));
    assert_eq!(fs::read_to_string(&path).unwrap(), "old");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn a_place_that_cannot_take_the_tensor_is_found_before_the_work() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, n| {
        let (path, shape) = (folder.path().join(name), Shape::new(n, 3).unwrap());
        write_tensor(&path, shape, Precision::F64, &Alone, |_, _| panic!("the work began"))
    };
    let full = write("x.npy", 1_000_000).unwrap_err();
    assert!(full.to_string().contains("it needs 8.0 EB") && !full.is_bad_input(), "{full}");
    assert_refused(write("missing/x.npy", 2), "cannot create it");
    assert_refused(write("", 2), "folder");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}
