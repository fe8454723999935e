//! The trace start against the sums of a tensor's cells, and AMP against its state evolution.

use std::convert::Infallible;

use approx::assert_abs_diff_eq;
use power_iter::{Iteration, Rule, Settings, Until, trace_start};
use spiked_model::{Key, Noise, Planted, Purpose, TensorFree, random_spikes};
use tensor_core::{Alone, Shape, Spikes, Storage, Tensor, Vectors, dot, normalize};

fn planted(n: usize, k: usize, strengths: &[f64]) -> (Planted, Tensor<'static>, Vec<f64>) {
    let (shape, key) = (Shape::new(n, k).unwrap(), Key::new(5));
    let spikes = random_spikes(n, strengths.len(), key);
    let model = Planted::new(shape, strengths.to_vec(), spikes, Noise::Iid, key).unwrap();
    let tensor = Tensor::load(model.clone(), &Storage::default(), &Alone).unwrap();
    (model, tensor, key.unit_vectors(Purpose::Start, n, 0..1)[0].to_vec())
}

#[test]
fn the_trace_start_of_order_three_is_along_the_sums_of_the_diagonals() {
    let (model, mut tensor, guess) = planted(40, 3, &[3.0]);
    let mut sums = Vec::new();
    for row in 0..40 {
        let mut slab = Vec::new();
        let Ok(()) = model.unfold::<Infallible>(row, |cells| {
            slab.extend_from_slice(cells);
            Ok(())
        });
        sums.push(slab.iter().step_by(41).sum());
    }
    normalize(&mut sums);
    let start = trace_start(&mut tensor, &Spikes::none(40), &guess, |_| Ok(())).unwrap();
    assert_abs_diff_eq!(start[..], sums[..], epsilon = 1e-14);
}

/// At n = 90 and k = 4, the diagonals are read in two batches.
#[test]
fn the_trace_shows_the_spike_that_is_left_at_every_order() {
    for (n, k) in [(50, 2), (30, 3), (90, 4), (8, 5), (6, 6), (5, 7), (4, 8)] {
        let (model, mut tensor, guess) = planted(n, k, &[-3e4, 1e3]);
        let mut known = Spikes::none(n);
        for (spike, &strength) in model.spikes().iter().zip(model.strengths()) {
            let start = trace_start(&mut tensor, &known, &guess, |_| Ok(())).unwrap();
            assert!(dot(&start, spike).abs() > 0.99, "k = {k}");
            known.push(strength, spike);
        }
    }
}

/// m² ← β² m^(2k-2) / (β² m^(2k-2) + 1/k), up to fluctuations of about n^(-1/2).
#[test]
fn amp_follows_its_state_evolution_and_the_power_step_does_not() {
    for (k, beta, first) in [(2, 1.2, 0.1), (3, 1.3, 0.65), (3, 1.3, 0.55), (4, -1.6, 0.75)] {
        let gap = |rule| {
            let spike = Vectors::from_rows(1, [[1.0]]);
            let model = TensorFree::new(10u64.pow(12), k, vec![beta], spike, Key::new(1));
            let (mut model, mut start) = (model.with_noise(Noise::Symmetric), Vec::new());
            model.start_with_overlap(first, &mut start);
            let settings = Settings { until: Until::Steps(12), ..Settings::default() };
            let iteration = Iteration::new(settings, &Vectors::from_flat(start.len(), start));
            let (mut expected, mut gap): (f64, f64) = (first, 0.0);
            let follow = |_, run: &power_iter::Run| {
                gap = gap.max((run.vector[0].abs() - expected).abs());
                let pull = f64::abs(beta) * expected.powi(k as i32 - 1);
                expected = pull / pull.hypot((k as f64).sqrt().recip());
            };
            iteration.with_rule(rule).finish(&mut model, follow).unwrap();
            gap
        };
        let gaps = [Rule::Amp { echo: 1.0 - 1.0 / k as f64 }, Rule::Power].map(gap);
        assert!(gaps[0] < 1e-4 && gaps[1] > 1e-2, "k = {k}: {gaps:?}");
    }
}
