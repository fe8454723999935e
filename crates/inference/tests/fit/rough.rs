//! A search in a rough copy ends where one in the tensor itself does.

use inference::{Options, fit};
use tensor_core::{Alone, Key, Shape, Storage, Tensor};
use tensor_io::{Input, Symmetrize};

use crate::scenario::{Law, Scenario, assert_same_fit};

#[test]
fn it_changes_no_estimate_and_is_left_where_its_errors_would_matter() {
    let cube = |strengths| Scenario::new(84, 3, strengths);
    for (scenario, is_rough) in [
        (cube(&[9.0]), true),
        (cube(&[12.0, -9.0, 7.0]).symmetric(), true),
        (cube(&[60.0, 50.0]).law(Law::Hypergraph), true),
        (cube(&[20.0]).law(Law::Unequal(3)), true),
        (Scenario { scale: 1e8, ..Scenario::new(36, 4, &[15.0, -12.0]) }, true),
        (cube(&[1e6, 8.0]), true),
        (cube(&[9.0, 5.0]).law(Law::None), true),
        (cube(&[25.0]).law(Law::HeavyTailed), false),
    ] {
        let cells = scenario.cells(&scenario.spikes(Key::new(1)), Key::new(1));
        let [rough, exact] = [true, false].map(|rough_copy| {
            let shape = Shape::new(scenario.n, scenario.order).unwrap();
            let input = Input::from_slice(&cells, shape, Symmetrize::Auto).unwrap();
            let storage = Storage { rough_copy, ..Storage::default() };
            fit(&mut Tensor::load(input, &storage, &Alone).unwrap(), Options::default()).unwrap()
        });
        assert_eq!(rough.components.len(), scenario.strengths.len(), "{scenario:?}");
        assert_eq!(rough.runs != exact.runs, is_rough, "{scenario:?}");
        if scenario.law == Law::None {
            // Its floor and its errors are those of the last digits.
            for (a, b) in rough.components.iter().zip(&exact.components) {
                approx::assert_abs_diff_eq!(a.vector[..], b.vector, epsilon = 1e-8);
            }
        } else {
            assert_same_fit(&rough, &exact, 1e-6);
        }
    }
}

#[test]
fn a_copy_on_disk_gives_the_runs_of_one_in_memory() {
    let scenario = Scenario::new(84, 3, &[12.0, 9.0]);
    let cells = scenario.cells(&scenario.spikes(Key::new(1)), Key::new(1));
    let [in_memory, on_disk] = [None, Some(500_000)].map(|memory_limit| {
        let input =
            Input::from_slice(&cells, Shape::new(84, 3).unwrap(), Symmetrize::Auto).unwrap();
        let storage = Storage { memory_limit, ..Storage::default() };
        let tensor = &mut Tensor::load(input, &storage, &Alone).unwrap();
        assert_eq!(tensor.layout().rough_copy, memory_limit.is_none());
        fit(tensor, Options::default()).unwrap()
    });
    assert_same_fit(&in_memory, &on_disk, 1e-9);
    // Runs on the tensor itself would go on to the tolerance.
    assert_eq!(in_memory.runs[0].iterations, on_disk.runs[0].iterations);
    approx::assert_relative_eq!(
        in_memory.runs[0].eigenvalue,
        on_disk.runs[0].eigenvalue,
        max_relative = 1e-6
    );
}

#[test]
fn more_spikes_than_starts_are_found_in_one_round() {
    let strengths: Vec<f64> = (14..24).map(f64::from).collect();
    let trial = Scenario::new(84, 3, &strengths).trial(1, Options::default());
    assert!(trial.is_exact());
    assert!(trial.fit.runs[..10].iter().all(|run| run.eigenvalue.abs() > 13.0));
}
