//! When a run ends, and how it steps.

use serde::{Serialize, Serializer, ser::SerializeMap};

use crate::Shift;

/// When to stop, and whether to shift. The default is the paper's iteration.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Settings {
    /// When a run ends.
    #[serde(flatten)]
    pub until: Until,
    /// The rounding error of y = X[u^(k-1)], where that is not small beside |y|: after deflation, say.
    pub resolution: f64,
    /// Whether and how to shift.
    pub shift: Shift,
}

impl Default for Settings {
    fn default() -> Self {
        Self { until: Until::PAPER, resolution: 0.0, shift: Shift::None }
    }
}

/// When a run ends.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Until {
    /// At a limit, or when its steps run out.
    Converged {
        /// It is at a limit when |y - <y,u> u| < `tolerance` |y| + [`Settings::resolution`].
        tolerance: f64,
        /// The most steps.
        max_iterations: usize,
    },
    /// After so many steps, wherever it stands.
    Steps(usize),
}

impl Until {
    /// The paper's choice.
    pub const PAPER: Self = Self::Converged { tolerance: 1e-6, max_iterations: 100 };

    /// From the two numbers that a user gives, where a `tolerance` of 0 asks to count steps.
    pub fn new(tolerance: f64, max_iterations: usize) -> Self {
        if tolerance == 0.0 {
            Self::Steps(max_iterations)
        } else {
            Self::Converged { tolerance, max_iterations }
        }
    }

    /// The relative residual that is good enough: none is, where steps are counted.
    #[inline]
    pub fn tolerance(self) -> f64 {
        if let Self::Converged { tolerance, .. } = self { tolerance } else { 0.0 }
    }

    /// The most steps.
    #[inline]
    pub fn max_iterations(self) -> usize {
        let (Self::Converged { max_iterations, .. } | Self::Steps(max_iterations)) = self;
        max_iterations
    }
}

/// As the two numbers of [`Until::new`].
impl Serialize for Until {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(2))?;
        map.serialize_entry("max_iterations", &self.max_iterations())?;
        map.serialize_entry("tolerance", &self.tolerance())?;
        map.end()
    }
}
