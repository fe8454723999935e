//! One trial, on either engine.

use power_iter::unfolding_start;
use spiked_model::{
    Key, Planted, Purpose, TensorFree, paper_functional, random_spikes, start_with_overlap,
};
use tensor_core::{Communicator, Error, Shape, Storage, Tensor, Vectors, add_scaled, normalize};

use crate::{
    Init, Trial,
    design::batch::Batch,
    trial::recorder::{Recorder, Truth},
};

/// Runs trials on the ranks of one group, and keeps its tensor from batch to batch. All of its dense
/// batches have one shape.
pub(crate) struct Worker<'a> {
    storage: &'a Storage,
    group: &'a dyn Communicator,
    tensor: Option<Tensor<'a>>,
}

impl<'a> Worker<'a> {
    pub(crate) fn new(storage: &'a Storage, group: &'a dyn Communicator) -> Self {
        Self { storage, group, tensor: None }
    }

    /// Collective in the group: gives `take` each of the trials `numbers`.
    pub(crate) fn run(
        &mut self,
        batch: &Batch,
        numbers: impl Iterator<Item = u64>,
        mut take: impl FnMut(&Trial),
    ) -> Result<(), Error> {
        let Some(shape) = batch.shape else { return run_tensor_free(batch, numbers, take) };
        let mut recorder = Recorder::new(batch);
        for number in numbers {
            self.run_dense(batch, shape, batch.key(number), &mut recorder)?;
            take(recorder.finish(number));
        }
        Ok(())
    }

    fn run_dense(
        &mut self,
        batch: &Batch,
        shape: Shape,
        key: Key,
        recorder: &mut Recorder,
    ) -> Result<(), Error> {
        let (design, n) = (batch.design, shape.n());
        let (spikes, functional) = dense_truth(batch, n, key);
        let model = Planted::new(shape, batch.strengths.clone(), spikes, design.noise, key)
            .expect("the batch has been checked");
        let spikes = model.spikes().clone();
        let tensor = match &mut self.tensor {
            Some(tensor) => tensor.reload(model).map(|()| tensor)?,
            none => none.insert(Tensor::load(model, self.storage, self.group)?),
        };

        let indices = 0..design.runs() as u64;
        let mut starts = match (&design.init, batch.overlap) {
            (Init::Given(starts), _) => starts.clone(),
            (_, Some(overlap)) => {
                let stream = |index| key.stream(Purpose::Start, index);
                let start = |index| start_with_overlap(&spikes[0], overlap, &mut stream(index));
                Vectors::from_rows(n, indices.map(start))
            }
            (_, None) => key.unit_vectors(Purpose::Start, n, indices),
        };
        if design.init == Init::Unfolding {
            let guess = key.unit_vectors(Purpose::Unfolding, n, 0..1);
            let start = unfolding_start(tensor, &guess[0], |_| Ok(()))?;
            starts[0].copy_from_slice(&start);
        }
        starts.iter_mut().for_each(|start| finish_start(batch, &spikes, start));
        let truth = Truth { spikes: &spikes, functional: &functional, unit: tensor.unit() };
        recorder.iterate(tensor, &starts, &truth)
    }
}

/// The spikes and the functional of a dense trial.
fn dense_truth(batch: &Batch, n: usize, key: Key) -> (Vectors, Vec<f64>) {
    if let Some(signal) = &batch.design.signal {
        return (signal.clone(), paper_functional(n));
    }
    let (spikes, coordinates) = batch.frame();
    let basis = random_spikes(n, spikes.dim(), key);
    let Some(coordinates) = coordinates else { return (basis, paper_functional(n)) };
    let mut functional = vec![0.0; n];
    basis
        .iter()
        .zip(coordinates)
        .for_each(|(axis, along)| add_scaled(&mut functional, along, axis));
    (Vectors::from_rows(n, basis.iter().take(spikes.count())), functional)
}

fn run_tensor_free(
    batch: &Batch,
    numbers: impl Iterator<Item = u64>,
    mut take: impl FnMut(&Trial),
) -> Result<(), Error> {
    let (design, strengths) = (batch.design, batch.strengths.clone());
    let (spikes, functional) = batch.frame();
    let mut model =
        TensorFree::new(batch.cell.n, design.k, strengths, spikes.clone(), batch.key(0));
    let (is_fixed, mut functional) = (functional.is_some(), functional.unwrap_or_default());
    let (mut start, mut starts) = (Vec::new(), Vectors::default());
    let mut recorder = Recorder::new(batch);
    for number in numbers {
        model.redraw(batch.key(number));
        if !is_fixed {
            // Seen from random spikes, a fixed vector is a random one.
            model.unit_vector(&mut functional);
        }
        // One run after another: the simulator is at its best on a path of short steps.
        for _ in 0..design.runs() {
            match batch.overlap {
                Some(overlap) => model.start_with_overlap(overlap, &mut start),
                None => model.unit_vector(&mut start),
            }
            finish_start(batch, &spikes, &mut start);
            starts.reset(start.len(), 0);
            starts.push(&start);
            let truth = Truth { spikes: &spikes, functional: &functional, unit: 1.0 };
            recorder.iterate(&mut model, &starts, &truth)?;
        }
        take(recorder.finish(number));
    }
    Ok(())
}

fn finish_start(batch: &Batch, spikes: &Vectors, start: &mut [f64]) {
    if batch.design.init == Init::Warm {
        add_scaled(start, 1.0, &spikes[0]);
    }
    normalize(start);
}
