//! The second moment M₂ = Σ_e w_e / (s - 1) Σ_(i≠j in e) e_i e_jᵀ, applied without being formed.
//!
//! With y = Σ_(i in e) x_i, an edge gives each of its members w_e (y - x_i) / (s - 1).

use std::ops::Range;

use rayon::prelude::*;
use tensor_core::{Instructions, prefetch_line, share};

use super::hypergraph::{Batch, Edges};
use crate::algebra::{Lanes, Line, Panel};

/// How many members ahead a line is asked for.
const AHEAD: usize = 24;
/// The bytes of lines that stay in the second-level cache, and need no asking for.
const CACHED: usize = 1 << 19;
/// A part of a pass has at least this many members, and this many for each node, since it must
/// clear and add a panel of its own.
const PART: (usize, usize) = (1 << 14, 8);
const MOST_PARTS: usize = 32;
/// A piece of a part adds to at least this many nodes.
const PIECE: usize = 1 << 10;

/// What an edge gives to its members. Unless it is said otherwise, that is their pairs.
pub(super) trait Terms<L: Lanes>: Sync {
    /// Smaller edges give nothing.
    const LEAST_SIZE: usize = 2;

    fn weight(&self, edge: usize) -> f32;

    /// The factor on the weights of edges of this size.
    #[inline(always)]
    fn factor(&self, size: usize) -> f32 {
        1.0 / (size - 1) as f32
    }

    /// `line` times the signs of this member.
    #[inline(always)]
    fn signed(&self, _member: usize, line: L) -> L {
        line
    }

    /// What a member gets, before the weight, from the sum y over its edge and its `own` line.
    #[inline(always)]
    fn term(&self, y: L, own: L) -> L {
        y - own
    }
}

impl<F: Fn(usize) -> f32 + Sync> Terms<Line> for F {
    #[inline(always)]
    fn weight(&self, edge: usize) -> f32 {
        self(edge)
    }
}

/// Passes that add to the nodes' lines.
///
/// Each part of the edges adds to a panel of its own. Where there are more threads than parts, a part
/// is cut into pieces, each of which adds to its own nodes. The parts depend on the edges alone, and a
/// node gets a part's terms in one order however that is cut, so the threads do not change the rounding.
pub(super) struct Scatter<'a, L = Line> {
    edges: &'a Edges,
    parts: Vec<Part<L>>,
}

struct Part<L> {
    batches: Range<usize>,
    sums: Panel<L>,
    /// None if the part is left whole.
    pieces: Vec<Piece>,
}

/// The edges of a part that have members among some nodes.
struct Piece {
    nodes: Range<usize>,
    /// Their places within their batches, batch after batch.
    places: Vec<u16>,
    /// How many there are in each batch.
    counts: Vec<u16>,
}

impl<'a, L: Lanes> Scatter<'a, L> {
    /// Passes for one thread.
    pub(super) fn serial(edges: &'a Edges) -> Self {
        Self::new(edges, 1, 1)
    }

    pub(super) fn parallel(edges: &'a Edges) -> Self {
        let by_members = edges.members.len() / PART.0;
        let by_nodes = edges.members.len() / (PART.1 * edges.nodes);
        let parts = 1 << by_members.min(by_nodes.max(2)).clamp(1, MOST_PARTS).ilog2();
        let pieces = rayon::current_num_threads().min(by_members) / parts;
        Self::new(edges, parts, pieces.min(edges.nodes / PIECE))
    }

    fn new(edges: &'a Edges, parts: usize, pieces: usize) -> Self {
        let part = |part: usize| {
            let batches = share(edges.at_least(2).len(), part, parts);
            let own = &edges.at_least(2)[batches.clone()];
            let pieces = if pieces > 1 { Piece::cut(edges, own, pieces) } else { Vec::new() };
            Part { batches, sums: Panel::zeros(edges.nodes), pieces }
        };
        Self { edges, parts: (0..parts).into_par_iter().map(part).collect() }
    }

    /// Replaces line i of `out` with `finish(i, sum_i, out_i)`, where the sums are those of the
    /// `terms`. For pairs, they are M₂ x.
    pub(super) fn run(
        &mut self,
        terms: &impl Terms<L>,
        x: &[L],
        out: &mut Panel<L>,
        finish: impl Fn(usize, L, L) -> L + Sync,
    ) {
        self.parts.par_iter_mut().for_each(|part| part.sum(self.edges, terms, x));
        let parts: Vec<&[L]> = self.parts.iter().map(|part| &part.sums[..]).collect();
        out.update(
            #[inline(always)]
            |i, old| {
                let mut sum = parts[0][i];
                for part in &parts[1..] {
                    sum += part[i];
                }
                finish(i, sum, old)
            },
        );
    }
}

