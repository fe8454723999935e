//! Whether a group rests on enough edges to show again in other edges from the same source.
//!
//! The floor asks whether there is more than noise, and a few edges among nodes that have no others
//! are enough for that. Sparse data are full of such knots, and those that reach above the floor are
//! the ones that chance has favoured. So a group's own eigenvalue must stay above the noise when its
//! sampling error is taken off.

use nalgebra::DMatrix;
use tensor_core::Instructions;

use super::{pairs::ask_ahead, spectrum::Second};
use crate::algebra::{Block, LANES, Lanes, Line, Panel, sum_in_order};

/// For each group, with these expected `degrees` over the masses and this share of the edges, the
/// least that its eigenvalue can be taken to be, if the edges' weights have these `deviations`.
pub(super) fn assured_eigenvalues(
    second: &Second,
    deviations: &[f32],
    degrees: &Block,
    shares: &[f64],
) -> Vec<f64> {
    let of_panel = |(z, shares): (&Panel, &[f64])| {
        let lengths = Panel::sum(z.len(), |i| z[i] * z[i] * second.masses[i]);
        let sums = edge_sums(second, deviations, z);
        let assured = |(c, &share): (usize, &f64)| {
            let value = sums[(c, 0)] / lengths[c];
            let variance = sums[(c, 1)] - 2.0 * value * sums[(c, 2)] + value * value * sums[(c, 3)];
            // There is room for 1 / share groups of this size. The luckiest of so many is about
            // this many standard errors too high.
            let luck = (-2.0 * share.clamp(f64::MIN_POSITIVE, 1.0).ln()).sqrt();
            value - luck * variance.max(0.0).sqrt() / lengths[c]
        };
        shares.iter().enumerate().map(assured).collect::<Vec<_>>()
    };
    degrees.panels.iter().zip(shares.chunks(LANES)).flat_map(of_panel).collect()
}

/// An edge adds p to zᵀ M₂ z, and t to zᵀ diag(m) z. For each lane, the row holds Σ w p, and the sums
/// of p², p t and t² times the variance of w.
fn edge_sums(second: &Second, deviations: &[f32], z: &[Line]) -> DMatrix<f64> {
    let (edges, batches) = (second.edges, second.edges.at_least(2));
    sum_in_order(batches.len(), 16, |range| {
        let mut totals = [[0.0; LANES]; 4];
        for batch in &batches[range] {
            Instructions::best().run(
                #[inline(always)]
                || {
                    let (mut sums, mut member) = ([Line::ZERO; 4], batch.first_member);
                    for (edge, members) in edges.of(batch) {
                        let (mut y, mut t) = (Line::ZERO, Line::ZERO);
                        for &node in members {
                            ask_ahead(edges, member, [z]);
                            y += z[node as usize];
                            t += z[node as usize] * z[node as usize];
                            member += 1;
                        }
                        let p = (y * y - t) * (1.0 / (batch.size - 1) as f32);
                        sums[0] += p * edges.weights[edge];
                        let (p, t) = (p * deviations[edge], t * deviations[edge]);
                        sums[1] += p * p;
                        sums[2] += p * t;
                        sums[3] += t * t;
                    }
                    sums.iter().zip(&mut totals).for_each(|(sum, total)| sum.add_to(total));
                },
            );
        }
        DMatrix::from_column_slice(LANES, 4, totals.as_flattened())
    })
}
