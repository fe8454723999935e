//! The cells over which a design is repeated.

use inference::Options;
use itertools::{Itertools, iproduct};
use power_iter::Until;
use serde::Serialize;
use spiked_model::Noise;

use crate::{Design, Error, Init, Method, Variant, error::require};

/// One point of a grid.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Cell {
    /// The side of the tensor.
    pub n: u64,
    /// A factor of every strength.
    pub sweep: f64,
    /// <u₀,v> for the first spike, before the design's power of n.
    pub overlap: Option<f64>,
    /// The start, the method and the noise.
    pub variant: Variant,
    /// The budget of steps.
    pub max_iter: usize,
}

/// The values whose every combination is a [`Cell`].
///
/// Where `init`, `starts` or `max_iter` is empty, each method has its own: one random start and 100
/// steps for the iteration, and those of [`Options::default`] for a fit.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Grid {
    /// The sides.
    pub n: Vec<u64>,
    /// The factors of the strengths.
    pub sweep: Vec<f64>,
    /// The overlaps of the start; none, to start as `init` says.
    pub overlap: Vec<f64>,
    /// The symmetries of the noise.
    pub noise: Vec<Noise>,
    /// The methods.
    pub method: Vec<Method>,
    /// The kinds of start.
    pub init: Vec<Init>,
    /// The numbers of starts.
    pub starts: Vec<usize>,
    /// The budgets of steps.
    pub max_iter: Vec<usize>,
}

impl Grid {
    /// The most cells: every rank keeps a tally for each, and each checkpoint holds them all.
    pub const MAX_CELLS: usize = 100_000;

    /// The grid in which only n varies, with the design's own strengths and the paper's experiment.
    pub fn over_n(n: impl Into<Vec<u64>>) -> Self {
        Self {
            n: n.into(),
            sweep: vec![1.0],
            overlap: Vec::new(),
            noise: vec![Noise::Iid],
            method: vec![Method::Power],
            init: Vec::new(),
            starts: Vec::new(),
            max_iter: Vec::new(),
        }
    }

    /// The cells for `design`, in the order of the fields: n changes slowest and the budget fastest.
    pub fn cells(&self, design: &Design) -> Result<Vec<Cell>, Error> {
        self.check()?;
        let (inits, starts) = (optional(&self.init), optional(&self.starts));
        let (overlaps, budgets) = (optional(&self.overlap), optional(&self.max_iter));
        let (fit, mut cells) = (Options::default(), Vec::new());
        for (&n, &sweep, &overlap) in iproduct!(&self.n, &self.sweep, &overlaps) {
            for (&noise, &method, init, starts) in
                iproduct!(&self.noise, &self.method, &inits, &starts)
            {
                let searches = method == Method::Fit && overlap.is_none();
                let init = init.unwrap_or(if searches { Init::Unfolding } else { Init::Random });
                let starts = starts.unwrap_or(match (init, &design.given) {
                    (Init::Given, Some(given)) => given.count(),
                    _ if searches => fit.starts,
                    _ => 1,
                });
                let until =
                    if method == Method::Fit { fit.until(design.precision) } else { Until::PAPER };
                let variant = Variant { init, method, noise, starts };
                cells.extend(budgets.iter().map(|budget| {
                    let max_iter = budget.unwrap_or(until.max_iterations());
                    Cell { n, sweep, overlap, variant, max_iter }
                }));
            }
        }
        Ok(cells)
    }

    /// The same grid, with the values that its empty axes come to for `design`.
    pub fn filled(&self, design: &Design) -> Result<Self, Error> {
        let cells = self.cells(design)?;
        let variants = || cells.iter().map(|cell| cell.variant);
        Ok(Self {
            init: variants().map(|variant| variant.init).unique_by(|&init| init as u8).collect(),
            starts: variants().map(|variant| variant.starts).unique().collect(),
            max_iter: cells.iter().map(|cell| cell.max_iter).unique().collect(),
            ..self.clone()
        })
    }

    fn check(&self) -> Result<(), Error> {
        fn codes<T: Copy>(values: &[T], code: fn(T) -> u64) -> Vec<u64> {
            values.iter().copied().map(code).collect()
        }
        let axes = [
            ("n", true, self.n.clone()),
            ("sweep", true, codes(&self.sweep, bits)),
            ("overlap", false, codes(&self.overlap, bits)),
            ("noise", true, codes(&self.noise, |noise| noise as u64)),
            ("method", true, codes(&self.method, |method| method as u64)),
            ("init", false, codes(&self.init, |init| init as u64)),
            ("starts", false, codes(&self.starts, |starts| starts as u64)),
            ("max_iter", false, codes(&self.max_iter, |steps| steps as u64)),
        ];
        let (mut count, most) = (1, Self::MAX_CELLS);
        for (name, is_needed, values) in axes {
            require(!(is_needed && values.is_empty()), name, "give at least one value")?;
            count *= values.len().max(1);
            let reason = format_args!("a grid has from 1 to {most} cells: give fewer values");
            require(count <= most, name, reason)?;
            require(values.iter().all_unique(), name, "give each value once")?;
        }
        Ok(())
    }
}

/// Each of `values`, or one `None` if there are none.
fn optional<T: Copy>(values: &[T]) -> Vec<Option<T>> {
    values.iter().copied().map(Some).pad_using(1, |_| None).collect()
}

/// The bits of a number, with both zeros alike.
pub(crate) fn bits(value: f64) -> u64 {
    (value + 0.0).to_bits()
}
