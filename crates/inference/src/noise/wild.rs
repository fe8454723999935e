//! Wild cells: a few that stand apart from all the others, as a code for "missing" does.
//!
//! A heavy tail has no such gap, and is left in: cutting it would bias the fit if it is skewed.

use itertools::Itertools;
use tensor_core::{Data, Error, Residual};

use super::{NoiseModel, NoisyRest, PASS_RESULTS};
use crate::chance::{NEGLIGIBLE, margin};

/// Whether the cells of a `residual` have a heavier tail than normal noise, as wild ones give it.
pub(crate) fn has_heavy_tail(noise: &NoiseModel, residual: &Residual) -> bool {
    let entries = noise.columns() * noise.side as f64;
    let variance = residual.energy() / entries;
    let kurtosis = residual.fourth_powers.iter().sum::<f64>() / entries / variance.powi(2);
    // Symmetric noise is up to k times as loud in the entries that repeat the index of their row.
    let is_far = |peak: &f64| *peak > 2.0 * margin() * (noise.coherence() * variance).sqrt();
    // A gap of the margin over so few cells of so small a tensor cannot raise either.
    let is_small = entries < (2.0 * margin()).powi(2) / NEGLIGIBLE;
    is_small || kurtosis > 2.0 * 3.0 || residual.peaks.iter().any(is_far)
}

/// The wild cells of some `rest`, with every copy that symmetry makes of them, and the size of the
/// largest entry that is not wild.
pub(crate) fn find(data: &mut dyn Data, rest: NoisyRest) -> Result<(Vec<Vec<usize>>, f64), Error> {
    let (n, order) = (rest.n(), rest.noise.order());
    let most = (PASS_RESULTS / (8 * n)) as f64;
    let per_row = (NEGLIGIBLE * rest.columns()).min(most).max(margin()).ceil() as usize;
    let lists = data.largest_entries(rest.cells(), per_row)?;

    // The lists hold every entry above the last of any one of them.
    let lasts = lists.chunks(per_row * order).map(|list| list[list.len() - order]);
    let complete = lasts.fold(0.0, f64::max);
    let entries = lists.chunks(order).enumerate().map(|(place, entry)| (entry[0], place));
    let entries = entries
        .filter(|entry| entry.0 > 0.0)
        .sorted_unstable_by(|a, b| b.0.total_cmp(&a.0))
        .collect_vec();
    // The cells below a gap must be the most, and enough to show what is usual.
    let most = (entries.len() / 2).min(entries.len().saturating_sub(margin().powi(2) as usize));
    let is_gap = |&count: &usize| entries[count - 1].0 > complete.max(margin() * entries[count].0);
    let count = (1..=most).rfind(is_gap).unwrap_or(0);

    let copies = |&(_, place): &(f64, usize)| {
        let later = lists[place * order..][1..order].iter().map(|&j| j as usize);
        let cell = later.chain([place / per_row]).collect_vec();
        let firsts = if rest.noise.model.structure.symmetric { 0..order } else { order - 1..order };
        firsts.map(move |first| {
            let mut copy = cell.clone();
            copy.swap(0, first);
            copy[1..].sort_unstable();
            copy
        })
    };
    let cells = entries[..count].iter().flat_map(copies).sorted().dedup().collect();
    Ok((cells, entries.get(count).map_or(0.0, |entry| entry.0)))
}
