//! Fits tensors across communicators that the program made itself: the even ranks share one tensor,
//! and the odd ranks another.
//!
//! ```sh
//! cargo build --release -p mpirun-driver --example own_communicator
//! mpirun -n 4 target/release/examples/own_communicator
//! ```

use inference::{Options, fit};
use mpirun_driver::{
    MpiRanks, abort_on_panic,
    mpi::{self, Threading, topology::Color, traits::Communicator},
};
use spiked_model::{Key, Noise, Planted, random_spikes};
use tensor_core::{Shape, Storage, Tensor};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (universe, _) =
        mpi::initialize_with_threading(Threading::Funneled).ok_or("MPI is in use")?;
    abort_on_panic();
    let world = universe.world();
    let group = world.rank() % 2;
    let own = world.split_by_color(Color::with_value(group)).ok_or("this rank has no group")?;

    // Any source of rows would do, such as a `tensor_io::Input`. Each rank takes only its own.
    let (n, beta, key) = (100, 10.0 + 10.0 * f64::from(group), Key::new(group as u64));
    let spikes = random_spikes(n, 1, key);
    let model = Planted::new(Shape::new(n, 3)?, vec![beta], spikes, Noise::Iid, key)?;

    let ranks = MpiRanks::new(&own);
    let mut tensor = Tensor::load(model, &Storage::default(), &ranks)?;
    let found = fit(&mut tensor, Options::default())?;

    // Every rank of the group has the whole result.
    if own.rank() == 0 {
        for spike in &found.components {
            println!("group {group} of {} ranks: eigenvalue {:.0}", own.size(), spike.eigenvalue);
        }
    }
    Ok(())
}
