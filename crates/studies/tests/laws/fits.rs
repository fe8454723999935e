//! Studies of the whole fit. Bounds on rates are 4 standard errors, with a false-alarm rate of 6e-5.

use spiked_model::{Laws, NoiseLaw, SignalLaw};
use studies::{Design, Engine, Grid, Method};
use tensor_core::Vectors;

use super::{model, summary, trials};

fn fits(n: u64) -> Grid {
    Grid { method: vec![Method::Fit], ..Grid::over_n([n]) }
}

#[test]
fn a_fit_finds_spikes_of_other_laws_and_covers_them() {
    let laws =
        Laws { noise_law: NoiseLaw::Signs, signal_law: SignalLaw::Signs, spike_overlap: 0.2 };
    for row in summary(Design { laws, ..model(3, &[12.0, -9.0]) }, fits(20), 300) {
        assert!(row.recovered > 0.98 && row.rank_right > Some(0.98), "{row:?}");
        assert!(row.intervals > 290 && (row.coverage_beta.unwrap() - 0.95).abs() < 0.05, "{row:?}");
        assert_eq!((row.coverage_beta_paper, row.rejected), (None, None));
    }
}

#[test]
fn a_spike_of_no_strength_is_not_there_to_be_found() {
    let row = &summary(model(3, &[9.0, 0.0]), fits(16), 100)[1];
    assert!(row.recovered == 0.0 && row.intervals == 0 && row.rank_right > Some(0.97), "{row:?}");
}

#[test]
fn a_contrast_is_rejected_at_its_level_if_true_and_always_if_far_from_it() {
    let signal = Vectors::from_flat(16, (0..16).map(|i| if i < 8 { 1.0 } else { -1.0 }).collect());
    let rejected = |contrast| {
        let design = Design { signal: Some(signal.clone()), contrast, ..model(3, &[10.0]) };
        summary(design, fits(16), 600)[0].rejected.unwrap()
    };
    let [equal, apart] = [[0, 1], [0, 15]].map(Some).map(rejected);
    assert!((equal - 0.05).abs() < 0.036 && apart == 1.0, "{equal} and {apart}");
}

#[test]
fn the_summary_of_fits_follows_from_their_trials() {
    let design = model(3, &[3.2, 2.8]);
    let (rows, kept) =
        (summary(design.clone(), fits(16), 60), trials(&design, Engine::Dense, &fits(16), 60));
    let mean = |of: fn(&studies::Fitted) -> usize| {
        kept.iter().map(|trial| of(trial.fit.as_ref().unwrap())).sum::<usize>() as f64 / 60.0
    };
    assert_eq!(rows[0].rank_found, Some(mean(|fit| fit.rank)));
    assert_eq!(rows[0].rank_right, Some(mean(|fit| usize::from(fit.rank == 2))));
    assert_eq!(rows[1].recovered, mean(|fit| usize::from(fit.spikes[1].is_some())));
    assert!((0.05..1.95).contains(&rows[0].rank_found.unwrap()), "{rows:?}");
}
