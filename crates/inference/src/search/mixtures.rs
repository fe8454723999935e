//! The noise under mixtures of a matrix's spikes.
//!
//! Two communities of like strength give spikes that are spread over both. The cells under those do not show
//! how loud the noise is under either one, so the mixtures that matter are measured.

use std::f64::consts::FRAC_PI_8;

use itertools::Itertools;
use nalgebra::DMatrix;
use power_iter::columns;
use tensor_core::{Error, add_scaled, normalize, scale};

use super::{Caveat, Observed, Search};
use crate::{
    NoiseMoments, Term,
    intervals::{Axes, Between},
    noise::steady,
};

impl Search<'_> {
    /// The noise that turns two spikes of a matrix into each other is that under their sum and their
    /// difference, as two equal communities show.
    pub(super) fn noise_between(
        &self,
        on: &mut Observed,
        terms: &[Term],
        caveat: Option<Caveat>,
    ) -> Result<Between, Error> {
        if self.order() > 2
            || terms.len() < 2
            || self.noise.known.is_some()
            || caveat == Some(Caveat::NotNoise)
        {
            return Ok(Between::EVEN);
        }
        let in_order =
            (0..terms.len()).sorted_by(|&a, &b| terms[a].strength.total_cmp(&terms[b].strength));
        let (pairs, mut probes) =
            (in_order.tuple_windows::<(_, _)>().collect_vec(), terms.to_vec());
        for (&(a, b), eighths) in pairs.iter().cartesian_product([2.0, 6.0, 1.0, 5.0]) {
            let (mut vector, (sin, cos)) =
                (terms[a].vector.clone(), (eighths * FRAC_PI_8).sin_cos());
            scale(&mut vector, cos);
            add_scaled(&mut vector, sin, &terms[b].vector);
            probes.push(Term { vector, ..Term::default() });
        }
        let variances = self.measure(on, &probes)?.variances;
        let along =
            |probe: usize| NoiseMoments::of(&variances[probe], &probes[probe].vector, 0.0).along;
        let mut between = Between::EVEN;
        for (first, (a, b)) in (terms.len()..).step_by(4).zip(pairs) {
            let [diagonal, halfway] = [first, first + 2]
                .map(|probe| (along(probe) + along(probe + 1)) / (along(a) + along(b)));
            // The noise under a pair that is turned by θ is a sinusoid in 4θ.
            let mean = (1.0 + diagonal) / 2.0;
            between.here = between.here.max(diagonal);
            between.most = between.most.max(mean + (diagonal - mean).hypot(halfway - mean));
        }
        Ok(between)
    }

    /// The spikes of a matrix as it stands, if they are mixtures of these equalised `terms`.
    pub(super) fn axes(&self, on: &mut Observed, terms: &[Term]) -> Result<Option<Axes>, Error> {
        let (frame, count) = (&self.state.frame, terms.len());
        if self.order() > 2 || count < 2 || frame.scales.is_none() {
            return Ok(None);
        }
        let mut axes = self.unscaled(terms);
        for Term { strength, vector, .. } in &mut axes {
            frame.with_scales(None).convert(frame, 2, strength, vector);
        }
        let [limits, axes] = [terms, &axes].map(|terms| columns(&self.spikes(terms).vectors));
        let weights = limits.tr_mul(&limits).lu().solve(&limits.tr_mul(&axes));
        let Some(weights) = weights else { return Ok(None) };

        // The noise in a limit is Z u / λ, so that in a mixture of limits is the image of one vector.
        let mut mixtures =
            DMatrix::from_fn(count, count, |l, c| weights[(l, c)] / terms[l].strength);
        let mut probes = terms.to_vec();
        for mut mixture in mixtures.column_iter_mut() {
            let mut vector: Vec<f64> = (&limits * &mixture).data.into();
            mixture /= normalize(&mut vector);
            probes.push(Term { vector, ..Term::default() });
        }
        let mut loudness = columns(&self.measure(on, &probes)?.variances);
        let apart = loudness.columns(0, count) * mixtures.map(|weight| weight * weight);
        loudness = loudness.remove_columns(0, count);
        for (mut measured, apart, probe) in
            itertools::izip!(loudness.column_iter_mut(), apart.column_iter(), &probes[count..])
        {
            steady(&self.noise, &probe.vector, apart.as_slice(), measured.as_mut_slice());
            measured.zip_apply(&apart, |ratio, apart| {
                *ratio = if apart > 0.0 { *ratio / apart } else { 1.0 }
            });
        }
        Ok(Some(Axes { weights, loudness }))
    }
}
