//! What a fit takes a tensor to be. It is decided once, before the search.

use power_iter::Shift;
use tensor_core::{Info, Missing, Residual, Shape, Structure};

use crate::Options;

/// The cells with a repeated index are missing if they hold less than this part of their share of
/// the energy, so that a stray loop in a list of edges changes nothing.
const NEARLY_EMPTY: f64 = 0.1;

/// What a fit takes a tensor to be, and the kind of step that suits it.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Model {
    /// Its side and order.
    pub shape: Shape,
    /// The symmetry of its noise: the tensor's own, unless independence is assumed.
    pub structure: Structure,
    /// The cells that it lacks.
    pub missing: Missing,
    /// The shift of the first round.
    pub shift: Shift,
    /// The shift once spikes are taken out.
    pub deflated_shift: Shift,
}

impl Model {
    /// The model of a tensor whose `whole` was measured with no spike taken out.
    pub(crate) fn decide(info: Info, options: &Options, whole: &Residual) -> Self {
        let structure = if options.independent { Structure::INDEPENDENT } else { info.structure };
        let lacks_repeats = options.detects_missing_cells()
            && whole.repeated < NEARLY_EMPTY * repeated_share(info.shape) * whole.energy();
        let until = options.until(info.precision);
        let shift = |deflated| match options.shift {
            true => Shift::suited_to(structure.symmetric, deflated, until),
            false => Shift::None,
        };
        Self {
            shape: info.shape,
            structure,
            missing: if lacks_repeats { Missing::Repeated } else { Missing::None },
            shift: shift(false),
            deflated_shift: shift(true),
        }
    }

    /// Whether it is a symmetric matrix, whose spikes are its eigenvectors.
    pub(crate) fn is_symmetric_matrix(&self) -> bool {
        self.shape.order() == 2 && self.structure.symmetric
    }
}

/// The share of the cells that have a repeated index.
fn repeated_share(shape: Shape) -> f64 {
    let is_new = |taken: usize| (1.0 - taken as f64 / shape.n() as f64).max(0.0);
    1.0 - (0..shape.order()).map(is_new).product::<f64>()
}
