//! A folded tensor, split over ranks by its first mode.

use std::{sync::Arc, time::Instant};

use serde::Serialize;

use crate::{
    Columns, Communicator, Element, Error, Instructions, Layout, Operator, Precision, RowSource,
    Shape, Storage, Structure, Vectors, agree,
    contraction::contract,
    rows::{Block, Rows},
    share,
};

/// Entries within this factor of 1 can be squared twice in `f64`, and contracted in `f32`, without
/// overflow or underflow. Others are rescaled.
const SAFE_MAGNITUDE: f64 = 1e9;

/// Where this rank's time went, in seconds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Timings {
    /// Reading or drawing the rows, and folding them.
    pub loading: f64,
    /// Steps of the iteration, with any streaming for them.
    pub contraction: f64,
    /// The number of such steps.
    pub passes: u64,
    /// Passes for unfoldings and residuals.
    pub analysis: f64,
    /// The number of such passes.
    pub analysis_passes: u64,
    /// Summing over ranks, and waiting for the slowest.
    pub communication: f64,
}

pub(crate) enum TypedRows<'a> {
    F64(Rows<'a, f64>),
    F32(Rows<'a, f32>),
}

/// Evaluates `$body` with `$rows` bound to the rows in whichever type they are stored.
macro_rules! with_rows {
    ($typed:expr, $rows:ident => $body:expr) => {
        match $typed {
            $crate::tensor::TypedRows::F64($rows) => $body,
            $crate::tensor::TypedRows::F32($rows) => $body,
        }
    };
}
pub(crate) use with_rows;

/// This rank's share of a tensor. Loading it and every pass over it are collective.
///
/// What is stored is the source divided by [`unit`](Self::unit), and all results are in that unit.
pub struct Tensor<'a> {
    shape: Shape,
    structure: Structure,
    mended: bool,
    precision: Precision,
    layout: Layout,
    unit: f64,
    ranks: &'a dyn Communicator,
    timings: Timings,
    pub(crate) columns: Columns,
    pub(crate) instructions: Instructions,
    pub(crate) rows: TypedRows<'a>,
}

impl<'a> Tensor<'a> {
    /// Takes this rank's rows from `source`.
    pub fn load(
        source: impl RowSource + 'a,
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
        let mut tensor = Self {
            shape,
            structure: source.structure(),
            mended: false,
            precision,
            layout,
            unit: 1.0,
            ranks,
            timings: Timings::default(),
            columns: Columns::new(shape),
            instructions: Instructions::best(),
            rows,
        };
        tensor.reload(source)?;
        Ok(tensor)
    }

    /// Becomes the tensor of another `source`, in the same memory.
    ///
    /// # Panics
    /// If the shapes differ.
    pub fn reload(&mut self, source: impl RowSource + 'a) -> Result<(), Error> {
        assert_eq!(source.shape(), self.shape, "a source of another shape");
        self.structure = source.structure();
        let (started, before, source) = (Instant::now(), self.timings, Arc::new(source));
        self.fill(&source)?;
        self.mended = source.presumes_symmetry() && !self.is_symmetric()?;
        if self.mended {
            source.enforce_symmetry();
            self.fill(&source)?;
        }
        self.timings =
            Timings { loading: before.loading + started.elapsed().as_secs_f64(), ..before };
        Ok(())
    }

    /// Takes the rows of `source`, in a unit that suits them.
    fn fill(&mut self, source: &Arc<impl RowSource + 'a>) -> Result<(), Error> {
        let mut fill =
            |scale| agree(self.ranks, with_rows!(&mut self.rows, rows => rows.fill(source, scale)));

        let mut largest = vec![0.0; self.ranks.size()];
        largest[self.ranks.rank()] = fill(1.0)?.min(f64::MAX);
        self.ranks.sum(&mut largest);
        let largest = largest.into_iter().fold(0.0, f64::max);

        self.unit = 1.0;
        if largest > 0.0 && !(SAFE_MAGNITUDE.recip()..SAFE_MAGNITUDE).contains(&largest) {
            // A power of two changes no digit. The clamp keeps its reciprocal a normal number.
            self.unit = largest.log2().floor().clamp(-1022.0, 1022.0).exp2();
            fill(self.unit.recip())?;
        }

        Ok(())
    }

