//! `generate`, read back by another library's reader of .npy files.

use end_to_end::{Folder, numbers};

fn bytes(folder: &Folder, name: &str) -> Vec<u8> {
    std::fs::read(folder.path(name)).unwrap()
}

#[test]
fn the_file_is_the_planted_spikes_plus_noise_of_variance_one_over_n() {
    let (folder, n) = (Folder::new(), 36);
    let line = "generate x.npy --n 36 --beta -5,2 --beta-exponent 0.5 --truth v.npy";
    assert_eq!(numbers(&folder.tpca(line).json()["beta"]), [-30.0, 12.0]);
    assert_eq!(folder.list(""), ["v.npy", "x.npy"]);
    let ((shape, cells), (spikes_shape, spikes)) =
        (folder.read_npy("x.npy"), folder.read_npy("v.npy"));
    assert_eq!((shape, spikes_shape), (vec![36; 3], vec![2, 36]));
    let cube = |v: &[f64], cell: usize| v[cell / n / n] * v[cell / n % n] * v[cell % n];
    let noise = (cells.iter().enumerate())
        .map(|(cell, x)| x + 30.0 * cube(&spikes[..n], cell) - 12.0 * cube(&spikes[n..], cell));
    let (chi_squared, count) = (noise.map(|z| z * z * n as f64).sum::<f64>(), cells.len() as f64);
    // Four standard deviations: a false-alarm rate of 6e-5.
    assert!((chi_squared - count).abs() < 4.0 * (2.0 * count).sqrt(), "{chi_squared}");
}

#[test]
fn the_seed_alone_fixes_the_file() {
    let folder = Folder::new();
    for model in ["--n 5 --k 4", "--n 20 --noise symmetric --precision f32"] {
        folder.tpca(&format!("generate a.npy --threads 1 {model}")).ok();
        folder.dist(7, &format!("generate b.npy --threads 2 {model}")).ok();
        folder.tpca(&format!("generate c.npy --seed 2 {model}")).ok();
        assert!(bytes(&folder, "a.npy") == bytes(&folder, "b.npy"));
        assert!(bytes(&folder, "a.npy") != bytes(&folder, "c.npy"));
    }
}

#[test]
fn given_spikes_set_the_side_and_are_scaled_to_unit_length() {
    let folder = Folder::new();
    folder.write("v.txt", "3 0 4\n0 -2 0\n");
    let report = folder.tpca("generate x.npy --signal v.txt --beta 7,8 --truth v.npy").ok().stdout;
    assert!(report.contains("n = 3, k = 3, 2 spikes from v.txt"), "{report}");
    assert_eq!(folder.read_npy("v.npy").1, [0.6, 0.0, 0.8, 0.0, -1.0, 0.0]);
}

#[test]
fn refusals_and_dry_runs_write_nothing() {
    let folder = Folder::new();
    folder.write("v.txt", "3 0 4\n0 0 0\n");
    for (flags, cause) in [
        ("--n 1", "at least 2"),
        ("--k 9", "--k"),
        ("--n 1e7", "2^60"),
        ("--n 2 --beta 1,2,3", "only 2 can be orthogonal"),
        ("--beta nan", "finite"),
        ("--beta 1e40 --precision f32", "too large"),
        ("--signal v.txt --beta 5", "2 spikes but 1 strengths"),
        ("--signal v.txt", "spike 1 (counting from 0) is zero"),
        ("--signal v.txt --n 5", "vectors of length 5"),
        ("--truth x.npy", "--truth"),
        ("--truth absent/v.npy", "--truth"),
        ("--n 2000 --memory-limit 10M", "lower --threads"),
    ] {
        folder.tpca(&format!("generate x.npy {flags}")).fails(2, cause);
    }
    folder.tpca("generate absent/x.npy --truth v.npy").fails(2, "absent/x.npy");
    let plan = folder.tpca("generate x.npy --n 3000 --dry-run --ranks 64").json();
    assert!(plan["plan"]["assumption"].as_str().unwrap().contains("216.0 GB"), "{plan}");
    assert_eq!(folder.list(""), ["v.txt"]);
}

#[test]
fn the_truth_cannot_replace_the_tensor_by_another_path() {
    let folder = Folder::new();
    std::fs::create_dir(folder.path("sub")).unwrap();
    std::os::unix::fs::symlink(".", folder.path("here")).unwrap();
    for truth in ["sub/../x.npy", "here/x.npy"] {
        folder.tpca(&format!("generate x.npy --n 5 --truth {truth}")).fails(2, "--truth");
    }
    folder.write("v.npy", "old");
    std::os::unix::fs::symlink("v.npy", folder.path("x.npy")).unwrap();
    folder.tpca("generate x.npy --n 5 --truth v.npy").fails(2, "--truth");
}
