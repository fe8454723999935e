//! Fits an array that is already in memory: two groups of ten, which meet only among themselves.

use inference::{Level, Options, fit};
use tensor_core::{Alone, Shape, Storage, Tensor};
use tensor_io::{Input, Symmetrize};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let together = |c: u32| [c / 400, c / 20 % 20].iter().all(|i| i / 10 == c % 20 / 10);
    let noise = |c: u32| 0.3 * f64::from(c * c).sin();
    let cells: Vec<f64> = (0..8000).map(|c| f64::from(together(c)) + noise(c)).collect();

    let input = Input::from_slice(&cells, Shape::new(20, 3)?, Symmetrize::Auto)?;
    let mut tensor = Tensor::load(input, &Storage::default(), &Alone)?;
    for spike in fit(&mut tensor, Options::default())?.components {
        println!("{:.2?}", spike.strength.interval(Level::default()));
        println!("0 and 19 are alike with p = {:.1e}", spike.contrast(0, 19).p_value());
    }
    Ok(())
}
