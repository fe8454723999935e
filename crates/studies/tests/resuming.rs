//! Results depend on the seed alone, and outlive stops, extensions and releases.

use std::{
    fs,
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use studies::{
    Design, Engine, Error, Grid, Runner, Study, Summary, Trial,
    checkpoint::{Checkpoint, Schedule},
};
use tensor_core::Alone;

fn study(engine: Engine, trials: u64) -> Study {
    let design = Design { engine, beta: vec![2.0, -3.0], keep_trials: true, ..Design::default() };
    Study { design, grid: Grid { sweep: vec![0.5, 2.0], ..Grid::over_n([8, 12]) }, trials }
}

fn finish(study: &Study, mut runner: Runner) -> (Vec<Summary>, Vec<Trial>) {
    let rows = study.run(&mut runner).unwrap();
    runner.save(true).unwrap();
    (rows, study.kept_trials(&runner).unwrap())
}

fn saving(study: &Study, folder: &Path, schedule: Schedule) -> Runner<'static> {
    let checkpoint = Checkpoint::new(folder.join("checkpoint"), "study", study);
    Runner::new(&Alone).with_checkpoint(checkpoint, study.trials, schedule)
}

fn resumed(study: &Study, folder: &Path) -> Result<Runner<'static>, Error> {
    let mut runner = saving(study, folder, Schedule::never());
    assert!(runner.resume()?);
    Ok(runner)
}

#[test]
fn threads_and_other_cells_change_no_bit() {
    for engine in [Engine::TensorFree, Engine::Dense] {
        let whole = study(engine, 100);
        let [one, three] = [1, 3].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| finish(&whole, Runner::new(&Alone)))
        });
        assert_eq!(one, three);
        let last = Study { grid: Grid { sweep: vec![2.0], ..Grid::over_n([12]) }, ..whole };
        assert_eq!(finish(&last, Runner::new(&Alone)).0, one.0[6..]);
    }
}

#[test]
fn a_study_that_is_stopped_resumed_and_extended_equals_one_left_alone() {
    for engine in [Engine::TensorFree, Engine::Dense] {
        let (folder, stop) = (tempfile::tempdir().unwrap(), Arc::new(AtomicBool::new(false)));
        let (short, long) = (study(engine, 300), study(engine, 500));
        let mut first = saving(&short, folder.path(), Schedule::new(Duration::ZERO, stop.clone()))
            .with_progress(|_, _| stop.store(true, Ordering::Relaxed));
        assert!(matches!(short.run(&mut first), Err(Error::Stopped)));
        assert!((1..1200).contains(&first.spent().0) && !first.has_finished_before());

        for study in [&short, &long] {
            let runner = resumed(study, folder.path()).unwrap();
            assert!(finish(study, runner) == finish(study, Runner::new(&Alone)));
        }
        let refusal = resumed(&short, folder.path()).err().unwrap().to_string();
        assert!(refusal.starts_with("`trials`") && refusal.contains("500 trials"), "{refusal}");
    }
}

#[test]
fn a_runner_gives_no_study_the_trials_of_another() {
    let (first, mut runner) = (study(Engine::TensorFree, 10), Runner::new(&Alone));
    let rows = first.run(&mut runner).unwrap();
    let with = |design| Study { design, ..first.clone() };
    let design = || first.design.clone();
    for (other, setting) in [
        (with(Design { beta: vec![5.0, 6.0], ..design() }), "seed"),
        (with(Design { beta: vec![2.0, -3.0, 4.0], ..design() }), "seed"),
        (with(Design { k: 4, ..design() }), "seed"),
        (study(Engine::TensorFree, 5), "trials"),
    ] {
        let refusal = other.run(&mut runner);
        assert!(matches!(refusal, Err(Error::Setting { name, .. }) if name == setting));
        assert!(other.kept_trials(&runner).is_err());
    }
    with(Design { k: 4, seed: 2, ..design() }).run(&mut runner).unwrap();
    assert_eq!(first.run(&mut runner).unwrap(), rows);
}

#[test]
fn damaged_kept_trials_are_refused_before_any_work() {
    let (folder, study) = (tempfile::tempdir().unwrap(), study(Engine::TensorFree, 10));
    finish(&study, saving(&study, folder.path(), Schedule::never()));
    let log = folder.path().join("checkpoint.trials");
    let mut bytes = fs::read(&log).unwrap();
    bytes[100] ^= 1;
    fs::write(&log, bytes).unwrap();
    assert!(resumed(&study, folder.path()).err().unwrap().to_string().contains("damaged"));
}

/// Release 0.1 wrote these files, for two trials. Extending them also shows that a seed still
/// means the same trials, up to the rounding of another platform's logarithm.
#[test]
fn a_checkpoint_of_the_first_release_is_extended() {
    let folder = tempfile::tempdir().unwrap();
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/release-0.1");
    for name in ["checkpoint", "checkpoint.trials"] {
        fs::copy(fixture.join(name), folder.path().join(name)).unwrap();
    }
    let design = Design { beta: vec![30.0], trace: true, ..Design::default() };
    let study = Study { design, grid: Grid::over_n([100]), trials: 3 };
    let mut runner = resumed(&study, folder.path()).unwrap();
    study.run(&mut runner).unwrap();
    assert_eq!(runner.spent().0, 1);
    let ((rows, trials), fresh) = (finish(&study, runner), finish(&study, Runner::new(&Alone)));
    assert!((rows[0].mean_overlap - fresh.0[0].mean_overlap).abs() < 1e-12);
    assert_eq!(trials.len(), 3);
    for (old, new) in trials.iter().zip(&fresh.1) {
        assert!(
            (old.eigenvalue - new.eigenvalue).abs() < 1e-9 && old.trace.len() == new.trace.len()
        );
    }
}
