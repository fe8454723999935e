//! Random signs σ on the samples, and the variances that they give.
//!
//! An estimate from the weights 1 + ε σ differs from the plain one by ε times a draw of its sampling
//! error. The weights 1 ± σ split the samples in halves, and signs alone turn them into noise.

use inference::Level;
use rand::Rng;
use rayon::prelude::*;
use statrs::distribution::{ContinuousCDF, StudentsT};
use tensor_core::{Key, Purpose};

use crate::{Error, Run, Stage};

/// Squares are rounded to multiples of 1 / `GRID`. Their sums are then exact up to 2^13, and so the
/// same however the ranks share them out.
const GRID: f64 = (1u64 << 40) as f64;
/// The label of the replicates' keys.
const REPLICATES: u64 = 1;

/// A sign for each sample.
pub(crate) struct Signs(Vec<u64>);

impl Signs {
    pub(crate) fn new(key: Key, index: usize, samples: usize) -> Self {
        let mut stream = key.stream(Purpose::Reweighting, index as u64);
        Self((0..samples.div_ceil(64)).map(|_| stream.next_u64()).collect())
    }

    /// 1 or -1.
    #[inline(always)]
    pub(crate) fn of(&self, sample: usize) -> f32 {
        let bit = (self.0[sample / 64] >> (sample % 64)) as u32;
        f32::from_bits(1f32.to_bits() | bit << 31)
    }
}

/// The replicates of an estimate.
pub(crate) struct Replicates {
    pub(crate) key: Key,
    pub(crate) count: usize,
    /// How many signs each takes.
    pub(crate) samples: usize,
    /// How many numbers the estimate has. They should be of order 1 or less.
    pub(crate) length: usize,
    /// The memory that one replicate works in.
    pub(crate) bytes: u64,
}

impl Replicates {
    /// Collective: the variance of each number of the estimate. `error` gives
    /// (replicate - estimate) / ε for some signs.
    pub(crate) fn variances(
        &self,
        run: &mut Run,
        error: impl Fn(&Signs) -> Result<Vec<f32>, Error> + Sync,
    ) -> Result<Vec<f64>, Error> {
        let (key, total) = (self.key.with(REPLICATES), self.count);
        let room = (run.memory / self.bytes.max(1)).clamp(1, rayon::current_num_threads() as u64);
        let mut rooms = vec![0.0; run.ranks.size()];
        rooms[run.ranks.rank()] = room as f64;
        run.ranks.sum(&mut rooms);
        let before = rooms[..run.ranks.rank()].iter().sum::<f64>() as usize;

        let mut sums = vec![0.0; self.length];
        for done in (0..total).step_by(rooms.iter().sum::<f64>() as usize) {
            (run.observe)(Stage::Replicates { done, total })?;
            let errors = (done + before..total.min(done + before + room as usize))
                .into_par_iter()
                .map(|index| error(&Signs::new(key, index, self.samples)))
                .collect::<Result<Vec<_>, _>>();
            for error in tensor_core::agree(run.ranks, errors)? {
                let terms = sums.par_iter_mut().zip(error).with_min_len(1 << 16);
                terms.for_each(|(sum, x)| *sum += (f64::from(x).powi(2) * GRID) as u64 as f64);
            }
        }
        run.ranks.sum(&mut sums);
        sums.iter_mut().for_each(|sum| *sum /= GRID * total as f64);
        Ok(sums)
    }

    /// Student's quantile, since the variances are themselves estimates from so many replicates of
    /// so many samples.
    pub(crate) fn quantile(&self, level: Level) -> f64 {
        let freedom = 1.0 / (1.0 / self.count as f64 + 1.0 / self.samples.max(2) as f64);
        let law = StudentsT::new(0.0, 1.0, freedom).expect("there are replicates");
        law.inverse_cdf(0.5 + level.coverage() / 2.0)
    }
}
