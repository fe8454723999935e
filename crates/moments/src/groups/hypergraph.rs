//! Edges as they are given, and as the passes want them.

use nalgebra::DMatrix;
use rayon::prelude::*;

use crate::{Error, algebra::sum_in_order};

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

        // Only neighbours with the same size, first node and hash need to be compared.
        let (mut weights, mut batches) = (Vec::with_capacity(keys.len()), Vec::<Batch>::new());
        let (mut distinct, mut last, mut total) = (Vec::with_capacity(keys.len()), 0, 0);
        for key in keys {
            let (size, edge) = ((key >> 96) as usize, key as u32 as usize);
            let weight = given.weight(edge);
            if size == 0 || weight == 0.0 {
                continue;
            }
            if key >> 32 == last >> 32 && given.edge(edge) == given.edge(last as u32 as usize) {
                *weights.last_mut().expect("the last edge was kept") += weight;
                continue;
            }
            match batches.last_mut() {
                Some(batch) if batch.size == size && batch.count * size < BATCH => batch.count += 1,
                _ => batches.push(Batch {
                    size,
                    count: 1,
                    first_edge: weights.len(),
                    first_member: total,
                }),
            }
            distinct.push(edge as u32);
            weights.push(weight);
            (last, total) = (key, total + size);
        }
        let mut members = vec![0; total];
        by_batch(&batches, &mut members).for_each(|(batch, members)| {
            // The starts are looked up first, so that the misses of the cache overlap.
            let edges = distinct[batch.first_edge..][..batch.count].iter();
            let edges: Vec<_> = edges.map(|&edge| given.edge(edge as usize)).collect();
            edges.iter().for_each(|edge| tensor_core::prefetch_line(edge.as_ptr()));
            let places = members.chunks_exact_mut(batch.size);
            places.zip(edges).for_each(|(place, edge)| place.copy_from_slice(edge));
        });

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
        let repeats = |(_, edge): (usize, &[u32])| edge.array_windows().any(|[a, b]| a == b);
        let repeats = edges.batches.par_iter().any(|batch| edges.of(batch).any(repeats));
        edges.repeats_nodes = repeats;
        Ok(edges)
    }

    /// The edges of a batch, each after its number.
    #[inline(always)]
    pub(super) fn of(&self, batch: &Batch) -> impl Iterator<Item = (usize, &[u32])> {
        let members = &self.members[batch.first_member..][..batch.count * batch.size];
        (batch.first_edge..).zip(members.chunks_exact(batch.size))
    }

    /// The members of the edge at some `place` of a batch.
    #[inline(always)]
    pub(super) fn in_batch(&self, batch: &Batch, place: usize) -> &[u32] {
        &self.members[batch.first_member + place * batch.size..][..batch.size]
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (usize, &[u32])> {
        self.batches.iter().flat_map(|batch| self.of(batch))
    }

    /// The batches whose edges have at least `size` members.
    pub(super) fn at_least(&self, size: usize) -> &[Batch] {
        &self.batches[self.batches.partition_point(|batch| batch.size < size)..]
    }

    /// The standard deviation of each weight, were all repeats independent.
    pub(super) fn independent_deviations(&self) -> Vec<f32> {
        let deviation = |&weight: &f32| (f64::from(weight) / self.unit).sqrt() as f32;
        if self.are_counts {
            self.weights.par_iter().with_min_len(1 << 14).map(deviation).collect()
        } else {
            self.weights.clone()
        }
    }

    /// For each node, the sum over its edges of two or more of some `term`, such as their weight.
    pub(super) fn degrees(&self, term: impl Fn(usize) -> f32 + Sync) -> Vec<f64> {
        self.node_sums(term, |size| f64::from(size > 1))
    }

    /// For each node, the sum over its edges of `weight(edge)` times `factor(size)`.
    pub(super) fn node_sums(
        &self,
        weight: impl Fn(usize) -> f32 + Sync,
        factor: impl Fn(usize) -> f64 + Sync,
    ) -> Vec<f64> {
        self.sum_by_node(|batch, sums| {
            let factor = factor(batch.size);
            for (edge, members) in self.of(batch).filter(|_| factor != 0.0) {
                let term = factor * f64::from(weight(edge));
                members.iter().for_each(|&node| sums[node as usize] += term);
            }
        })
    }

    /// Lets `add` add each batch's terms to a sum for each node.
    pub(super) fn sum_by_node(&self, add: impl Fn(&Batch, &mut [f64]) + Sync) -> Vec<f64> {
        // Each part has a sum for every node, so it must have several members for each.
        let sums = sum_in_order(self.batches.len(), (4 * self.nodes / BATCH).max(64), |part| {
            let mut sums = vec![0.0; self.nodes];
            self.batches[part].iter().for_each(|batch| add(batch, &mut sums));
            DMatrix::from_vec(self.nodes, 1, sums)
        });
        sums.data.into()
    }
}

/// Each of all the `batches`, with its part of some `values`, of which there is one for each member.
pub(super) fn by_batch<'a, T: Send>(
    batches: &'a [Batch],
    mut values: &'a mut [T],
) -> impl ParallelIterator<Item = (&'a Batch, &'a mut [T])> {
    let split = |batch: &'a Batch| {
        (batch, values.split_off_mut(..batch.count * batch.size).expect("a member has a value"))
    };
    batches.iter().map(split).collect::<Vec<_>>().into_par_iter().with_min_len(16)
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
