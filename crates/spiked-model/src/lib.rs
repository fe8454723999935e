//! The spiked tensor model, drawn whole or simulated without a tensor.
//!
//! [`Planted`] is X = Σ βⱼ vⱼ^⊗k + Z as a source of folded rows. Every random number comes from a
//! [`Key`], so a seed fixes the tensor on any number of ranks and threads.
//! [`TensorFree`] is the same model as an operator that holds no tensor. [`NoiseLaw`] and
//! [`SignalLaw`] give it other entries than Gaussian ones.
//!
//! ```
//! use spiked_model::{Key, Noise, Planted, random_spikes};
//! use tensor_core::{RowSource, Shape};
//!
//! let (shape, key) = (Shape::new(20, 3)?, Key::new(1));
//! let model = Planted::new(shape, vec![5.0], random_spikes(20, 1, key), Noise::Iid, key)?;
//! let mut last_row = vec![0.0f64; shape.stride()];
//! model.fill(19..20, 1.0, &mut last_row)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod error;
mod laws;
mod planted;
mod spikes;
mod tensor_free;

pub use error::ModelError;
pub use laws::{Laws, NoiseLaw, SignalLaw};
pub use planted::{Noise, Planted};
pub use spikes::{
    Nearest, are_orthogonal, combine, overlapping_frame, paper_functional, random_spikes,
    start_with_overlap,
};
pub use tensor_core::{Key, Purpose, Stream};
pub use tensor_free::TensorFree;
