//! The floor: how high the eigenvalues of the second moment reach by chance.
//!
//! A random sign on each member of each edge cancels every group, and keeps all that is local: the
//! degrees, the sizes, and the cliques on which the top eigenvectors of sparse noise sit. One sign
//! for a whole edge would not do, since it turns those cliques upside down.

use power_iter::Lanczos;
use rand::Rng;
use rayon::prelude::*;
use tensor_core::{Key, Purpose};

use super::{
    hypergraph::{Edges, mix},
    pairs::{Scatter, Weighting},
    spectrum::Second,
};
use crate::{
    Error, Run, Stage,
    algebra::{LANES, Line, Panel},
};

/// Each lane is a draw of the signs. Over this many nodes the draws differ so little that half do.
const MANY_NODES: usize = 2048;
/// The floor is so many standard deviations above the mean of the draws. Student's law would be
/// passed in 0.1% of cases with 8 draws; the top eigenvalue's own is skewed to the right.
const DEVIATIONS: f64 = 5.0;
/// What Lanczos may still lack of the top eigenvalue after its few steps.
const UNCONVERGED: f64 = 1.03;
/// The rarest edges, as a share of all, that may stand out by their repeats alone.
const RARE: f64 = 0.01;

/// Eight signs for each value of a byte.
static SIGNS: [[f32; 8]; 256] = {
    let (mut signs, mut bit) = ([[1.0; 8]; 256], 0);
    while bit < 256 * 8 {
        if (bit / 8) >> (bit % 8) & 1 == 1 {
            signs[bit / 8][bit % 8] = -1.0;
        }
        bit += 1;
    }
    signs
};

/// The steps that lift an eigenvalue a little above the noise out of a random guess.
pub(super) fn patience(nodes: usize) -> usize {
    8 + (nodes as f64).ln() as usize
}

pub(super) fn floor(second: &Second, key: Key, run: &mut Run) -> Result<f64, Error> {
    let edges = second.edges;
    let (noise, nodes) = (Noise::new(edges, &second.degrees, key), edges.nodes);
    let scales: Vec<f32> = second.masses.iter().map(|mass| mass.sqrt().recip()).collect();
    let draws = if nodes > MANY_NODES { LANES / 2 } else { LANES };
    // The signs differ between the draws, so one guess serves them all.
    let guess = key.unit_vectors(Purpose::Unfolding, nodes, 0..1);
    let mut processes = vec![Lanczos::for_values(&guess[0]); draws];
    let (mut x, mut image) = (Panel::zeros(nodes), Panel::zeros(nodes));
    let mut scatter = Scatter::parallel(edges);
    for _ in 0..patience(nodes) {
        (run.observe)(Stage::Floor)?;
        let next: Vec<&[f64]> = processes.iter().map(|p| p.next().unwrap_or(&guess[0])).collect();
        x.par_chunks_mut(256).enumerate().for_each(|(chunk, lines)| {
            for (lane, vector) in next.iter().enumerate() {
                let entries = vector[chunk * 256..].iter().zip(&scales[chunk * 256..]);
                lines
                    .iter_mut()
                    .zip(entries)
                    .for_each(|(line, (&x, d))| line.0[lane] = x as f32 * d);
            }
        });
        scatter.pairs(&noise, &x, &mut image, |i, sum, _| sum * scales[i]);
        processes.par_iter_mut().enumerate().for_each(|(lane, process)| {
            process.absorb(image.iter().map(|line| line.0[lane].into()).collect());
        });
    }
    let tops: Vec<f64> = processes.iter().filter_map(Lanczos::largest).collect();
    let mean = tops.iter().sum::<f64>() / draws as f64;
    let variance = tops.iter().map(|top| (top - mean).powi(2)).sum::<f64>() / (draws - 1) as f64;
    Ok(UNCONVERGED * mean + DEVIATIONS * variance.sqrt())
}

/// The edges as noise.
///
/// Repeats are independent only as far as chance explains them. The rest, as in a file that lists
/// each edge both ways, or a word that comes in bursts, share their signs and so raise the floor.
struct Noise {
    weights: Vec<f32>,
    /// For each member, its sign in each lane.
    signs: Vec<u16>,
}

impl Noise {
    fn new(edges: &Edges, degrees: &[f64], key: Key) -> Self {
        let total: f64 = degrees.iter().sum();
        let chance = |node: u32| degrees[node as usize] / total;
        let salt = key.stream(Purpose::Reweighting, 0).next_u64();
        let mut signs: Vec<u16> =
            (0..edges.members.len() as u64).map(|member| mix(salt ^ member) as u16).collect();
        for batch in edges.batches.iter().filter(|_| edges.repeats_nodes) {
            let places = batch.first_member..batch.first_member + batch.count * batch.size;
            let signs = signs[places].chunks_exact_mut(batch.size);
            for ((_, members), signs) in edges.of(batch).zip(signs) {
                for place in 1..batch.size {
                    let lots = 1 + (batch.size as f64 * chance(members[place])) as usize;
                    if place >= lots && members[place - lots] == members[place] {
                        signs[place] = signs[place - lots];
                    }
                }
            }
        }

        let mut weights = edges.deviations();
        let count = |edge: usize| f64::from(edges.weights[edge]) * edges.unit;
        let mut repeated: Vec<f64> = (0..weights.len()).map(count).filter(|&c| c > 1.5).collect();
        let rare = (RARE * weights.len() as f64) as usize;
        if edges.are_counts && repeated.len() > rare {
            let usual = *repeated.select_nth_unstable_by(rare, |a, b| b.total_cmp(a)).1;
            for batches in edges.batches.chunk_by(|a, b| a.size == b.size) {
                let same_size = || batches.iter().flat_map(|batch| edges.of(batch));
                let all: f64 = same_size().map(|(edge, _)| count(edge)).sum();
                for (edge, members) in same_size().filter(|&(edge, _)| count(edge) > 1.5) {
                    // The multinomial law of the members, were there no groups.
                    let runs = members.chunk_by(|a, b| a == b).flat_map(|run| run.iter().zip(1..));
                    let factor = |((&node, copy), place): ((&u32, u32), u32)| {
                        chance(node) * f64::from(place) / f64::from(copy)
                    };
                    let expected = all * runs.zip(1..).map(factor).product::<f64>();
                    let together = 1.0 + (count(edge) - 1.0) / (1.0 + expected);
                    weights[edge] *= together.min(usual).sqrt() as f32;
                }
            }
        }
        Self { weights, signs }
    }
}

impl Weighting for Noise {
    #[inline(always)]
    fn weight(&self, edge: usize) -> f32 {
        self.weights[edge]
    }

    #[inline(always)]
    fn signed(&self, member: usize, line: Line) -> Line {
        let [low, high] = self.signs[member].to_le_bytes();
        line * bytemuck::cast::<_, Line>([SIGNS[usize::from(low)], SIGNS[usize::from(high)]])
    }
}
