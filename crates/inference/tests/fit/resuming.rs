//! Work that goes on from any of its snapshots ends as if it had never paused.

use std::ops::ControlFlow;

use inference::{
    Digging, EigStart, Observer, Options, Pause, Phase, Snapshot, Start, eig, fit_from,
};
use power_iter::{Settings, Shift, Until};
use tensor_core::{Error, Key, Purpose};

use crate::{
    options,
    scenario::{Law, Scenario, assert_same_fit, load},
};

/// Keeps every snapshot.
#[derive(Default)]
struct Album(Vec<(Phase, Snapshot)>);

impl Observer for Album {
    fn between_passes(&mut self, pause: Pause<'_>) -> ControlFlow<()> {
        self.0.push((pause.phase, pause.snapshot()));
        ControlFlow::Continue(())
    }
}

fn cells(scenario: &Scenario) -> Vec<f64> {
    scenario.cells(&scenario.spikes(Key::new(1)), Key::new(1))
}

#[test]
fn a_fit_goes_on_from_every_pause() {
    let three = Scenario::new(16, 3, &[30.0, -12.0, 8.0]);
    let equal: Vec<f64> = (0..8).map(|j| 1000.0 + 10.0 * f64::from(j)).collect();
    let cases = [
        (three.clone(), Options::default()),
        (three.clone().symmetric(), options(|o| o.rank = Some(2))),
        (three.clone(), options(|o| o.start = Start::Random)),
        (Scenario::new(30, 3, &[18.0, 15.0]).law(Law::Hypergraph), Options::default()),
        (three.clone().law(Law::Unequal(3)), Options::default()),
        (Scenario { overlap: 0.8, ..Scenario::new(16, 3, &[12.0, 10.0]) }, Options::default()),
        // A refinement that runs out of steps.
        (Scenario { overlap: 0.5, ..three }, options(|o| o.max_iterations = Some(14))),
        // Spikes that hide each other, with and without the room to confirm them.
        (Scenario::new(10, 3, &equal).symmetric(), options(|o| o.starts = 3)),
        (Scenario::new(30, 2, &equal), options(|o| o.starts = 3)),
        (Scenario::new(30, 2, &equal), options(|o| (o.starts, o.max_rank) = (3, 4))),
    ];
    let mut seen = Vec::new();
    for (scenario, options) in cases {
        let (cells, mut album) = (cells(&scenario), Album::default());
        let tensor = &mut load(&cells, scenario.n, scenario.order).unwrap();
        let whole = fit_from(tensor, &options, Snapshot::default(), &mut album).unwrap();
        for (phase, snapshot) in album.0 {
            seen.push((phase, snapshot.course.digging == Digging::Yes));
            assert_same_fit(&fit_from(tensor, &options, snapshot, &mut ()).unwrap(), &whole, 1e-5);
        }
    }
    for phase in [Phase::Measuring, Phase::Unfolding, Phase::Running, Phase::Refining] {
        assert!(seen.contains(&(phase, false)) && seen.contains(&(phase, true)), "{phase:?}");
    }
}

#[test]
fn plain_steps_go_on_through_the_same_iterates() {
    let cells = cells(&Scenario::new(16, 3, &[9.0]));
    let tensor = &mut load(&cells, 16, 3).unwrap();
    let counted = options(|o| (o.tolerance, o.max_iterations) = (Some(0.0), Some(20)));
    for options in [counted, Options::paper(16)] {
        let mut album = Album::default();
        let whole = fit_from(tensor, &options, Snapshot::default(), &mut album).unwrap();
        for (_, snapshot) in album.0 {
            assert_eq!(fit_from(tensor, &options, snapshot, &mut ()).unwrap(), whole);
        }
    }
}

#[test]
fn eig_goes_on_from_every_pause() {
    let cells = cells(&Scenario::new(5, 4, &[3.0]).symmetric());
    let tensor = &mut load(&cells, 5, 4).unwrap();
    let start = EigStart::Unfolding(Key::new(1).unit_vectors(Purpose::Start, 5, 0..6));
    for shift in [Shift::None, Shift::BothWays] {
        let settings = Settings { until: Until::new(1e-8, 300), shift, ..Settings::default() };
        let mut limits = |snapshot, observer: &mut dyn Observer| -> Vec<f64> {
            let found = eig(tensor, settings, &start, snapshot, observer).unwrap().limits;
            found.iter().flat_map(|limit| [limit.eigenvalue, limit.count as f64]).collect()
        };
        let mut album = Album::default();
        let whole = limits(Snapshot::default(), &mut album);
        assert!(!whole.is_empty());
        for (_, snapshot) in album.0 {
            approx::assert_abs_diff_eq!(limits(snapshot, &mut ())[..], whole, epsilon = 1e-7);
        }
    }
}

#[test]
fn an_observer_can_cancel_and_a_snapshot_of_another_tensor_is_refused() {
    struct Impatient(Snapshot);

    impl Observer for Impatient {
        fn between_passes(&mut self, pause: Pause<'_>) -> ControlFlow<()> {
            self.0 = pause.snapshot();
            if pause.found > 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        }
    }

    let (options, mut observer) = (Options::default(), Impatient(Snapshot::default()));
    let cells = cells(&Scenario::new(16, 3, &[9.0]));
    let ended =
        fit_from(&mut load(&cells, 16, 3).unwrap(), &options, Snapshot::default(), &mut observer);
    assert!(matches!(ended, Err(Error::Cancelled)));
    let refused = fit_from(&mut load(&cells, 8, 4).unwrap(), &options, observer.0, &mut ());
    assert!(matches!(refused, Err(Error::Setting { name: "snapshot", .. })));
}
