//! The model without its tensor: only the parts of Z that the iteration looks at are drawn.

mod contractions;
mod monomials;
mod orthonormal;
mod panels;
mod space;
mod symmetric;

use tensor_core::{Error, Instructions, Operator, Vectors, add_scaled, dot, normalize};

use self::{contractions::Contractions, space::Space, symmetric::Core};
use crate::{Key, Noise, Purpose, spikes::tilt};

/// X = Σ βⱼ vⱼ^⊗k + Z with Gaussian noise, exact in law, at a cost that does not depend on n.
///
/// Vectors are written in an orthonormal basis of the directions met so far. It begins with those
/// of the spikes and grows by at most one with each call; shorter vectors count as padded with
/// zeros. With i.i.d. noise, T calls take O(T³) time and 12 T² bytes. With
/// [symmetric](Self::with_noise) noise they take O(T^(k+1)) time and about 16 T^k / k! bytes.
///
/// ```
/// use spiked_model::{Key, TensorFree};
/// use tensor_core::{Operator, Vectors};
///
/// // One spike of strength 5, along the first axis, in a billion dimensions.
/// let spike = Vectors::from_rows(1, [[1.0]]);
/// let mut model = TensorFree::new(1_000_000_000, 3, vec![5.0], spike.clone(), Key::new(1));
/// let mut image = Vectors::default();
/// model.apply(&spike, &mut image)?;
/// // X[v,v] is 5 v and a unit of noise in a new direction.
/// assert!((image[0][0] - 5.0).abs() < 1e-3 && (image[0][1] - 1.0).abs() < 1e-3);
/// # Ok::<(), tensor_core::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct TensorFree {
    order: usize,
    strengths: Vec<f64>,
    spikes: Vectors,
    space: Space,
    noise: Seen,
    simd: Instructions,
}

/// The noise that has been looked at.
#[derive(Debug, Clone)]
enum Seen {
    Iid(Contractions),
    Symmetric(Core),
}

impl TensorFree {
    /// The highest order at which the rounding of the simulator has been tested.
    pub const MAX_ORDER: usize = 16;

    /// Plants the unit vectors `spikes`, given by their coordinates in the first few directions.
    ///
    /// # Panics
    /// If there is not one strength for each spike, if the spikes have more than `n` coordinates,
    /// or if `order` is not from 2 to [`MAX_ORDER`](Self::MAX_ORDER).
    pub fn new(n: u64, order: usize, strengths: Vec<f64>, spikes: Vectors, key: Key) -> Self {
        assert!(strengths.len() == spikes.count() && spikes.dim() as u64 <= n);
        assert!((2..=Self::MAX_ORDER).contains(&order), "an order of {order}");
        let space = Space::new(n, spikes.dim(), key.stream(Purpose::TensorFree, 0));
        let (noise, simd) = (Seen::Iid(Contractions::new(n, order - 1)), Instructions::best());
        Self { order, strengths, spikes, space, noise, simd }
    }

    /// The same spikes in this kind of noise.
    pub fn with_noise(mut self, noise: Noise) -> Self {
        self.noise = match noise {
            Noise::Iid => Seen::Iid(Contractions::new(self.space.n(), self.order - 1)),
            Noise::Symmetric => Seen::Symmetric(Core::new(self.order)),
        };
        self
    }

    /// The tensor contracted with the identity in as many pairs of its last modes as it has: a
    /// vector for odd k, and a matrix for even k. It must be applied before the tensor itself is.
    ///
    /// It is `None` for symmetric noise, whose trace looks at more than a few directions.
    pub fn trace(&mut self) -> Option<impl Operator> {
        matches!(self.noise, Seen::Iid(_)).then_some(Trace(self))
    }

    /// Goes on with the independent noise of `key`, in the same memory. Of the basis, only the
    /// directions that the spikes were given in stay.
    pub fn redraw(&mut self, key: Key) {
        self.space.restart(self.spikes.dim(), key.stream(Purpose::TensorFree, 0));
        match &mut self.noise {
            Seen::Iid(noise) => noise.clear(),
            Seen::Symmetric(noise) => noise.clear(),
        }
    }

    /// Replaces `vector` with one that is uniform on the unit sphere.
    pub fn unit_vector(&mut self, vector: &mut Vec<f64>) {
        self.space.draw(vector);
        normalize(vector);
    }

    /// Replaces `start` with a unit vector, uniform among those whose inner product with the first
    /// spike is `overlap`.
    pub fn start_with_overlap(&mut self, overlap: f64, start: &mut Vec<f64>) {
        let spike = &self.spikes[0];
        self.space.draw(start);
        let along = dot(start, spike);
        add_scaled(start, -along, spike);
        normalize(start);
        tilt(start, spike, overlap);
    }

    /// Applies the tensor, or its trace, which has the `order` given.
    #[inline]
    fn contract(&mut self, order: usize, vectors: &Vectors, images: &mut Vectors) {
        images.reset(self.space.dim_after(vectors.count()), vectors.count());
        for (u, image) in vectors.iter().zip(images.iter_mut()) {
            // Their sums have a fixed order and fuse no multiplication, so every set of instructions
            // gives the same bits.
            match &mut self.noise {
                Seen::Iid(noise) => {
                    noise.set_tracing(order < self.order);
                    self.simd.run(
                        #[inline(always)]
                        || noise.contract(u, &mut self.space, image),
                    );
                }
                Seen::Symmetric(noise) => self.simd.run(
                    #[inline(always)]
                    || noise.contract(u, &mut self.space, image),
                ),
            }
            for (strength, spike) in self.strengths.iter().zip(self.spikes.iter()) {
                let overlap = dot(spike, u);
                let weight = (1..order).fold(*strength, |weight, _| weight * overlap);
                add_scaled(image, weight, spike);
            }
        }
    }
}

impl Operator for TensorFree {
    fn order(&self) -> usize {
        self.order
    }

    fn apply(&mut self, vectors: &Vectors, images: &mut Vectors) -> Result<(), Error> {
        self.contract(self.order, vectors, images);
        Ok(())
    }
}

/// See [`TensorFree::trace`].
struct Trace<'a>(&'a mut TensorFree);

impl Operator for Trace<'_> {
    fn order(&self) -> usize {
        2 - self.0.order % 2
    }

    fn apply(&mut self, vectors: &Vectors, images: &mut Vectors) -> Result<(), Error> {
        self.0.contract(self.order(), vectors, images);
        Ok(())
    }
}
