//! Dense storage: each slab is kept as its sums over the orderings of its indices.

pub(crate) mod index;
pub(crate) mod kernels;
pub(crate) mod loading;
mod ranges;
mod rough;
pub(crate) mod streaming;

use std::{sync::Arc, time::Instant};

use self::{
    kernels::{Gram, ResidualPass, Sweep, contract},
    loading::is_symmetric,
    rough::{Place, RoughCopy},
    streaming::Rows,
};
use crate::{
    Amendment, Columns, Communicator, Data, Distributed, Element, Error, Examined, FibrePass,
    Indices, Info, Instructions, Layout, Missing, Operator, Precision, Probes, Residual, Rest,
    RowSource, Shape, Spikes, Storage, Structure, Timings, Vectors, agree, fibres, multiply,
    orderings, share,
};

/// Entries within this factor of 1 can be squared twice in `f64`, and contracted in `f32`, without
/// overflow or underflow. Others are rescaled.
const SAFE_MAGNITUDE: f64 = 1e9;

/// What 1 should stand for in a tensor whose entries reach this `largest` magnitude.
pub(crate) fn unit_for(largest: f64) -> f64 {
    if largest == 0.0 || (SAFE_MAGNITUDE.recip()..SAFE_MAGNITUDE).contains(&largest) {
        return 1.0;
    }
    // A power of two changes no digit. The clamp keeps its reciprocal a normal number.
    largest.log2().floor().clamp(-1022.0, 1022.0).exp2()
}

/// A folded tensor, split over ranks by its first mode. Loading it is collective.
///
/// Each entry of an image is summed by one rank in one order, and the others add zero to it, so its
/// bits do not depend on the ranks, the threads, the streaming or the other vectors.
pub type Tensor<'a> = Distributed<'a, Folded<'a>>;

/// One rank's rows of a [`Tensor`].
pub struct Folded<'a> {
    info: Info,
    mended: bool,
    layout: Layout,
    columns: Columns,
    instructions: Instructions,
    rows: TypedRows<'a>,
    /// Where a rough copy may be made, and the copy once it has been.
    rough_place: Option<Place>,
    rough: Option<RoughCopy>,
    amendment: Amendment,
    /// Its scales, which each pass applies as it reads the rows.
    scales: Vec<f64>,
}

enum TypedRows<'a> {
    F64(Rows<'a, f64>),
    F32(Rows<'a, f32>),
}

/// Evaluates `$body` with `$rows` bound to the rows in whichever type they are stored.
macro_rules! with_rows {
    ($typed:expr, $rows:ident => $body:expr) => {
        match $typed {
            TypedRows::F64($rows) => $body,
            TypedRows::F32($rows) => $body,
        }
    };
}

/// Evaluates `$body` on each `$block` of the rows that the amendment allows, or of their rough copy.
/// Each row stands for its entries times its one of the `$factors`.
macro_rules! for_each_block {
    ($folded:expr, |$block:ident, $factors:ident| $body:expr) => {
        match $folded.rough_in_use() {
            Some(rough) => {
                let $factors = &rough.factors(&$folded.scales);
                rough.visit(|$block| $body)
            }
            None => {
                let $factors = &$folded.scales;
                with_rows!(&mut $folded.rows, rows => rows.visit(|$block| $body))
            }
        }
    };
}

impl Folded<'_> {
    /// The rough copy, if there is one and the amendment allows it.
    fn rough_in_use(&self) -> Option<&RoughCopy> {
        self.rough.as_ref().filter(|_| self.amendment.allows_rough())
    }

    /// A sweep over the rows themselves, whose fibres are written in `T`.
    fn sweep_rows<T: Element>(&mut self, pass: &dyn FibrePass<T>) -> Result<Vec<f64>, Error> {
        let Self { columns, scales, instructions, .. } = self;
        let sweep = Sweep { columns, scales, instructions: *instructions, pass };
        let mut results = sweep.zeros();
        with_rows!(&mut self.rows, rows => {
            rows.visit(|block| sweep.add_block(block, scales, &mut results))
        })?;
        Ok(results)
    }
}

