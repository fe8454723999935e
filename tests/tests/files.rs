//! Files that ranks verify or write together.

use std::{fs, io::Write};

use end_to_end::Folder;
use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

#[test]
fn ranks_that_each_read_a_share_of_an_archive_find_damage_in_any() {
    let folder = Folder::new();
    folder.write_npy("x.npy", &[4, 4, 4], &[1.0; 64]);
    let mut archive = ZipWriter::new(fs::File::create(folder.path("x.npz")).unwrap());
    let stored = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    archive.start_file("x.npy", stored).unwrap();
    archive.write_all(&fs::read(folder.path("x.npy")).unwrap()).unwrap();
    archive.finish().unwrap();
    let result = folder.dist(3, "fit x.npz --paper").json();
    assert!((result["runs"][0]["eigenvalue"].as_f64().unwrap().abs() - 8.0).abs() < 1e-9);

    let whole = fs::read(folder.path("x.npz")).unwrap();
    let first = whole.windows(8).position(|cell| cell == 1f64.to_le_bytes()).unwrap();
    for cell in [0, 30, 63] {
        let mut damaged = whole.clone();
        damaged[first + 8 * cell] ^= 1;
        folder.write("x.npz", damaged);
        folder.dist(3, "fit x.npz --paper").fails(2, "checksum is wrong");
    }
}

#[test]
fn ranks_that_share_pages_write_the_same_file() {
    let folder = Folder::new();
    // All ranks begin in the first page; some have a page of their own; all have several.
    for n in [3, 27, 61] {
        folder.tpca(&format!("generate alone.npy --n {n} --beta 1")).ok();
        folder.dist(5, &format!("generate shared.npy --n {n} --beta 1")).ok();
        let [alone, shared] = ["alone.npy", "shared.npy"].map(|name| fs::read(folder.path(name)));
        assert!(alone.unwrap() == shared.unwrap(), "n = {n}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn where_space_cannot_be_reserved_the_length_is_set_before_any_cell_is_written() {
    let folder = Folder::new();
    let generate = |errno: &str| {
        let inject = format!("--inject=fallocate:error={errno}");
        let strace =
            ["strace", "-f", "-o", "calls", "--trace=fallocate,ftruncate,pwrite64", &inject];
        folder.tpca("generate x.npy --n 10 --beta 1").under(&strace)
    };
    for errno in ["EOPNOTSUPP", "ENOSYS", "EINVAL", "524"] {
        generate(errno).ok();
        let calls = folder.read("calls");
        let mut before = calls.lines().take_while(|call| !call.contains("pwrite64"));
        assert!(before.any(|call| call.contains("ftruncate") && call.contains("8128")), "{calls}");
    }
    generate("EDQUOT").fails(1, "it needs");
}
