//! Overlapping groups in a hypergraph, and topics in documents.
//!
//! In the model, an edge picks a group and draws its members from that group's law over the nodes.
//! The eigenvalues of the pairs that stand above a floor count the groups, their vectors whiten the
//! triples, and the spikes of the whitened triples are the groups.

mod bias;
mod floor;
mod hypergraph;
mod masses;
mod memberships;
mod model;
mod pairs;
mod repeats;
mod spectrum;
mod spikes;
mod support;
mod triples;

use inference::Interval;
use serde::Serialize;
use tensor_core::Key;

use self::{
    floor::Heights,
    hypergraph::Edges,
    memberships::Nodes,
    model::Model,
    spectrum::{Eigenpairs, Second, clearest_gap, eigenpairs},
};
pub use self::{
    hypergraph::Hypergraph,
    memberships::{Memberships, Pair, Verdict},
};
use crate::{Error, Run, Settings, reweighting::Replicates};

/// The groups of a hypergraph, the largest first.
#[derive(Debug, Clone, PartialEq)]
pub struct Groups {
    /// Each group's share of the edges. They add up to less than 1 if some edges lie in none. Without
    /// replicates, only the estimates are numbers.
    pub shares: Vec<Interval>,
    /// The groups of each node.
    pub memberships: Memberships,
    /// Each node's number of edges, or the sum of their weights.
    pub degrees: Vec<f64>,
    /// What the number of groups rests on.
    pub spectrum: Spectrum,
    /// Whether edges of three or more fix how far the groups overlap. If not, those that have
    /// too few are as separate as the pairs allow.
    pub overlap_identified: bool,
    /// Whether the eigenvectors and the spikes reached their tolerances.
    pub converged: bool,
}

/// The top of the spectrum of the pairs.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Spectrum {
    /// The eigenvalues, the highest first. Those past the groups are lower bounds.
    pub eigenvalues: Vec<f64>,
    /// The height that noise passes in under 1% of hypergraphs.
    pub floor: f64,
    /// How many eigenvalues were seen above the floor.
    pub above_floor: usize,
    /// How many of their groups rest on too few edges to be reported.
    pub unsupported: usize,
    /// Whether the search went on until no more rose above it.
    pub counted_all: bool,
    /// The number of groups after which the eigenvalues fall by the largest factor.
    pub clearest_gap: Option<usize>,
}

impl Groups {
    /// The number of groups. One means that the edges look like draws from a single law.
    pub fn count(&self) -> usize {
        self.shares.len()
    }
}

/// Collective: finds the groups of `hypergraph`, which every rank must hold whole.
pub fn fit(hypergraph: &Hypergraph, settings: &Settings, run: &mut Run) -> Result<Groups, Error> {
    settings.check()?;
    let edges = Edges::new(hypergraph)?;
    if let Some(asked) = settings.rank.filter(|&rank| rank >= edges.nodes) {
        return Err(Error::TooManyGroups { asked, most: edges.nodes - 1 });
    }
    let (key, mut second) = (Key::new(settings.seed), Second::new(&edges));
    let (Heights { usual, floor, inflation, .. }, pairs) = count(&mut second, settings, key, run)?;
    let Eigenpairs { rank, above, unfilled: ref values, .. } = pairs;
    let most = pairs.positive();
    if most < rank {
        return Err(Error::TooManyGroups { asked: rank, most });
    }
    let last_gap = above.min(rank.max(settings.max_rank)).min(values.len() - 1);
    let mut spectrum = Spectrum {
        clearest_gap: clearest_gap(&values[..=last_gap], usual),
        eigenvalues: values.clone(),
        floor,
        above_floor: above,
        unsupported: 0,
        counted_all: settings.rank.is_none() && above <= settings.max_rank,
    };
    let mut model = Model::fit(&second, pairs, key, run)?;
    let deviations: Vec<f32> = model.deviations().iter().map(|x| x * inflation as f32).collect();
    if rank == 1 {
        model.report(&[]);
    } else if settings.rank.is_none() {
        let assured =
            support::assured_eigenvalues(&second, &deviations, &model.degrees, &model.shares);
        let supported: Vec<usize> = (0..rank).filter(|&c| assured[c] > usual).collect();
        spectrum.unsupported = rank - supported.len().max(1);
        model.report(&supported);
    }
    let rank = model.shares.len();

    let (mut variances, mut share_variances) = (None, vec![f64::NAN; rank]);
    let mut biases = vec![0.0; rank];
    let mut quantile = settings.level.quantile();
    if settings.replicates > 0 {
        let replicates = Replicates {
            key,
            count: settings.replicates,
            samples: edges.weights.len(),
            length: (edges.nodes + 1) * rank,
            bytes: model.replicate_bytes(),
        };
        if rank > 1 {
            biases = bias::of_shares(&second, &model, &deviations, floor, key, run)?;
        }
        // One group has all of everything, whatever the weights.
        let mut all = match rank {
            1 => vec![0.0; replicates.length],
            _ => replicates.variances(run, |signs| model.replicate(&deviations, signs))?,
        };
        share_variances = all.split_off(edges.nodes * rank);
        variances = Some(all.iter().map(|&variance| variance as f32).collect());
        quantile = replicates.quantile(settings.level);
    }

    let shares = &model.shares;
    let intervals =
        shares.iter().zip(share_variances).zip(biases).map(|((&estimate, variance), bias)| {
            let (se, reach) = (variance.sqrt(), quantile * variance.sqrt());
            let ends = [estimate - bias.max(0.0) - reach, estimate - bias.min(0.0) + reach];
            let [low, high] = ends.map(|end| end.clamp(0.0, 1.0));
            Interval { estimate, se, low, high }
        });
    let noise = edges.degrees(|edge| deviations[edge].powi(2));
    let nodes = Nodes { degrees: &second.degrees, masses: &second.masses, variances: &noise };
    Ok(Groups {
        shares: intervals.collect(),
        memberships: Memberships::new(
            &model.degrees,
            &nodes,
            shares,
            variances,
            (settings.level, quantile),
        ),
        degrees: hypergraph.degrees(),
        spectrum,
        overlap_identified: model.has_triples(),
        converged: model.converged,
    })
}

/// The heights of the noise, and the eigenpairs that `settings` ask for.
fn count(
    second: &mut Second,
    settings: &Settings,
    key: Key,
    run: &mut Run,
) -> Result<(Heights, Eigenpairs), Error> {
    let mut heights = floor::heights(second, key, run)?;
    let mut solve = |second: &mut Second, floor: f64| {
        eigenpairs(second, spectrum::TOLERANCE * floor, floor, settings, key, run)
    };
    let pairs = solve(second, heights.floor)?;
    heights.raise_to_rest(second, &pairs);
    let above = pairs.unfilled.partition_point(|&value| value > heights.floor);
    if above == pairs.above || settings.rank.is_some() {
        return Ok((heights, Eigenpairs { above, ..pairs }));
    }
    drop(pairs);
    let pairs = solve(second, heights.floor)?;
    Ok((heights, pairs))
}