impl Operator for Folded<'_> {
    fn order(&self) -> usize {
        self.info.shape.order()
    }

    fn apply(&mut self, vectors: &Vectors, images: &mut Vectors) -> Result<(), Error> {
        assert_eq!(vectors.dim(), self.info.shape.n(), "vectors of the wrong length");
        images.reset(vectors.dim(), vectors.count());
        let mut vectors = vectors.clone();
        vectors.iter_mut().for_each(|u| multiply(u, &self.scales));
        for_each_block!(self, |block, factors| {
            contract(self.instructions, block, (&self.columns, &vectors), images);
            let rows = block.rows();
            images.iter_mut().for_each(|y| multiply(&mut y[rows.clone()], &factors[rows.clone()]));
        })
    }
}

impl Data for Folded<'_> {
    fn info(&self) -> Info {
        self.info
    }

    fn amend(&mut self, amendment: Amendment) -> Amendment {
        let Amendment { replaced, scales, .. } = &amendment;
        self.scales = scales.clone().unwrap_or_else(|| vec![1.0; self.info.shape.n()]);
        let entries = replaced.iter().map(|(cell, mean)| {
            (cell[0], self.columns.position(&cell[1..]), mean * orderings(&cell[1..]) as f64)
        });
        with_rows!(&mut self.rows, rows => rows.replace(entries));
        std::mem::replace(&mut self.amendment, amendment)
    }

    fn residual(&mut self, spikes: &Spikes, missing: Missing) -> Result<Residual, Error> {
        let vectors = spikes.vectors.iter().chain([&self.scales[..]]);
        let vectors = Vectors::from_rows(self.scales.len(), vectors);
        let pass = ResidualPass::new(&self.columns, &spikes.strengths, &vectors, missing);
        let mut sums = Residual::zeros(self.info.shape.n(), spikes.count());
        with_rows!(&mut self.rows, rows => {
            rows.visit(|block| pass.add_block(self.instructions, block, &mut sums))
        })?;
        Ok(sums)
    }

    fn apply_gram(&mut self, x: &[f64]) -> Result<Vec<f64>, Error> {
        let gram = Gram::new(&self.scales, self.order() - 1, self.instructions);
        let mut image = vec![0.0; x.len()];
        for_each_block!(self, |block, factors| gram.add_block(block, factors, x, &mut image))?;
        Ok(image)
    }

    fn cells(&mut self, indices: &[usize]) -> Result<Vec<f64>, Error> {
        let place = |cell: &[usize]| {
            let mut tuple: Indices = cell[1..].iter().copied().collect();
            tuple.sort_unstable();
            let scale: f64 = cell.iter().map(|&j| self.scales[j]).product();
            (cell[0], self.columns.position(&tuple), scale / orderings(&tuple) as f64)
        };
        let places: Vec<_> = indices.chunks(self.order()).map(place).collect();
        let mut means = vec![0.0; places.len()];
        with_rows!(&mut self.rows, rows => rows.visit(|block| {
            for (&(row, column, factor), mean) in places.iter().zip(&mut means) {
                if block.rows().contains(&row) {
                    *mean = Into::<f64>::into(block.row(row)[column]) * factor;
                }
            }
        }))?;
        Ok(means)
    }

    fn sweep(&mut self, pass: &dyn FibrePass) -> Result<Vec<f64>, Error> {
        self.sweep_rows(pass)
    }

    fn examine(&mut self, rest: Rest, probes: Probes) -> Result<Examined, Error> {
        let Self { info: Info { shape, .. }, columns, scales, instructions, .. } = &*self;
        match (self.rough_in_use(), probes.precision) {
            (Some(rough), _) => fibres::examine::<f32>(*shape, rest, probes, |pass| {
                let sweep = Sweep { columns, scales, instructions: *instructions, pass };
                let (mut results, factors) = (sweep.zeros(), rough.factors(scales));
                rough.visit(|block| sweep.add_block(block, &factors, &mut results))?;
                Ok(results)
            }),
            (None, Precision::F32) => {
                fibres::examine::<f32>(*shape, rest, probes, |pass| self.sweep_rows(pass))
            }
            (None, Precision::F64) => {
                fibres::examine::<f64>(*shape, rest, probes, |pass| self.sweep_rows(pass))
            }
        }
    }

    fn roughness(&mut self, rest: &Residual) -> Result<f64, Error> {
        if self.amendment != Amendment::default() {
            return Ok(f64::INFINITY);
        }
        if let (None, Some(place)) = (&self.rough, self.rough_place) {
            let plan = (self.info.shape, place);
            match with_rows!(&mut self.rows, rows => RoughCopy::new(rows, plan, self.instructions))
            {
                // A disk that holds the tensor, but not its copy too, only makes the search slower.
                Err(Error::Scratch { .. }) => self.rough_place = None,
                copy => self.rough = Some(copy?),
            }
        }
        Ok(self.rough.as_ref().map_or(f64::INFINITY, |rough| rough.share_of(rest)))
    }
}

