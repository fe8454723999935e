//! Where a rank's rows live: in memory as far as they fit, and beyond that in a file or their source.

mod layout;
mod memory;
mod rows;

pub use self::{
    layout::{Layout, Storage},
    memory::claim_space,
};
pub(crate) use self::{
    memory::{Pages, ScratchFile},
    rows::{Block, Rows},
};
