//! Wild cells as they stand in the user's tensor.
//!
//! A search sees only the mean over the orderings of a cell's indices, so those are looked up.

use inference::Fit;
use itertools::Itertools;
use serde::Serialize;
use tensor_core::RowSource;
use tensor_io::Input;

use crate::error::Result;

/// A search sets cells aside only beyond a gap of nearly this factor, so no usual cell comes within
/// it of the least wild one.
const GAP: f64 = 4.0;
/// The copies of a symmetric tensor's cell agree to this share, even if it was rounded.
const COPIES_AGREE: f64 = 1e-4;

/// A cell that was set aside as wild.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Outlier {
    /// Its indices, which count as the tensor's do.
    pub index: Vec<usize>,
    /// What it holds.
    pub value: f64,
}

/// The wild cells of a tensor that was drawn: the means over their orderings.
pub(super) fn as_averaged(fit: &Fit) -> Vec<Outlier> {
    let cells = fit.outliers.iter();
    cells.map(|cell| Outlier { index: cell.index.clone(), value: cell.value }).collect()
}

/// The wild cells of `input`, the largest first. Copies that its symmetry makes are named once.
pub(super) fn look_up(fit: &Fit, input: &Input) -> Result<Vec<Outlier>> {
    let orderings = |index: &[usize]| {
        let all = index.iter().copied().permutations(index.len()).unique();
        all.filter(|cell| fit.model.structure.symmetric || cell[0] == index[0]).collect_vec()
    };
    let sets = fit.outliers.iter().map(|cell| orderings(&cell.index)).collect_vec();
    let mut values = input.entries(&sets.concat())?.into_iter();
    let with_values = |set: Vec<Vec<usize>>| {
        let cells = set.into_iter().zip(values.by_ref());
        cells.filter_map(|(index, value)| Some(Outlier { index, value: value? })).collect_vec()
    };
    let sets = sets.into_iter().map(with_values).collect_vec();

    let distance = |cell: &Outlier| (cell.value - fitted(fit, &cell.index)).abs();
    let wildest = sets.iter().filter_map(|set| set.iter().map(distance).reduce(f64::max));
    let least = wildest.fold(f64::INFINITY, f64::min) / GAP;
    let has_copies = input.structure().copies > 1;
    let mut outliers: Vec<Outlier> = Vec::new();
    for set in sets {
        let first = outliers.len();
        for cell in set.into_iter().filter(|cell| distance(cell) >= least) {
            let is_copy = |other: &Outlier| {
                has_copies && (other.value - cell.value).abs() <= COPIES_AGREE * cell.value.abs()
            };
            if !outliers[first..].iter().any(is_copy) {
                outliers.push(cell);
            }
        }
    }
    outliers.iter_mut().flat_map(|cell| &mut cell.index).for_each(|i| *i += input.index_base());
    outliers.sort_by(|a, b| b.value.abs().total_cmp(&a.value.abs()));
    Ok(outliers)
}

/// What the components put at `index`.
fn fitted(fit: &Fit, index: &[usize]) -> f64 {
    let product = |u: &[f64]| index.iter().map(|&i| u[i]).product::<f64>();
    fit.components.iter().map(|found| found.eigenvalue * product(&found.vector)).sum()
}
