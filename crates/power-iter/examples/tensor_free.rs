//! One run in a billion dimensions, on the simulator that needs no tensor.

use power_iter::{Iteration, Settings};
use spiked_model::{Key, TensorFree};
use tensor_core::{Error, Vectors};

fn main() -> Result<(), Error> {
    // The spike is the first axis of the simulator's basis, and has the strength √n.
    let spike = Vectors::from_rows(1, [[1.0]]);
    let mut model = TensorFree::new(1_000_000_000, 3, vec![1e9_f64.sqrt()], spike, Key::new(1));
    let mut start = Vec::new();
    model.unit_vector(&mut start);

    let mut iteration =
        Iteration::new(Settings::default(), &Vectors::from_flat(start.len(), start));
    iteration.finish(&mut model, |_, run| {
        println!(
            "step {:2}: overlap {:9.6}, λ = {:.3}",
            run.iterations, run.vector[0], run.eigenvalue
        );
    })?;
    Ok(())
}
