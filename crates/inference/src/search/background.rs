//! A constant background, of which the spikes that overlap it have taken up too much for a run to find it.
//!
//! Its direction is not searched for, so it shows far below the floor. In a matrix it is part of the
//! eigenvectors, and biases nothing.

use itertools::Itertools;
use nalgebra::DMatrix;
use power_iter::{Coupling, Deflated, columns};
use tensor_core::{Error, Operator, Vectors, dot, multiply, normalize};

use super::{Observed, Search, round::related};
use crate::{
    IntervalKind, Phase, Standing, Term,
    chance::{NEGLIGIBLE, margin},
};

pub(super) struct Background {
    strength: f64,
    vector: Vec<f64>,
    /// By how many standard deviations it shows.
    score: f64,
    /// How it has moved each term: by β δv + δβ v / k.
    pub(super) moves: Vectors,
}

impl Background {
    /// A term for it, unless it may be chance.
    pub(super) fn term(&self) -> Option<Term> {
        let (strength, vector) = (self.strength, self.vector.clone());
        (self.score > margin()).then(|| Term {
            strength,
            vector,
            standing: Standing::New,
            ..Term::default()
        })
    }
}

impl Search<'_> {
    /// The background in what the terms leave, if it shows and bears on them.
    pub(super) fn find_background(&self, on: &mut Observed) -> Result<Option<Background>, Error> {
        let (spikes, k) = (&self.spikes(&self.state.terms), self.order() as f64);
        let mut flat = self.noise.occupied.iter().map(|&is| f64::from(is)).collect_vec();
        self.state.frame.scales.iter().for_each(|scales| multiply(&mut flat, scales));
        normalize(&mut flat);
        let is_sought = self.order() > 2 && self.options.intervals == IntervalKind::Calibrated;
        if !is_sought || !spikes.vectors.iter().any(|u| related(u, &flat)) {
            return Ok(None);
        }
        self.pause(on.observer, on.data, Phase::Measuring)?;
        let (operator, mut image) = (&mut self.stepping(on.data, false), Vectors::default());
        Deflated { operator, spikes, missing: self.model.missing }
            .apply(&Vectors::from_rows(self.n(), [&flat[..]]), &mut image)?;

        // How a background of strength 1 would move the terms, and how much of it they would leave.
        let overlaps = spikes.vectors.iter().map(|u| dot(u, &flat)).collect_vec();
        let pulls =
            DMatrix::from_fn(self.n(), spikes.count(), |i, l| flat[i] * overlaps[l].powf(k - 1.0));
        let vectors = columns(&spikes.vectors);
        let moves = Coupling::new(vectors.clone(), self.order()).solve(&pulls, 0.0);
        let left = 1.0 - k * moves.dot(&pulls);
        // Unless the noise is symmetric, their turns answered that of the first mode alone.
        let turns = k * (moves.norm_squared() - moves.tr_mul(&vectors).diagonal().norm_squared());
        let (share, coherence) = (self.observed(&flat), self.noise.coherence());
        let variance = share
            * (coherence * left + (k - coherence) * turns)
            * self.judgement().pooled_variance();

        let seen = dot(&image[0], &flat);
        // A share ν of each term is noise, so it leaves a part of its own spike: about C(k,2) ν², at most twice that.
        let own = |(term, ((beta, u), overlap)): (usize, ((f64, &[f64]), &f64))| {
            let noise = self.residual.variances[term].iter().sum::<f64>()
                / (beta * self.observed(u)).powi(2);
            k * (k - 1.0) * noise * noise * (beta * overlap.powf(k)).abs()
        };
        let excused: f64 = spikes.iter().zip(&overlaps).enumerate().map(own).sum();
        let (strength, score) = (seen / (share * left), (seen.abs() - excused) / variance.sqrt());
        // To widen an interval, half the margin will do, unless chance would widen it greatly.
        let cut = if left > NEGLIGIBLE { margin() / 2.0 } else { margin() };
        let moves = Vectors::from_flat(self.n(), (strength * moves).data.into());
        let shows = left > f64::EPSILON.powf(0.25) && score > cut;
        Ok(shows.then_some(Background { strength, vector: flat, score, moves }))
    }
}
