//! The bias of the groups' shares.
//!
//! A share is a mean over all the nodes, so its sampling error is small, and in sparse data smaller
//! than its bias. The weights 1 + σ and 1 - σ each keep half of the edges, which doubles that bias,
//! and their sampling errors cancel.

use tensor_core::Key;

use super::{
    model::Model,
    spectrum::{Second, eigenpairs},
};
use crate::{Error, Run, Settings, reweighting::Signs};

/// A half's eigenvectors are wanted to this share of the floor.
const ROUGH: f64 = 0.05;

pub(super) fn of_shares(
    second: &Second,
    model: &Model,
    deviations: &[f32],
    floor: f64,
    key: Key,
    run: &mut Run,
) -> Result<Vec<f64>, Error> {
    let (edges, rank) = (second.edges, model.reported_rank());
    let signs = Signs::new(key, 1, edges.weights.len());
    let settings = Settings { rank: Some(rank), ..Settings::default() };
    let (mut half, mut biases) = (edges.clone(), vec![0.0; model.shares.len()]);
    for side in [1.0, -1.0] {
        for (edge, weight) in half.weights.iter_mut().enumerate() {
            *weight = (edges.weights[edge] + side * signs.of(edge) * deviations[edge]).max(0.0);
        }
        // The groups that a half cannot show have no share in it.
        let mut shares = vec![0.0; biases.len()];
        let mut moment = second.reweighted(&half);
        if moment.degrees.iter().any(|&degree| degree > 0.0) {
            let mut pairs = eigenpairs(&mut moment, ROUGH * floor, floor, &settings, key, run)?;
            pairs.rank = rank.min(pairs.positive());
            if pairs.rank > 0 {
                let found = Model::fit(&moment, pairs, key, run)?;
                for (own, other) in model.matches(&found) {
                    shares[own] = found.shares[other];
                }
            }
        }
        for ((bias, share), whole) in biases.iter_mut().zip(shares).zip(&model.shares) {
            *bias += (share - whole) / 2.0;
        }
    }
    Ok(biases)
}
