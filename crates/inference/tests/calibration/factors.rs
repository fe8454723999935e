//! The factors of a scenario, each drawn without regard to the others.

use rand::{Rng, RngExt, seq::IndexedRandom};

/// Which cells share their noise, and which are there at all.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Symmetry {
    Independent,
    /// One draw for each set of indices.
    Symmetric,
    /// The same, with the cells that repeat an index left at zero.
    Hollow,
}

/// How the scale of the noise changes from cell to cell.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Profile {
    Even,
    /// Each coordinate has a scale of its own, within a factor of 5.
    Graded,
    /// The same, in the first mode alone.
    Slabs,
    /// A fifth of the coordinates are 8 times as loud.
    LoudNodes,
    /// One coordinate is 10 times as loud.
    LoudNode,
    /// Cells are 5 times as loud if all their indices lie in one third. No scaling evens that out.
    LoudBlock,
    /// A third of the coordinates hold nothing.
    Padded,
}

/// The law of a cell.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Law {
    Normal,
    /// Student's t, with 3 degrees of freedom.
    Heavy,
    Signs,
    /// Exponential, less its mean.
    Skewed,
    /// Normal in a fifth of the cells, and zero in the others.
    Sparse,
    /// Poisson's, with the spikes for its mean.
    Counts,
    /// 0 or 1, with the spikes for its mean.
    Binary,
}

/// How the noise of one cell bears on that of others.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Dependence {
    None,
    /// Neighbours along each mode have a correlation of 0.7.
    Autoregressive,
    /// The noise is the sampling error in the k-th moment of Gaussian vectors.
    Moments,
}

/// How a spike is spread over the coordinates.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Spread {
    Normal,
    Flat,
    /// Flat on a third of them.
    Sparse,
    /// Falling as a power of the rank.
    Zipf,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Factors {
    pub(crate) order: usize,
    pub(crate) n: usize,
    pub(crate) symmetry: Symmetry,
    pub(crate) profile: Profile,
    pub(crate) law: Law,
    pub(crate) dependence: Dependence,
    pub(crate) wild_cells: usize,
    pub(crate) spikes: usize,
    pub(crate) mixed_signs: bool,
    /// The weight of the first spike in the second.
    pub(crate) overlap: f64,
    pub(crate) spread: Spread,
    /// The weakest spike, over about the least that can be found.
    pub(crate) margin: f64,
}

impl Factors {
    pub(crate) fn draw(random: &mut impl Rng) -> Self {
        fn pick<T: Clone>(random: &mut impl Rng, levels: &[T]) -> T {
            levels.choose(random).unwrap().clone()
        }

        use {Law::*, Profile::*, Symmetry::*};
        let sizes =
            [(2, 30..=160), (2, 30..=160), (3, 16..=44), (3, 16..=44), (4, 10..=17), (5, 8..=9)];
        let (order, sides) = pick(random, &sizes);
        let law = pick(random, &[Normal, Normal, Heavy, Signs, Skewed, Sparse, Counts, Binary]);
        let profile =
            pick(random, &[Even, Even, Graded, Slabs, LoudNodes, LoudNode, LoudBlock, Padded]);
        let dependent = pick(random, &[Dependence::Autoregressive, Dependence::Moments]);
        let factors = Self {
            order,
            n: random.random_range(sides),
            symmetry: pick(random, &[Independent, Independent, Symmetric, Symmetric, Hollow]),
            profile,
            law,
            dependence: if random.random_bool(0.12) { dependent } else { Dependence::None },
            wild_cells: pick(random, &[0, 0, 0, 1, 5]),
            spikes: pick(random, &[0, 1, 1, 2, 2, 4]),
            mixed_signs: random.random(),
            overlap: pick(random, &[0.0, 0.0, 0.3, 0.6, 0.8]),
            spread: pick(
                random,
                &[Spread::Normal, Spread::Normal, Spread::Flat, Spread::Sparse, Spread::Zipf],
            ),
            margin: random.random_range(0.0..3.0_f64).exp(),
        };
        // Without its repeated indices, a short tensor of high order has hardly any cells left.
        let is_empty = factors.symmetry == Hollow && factors.n < order * order;
        let factors = if is_empty { Self { symmetry: Symmetric, ..factors } } else { factors };
        // The mean of a count is positive, and fixes its variance.
        match factors.is_counted() {
            true => {
                Self { profile: Even, dependence: Dependence::None, mixed_signs: false, ..factors }
            }
            false => factors,
        }
    }

    pub(crate) fn is_counted(&self) -> bool {
        matches!(self.law, Law::Counts | Law::Binary)
    }

    /// The families that it belongs to: one level of each factor.
    pub(crate) fn families(&self) -> Vec<String> {
        let mut families = vec![
            format!("order {}", self.order),
            format!("symmetry {:?}", self.symmetry),
            format!("profile {:?}", self.profile),
            format!("law {:?}", self.law),
            format!("dependence {:?}", self.dependence),
            format!("wild cells {}", self.wild_cells),
            format!("spikes {}", self.spikes),
        ];
        if self.spikes > 0 {
            families.push(format!("spread {:?}", self.spread));
            families
                .push(format!("strength {}", if self.margin < 2.0 { "Weak" } else { "Strong" }));
        }
        if self.spikes > 1 {
            families.push(format!("overlap {}", self.overlap));
            families.push(format!("signs {}", if self.mixed_signs { "Mixed" } else { "Alike" }));
        }
        families
    }
}