impl<'a> Tensor<'a> {
    /// Takes this rank's rows from `source`.
    pub fn load<S: RowSource + 'a>(
        source: S,
        storage: &Storage,
        ranks: &'a dyn Communicator,
    ) -> Result<Self, Error> {
        let (shape, precision) = (source.shape(), storage.precision);
        let allocate = |layout: Layout| {
            let owned = share(shape.n(), ranks.rank(), ranks.size());
            let (stride, scratch) = (shape.stride(), storage.scratch.clone());
            let rows = match precision {
                Precision::F64 => TypedRows::F64(Rows::allocate(owned, stride, &layout, scratch)?),
                Precision::F32 => TypedRows::F32(Rows::allocate(owned, stride, &layout, scratch)?),
            };
            Ok((layout, rows))
        };
        let plan = Layout::plan(shape, storage, ranks.size());
        let (layout, rows) = agree(ranks, plan.and_then(allocate))?;
        // A source that regenerates its rows asks for no disk, and so gets no copy there.
        let is_on_disk = layout.streamed_rows > 0 && !S::REGENERATES && storage.wants_copy(shape);
        let on_disk = is_on_disk.then_some(Place::Disk { block_rows: layout.block_rows });
        let local = Folded {
            info: Info { shape, structure: source.structure(), precision, unit: 1.0, listed: None },
            mended: false,
            layout,
            columns: Columns::new(shape),
            instructions: Instructions::best(),
            rows,
            rough_place: if layout.rough_copy { Some(Place::Memory) } else { on_disk },
            rough: None,
            amendment: Amendment::default(),
            scales: vec![1.0; shape.n()],
        };
        let mut tensor = Self::new(local, ranks);
        tensor.reload(source)?;
        Ok(tensor)
    }

    /// Becomes the tensor of another `source`, in the same memory.
    ///
    /// # Panics
    /// If the shapes differ.
    pub fn reload(&mut self, source: impl RowSource + 'a) -> Result<(), Error> {
        assert_eq!(source.shape(), self.shape(), "a source of another shape");
        (self.local.info.structure, self.local.rough) = (source.structure(), None);
        let (started, before, source) = (Instant::now(), self.timings, Arc::new(source));
        self.fill(&source)?;
        self.local.mended = source.presumes_symmetry() && !is_symmetric(self)?;
        if self.local.mended {
            source.enforce_symmetry();
            self.fill(&source)?;
        }
        self.timings =
            Timings { loading: before.loading + started.elapsed().as_secs_f64(), ..before };
        Ok(())
    }

    /// Takes the rows of `source`, in a unit that suits them.
    fn fill(&mut self, source: &Arc<impl RowSource + 'a>) -> Result<(), Error> {
        let mut fill = |scale| {
            agree(self.ranks, with_rows!(&mut self.local.rows, rows => rows.fill(source, scale)))
        };

        let mut largest = vec![0.0; self.ranks.size()];
        largest[self.ranks.rank()] = fill(1.0)?.min(f64::MAX);
        self.ranks.sum(&mut largest);
        let largest = largest.into_iter().fold(0.0, f64::max);

        self.local.info.unit = unit_for(largest);
        if self.local.info.unit != 1.0 {
            fill(self.local.info.unit.recip())?;
        }
        Ok(())
    }

    /// The shape of the whole tensor.
    pub fn shape(&self) -> Shape {
        self.local.info.shape
    }

    /// Its symmetry.
    pub fn structure(&self) -> Structure {
        self.local.info.structure
    }

    /// Whether a few cells broke the symmetry that its source presumed, so that it was symmetrised.
    pub fn mended(&self) -> bool {
        self.local.mended
    }

    /// How its entries are stored.
    pub fn precision(&self) -> Precision {
        self.local.info.precision
    }

    /// What 1 stands for in the stored tensor. It is 1 unless the entries are beyond 10^±9.
    pub fn unit(&self) -> f64 {
        self.local.info.unit
    }

    /// What is resident and what is streamed.
    pub fn layout(&self) -> Layout {
        self.local.layout
    }

    /// Uses `instructions` from now on, instead of the widest.
    pub fn use_instructions(&mut self, instructions: Instructions) {
        self.local.instructions = instructions;
    }
}
