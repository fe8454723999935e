use tensor_core::{Alone, Data, Precision, Storage, Tensor, factorial};
use tensor_io::Symmetry;

use super::*;

/// The same symmetry is found in every format, and the rows are what it calls for.
#[track_caller]
fn assert_symmetry(cube: &Cube, expected: Symmetry, copies: usize) {
    let averages = matches!(expected, Symmetry::FirstMode | Symmetry::Rounded);
    // The header keeps the size of a tensor whose last indices are not listed.
    let (n, k) = (cube.shape.n(), cube.shape.order());
    let text = format!("{k}\n{}\n{}", format!("{n} ").repeat(k), cube.tns());
    for (suffix, content) in
        [(".npy", cube.npy(false)), (".npy", cube.npy(true)), (".tns", text.into())]
    {
        let input = open(suffix, &content, Symmetrize::Auto).unwrap();
        assert_eq!((input.symmetry(), input.structure().copies), (expected, copies), "{suffix}");
        assert_eq!(input.structure().symmetric, averages || expected == Symmetry::Full);
        assert_folds_as(
            &input,
            &if averages { cube.symmetrized() } else { cube.map(|i| cube.get(i)) },
        );
        assert_folds_as(&open(suffix, &content, Symmetrize::Never).unwrap(), cube);
    }
}

#[test]
fn each_group_of_permutations_is_found_in_dense_sparse_and_nearly_constant_data() {
    type Canonical = fn(&[usize]) -> Vec<usize>;
    let groups: [(usize, usize, Canonical, Symmetry, usize); 9] = [
        (40, 3, <[usize]>::to_vec, Symmetry::None, 1),
        (40, 3, sorted, Symmetry::Full, 6),
        (200, 2, sorted, Symmetry::Full, 2),
        (40, 3, |i| [&sorted(&i[..2]), &i[2..]].concat(), Symmetry::FirstMode, 2),
        (40, 3, |i| [&i[..1], &sorted(&i[1..])].concat(), Symmetry::LaterModes, 2),
        (
            40,
            3,
            |i| (0..3).map(|r| [&i[r..], &i[..r]].concat()).min().unwrap(),
            Symmetry::FirstMode,
            3,
        ),
        (14, 4, |i| i.to_vec().min(vec![i[2], i[3], i[0], i[1]]), Symmetry::FirstMode, 2),
        (14, 4, |i| i.to_vec().min(vec![i[0], i[3], i[2], i[1]]), Symmetry::LaterModes, 2),
        (4, 8, <[usize]>::to_vec, Symmetry::None, 1),
    ];
    let laws: [fn(f64) -> f64; 3] = [|u| u, |u| f64::from(u < 0.01), |u| f64::from(u > 0.002)];
    for (n, k, canonical, expected, copies) in groups {
        for law in laws {
            assert_symmetry(&Cube::new(n, k, |i| law(uniform(&canonical(i)))), expected, copies);
        }
    }
}

#[test]
fn a_few_cells_among_millions_of_zeros_decide() {
    for (cells, expected, copies) in [
        (&[[3, 90, 90], [90, 3, 90], [90, 90, 3]][..], Symmetry::Full, 6),
        (&[[3, 90, 91], [90, 3, 91]], Symmetry::FirstMode, 2),
        (&[[3, 90, 91], [90, 3, 91], [5, 6, 7]], Symmetry::None, 1),
    ] {
        assert_symmetry(
            &Cube::new(120, 3, |i| f64::from(cells.iter().any(|c| c == i))),
            expected,
            copies,
        );
    }
}

#[test]
fn rounding_does_not_hide_symmetry_and_faint_noise_is_not_rounding() {
    let blurred =
        |i: &[usize], blur: f64| uniform(&sorted(i)) - 0.5 + blur * uniform(&[i, &[0]].concat());
    let printed = |x: f64| format!("{x:.5e}").parse().unwrap();
    assert_symmetry(&Cube::new(20, 3, |i| blurred(i, 1e-13)), Symmetry::Rounded, 6);
    let summed = Cube::new(20, 3, |i| blurred(i, 1e-15));
    assert_eq!(
        open(".npy", summed.npy(false), Symmetrize::Auto).unwrap().symmetry(),
        Symmetry::Full
    );
    assert_symmetry(&Cube::new(20, 3, |i| printed(blurred(i, 1e-7))), Symmetry::Rounded, 6);
    assert_symmetry(&Cube::new(20, 3, |i| blurred(i, 1e-3)), Symmetry::None, 1);
}

#[test]
fn a_tensor_finds_the_one_cell_that_the_sample_missed() {
    let load = |cube: &Cube, precision| {
        let input = open(".npy", cube.npy(cube.shape.order() % 2 == 1), Symmetrize::Auto).unwrap();
        assert_eq!(input.symmetry(), Symmetry::Full);
        Tensor::load(input, &Storage { precision, ..Storage::default() }, &Alone).unwrap()
    };
    for (n, k) in [(600, 2), (70, 3), (24, 4), (13, 5)] {
        let slip: Vec<usize> = (0..k).map(|mode| 9 - 2 * mode).collect();
        let sound = Cube::new(n, k, |i| uniform(&sorted(i)));
        let flawed = Cube::new(n, k, |i| uniform(&sorted(i)) + if i == slip { 1e-4 } else { 0.0 });
        assert!(!load(&sound, Precision::F64).mended() && !load(&sound, Precision::F32).mended());

        let mut mended = load(&flawed, Precision::F64);
        assert!(mended.mended(), "order {k}");
        // Each of the k! orderings of the cell gets its share of the slip.
        let place = sorted(&slip);
        let change = mended.cells(&place).unwrap()[0]
            - load(&sound, Precision::F64).cells(&place).unwrap()[0];
        assert!((change * factorial(k) as f64 - 1e-4).abs() < 1e-12, "order {k}");
    }
}

#[test]
fn the_rounding_of_a_power_is_no_asymmetry() {
    for (k, seed) in [6, 7, 8].into_iter().flat_map(|k| (0..100).map(move |seed| (k, seed))) {
        let entry = |i: &[usize]| sorted(i).iter().map(|&j| uniform(&[seed, j]) - 0.5).product();
        let cube = Cube::new(3, k, entry);
        let input = Input::from_slice(&cube.cells, cube.shape, Symmetrize::Auto).unwrap();
        assert!(!Tensor::load(input, &Storage::default(), &Alone).unwrap().mended(), "{k} {seed}");
    }
}
