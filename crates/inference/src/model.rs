//! What a fit takes a tensor to be. It is decided once, before the search.

use power_iter::Shift;
use rand::RngExt;
use tensor_core::{Data, Error, Key, Missing, Purpose, Residual, Shape, Structure};

use crate::{Options, chance::NEGLIGIBLE, noise::sample_size};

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
    pub(crate) fn decide(
        data: &mut dyn Data,
        options: &Options,
        whole: &Residual,
    ) -> Result<Self, Error> {
        let info = data.info();
        let structure = if options.independent { Structure::INDEPENDENT } else { info.structure };
        let lacks_repeats = options.checks_the_model() && lacks_repeats(data, whole)?;
        let until = options.until(info.precision);
        let shift = |deflated| match Shift::suited_to(structure.symmetric, deflated, until) {
            _ if !options.shift => Shift::None,
            Shift::Outward => Shift::Hastened,
            shift => shift,
        };
        Ok(Self {
            shape: info.shape,
            structure,
            missing: if lacks_repeats { Missing::Repeated } else { Missing::None },
            shift: shift(false),
            deflated_shift: shift(true),
        })
    }

    /// The share of its cells that are there.
    pub(crate) fn observed_share(&self) -> f64 {
        if self.missing == Missing::Repeated { 1.0 - repeated_share(self.shape) } else { 1.0 }
    }

    /// Whether it is a symmetric matrix, whose spikes are its eigenvectors.
    pub(crate) fn is_symmetric_matrix(&self) -> bool {
        self.shape.order() == 2 && self.structure.symmetric
    }
}

/// Whether the cells with a repeated index hold a negligible part of their share of the energy, and of
/// the cells that are not zero. So a stray loop in a list of edges changes nothing, and nor does one
/// wild cell that holds all the energy of a full tensor.
fn lacks_repeats(data: &mut dyn Data, whole: &Residual) -> Result<bool, Error> {
    let shape = data.info().shape;
    if whole.repeated >= NEGLIGIBLE * repeated_share(shape) * whole.energy() {
        return Ok(false);
    }
    let (n, order, mut random) = (shape.n(), shape.order(), Key::new(0).stream(Purpose::Start, 0));
    let mut indices: Vec<usize> =
        (0..sample_size(n) * order).map(|_| random.random_range(0..n)).collect();
    indices.chunks_mut(order).for_each(|cell| cell[0] = cell[1]);
    let cells = data.cells(&indices)?;
    let present = cells.iter().filter(|&&cell| cell != 0.0).count() as f64 / cells.len() as f64;
    // At least so many entries are not zero.
    let entries = whole.energy().powi(2) / whole.fourth_powers.iter().sum::<f64>();
    Ok(present <= NEGLIGIBLE * entries / (n as f64 * Missing::None.observed_sets(n, order - 1)))
}

/// The share of the cells that have a repeated index.
fn repeated_share(shape: Shape) -> f64 {
    let is_new = |taken: usize| (1.0 - taken as f64 / shape.n() as f64).max(0.0);
    1.0 - (0..shape.order()).map(is_new).product::<f64>()
}
