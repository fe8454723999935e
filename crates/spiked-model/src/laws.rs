//! The laws of the noise's entries and of the spikes, beyond the paper's Gaussian ones.

use std::{fmt, str::FromStr};

use rand::{Rng, RngExt, seq::SliceRandom};
use rand_distr::{Distribution, StandardNormal, StudentT};
use serde::{Deserialize, Serialize};
use tensor_core::{Vectors, dot, normalize};

use crate::{
    Key, ModelError, Purpose, combine, overlapping_frame, random_spikes, spikes::check_overlap,
};

/// The laws of a model's noise and of its random spikes. The default is the paper's model.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Laws {
    /// The law of the noise's entries.
    pub noise_law: NoiseLaw,
    /// The law of each spike.
    pub signal_law: SignalLaw,
    /// The inner product of any two spikes.
    pub spike_overlap: f64,
}

impl Laws {
    /// Fails, with the name of the field at fault, unless they suit so many `spikes`, which may be
    /// `given` and not drawn.
    pub fn check(self, spikes: usize, given: bool) -> Result<(), (&'static str, ModelError)> {
        self.noise_law.checked().map_err(|error| ("noise_law", error))?;
        self.signal_law.checked().map_err(|error| ("signal_law", error))?;
        match self.spike_overlap {
            _ if given && self.signal_law != SignalLaw::Sphere => {
                Err(("signal_law", ModelError::Given))
            }
            0.0 => Ok(()),
            _ if given => Err(("spike_overlap", ModelError::Given)),
            _ if spikes < 2 => Err(("spike_overlap", ModelError::Lone)),
            overlap => check_overlap(spikes, overlap).map_err(|error| ("spike_overlap", error)),
        }
    }
}

/// The law of an entry of the noise. Each is scaled to the variance of the Gaussian one.
///
/// ```
/// use spiked_model::NoiseLaw;
///
/// assert_eq!("t:5".parse(), Ok(NoiseLaw::StudentT(5.0)));
/// ```
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum NoiseLaw {
    /// As in the paper.
    #[default]
    Gaussian,
    /// Plus or minus one value, with equal chances.
    Signs,
    /// Student's t with so many degrees of freedom, which must exceed 2: heavy tails.
    StudentT(f64),
}

impl NoiseLaw {
    /// The law itself, if it has a variance.
    pub fn checked(self) -> Result<Self, ModelError> {
        match self {
            Self::StudentT(freedom) if !(freedom > 2.0 && freedom.is_finite()) => {
                Err(ModelError::NoiseLaw)
            }
            _ => Ok(self),
        }
    }
}

/// Draws with mean 0 and variance 1, from a law that has been [`checked`](NoiseLaw::checked).
impl Distribution<f64> for NoiseLaw {
    fn sample<R: Rng + ?Sized>(&self, stream: &mut R) -> f64 {
        match *self {
            Self::Gaussian => StandardNormal.sample(stream),
            Self::Signs => 2.0 * f64::from(stream.random::<bool>()) - 1.0,
            Self::StudentT(freedom) => {
                let law = StudentT::new(freedom).expect("the law has been checked");
                law.sample(stream) / (freedom / (freedom - 2.0)).sqrt()
            }
        }
    }
}

impl FromStr for NoiseLaw {
    type Err = ModelError;

    fn from_str(text: &str) -> Result<Self, ModelError> {
        match (text, parameter(text, "t:")) {
            ("gaussian", _) => Ok(Self::Gaussian),
            ("signs", _) => Ok(Self::Signs),
            (_, freedom) => Self::StudentT(freedom.ok_or(ModelError::NoiseLaw)?).checked(),
        }
    }
}

impl fmt::Display for NoiseLaw {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Gaussian => out.write_str("gaussian"),
            Self::Signs => out.write_str("signs"),
            Self::StudentT(freedom) => write!(out, "t:{freedom}"),
        }
    }
}

/// The law of a spike.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum SignalLaw {
    /// Uniform on the unit sphere.
    #[default]
    Sphere,
    /// Entries of ±1/√n.
    Signs,
    /// Entries of one size and either sign on this share of the coordinates, and zeros on the rest.
    Sparse(f64),
}

impl SignalLaw {
    /// The law itself, if its share is one.
    pub fn checked(self) -> Result<Self, ModelError> {
        match self {
            Self::Sparse(share) if !(share > 0.0 && share <= 1.0) => Err(ModelError::SignalLaw),
            _ => Ok(self),
        }
    }

    /// `count` unit spikes, any two of which have the inner product `overlap`: exactly on the
    /// sphere, and otherwise as nearly as entries of one size allow.
    ///
    /// ```
    /// use spiked_model::{Key, SignalLaw};
    ///
    /// let pair = SignalLaw::Sparse(0.2).draw(100, 2, 0.6, Key::new(1))?;
    /// assert!((tensor_core::dot(&pair[0], &pair[1]) - 0.6).abs() < 0.051);
    /// # Ok::<(), spiked_model::ModelError>(())
    /// ```
    pub fn draw(
        self,
        n: usize,
        count: usize,
        overlap: f64,
        key: Key,
    ) -> Result<Vectors, ModelError> {
        if count > n {
            return Err(ModelError::Crowded { spikes: count, n });
        }
        let frame = overlapping_frame(count, overlap)?;
        Ok(match self.checked()? {
            Self::Sphere if overlap == 0.0 => random_spikes(n, count, key),
            Self::Sphere => {
                let basis = random_spikes(n, count, key);
                Vectors::from_rows(n, frame.iter().map(|spike| combine(&basis, spike)))
            }
            Self::Signs => sign_spikes(n, n, count, overlap, key),
            Self::Sparse(share) => {
                let support = ((share * n as f64).round() as usize).max(1);
                sign_spikes(n, support, count, overlap, key)
            }
        })
    }
}

