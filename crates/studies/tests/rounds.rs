//! Results depend on the seed alone, and outlive stops and extensions.

use std::{collections::BTreeMap, ops::ControlFlow, time::Duration};

use spiked_model::Noise;
use studies::{
    BatchId, Design, Engine, Error, Grid, Init, Method, Round, Runner, Study, Summary, Tallies,
    Trial,
};
use tensor_core::Alone;

type Kept = BTreeMap<BatchId, Vec<Trial>>;

fn study(engine: Engine, trials: u64) -> Study {
    let design = Design {
        engine: Some(engine),
        beta: vec![2.0, -3.0],
        keep_trials: true,
        ..Design::default()
    };
    Study { design, grid: Grid { sweep: vec![0.5, 2.0], ..Grid::over_n([8, 12]) }, trials }
}

/// Goes on from `tallies` for at most so many `rounds`.
fn run(
    study: &Study,
    tallies: &mut Tallies,
    kept: &mut Kept,
    mut rounds: usize,
) -> Option<Vec<Summary>> {
    let keep = |round: Round| {
        round.kept.into_iter().for_each(|(id, trials)| kept.entry(id).or_default().extend(trials));
        rounds -= 1;
        if rounds == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let mut runner =
        Runner::new(&Alone).with_tallies(tallies.clone()).with_observer(Duration::ZERO, keep);
    let rows = study.run(&mut runner).ok();
    *tallies = runner.into_tallies();
    rows
}

fn finish(study: &Study) -> (Vec<Summary>, Kept) {
    let mut kept = Kept::new();
    (run(study, &mut Tallies::default(), &mut kept, usize::MAX).unwrap(), kept)
}

#[test]
fn threads_and_other_cells_change_no_bit() {
    for engine in [Engine::TensorFree, Engine::Dense] {
        let whole = study(engine, 100);
        let [one, three] = [1, 3].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| finish(&whole))
        });
        assert_eq!(one, three);
        let last = Study { grid: Grid { sweep: vec![2.0], ..Grid::over_n([12]) }, ..whole };
        assert_eq!(finish(&last).0, one.0[6..]);
    }
}

#[test]
fn a_cell_of_a_comparison_is_the_study_of_its_variant_alone() {
    let design = Design { beta: vec![5.0, -4.0], ..Design::default() };
    let grid = Grid {
        noise: vec![Noise::Iid, Noise::Symmetric],
        method: vec![Method::Power, Method::Amp, Method::Fit],
        init: vec![Init::Random, Init::Trace],
        starts: vec![1, 3],
        ..Grid::over_n([9])
    };
    let whole = Study { design, grid, trials: 12 };
    let rows = finish(&whole).0;
    assert_eq!(rows.len(), 48);
    let one_thread = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    for rows in rows.chunks(2) {
        let Summary { noise, method, init, starts, .. } = rows[0];
        let (noise, method, init, starts) = (vec![noise], vec![method], vec![init], vec![starts]);
        let grid = Grid { noise, method, init, starts, ..Grid::over_n([9]) };
        assert_eq!(one_thread.install(|| finish(&Study { grid, ..whole.clone() })).0, rows);
    }
}

#[test]
fn a_study_that_is_stopped_resumed_and_extended_equals_one_left_alone() {
    for engine in [Engine::TensorFree, Engine::Dense] {
        let (mut tallies, mut kept) = (Tallies::default(), Kept::new());
        assert_eq!(run(&study(engine, 300), &mut tallies, &mut kept, 1), None);
        assert!((1..1200).contains(&kept.values().map(Vec::len).sum::<usize>()));
        for study in [study(engine, 300), study(engine, 500)] {
            let rows = run(&study, &mut tallies, &mut kept, usize::MAX).unwrap();
            assert!((rows, kept.clone()) == finish(&study));
        }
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
    }
    with(Design { k: 4, seed: 2, ..design() }).run(&mut runner).unwrap();
    assert_eq!(first.run(&mut runner).unwrap(), rows);
}
