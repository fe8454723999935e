//! Times a default fit of an array in memory, for `tools/bench`: `timed N K < native-f64-cells`.

use std::{env, io::Read, time::Instant};

use inference::{Options, fit};
use tensor_core::{Alone, Shape, Storage, Tensor};
use tensor_io::{Input, Symmetrize};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let size = |place| env::args().nth(place).unwrap_or_default().parse();
    let shape = Shape::new(size(1)?, size(2)?)?;
    let mut bytes = Vec::new();
    std::io::stdin().read_to_end(&mut bytes)?;
    let cells: Vec<f64> = bytes.as_chunks().0.iter().copied().map(f64::from_ne_bytes).collect();

    let started = Instant::now();
    let input = Input::from_slice(&cells, shape, Symmetrize::Auto)?;
    let found = fit(&mut Tensor::load(input, &Storage::default(), &Alone)?, Options::default())?;
    println!("[{}, {}]", found.components.len(), started.elapsed().as_secs_f64());
    Ok(())
}
