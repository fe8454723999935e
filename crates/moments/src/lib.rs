//! Tensors that are sums over samples: [`groups`] in hypergraphs and documents, and the
//! [`cumulants`] of tables.
//!
//! The cells of such a tensor depend on each other, but its terms do not. Both methods whiten by the
//! second moment and run the power iteration on a higher one. Both take their statistics from one
//! reweighting of the samples by random signs, which depend on the seed alone.
//!
//! ```
//! use moments::{Run, Settings, groups::{self, Hypergraph}};
//!
//! // Two circles of six friends, who meet in all possible threes.
//! let threes = (0..6).flat_map(|a| (0..a).flat_map(move |b| (0..b).flat_map(move |c| [a, b, c])));
//! let members: Vec<u32> = threes.clone().chain(threes.map(|node| node + 6)).collect();
//! let ends: Vec<usize> = (1..=40).map(|edge| 3 * edge).collect();
//! let meetings = Hypergraph { nodes: 12, members: &members, ends: &ends, weights: Some(&[50.0; 40]) };
//!
//! let found = groups::fit(&meetings, &Settings::default(), &mut Run::alone(&mut |_| Ok(())))?;
//! assert_eq!(found.count(), 2);
//! assert_eq!(found.memberships.pair(0, 7).verdict, groups::Verdict::Different);
//! # Ok::<(), moments::Error>(())
//! ```

mod algebra;
pub mod cumulants;
mod error;
mod frame;
pub mod groups;
mod reweighting;
mod run;

pub use error::Error;
pub use run::{Run, Settings, Stage};
