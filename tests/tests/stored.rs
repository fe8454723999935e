//! Checkpoints that release 0.1 wrote, which every later release must go on from.

use std::{fs, path::PathBuf};

use end_to_end::{Folder, numbers};
use inference::{Options, Search, fit};
use spiked_model::{Key, Noise, Planted, random_spikes};
use studies::checkpoint::Checkpoint;
use tensor_core::{Alone, Shape, Storage, Tensor};

fn stored(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "release-0.1", name].iter().collect()
}

#[test]
fn a_stopped_command_ends_as_a_fresh_one_does() {
    let folder = Folder::new();
    folder.tpca("generate x.npy --n 120 --beta 9 --noise symmetric").ok();
    for (name, command, found) in [
        ("simulate", "simulate --n 120 --beta 9 --noise symmetric --starts 2", "components"),
        ("eig", "eig x.npy --starts 2", "limits"),
    ] {
        fs::create_dir(folder.path(name)).unwrap();
        fs::copy(stored(name), folder.path(name).join("runs.checkpoint")).unwrap();
        folder.tpca(&format!("{command} --out {name} --resume --seed 2")).fails(2, "seed");
        let resumed = folder.tpca(&format!("{command} --out {name} --resume")).json();
        let fresh = folder.tpca(command).json();
        assert!(resumed["timings"]["passes"].as_u64() < fresh["timings"]["passes"].as_u64());
        let [resumed, fresh] = [resumed, fresh].map(|result| numbers(&result[found][0]["vector"]));
        assert!(resumed.iter().zip(fresh).all(|(a, b)| (a - b).abs() < 1e-6));
    }
}

#[test]
fn a_search_goes_on_from_each_of_its_stages() {
    let (shape, key) = (Shape::new(6, 3).unwrap(), Key::new(1));
    let model = Planted::new(shape, vec![30.0, 20.0], random_spikes(6, 2, key), Noise::Iid, key);
    let mut tensor = Tensor::load(model.unwrap(), &Storage::default(), &Alone).unwrap();
    let fresh = fit(&mut tensor, Options::default()).unwrap();
    let searches: Vec<Search> =
        Checkpoint::new(stored("stages"), "stages", &()).load(&Alone).unwrap().unwrap();
    assert_eq!(searches.len(), 6);
    for mut search in searches {
        while search.stopped().is_none() {
            search.step(&mut tensor, |_, _| ()).unwrap();
        }
        let found = search.result().unwrap().components;
        assert!((found[1].eigenvalue - fresh.components[1].eigenvalue).abs() < 1e-6);
    }
}
