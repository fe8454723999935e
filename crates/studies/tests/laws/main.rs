//! The tensor-free engine against whole tensors, and both against known answers.

mod engines;
mod fits;
mod known;

use std::{ops::ControlFlow, time::Duration};

use spiked_model::Noise;
use studies::{Design, Engine, Grid, Init, Runner, Study, Summary, Trial};
use tensor_core::Alone;

fn model(k: usize, beta: &[f64]) -> Design {
    Design { k, beta: beta.to_vec(), ..Design::default() }
}

fn grid(n: u64, max_iter: usize) -> Grid {
    Grid { max_iter: vec![max_iter], ..Grid::over_n([n]) }
}

fn summary(design: Design, grid: Grid, trials: u64) -> Vec<Summary> {
    Study { design, grid, trials }.run(&mut Runner::new(&Alone)).unwrap()
}

fn trials(design: &Design, engine: Engine, grid: &Grid, trials: u64) -> Vec<Trial> {
    let design = Design { engine: Some(engine), keep_trials: true, ..design.clone() };
    let (study, mut kept) = (Study { design, grid: grid.clone(), trials }, Vec::new());
    let keep = |round: studies::Round| {
        kept.extend(round.kept.into_iter().flat_map(|(_, trials)| trials));
        ControlFlow::Continue(())
    };
    study.run(&mut Runner::new(&Alone).with_observer(Duration::MAX, keep)).unwrap();
    kept
}

fn symmetric(grid: Grid) -> Grid {
    Grid { noise: vec![Noise::Symmetric], ..grid }
}

fn from(init: Init, grid: Grid) -> Grid {
    Grid { init: vec![init], ..grid }
}
