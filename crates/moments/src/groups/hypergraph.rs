//! Edges as they are given, and as the passes want them.

use rayon::prelude::*;

use crate::Error;

/// A batch holds about this many members.
const BATCH: usize = 1024;

/// Edges of any sizes, among nodes that are numbered from 0. A document is an edge of words.
#[derive(Debug, Clone, Copy)]
pub struct Hypergraph<'a> {
    /// The number of nodes.
    pub nodes: usize,
    /// The members of one edge after another. A node that stands twice is two members.
    pub members: &'a [u32],
    /// Where in `members` each edge ends.
    pub ends: &'a [usize],
    /// The weight of each edge, if not 1. If all are whole, they count repeats of the edge.
    pub weights: Option<&'a [f64]>,
}

impl Hypergraph<'_> {
    /// The members of an edge.
    #[inline]
    pub fn edge(&self, edge: usize) -> &[u32] {
        &self.members[self.start(edge)..self.ends[edge]]
    }

    #[inline]
    fn start(&self, edge: usize) -> usize {
        edge.checked_sub(1).map_or(0, |before| self.ends[before])
    }

    #[inline]
    fn weight(&self, edge: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[edge])
    }

    pub(super) fn degrees(&self) -> Vec<f64> {
        let mut degrees = vec![0.0; self.nodes];
        for edge in 0..self.ends.len() {
            self.edge(edge).iter().for_each(|&node| degrees[node as usize] += self.weight(edge));
        }
        degrees
    }

    fn check(&self) -> Result<(), Error> {
        let fits = self.ends.is_sorted()
            && self.ends.last().copied().unwrap_or(0) == self.members.len()
            && u32::try_from(self.ends.len()).is_ok()
            && self.weights.is_none_or(|weights| weights.len() == self.ends.len())
            && self.members.iter().max().is_none_or(|&last| (last as usize) < self.nodes);
        if !fits {
            return Err(Error::Malformed("members, ends and weights of the edges"));
        }
        let mut weights = self.weights.unwrap_or_default().iter().zip(1..);
        match weights.find(|(weight, _)| !(0.0..f64::INFINITY).contains(*weight)) {
            Some((&weight, edge)) => Err(Error::Weight { edge, weight }),
            None => Ok(()),
        }
    }
}

/// Some edges of one size that stand together.
#[derive(Debug, Clone, Copy)]
pub(super) struct Batch {
    pub(super) size: usize,
    pub(super) count: usize,
    pub(super) first_edge: usize,
    pub(super) first_member: usize,
}

/// The distinct edges, by size and then by their first node, each with its members in order.
///
/// A loop over a batch has a fixed length, and the order of a file's lines changes nothing.
#[derive(Clone)]
pub(super) struct Edges {
    pub(super) nodes: usize,
    pub(super) members: Vec<u32>,
    pub(super) batches: Vec<Batch>,
    /// The weights, in multiples of `unit`.
    pub(super) weights: Vec<f32>,
    /// The mean weight.
    pub(super) unit: f64,
    /// Whether a weight counts independent repeats. If not, its edge is a single sample.
    pub(super) are_counts: bool,
    /// Whether any node stands twice in an edge.
    pub(super) repeats_nodes: bool,
}

