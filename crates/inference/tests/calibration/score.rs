//! What the fits of many scenarios claimed, against what was planted.

use std::{collections::BTreeMap, fmt, ops::Range};

use inference::{Fit, Level, Options, Quantity, fit};
use itertools::Itertools;
use rand::RngExt;
use rayon::prelude::*;
use tensor_core::{Alone, Key, Purpose, Shape, Storage, Tensor, dot};
use tensor_io::{Input, Symmetrize};

use crate::{factors::Factors, tensor::Spike};

/// A term that overlaps a spike by more than this is that spike.
const SAME: f64 = 0.7;
/// The coordinates of each component whose intervals are scored.
const COORDINATES: usize = 4;

/// So many successes in so many tries.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Rate {
    pub(crate) hits: u64,
    pub(crate) tries: u64,
}

impl Rate {
    pub(crate) fn share(self) -> f64 {
        self.hits as f64 / self.tries as f64
    }

    fn count(&mut self, is_hit: bool) {
        (self.hits, self.tries) = (self.hits + u64::from(is_hit), self.tries + 1);
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Score {
    /// Fits that claim a spike which is not there. A claim is an interval that is marked valid.
    pub(crate) false_claims: Rate,
    /// Claimed 95% intervals that cover.
    pub(crate) strengths: Rate,
    pub(crate) coordinates: Rate,
    /// Spikes that are claimed, and that are among the components or the candidates.
    pub(crate) found: Rate,
    pub(crate) shown: Rate,
    /// Fits with a caveat, or with a component that has no interval.
    pub(crate) cautions: Rate,
    /// The intervals of strengths and of coordinates that would cover if they were a tenth shorter.
    pub(crate) shortened: [Rate; 2],
}

impl Score {
    fn rates(&mut self) -> [&mut Rate; 8] {
        let Self {
            false_claims,
            strengths,
            coordinates,
            found,
            shown,
            cautions,
            shortened: [a, b],
        } = self;
        [false_claims, strengths, coordinates, found, shown, cautions, a, b]
    }

    fn add(&mut self, mut other: Self) {
        for (sum, rate) in self.rates().into_iter().zip(other.rates()) {
            (sum.hits, sum.tries) = (sum.hits + rate.hits, sum.tries + rate.tries);
        }
    }

    fn of(fit: &Fit, spikes: &[Spike], coordinates: &[usize]) -> Self {
        let nearest = |u: &[f64]| {
            let overlaps = spikes.iter().map(|(_, v)| dot(u, v)).enumerate();
            overlaps
                .max_by(|a, b| a.1.abs().total_cmp(&b.1.abs()))
                .filter(|(_, overlap)| overlap.abs() > SAME)
        };
        let count = |rates: [&mut Rate; 2], found: Quantity, truth: f64| {
            for (rate, length) in rates.into_iter().zip([1.0, 0.9]) {
                rate.count(
                    found
                        .interval(Level::default())
                        .unwrap()
                        .covers(found.value + (truth - found.value) / length),
                );
            }
        };
        let claims =
            fit.components.iter().filter(|found| fit.intervals_valid && found.doubt().is_none());
        let (mut score, mut claimed) = (Self::default(), Vec::new());
        for found in claims {
            claimed.push(nearest(&found.vector).map(|(spike, _)| spike));
            let Some((spike, overlap)) = nearest(&found.vector) else { continue };
            let ((beta, v), sign) = (&spikes[spike], overlap.signum());
            count(
                [&mut score.strengths, &mut score.shortened[0]],
                found.strength,
                sign.powi(fit.model.shape.order() as i32) * beta,
            );
            // A coordinate with no cell is known to be zero, which says nothing of the intervals.
            for &i in coordinates.iter().filter(|&&i| v[i].abs() > 1e-12) {
                count(
                    [&mut score.coordinates, &mut score.shortened[1]],
                    found.coordinate(i),
                    sign * v[i],
                );
            }
        }
        score.false_claims.count(claimed.contains(&None) || !claimed.iter().all_unique());
        let terms = fit
            .components
            .iter()
            .map(|found| &found.vector)
            .chain(fit.candidates.iter().map(|other| &other.vector));
        let shown = terms.filter_map(|u| nearest(u)).map(|(spike, _)| spike).collect_vec();
        for spike in 0..spikes.len() {
            score.found.count(claimed.contains(&Some(spike)));
            score.shown.count(shown.contains(&spike));
        }
        score.cautions.count(fit.caveat.is_some() || claimed.len() < fit.components.len());
        score
    }
}

/// As the hits and the tries of each rate, between tabs.
impl fmt::Display for Score {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut score = *self;
        write!(
            formatter,
            "{}",
            score.rates().iter().flat_map(|rate| [rate.hits, rate.tries]).join("\t")
        )
    }
}

/// Fits one scenario for each of the `seeds`. Gives the score of each family, and that of "all".
pub(crate) fn score(seeds: Range<u64>) -> BTreeMap<String, Score> {
    let trial = |seed| {
        let random = &mut Key::new(seed).stream(Purpose::Noise, 0);
        let factors = Factors::draw(random);
        let planted = factors.plant(random);
        let shape = Shape::new(factors.n, factors.order).unwrap();
        let input = Input::from_slice(&planted.cells, shape, Symmetrize::Auto).unwrap();
        let tensor = &mut Tensor::load(input, &Storage::default(), &Alone).unwrap();
        let fit = fit(tensor, Options::default()).unwrap();
        let coordinates = [(); COORDINATES].map(|()| random.random_range(0..factors.n));
        let score = Score::of(&fit, &planted.spikes, &coordinates);
        (factors.families(), score)
    };
    let mut scores = BTreeMap::<String, Score>::new();
    for (families, score) in seeds.into_par_iter().map(trial).collect::<Vec<_>>() {
        families
            .into_iter()
            .chain(["all".into()])
            .for_each(|family| scores.entry(family).or_default().add(score));
    }
    scores
}
