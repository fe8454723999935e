//! One trial, on either engine.

use inference::Start;
use power_iter::{follow_trace, trace_start, unfolding_start};
use rand::Rng;
use spiked_model::{
    Key, Noise, Planted, Purpose, SignalLaw, TensorFree, combine, paper_functional, random_spikes,
    start_with_overlap,
};
use tensor_core::{
    Communicator, Error, Shape, Spikes, Storage, Tensor, Vectors, add_scaled, normalize,
};

use super::{
    fitting,
    recorder::{Recorder, Truth},
};
use crate::{Init, Method, Trial, Variant, design::batch::Batch};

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
            let key = batch.key(number);
            let (model, functional) = plant(batch, shape, key);
            let spikes = model.spikes().clone();
            let tensor = match &mut self.tensor {
                Some(tensor) => tensor.reload(model).map(|()| tensor)?,
                none => none.insert(Tensor::load(model, self.storage, self.group)?),
            };
            let truth = Truth { spikes: &spikes, functional: &functional, unit: tensor.unit() };
            if batch.cell.variant.method == Method::Fit {
                let start = match (batch.cell.variant.init, batch.overlap) {
                    (Init::Unfolding, _) => Start::Unfolding,
                    (Init::Trace, _) => Start::Trace,
                    (Init::Random, None) => Start::Random,
                    _ => Start::Given(dense_starts(batch, tensor, &spikes, key)?),
                };
                let seed = key.stream(Purpose::Unfolding, 0).next_u64();
                take(&Trial { number, ..fitting::run(batch, tensor, (start, seed), &truth)? });
            } else {
                let starts = dense_starts(batch, tensor, &spikes, key)?;
                recorder.iterate(tensor, &starts, &truth)?;
                take(recorder.finish(number));
            }
        }
        Ok(())
    }
}

/// The tensor and the functional of a dense trial.
fn plant(batch: &Batch, shape: Shape, key: Key) -> (Planted, Vec<f64>) {
    let (design, Variant { method, noise, .. }) = (batch.design, batch.cell.variant);
    let (spikes, functional) = dense_truth(batch, shape.n(), key);
    let averaged = match noise {
        Noise::Symmetric => design.averaged,
        // As a fit treats any matrix, unless its steps are counted.
        Noise::Iid => method == Method::Fit && design.k == 2 && design.tol != Some(0.0),
    };
    let drawn = if averaged { Noise::Iid } else { noise };
    let model = Planted::new(shape, batch.strengths.clone(), spikes, drawn, key)
        .and_then(|model| model.with_noise_law(design.laws.noise_law))
        .expect("the batch has been checked");
    (if averaged { model.symmetrized() } else { model }, functional)
}

/// The spikes and the functional of a dense trial.
fn dense_truth(batch: &Batch, n: usize, key: Key) -> (Vectors, Vec<f64>) {
    let laws = batch.design.laws;
    if let Some(signal) = &batch.design.signal {
        return (signal.clone(), paper_functional(n));
    } else if laws.signal_law != SignalLaw::Sphere {
        let spikes = laws.signal_law.draw(n, batch.strengths.len(), laws.spike_overlap, key);
        return (spikes.expect("the batch has been checked"), paper_functional(n));
    }
    let (spikes, functional) = batch.frame();
    let basis = random_spikes(n, spikes.dim(), key);
    (
        Vectors::from_rows(n, spikes.iter().map(|spike| combine(&basis, spike))),
        functional.map_or_else(|| paper_functional(n), |part| combine(&basis, &part)),
    )
}

fn dense_starts(
    batch: &Batch,
    tensor: &mut Tensor,
    spikes: &Vectors,
    key: Key,
) -> Result<Vectors, Error> {
    let (n, Variant { init, starts, .. }) = (spikes.dim(), batch.cell.variant);
    let mut starts = match (&batch.design.given, batch.overlap) {
        (Some(given), _) if init == Init::Given => given.clone(),
        (_, Some(overlap)) => {
            let stream = |index| key.stream(Purpose::Start, index);
            let start = |index| start_with_overlap(&spikes[0], overlap, &mut stream(index));
            Vectors::from_rows(n, (0..starts as u64).map(start))
        }
        (_, None) => key.unit_vectors(Purpose::Start, n, 0..starts as u64),
    };
    if let Init::Unfolding | Init::Trace = init {
        let guess = &key.unit_vectors(Purpose::Unfolding, n, 0..1)[0];
        starts[0].copy_from_slice(&match init {
            Init::Trace => trace_start(tensor, &Spikes::none(n), guess, |_| Ok(()))?,
            _ => unfolding_start(tensor, guess, |_| Ok(()))?,
        });
    }
    starts.iter_mut().for_each(|start| finish_start(batch, spikes, start));
    Ok(starts)
}

fn run_tensor_free(
    batch: &Batch,
    numbers: impl Iterator<Item = u64>,
    mut take: impl FnMut(&Trial),
) -> Result<(), Error> {
    let (design, strengths) = (batch.design, batch.strengths.clone());
    let (spikes, functional) = batch.frame();
    let (n, variant) = (batch.cell.n, batch.cell.variant);
    let model = TensorFree::new(n, design.k, strengths, spikes.clone(), batch.key(0));
    let mut model = model.with_noise(variant.noise);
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
        for run in 0..variant.starts {
            match batch.overlap {
                Some(overlap) => model.start_with_overlap(overlap, &mut start),
                None => model.unit_vector(&mut start),
            }
            if run == 0 && variant.init == Init::Trace {
                follow_trace(&mut model.trace().expect("the noise is independent"), n, &mut start)?;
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
    if batch.cell.variant.init == Init::Warm {
        add_scaled(start, 1.0, &spikes[0]);
    }
    normalize(start);
}
