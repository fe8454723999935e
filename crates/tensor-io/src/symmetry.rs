//! Which permutations of its modes leave a tensor as it is, judged from a sample of its cells.
//!
//! The sample depends on the data alone, so all ranks agree without talking.

use tensor_core::{Indices, Shape, factorial};

use crate::{dense::Array, error::Cause};

/// Cells in a sample: a permutation that changes 1% of such cells slips through once in 30,000.
const SAMPLE: usize = 1024;
/// A first, small sample, which is enough to dismiss most tensors.
const GLANCE: usize = 16;
/// So many cells are read whole in less time than a sample of them one by one.
const SMALL: u64 = 1 << 19;
/// Differences below this share of the largest entry are rounding: twice the step of six digits.
const ROUNDING: f64 = 2e-5;
/// Differences below this share are those of sums taken in another order, as folding makes too.
const LAST_DIGITS: f64 = 64.0 * f64::EPSILON;
/// Arrays are sampled in chunks of a page; where those find too little, as in very sparse data,
/// they are searched to the end in chunks large enough to read at full speed.
const CHUNKS: [u64; 2] = [1 << 9, 1 << 17];
/// A prime above any count of chunks, so that its multiples visit each chunk once, scattered.
const SCATTER: u128 = 0x9e37_79b9_7f4a_7c55;

/// When to replace a tensor with its mean over the orderings of its modes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Symmetrize {
    /// Where the rows would otherwise be neither independent nor symmetric, which no interval
    /// allows for: at [`Symmetry::FirstMode`] and [`Symmetry::Rounded`]. Also any matrix, whose
    /// spikes are told apart only by being orthogonal.
    #[default]
    Auto,
    /// Always. At [`Symmetry::ListedOnce`], each value is copied to every ordering instead.
    Always,
    /// Never: the tensor is taken as it is.
    Never,
}

/// The symmetry of a tensor as it is stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Symmetry {
    /// No permutation of the modes leaves it as it is.
    None,
    /// Some do, but none that moves the first mode. The folded rows are independent.
    LaterModes,
    /// Some do, and move the first mode; but not all.
    FirstMode,
    /// All do, but for rounding or a rare cell.
    Rounded,
    /// All do, to the last digits of an `f64`.
    Full,
    /// A .tns file gives each set of indices in one order only, as for a hypergraph's edges.
    ListedOnce,
}

/// What was found of a tensor's symmetry.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Finding {
    pub(crate) symmetry: Symmetry,
    /// The permutations of the modes that leave the tensor as it is, the identity among them.
    pub(crate) copies: usize,
}

impl Finding {
    /// A symmetry under all permutations of `order` modes.
    pub(crate) fn complete(symmetry: Symmetry, order: usize) -> Self {
        Self { symmetry, copies: factorial(order) }
    }
}

/// A cell's indices and its value.
pub(crate) type Cell = (Indices, f64);

/// The symmetry of a stored cube.
pub(crate) fn of_array(array: &Array, shape: Shape) -> Result<Finding, Cause> {
    let judge = |array: &Array, count| {
        let cells = sample(array, shape.cells(), count)?;
        of_sample(cells, shape.order(), array.dtype.coarse_epsilon(), |cell| array.get(cell))
    };
    match judge(array, GLANCE)? {
        none @ Finding { copies: 1, .. } => Ok(none),
        _ if shape.cells() <= SMALL => judge(&array.copied()?, SAMPLE),
        _ => judge(array, SAMPLE),
    }
}

/// The symmetry that `cells` show, in a tensor of relative precision `epsilon` read by `get`.
pub(crate) fn of_sample(
    mut cells: Vec<Cell>,
    order: usize,
    epsilon: f64,
    get: impl Fn(&[usize]) -> Result<f64, Cause>,
) -> Result<Finding, Cause> {
    let largest = cells.iter().fold(0.0, |largest, (_, value)| value.abs().max(largest));
    let rounding = ROUNDING.max(2.0 * epsilon) * largest;
    // The largest change under a permutation, or the first that exceeds rounding.
    let mut change = |modes: &[usize]| {
        let mut worst = 0.0;
        for place in 0..cells.len() {
            let (indices, value) = &cells[place];
            let moved: Indices = modes.iter().map(|&mode| indices[mode]).collect();
            worst = (get(&moved)? - value).abs().max(worst);
            if worst > rounding {
                // A cell that refutes one permutation tends to refute the next.
                cells[..=place].rotate_right(1);
                break;
            }
        }
        Ok::<_, Cause>(worst)
    };

    // The size of a group is the product, over the modes, of the places that each can go to while
    // the earlier ones stay. In lexicographic order, those of one mode and place are consecutive.
    let (mut places, mut blur) = (vec![1; order], 0.0);
    for (mode, place) in (0..order).flat_map(|mode| (1..order - mode).map(move |by| (mode, by))) {
        let ways = factorial(order - 1 - mode);
        for number in place * ways..(place + 1) * ways {
            let worst = change(&permutation(order, number))?;
            if worst <= rounding {
                (places[mode], blur) = (places[mode] + 1, worst.max(blur));
                break;
            }
        }
    }
    let copies = places.iter().product();
    let symmetry = match copies {
        1 => Symmetry::None,
        _ if places[0] == 1 => Symmetry::LaterModes,
        _ if copies < factorial(order) => Symmetry::FirstMode,
        _ if blur > LAST_DIGITS * largest => Symmetry::Rounded,
        _ => Symmetry::Full,
    };
    Ok(Finding { symmetry, copies })
}

/// The permutation of `0..order` that has this number in lexicographic order.
fn permutation(order: usize, number: usize) -> Indices {
    let mut left: Indices = (0..order).collect();
    let place = |count: usize| number / factorial(count - 1) % count;
    (1..=order).rev().map(|count| left.remove(place(count))).collect()
}

/// About `wanted` scattered pairs of neighbouring cells that differ. One of each pair is thus not
/// the background of sparse or 0/1 data, which any permutation would seem to preserve.
fn sample(array: &Array, cells: u64, wanted: usize) -> Result<Vec<Cell>, Cause> {
    let (mut sample, mut values) = (Vec::new(), Vec::<f64>::new());
    for (length, visits, pairs) in
        [(CHUNKS[0], 2 * wanted as u64, 1), (CHUNKS[1], u64::MAX, wanted / 8)]
    {
        let chunks = cells.div_ceil(length);
        let pairs = pairs.max(wanted / chunks as usize);
        for visit in 1..=chunks.min(visits) {
            let first = (u128::from(visit) * SCATTER % u128::from(chunks)) as u64 * length;
            values.resize((cells - first).min(length + 1) as usize, 0.0);
            array.read(first, &mut values)?;
            let steps: Vec<_> = (1..values.len()).filter(|&i| values[i - 1] != values[i]).collect();
            let apart = steps.len().div_ceil(pairs).max(1);
            for &step in steps.iter().skip(visit as usize % apart).step_by(apart) {
                let cell =
                    |i: usize| (array.indices(first + i as u64).into_iter().collect(), values[i]);
                sample.extend([cell(step - 1), cell(step)]);
            }
            if sample.len() >= 2 * wanted {
                return Ok(sample);
            }
        }
    }
    Ok(sample)
}