    /// The shape of the whole tensor.
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// Its symmetry.
    pub fn structure(&self) -> Structure {
        self.structure
    }

    /// Whether a few cells broke the symmetry that its source presumed, so that it was symmetrised.
    pub fn mended(&self) -> bool {
        self.mended
    }

    /// How its entries are stored.
    pub fn precision(&self) -> Precision {
        self.precision
    }

    /// What 1 stands for in the stored tensor. It is 1 unless the entries are beyond 10^±9.
    pub fn unit(&self) -> f64 {
        self.unit
    }

    /// What is resident and what is streamed.
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// Where the time has gone so far.
    pub fn timings(&self) -> Timings {
        self.timings
    }

    /// Uses `instructions` from now on, instead of the widest.
    pub fn use_instructions(&mut self, instructions: Instructions) {
        self.instructions = instructions;
    }

    /// The folded entries at these `(row, column)` places.
    pub fn entries(&mut self, places: &[(usize, usize)]) -> Result<Vec<f64>, Error> {
        fn copy<T: Element>(block: Block<'_, T>, places: &[(usize, usize)], values: &mut [f64]) {
            let here = places.iter().zip(values).filter(|((row, _), _)| block.rows().contains(row));
            here.for_each(|(&(row, column), value)| *value = block.row(row)[column].into());
        }

        let mut values = vec![0.0; places.len()];
        self.analyse(&mut values, |tensor, values| {
            with_rows!(&mut tensor.rows, rows => rows.visit(|block| copy(block, places, values)))
        })?;
        Ok(values)
    }

    /// Times a pass that is not a step, and sums the `values` that it fills over the ranks.
    pub(crate) fn analyse(
        &mut self,
        values: &mut [f64],
        pass: impl FnOnce(&mut Self, &mut [f64]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let started = Instant::now();
        let outcome = pass(self, values);
        self.timings.analysis += started.elapsed().as_secs_f64();
        self.timings.analysis_passes += 1;
        self.complete(outcome, values)
    }

    /// Ends a pass: sums `values` over the ranks, or fails on all of them if it failed on one.
    fn complete(&mut self, pass: Result<(), Error>, values: &mut [f64]) -> Result<(), Error> {
        let started = Instant::now();
        // A NaN tells the other ranks through the sum that they make anyway.
        if pass.is_err() {
            values.fill(f64::NAN);
        }
        self.ranks.sum(values);
        let failed = values.first().is_none_or(|value| value.is_nan());
        let outcome = if failed { agree(self.ranks, pass) } else { pass };
        self.timings.communication += started.elapsed().as_secs_f64();
        outcome
    }
}

impl Operator for Tensor<'_> {
    fn order(&self) -> usize {
        self.shape.order()
    }

    /// Each entry of an image is summed by one rank in one order, and the others add zero to it, so
    /// its bits do not depend on the ranks, the threads, the streaming or the other vectors.
    fn apply(&mut self, vectors: &Vectors, images: &mut Vectors) -> Result<(), Error> {
        let started = Instant::now();
        assert_eq!(vectors.dim(), self.shape.n(), "vectors of the wrong length");
        images.reset(self.shape.n(), vectors.count());
        let outcome = with_rows!(&mut self.rows, rows => {

            rows.visit(|block| contract(self.instructions, block, (&self.columns, vectors), images))
        });
        self.timings.contraction += started.elapsed().as_secs_f64();
        self.timings.passes += 1;
        self.complete(outcome, images.as_flat_mut())
    }
}