impl Edges {
    pub(super) fn new(given: &Hypergraph) -> Result<Self, Error> {
        given.check()?;
        let mut sorted = given.members.to_vec();
        sort_members(&mut sorted, given.ends, 0);
        let given = &Hypergraph { members: &sorted, ..*given };
        let key = |edge: usize| {
            let members = given.edge(edge);
            let hash = members.iter().fold(0, |hash, &node| mix(hash ^ u64::from(node))) as u32;
            let first = members.first().copied().unwrap_or(0);
            let parts = [members.len() as u32, first, hash, edge as u32];
            parts.into_iter().fold(0, |key, part| key << 32 | u128::from(part))
        };
        let mut keys: Vec<u128> = (0..given.ends.len()).into_par_iter().map(key).collect();
        keys.par_sort_unstable();

        let mut members = Vec::with_capacity(sorted.len());
        let (mut weights, mut batches) = (Vec::with_capacity(keys.len()), Vec::<Batch>::new());
        // Fetched a stretch at a time, so that the misses of the cache overlap.
        let mut stretch = Vec::new();
        for keys in keys.chunks(256) {
            let edges = keys.iter().map(|&key| key as u32 as usize);
            stretch.extend(edges.map(|edge| (given.edge(edge), given.weight(edge))));
            stretch.iter().for_each(|(edge, _)| tensor_core::prefetch_line(edge.as_ptr()));
            for (edge, weight) in stretch.drain(..) {
                let size = edge.len();
                if size == 0 || weight == 0.0 {
                    continue;
                }
                match batches.last_mut().filter(|batch| batch.size == size) {
                    Some(_) if members.iter().rev().zip(edge.iter().rev()).all(|(a, b)| a == b) => {
                        *weights.last_mut().expect("a batch has an edge") += weight;
                        continue;
                    }
                    Some(batch) if batch.count * size < BATCH => batch.count += 1,
                    _ => {
                        let (first_edge, first_member) = (weights.len(), members.len());
                        batches.push(Batch { size, count: 1, first_edge, first_member });
                    }
                }
                members.extend_from_slice(edge);
                weights.push(weight);
            }
        }

        let unit = weights.iter().map(|weight| weight / weights.len() as f64).sum::<f64>();
        let mut edges = Self {
            nodes: given.nodes,
            members,
            batches,
            are_counts: weights.iter().all(|&weight| weight as u64 as f64 == weight),
            weights: weights.iter().map(|weight| (weight / unit) as f32).collect(),
            unit,
            repeats_nodes: false,
        };
        if edges.iter().all(|(_, edge)| edge.first() == edge.last()) {
            return Err(Error::NoPairs);
        }
        let repeats = edges.iter().any(|(_, edge)| edge.array_windows().any(|[a, b]| a == b));
        edges.repeats_nodes = repeats;
        Ok(edges)
    }

    /// The edges of a batch, each after its number.
    #[inline(always)]
    pub(super) fn of(&self, batch: &Batch) -> impl Iterator<Item = (usize, &[u32])> {
        let members = &self.members[batch.first_member..][..batch.count * batch.size];
        (batch.first_edge..).zip(members.chunks_exact(batch.size))
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (usize, &[u32])> {
        self.batches.iter().flat_map(|batch| self.of(batch))
    }

    /// The batches whose edges have at least `size` members.
    pub(super) fn at_least(&self, size: usize) -> &[Batch] {
        &self.batches[self.batches.partition_point(|batch| batch.size < size)..]
    }

    /// The standard deviation of each weight.
    pub(super) fn deviations(&self) -> Vec<f32> {
        let deviation = |&weight: &f32| (f64::from(weight) / self.unit).sqrt() as f32;
        if self.are_counts {
            self.weights.iter().map(deviation).collect()
        } else {
            self.weights.clone()
        }
    }

    /// For each node, the sum over its edges of `weight(edge)` times `factor(size)`.
    pub(super) fn node_sums(
        &self,
        weight: impl Fn(usize) -> f32,
        factor: impl Fn(usize) -> f64,
    ) -> Vec<f64> {
        let mut sums = vec![0.0; self.nodes];
        for batch in self.batches.iter().filter(|batch| factor(batch.size) != 0.0) {
            let factor = factor(batch.size);
            for (edge, members) in self.of(batch) {
                let term = factor * f64::from(weight(edge));
                members.iter().for_each(|&node| sums[node as usize] += term);
            }
        }
        sums
    }
}

/// Sorts within each edge. `members` begins at `offset`.
fn sort_members(members: &mut [u32], ends: &[usize], offset: usize) {
    if ends.len() > 1 && members.len() > 16 * BATCH {
        let (left, right) = ends.split_at(ends.len() / 2);
        let middle = left[left.len() - 1];
        let (low, high) = members.split_at_mut(middle - offset);
        rayon::join(|| sort_members(low, left, offset), || sort_members(high, right, middle));
    } else {
        ends.iter().fold(0, |start, end| {
            members[start..end - offset].sort_unstable();
            end - offset
        });
    }
}

/// A bijection under which each bit of the result depends on every bit of `x`: SplitMix64's.
#[inline]
pub(super) fn mix(x: u64) -> u64 {
    let x = x.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let x = (x ^ x >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let x = (x ^ x >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ x >> 31
}
