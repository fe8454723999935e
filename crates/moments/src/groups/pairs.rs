//! The second moment M₂ = Σ_e w_e / (s - 1) Σ_(i≠j in e) e_i e_jᵀ, applied without being formed.
//!
//! With y = Σ_(i in e) x_i, an edge gives each of its members w_e (y - x_i) / (s - 1).

use rayon::prelude::*;
use tensor_core::{Instructions, prefetch_line, share};

use super::hypergraph::{Batch, Edges};
use crate::algebra::{Line, Panel};

/// How many members ahead a line is asked for.
const AHEAD: usize = 24;
/// The lines that stay in the second-level cache, and need no asking for.
const CACHED: usize = 1 << 13;
/// A part of a pass has at least this many members, and this many for each node, since it must
/// clear and add a panel of its own.
const PART: (usize, usize) = (1 << 14, 8);
const MOST_PARTS: usize = 32;

/// The weights of the edges, and the signs of their members in each lane.
pub(super) trait Weighting: Sync {
    fn weight(&self, edge: usize) -> f32;

    /// `line` times the signs of this member.
    #[inline(always)]
    fn signed(&self, _member: usize, line: Line) -> Line {
        line
    }
}

impl<F: Fn(usize) -> f32 + Sync> Weighting for F {
    #[inline(always)]
    fn weight(&self, edge: usize) -> f32 {
        self(edge)
    }
}

/// Passes that add to the nodes' lines. Each part of the edges adds to a panel of its own. The
/// parts depend on the edges alone, so the rounding does not depend on the threads.
pub(super) struct Scatter<'a> {
    edges: &'a Edges,
    parts: Vec<Panel>,
}

impl<'a> Scatter<'a> {
    /// Passes for one thread.
    pub(super) fn serial(edges: &'a Edges) -> Self {
        Self { edges, parts: vec![Panel::zeros(edges.nodes)] }
    }

    pub(super) fn parallel(edges: &'a Edges) -> Self {
        let by_members = edges.members.len() / PART.0;
        let by_nodes = edges.members.len() / (PART.1 * edges.nodes);
        let parts = 1 << by_members.min(by_nodes.max(2)).clamp(1, MOST_PARTS).ilog2();
        Self { edges, parts: (0..parts).map(|_| Panel::zeros(edges.nodes)).collect() }
    }

    /// Replaces line i of `out` with `finish(i, (M₂ x)_i, out_i)`.
    pub(super) fn pairs(
        &mut self,
        weighting: &impl Weighting,
        x: &[Line],
        out: &mut Panel,
        finish: impl Fn(usize, Line, Line) -> Line + Sync,
    ) {
        let edges = self.edges;
        let pass = |batch: &Batch, sums: &mut [Line]| add_pairs(edges, batch, weighting, x, sums);
        self.run(edges.at_least(2), pass, out, finish);
    }

    /// Runs `pass` on each batch, and hands each node's sum to `finish`.
    pub(super) fn run(
        &mut self,
        batches: &[Batch],
        pass: impl Fn(&Batch, &mut [Line]) + Sync,
        out: &mut Panel,
        finish: impl Fn(usize, Line, Line) -> Line + Sync,
    ) {
        let count = self.parts.len();
        self.parts.par_iter_mut().enumerate().for_each(|(part, sums)| {
            sums.fill(Line::ZERO);
            batches[share(batches.len(), part, count)].iter().for_each(|batch| pass(batch, sums));
        });
        let parts: Vec<&[Line]> = self.parts.iter().map(|part| &part[..]).collect();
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

fn add_pairs(
    edges: &Edges,
    batch: &Batch,
    weighting: &impl Weighting,
    x: &[Line],
    sums: &mut [Line],
) {
    Instructions::best().run(
        #[inline(always)]
        || {
            let (factor, mut first) = (1.0 / (batch.size - 1) as f32, batch.first_member);
            for (edge, members) in edges.of(batch) {
                let mut y = Line::ZERO;
                for (place, &node) in members.iter().enumerate() {
                    ask_ahead(edges, first + place, [x, sums]);
                    y += weighting.signed(first + place, x[node as usize]);
                }
                let weight = factor * weighting.weight(edge);
                for (place, &node) in members.iter().enumerate() {
                    let others = weighting.signed(first + place, y) - x[node as usize];
                    sums[node as usize] += others * weight;
                }
                first += batch.size;
            }
        },
    );
}

/// Asks for the lines that a member soon after this one will need.
#[inline(always)]
pub(super) fn ask_ahead<const N: usize>(edges: &Edges, member: usize, panels: [&[Line]; N]) {
    if edges.nodes > CACHED
        && let Some(&node) = edges.members.get(member + AHEAD)
    {
        for lines in panels {
            prefetch_line(lines.as_ptr().wrapping_add(node as usize));
        }
    }
}