impl<L: Lanes> Part<L> {
    fn sum<T: Terms<L>>(&mut self, edges: &Edges, terms: &T, x: &[L]) {
        let (batches, mut sums) = (&edges.at_least(2)[self.batches.clone()], &mut self.sums[..]);
        if self.pieces.is_empty() {
            sums.fill(L::ZERO);
            for batch in batches.iter().filter(|batch| batch.size >= T::LEAST_SIZE) {
                let ahead = |member, sums: &[L]| ask_ahead(edges, member, [x, sums]);
                add_terms((edges, batch), 0..batch.count, terms, x, (0, sums), ahead);
            }
            return;
        }
        let split = |piece: &Piece| sums.split_off_mut(..piece.nodes.len()).unwrap_or_default();
        let sums: Vec<_> = self.pieces.iter().map(split).collect();
        self.pieces.par_iter().zip(sums).with_max_len(1).for_each(|(piece, sums)| {
            sums.fill(L::ZERO);
            let mut left = &piece.places[..];
            for (batch, &count) in batches.iter().zip(&piece.counts) {
                let places = left.split_off(..usize::from(count)).unwrap_or_default();
                if batch.size < T::LEAST_SIZE {
                    continue;
                }
                let places = places.iter().map(|&place| usize::from(place));
                for place in places.clone().filter(|_| size_of_val(x) > CACHED) {
                    let members = edges.in_batch(batch, place).iter();
                    members.for_each(|&node| prefetch_line(x.as_ptr().wrapping_add(node as usize)));
                }
                add_terms((edges, batch), places, terms, x, (piece.nodes.start, sums), |_, _| ());
            }
        });
    }
}

impl Piece {
    /// So many pieces of some `batches`, with about as many members each.
    fn cut(edges: &Edges, batches: &[Batch], count: usize) -> Vec<Self> {
        let middle = |batch: &Batch| edges.in_batch(batch, batch.count / 2);
        let mut sample: Vec<u32> = batches.iter().flat_map(middle).copied().collect();
        sample.sort_unstable();
        let first = |piece: usize| match sample.get(piece * sample.len() / count) {
            _ if piece == 0 => 0,
            node => node.map_or(edges.nodes, |&node| node as usize),
        };
        let piece = |piece: usize| {
            let (nodes, mut places) = (first(piece)..first(piece + 1), Vec::new());
            let list = |batch: &Batch| {
                let is_own = |&node: &u32| nodes.contains(&(node as usize));
                let touches = |&place: &u16| edges.in_batch(batch, place.into()).iter().any(is_own);
                let before = places.len();
                places.extend((0..batch.count as u16).filter(touches));
                (places.len() - before) as u16
            };
            let counts = batches.iter().map(list).collect();
            Self { nodes, places, counts }
        };
        (0..count).into_par_iter().map(piece).collect()
    }
}

/// Adds the terms of the edges at some `places` of a batch to the `sums` of the nodes from `first` on.
fn add_terms<L: Lanes>(
    (edges, batch): (&Edges, &Batch),
    places: impl Iterator<Item = usize>,
    terms: &impl Terms<L>,
    x: &[L],
    (first, sums): (usize, &mut [L]),
    ahead: impl Fn(usize, &[L]),
) {
    Instructions::best().run(
        #[inline(always)]
        || {
            let factor = terms.factor(batch.size);
            for place in places {
                let start = batch.first_member + place * batch.size;
                let (members, mut y) = (edges.in_batch(batch, place), L::ZERO);
                for (offset, &node) in members.iter().enumerate() {
                    ahead(start + offset, sums);
                    y += terms.signed(start + offset, x[node as usize]);
                }
                let weight = factor * terms.weight(batch.first_edge + place);
                for (offset, &node) in members.iter().enumerate() {
                    if let Some(sum) = sums.get_mut((node as usize).wrapping_sub(first)) {
                        *sum +=
                            terms.term(terms.signed(start + offset, y), x[node as usize]) * weight;
                    }
                }
            }
        },
    );
}

/// Asks for the lines that a member soon after this one will need.
#[inline(always)]
pub(super) fn ask_ahead<L, const N: usize>(edges: &Edges, member: usize, panels: [&[L]; N]) {
    if size_of_val(panels[0]) > CACHED
        && let Some(&node) = edges.members.get(member + AHEAD)
    {
        for lines in panels {
            prefetch_line(lines.as_ptr().wrapping_add(node as usize));
        }
    }
}
