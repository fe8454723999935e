//! Wild cells: a few that stand apart from all the others, as a code for "missing" does.
//!
//! A heavy tail has no such gap, and is left in: cutting it would bias the fit if it is skewed.

use itertools::Itertools;
use tensor_core::{Data, Error, FibrePass, Fibres, Indices, Residual, orderings};

use super::{NoiseModel, Rest, fibres::SWEEP_RESULTS};
use crate::chance::{NEGLIGIBLE, margin};

/// Whether the cells of a `residual` have a heavier tail than normal noise, as wild ones give it.
pub(crate) fn has_heavy_tail(noise: &NoiseModel, residual: &Residual) -> bool {
    let entries = noise.columns() * noise.side as f64;
    let variance = residual.energy() / entries;
    let kurtosis = residual.fourth_powers.iter().sum::<f64>() / entries / variance.powi(2);
    let is_far = |peak: &f64| *peak > 2.0 * margin() * variance.sqrt();
    // A gap of the margin over so few cells of so small a tensor cannot raise either.
    let is_small = entries < (2.0 * margin()).powi(2) / NEGLIGIBLE;
    is_small || kurtosis > 2.0 * 3.0 || residual.peaks.iter().any(is_far)
}

/// The wild cells of some `rest`, with every copy that symmetry makes of them, and the size of the
/// largest entry that is not wild.
pub(crate) fn find(data: &mut dyn Data, rest: Rest) -> Result<(Vec<Vec<usize>>, f64), Error> {
    let (n, order) = (rest.n(), rest.noise.order());
    let columns = rest.noise.model.shape.columns() as f64;
    let per_row = (NEGLIGIBLE * columns).min((SWEEP_RESULTS / (8 * n)) as f64).max(margin());
    let pass = Largest { rest, count: per_row.ceil() as usize };
    let results = data.sweep(&pass)?;

    // The lists hold every entry above the last of any one of them.
    let complete = results.chunks(pass.own()).map(|list| list[list.len() - 2]).fold(0.0, f64::max);
    let entries = results
        .chunks(2)
        .enumerate()
        .map(|(place, pair)| (pair[0], place / pass.count, pair[1] as usize));
    let entries = entries
        .filter(|entry| entry.0 > 0.0)
        .sorted_unstable_by(|a, b| b.0.total_cmp(&a.0))
        .collect_vec();
    // The cells below a gap must be the most, and enough to show what is usual.
    let most = (entries.len() / 2).min(entries.len().saturating_sub(margin().powi(2) as usize));
    let is_gap = |&count: &usize| entries[count - 1].0 > complete.max(margin() * entries[count].0);
    let count = (1..=most).rfind(is_gap).unwrap_or(0);

    let copies = |&(_, row, code): &(f64, usize, usize)| {
        let cell = (0..order as u32 - 1)
            .map(move |place| code / n.pow(place) % n)
            .chain([row])
            .collect_vec();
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

/// Lists the `count` largest entries of each slab, among the cells that are not zero in the tensor:
/// the size of each, and its later indices as the digits of one number.
struct Largest<'a> {
    rest: Rest<'a>,
    count: usize,
}

impl FibrePass for Largest<'_> {
    fn own(&self) -> usize {
        2 * self.count
    }

    fn shared(&self) -> usize {
        0
    }

    fn add_slab(&self, slab: usize, fibres: &Fibres<'_>, own: &mut [f64], _: &mut [f64]) {
        let n = self.rest.n();
        let (mut cells, mut fibre) = (vec![0.0; n], vec![0.0; n]);
        let (mut kept, mut least): (Vec<[f64; 2]>, f64) = (Vec::new(), 0.0);
        let shorten = |kept: &mut Vec<[f64; 2]>| {
            if kept.len() >= self.count {
                kept.select_nth_unstable_by(self.count - 1, |a, b| b[0].total_cmp(&a[0]));
                kept.truncate(self.count);
            }
        };
        let is_symmetric = self.rest.noise.model.structure.symmetric;
        let most_cells =
            tensor_core::factorial(self.rest.noise.order() - usize::from(!is_symmetric));
        let most_weight = (most_cells as f64).sqrt();
        for tuple in self.rest.tuples() {
            fibres(&tuple, &mut cells);
            fibre.copy_from_slice(&cells);
            self.rest.subtract(slab, &tuple, &mut fibre);
            for last in tuple.last().copied().unwrap_or(0)..n {
                if fibre[last].abs() * most_weight <= least || cells[last] == 0.0 {
                    continue;
                }
                let mut alike: Indices = tuple.iter().copied().chain([last]).collect();
                let code = alike.iter().fold(0, |code, j| code * n + j);
                alike.extend(is_symmetric.then_some(slab));
                alike.sort_unstable();
                kept.push([fibre[last].abs() * (orderings(&alike) as f64).sqrt(), code as f64]);
                if kept.len() == 2 * self.count {
                    shorten(&mut kept);
                    least = kept[self.count - 1][0];
                }
            }
        }
        shorten(&mut kept);
        own[..2 * kept.len()].copy_from_slice(kept.as_flattened());
    }
}
