//! The passes over a block of folded rows. Each is cut into tasks for the threads, and has its SIMD
//! kernel in a file of its own.

mod contraction;
mod gram;
mod monomials;
mod residual;
pub(crate) mod simd;
mod sweep;

pub use self::simd::{Instructions, prefetch_line};
pub(crate) use self::{contraction::contract, gram::Gram, residual::ResidualPass, sweep::Sweep};
