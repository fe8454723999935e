//! Why a term is no component, or has no interval.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Why a term is only a candidate, or why a component has no interval. It displays as a sentence.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Doubt {
    /// It did not pass the test with itself left in.
    FewCells,
    /// It rests on wild cells.
    WildCells,
    /// There was no room for it.
    NoRoom,
    /// Its run did not converge.
    Unconverged,
    /// It was a limit of some round, but was not kept.
    NotKept,
    /// It is listed only to make up the rank.
    BelowFloor,
    /// The check of the rest failed.
    NotNoise,
    /// The joint refinement of it, or of a term near it, did not converge.
    Unsettled,
    /// Its curvature is that of two spikes, which could not be fitted.
    Merged,
    /// It overlaps another term too closely.
    TooClose,
    /// There are too many terms for the cells.
    Crowded,
    /// It is one of three or more spikes of a matrix that have about one strength.
    Tied,
    /// The noise of some coordinates swamps its length.
    LoudCoordinates,
    /// No spike would have a limit so low.
    TooWeak,
}

impl fmt::Display for Doubt {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::FewCells => "it rests on so few cells that loud noise there could have made it",
            Self::WildCells => "it rests on cells that were set aside as wild",
            Self::NoRoom => "it lies beyond the rank that was allowed",
            Self::Unconverged => "its run did not converge",
            Self::NotKept => {
                "it did not hold up when the noise was equalised or the terms were fitted together"
            }
            Self::BelowFloor => "it is below the noise floor",
            Self::NotNoise => "what the spikes leave is not independent noise",
            Self::Unsettled => "its fit together with the terms near it did not converge",
            Self::Merged => "it may be two spikes that are too close to be fitted apart",
            Self::TooClose => {
                "it is too close to another term for their strengths to be told apart"
            }
            Self::Crowded => "the tensor has too few cells to tell so many terms apart",
            Self::Tied => {
                "it is tied with several others, so only the space that they span is known"
            }
            Self::LoudCoordinates => "some coordinates are too noisy for its length to be known",
            Self::TooWeak => "it is too weak for the formulas of the intervals",
        })
    }
}
