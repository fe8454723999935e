//! What can be asked of a fit once it is done.

use inference::{Level, Quantity};
use serde::{Deserialize, Serialize};
use tensor_core::Vectors;

use super::result::{Contrast, Estimate};
use crate::{
    error::{Error, Result},
    frame::settings::require,
    starts::Rows,
};

/// The spikes of a fit with their errors, from which any contrast or functional follows.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Estimator {
    pub(super) spikes: Vec<inference::Component>,
    pub(super) n: usize,
    pub(super) index_base: usize,
    pub(super) level: Level,
}

impl Estimator {
    /// `v[i] - v[j]` for each component. The indices count as the tensor's do.
    pub fn contrast(&self, indices: [usize; 2]) -> Result<Vec<Contrast>> {
        let pair = counted_from_zero(indices, self.n, self.index_base)?;
        Ok(self.spikes.iter().map(|spike| self.contrast_of(spike, pair)).collect())
    }

    /// For each component, <a,v> for each a of these `functionals`.
    pub fn functionals(&self, functionals: &Rows) -> Result<Vec<Vec<Estimate>>> {
        let functionals = functionals.read_nonzero("functionals", Some(self.n))?;
        Ok(self.spikes.iter().map(|spike| self.functionals_of(spike, &functionals)).collect())
    }

    /// Here the indices count from 0.
    pub(super) fn contrast_of(&self, spike: &inference::Component, [i, j]: [usize; 2]) -> Contrast {
        let (difference, base) = (spike.contrast(i, j), self.index_base);
        let p_value = difference.estimate().map(|x| x.p_value());
        Contrast { i: base + i, j: base + j, difference: self.estimate(difference), p_value }
    }

    pub(super) fn functionals_of(
        &self,
        spike: &inference::Component,
        all: &Vectors,
    ) -> Vec<Estimate> {
        all.iter().map(|a| self.estimate(spike.functional(a))).collect()
    }

    pub(super) fn estimate(&self, x: Quantity) -> Estimate {
        Estimate { value: x.value, interval: x.interval(self.level) }
    }
}

pub(super) fn check_distinct([i, j]: [usize; 2]) -> Result<()> {
    require(i != j, "contrast", "give two different indices")
}

/// The indices of a contrast in a tensor of side `n`, whose first index is `base`.
pub(super) fn counted_from_zero([i, j]: [usize; 2], n: usize, base: usize) -> Result<[usize; 2]> {
    check_distinct([i, j])?;
    let is_inside = [i, j].iter().all(|index| (base..base + n).contains(index));
    is_inside.then(|| [i - base, j - base]).ok_or_else(|| {
        let range = format!("the indices of this tensor run from {base} to {}", base + n - 1);
        Error::bad_input(format_args!("`contrast` {i},{j}: {range}"))
    })
}