impl FromStr for SignalLaw {
    type Err = ModelError;

    fn from_str(text: &str) -> Result<Self, ModelError> {
        match (text, parameter(text, "sparse:")) {
            ("sphere", _) => Ok(Self::Sphere),
            ("signs", _) => Ok(Self::Signs),
            (_, share) => Self::Sparse(share.ok_or(ModelError::SignalLaw)?).checked(),
        }
    }
}

impl fmt::Display for SignalLaw {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sphere => out.write_str("sphere"),
            Self::Signs => out.write_str("signs"),
            Self::Sparse(share) => write!(out, "sparse:{share}"),
        }
    }
}

/// Laws are stored as the words that users type.
macro_rules! stored_as_text {
    ($($law:ty),*) => {$(
        impl From<$law> for String {
            fn from(law: $law) -> Self {
                law.to_string()
            }
        }

        impl TryFrom<String> for $law {
            type Error = ModelError;

            fn try_from(text: String) -> Result<Self, ModelError> {
                text.parse()
            }
        }
    )*};
}
stored_as_text!(NoiseLaw, SignalLaw);

fn parameter(text: &str, prefix: &str) -> Option<f64> {
    text.strip_prefix(prefix)?.parse().ok()
}

/// Unit spikes with `support` entries of one size. All have the same signs on a share |`overlap`| of
/// those, and each has the rest of its own.
fn sign_spikes(n: usize, support: usize, count: usize, overlap: f64, key: Key) -> Vectors {
    let common = (overlap.abs() * support as f64).round() as usize;
    let (mut places, mut spikes): (Vec<usize>, _) = ((0..n).collect(), Vectors::new(n));
    let mut spike = vec![0.0; n];
    for index in 0..count {
        let mut stream = key.stream(Purpose::Spikes, index as u64);
        let kept = if index == 0 { 0 } else { common };
        places[kept..].shuffle(&mut stream);
        for (rank, &place) in places.iter().enumerate().skip(kept) {
            let sign = NoiseLaw::Signs.sample(&mut stream);
            spike[place] = if rank < support { sign } else { 0.0 };
        }
        let mut balanced = spike.clone();
        balance(&mut balanced, &places[..support], &spikes, overlap * support as f64);
        spikes.push(&balanced);
    }
    spikes.iter_mut().for_each(|spike| _ = normalize(spike));
    spikes
}

/// Flips signs of `spike` at `places`, from the last, while that brings its inner products with the
/// `others` nearer to `target`.
fn balance(spike: &mut [f64], places: &[usize], others: &Vectors, target: f64) {
    let mut errors: Vec<f64> = others.iter().map(|other| dot(other, spike) - target).collect();
    let mut improved = true;
    while std::mem::take(&mut improved) {
        for &place in places.iter().rev() {
            let changes = others.iter().map(|other| -2.0 * spike[place] * other[place]);
            let growth: f64 = changes.clone().zip(&errors).map(|(d, e)| d * (2.0 * e + d)).sum();
            // A gain that may be rounding could be undone by the next flip, for ever.
            if growth < -1e-3 {
                errors.iter_mut().zip(changes).for_each(|(error, change)| *error += change);
                (spike[place], improved) = (-spike[place], true);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    #[test]
    fn laws_are_read_as_they_are_written() {
        for text in ["gaussian", "signs", "t:2.5"] {
            assert_eq!(text.parse::<NoiseLaw>().unwrap().to_string(), text);
        }
        for text in ["sphere", "signs", "sparse:0.1"] {
            assert_eq!(text.parse::<SignalLaw>().unwrap().to_string(), text);
        }
        for text in ["t", "t:2", "t:nan", "t:inf", "sparse:0", "sparse:1.5", ""] {
            assert!(text.parse::<NoiseLaw>().is_err() && text.parse::<SignalLaw>().is_err());
        }
    }

    #[test]
    fn any_two_spikes_have_the_overlap_asked_for() {
        let (n, laws) = (200, [SignalLaw::Sphere, SignalLaw::Signs, SignalLaw::Sparse(0.25)]);
        for (law, support) in laws.into_iter().zip([200, 200, 50]) {
            for (count, overlap) in [(2, -0.7), (2, 0.93), (3, -0.2), (4, 0.0), (4, 0.6)] {
                let spikes = law.draw(n, count, overlap, Key::new(3)).unwrap();
                // One flip moves an inner product by 2 / support.
                let slack = if law == SignalLaw::Sphere { 1e-14 } else { 4.1 / support as f64 };
                for (j, spike) in spikes.iter().enumerate() {
                    assert_abs_diff_eq!(dot(spike, spike), 1.0, epsilon = 1e-14);
                    assert_eq!(spike.iter().filter(|x| **x != 0.0).count(), support);
                    for other in spikes.iter().take(j) {
                        assert_abs_diff_eq!(dot(spike, other), overlap, epsilon = slack);
                    }
                }
            }
        }
    }

    #[test]
    fn impossible_overlaps_are_refused() {
        for (count, overlap) in [(2, 1.0), (3, -0.5), (2, f64::NAN)] {
            assert!(SignalLaw::Sphere.draw(9, count, overlap, Key::new(1)).is_err());
        }
    }
}
