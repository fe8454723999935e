//! The rough copy of a folded tensor, against the tensor itself.

use std::ops::Range;

use rand::RngExt;
use tensor_core::{
    Alone, Amendment, Data, Element, Error, Instructions, Key, Missing, Operator, Precision,
    Probes, Purpose, Rest, RowSource, Shape, Spikes, Storage, Stream, Tensor, Vectors,
    largest_magnitude,
};

/// Folded rows that begin with a peak, and go on with random entries.
#[derive(Clone, Copy)]
struct Rows {
    shape: Shape,
    peak: f64,
    draw: fn(&mut Stream) -> f64,
}

impl RowSource for Rows {
    const REGENERATES: bool = true;

    fn shape(&self) -> Shape {
        self.shape
    }

    fn fill<T: Element>(&self, rows: Range<usize>, _: f64, out: &mut [T]) -> Result<f64, Error> {
        for (row, out) in rows.zip(out.chunks_mut(self.shape.stride())) {
            let mut random = Key::new(1).stream(Purpose::Noise, row as u64);
            // Each row has a step of its own.
            let unit = 1e6 * (1 + row % 3) as f64;
            out.fill(T::zeroed());
            out[1..self.shape.columns()].fill_with(|| T::from_f64(unit * (self.draw)(&mut random)));
            out[0] = T::from_f64(unit * self.peak);
        }
        Ok(1.0)
    }
}

fn ask_for_rough(tensor: &mut Tensor) -> f64 {
    let whole = tensor.residual(&Spikes::none(tensor.shape().n()), Missing::None).unwrap();
    let share = tensor.roughness(&whole).unwrap();
    tensor.amend(Amendment { rough: true, ..Amendment::default() });
    share
}

/// The results of every pass that may read the copy.
fn passes(tensor: &mut Tensor) -> Vec<Vec<f64>> {
    let vectors = &Key::new(2).unit_vectors(Purpose::Start, tensor.shape().n(), 0..5);
    let spikes = &Spikes { strengths: vec![1e9; 5], vectors: vectors.clone() };
    let measured = &tensor.residual(spikes, Missing::Repeated).unwrap();
    let probes = Probes {
        measured,
        symmetry: 0.5,
        of_gram: vectors,
        of_flips: vectors,
        under: vectors,
        precision: Precision::F64,
    };
    let examined = tensor.examine(Rest { spikes, missing: Missing::Repeated }, probes).unwrap();
    let (mut images, under) = (Vectors::default(), &examined.under[4]);
    tensor.apply(vectors, &mut images).unwrap();
    let matrices = [&images, &examined.of_gram, &examined.of_flips, under.matrix.as_ref().unwrap()];
    let others = [tensor.apply_gram(&vectors[0]).unwrap(), under.later_variances.clone()];
    matrices.into_iter().map(|matrix| matrix.as_flat().to_vec()).chain(others).collect()
}

#[test]
fn rows_of_whole_steps_lose_nothing_but_the_rounding_of_f32() {
    for (n, order) in [(83, 3), (36, 4), (23, 5)] {
        let (shape, draw) = (Shape::new(n, order).unwrap(), |random: &mut Stream| {
            f64::from(random.random_range(-127..=127))
        });
        let mut tensor =
            Tensor::load(Rows { shape, peak: 127.0, draw }, &Storage::default(), &Alone).unwrap();
        let exact = passes(&mut tensor);
        assert!(ask_for_rough(&mut tensor) < 1e-4);
        for instructions in Instructions::available() {
            tensor.use_instructions(instructions);
            for (rough, exact) in passes(&mut tensor).iter().zip(&exact) {
                assert_ne!(rough, exact);
                approx::assert_abs_diff_eq!(
                    rough[..],
                    exact,
                    epsilon = 1e-5 * largest_magnitude(exact)
                );
            }
        }
    }
}

#[test]
fn equal_entries_are_rounded_without_bias_and_alike_when_streamed() {
    let shape = Shape::new(90, 3).unwrap();
    let rows =
        Rows { shape, peak: 127.0, draw: |random| 10.3 * f64::from(random.random_bool(0.5)) };
    let sums = |tensor: &mut Tensor| {
        let mut images = Vectors::default();
        tensor.apply(&Vectors::from_rows(90, [[1.0; 90]]), &mut images).unwrap();
        images[0].to_vec()
    };
    let mut tensor = Tensor::load(rows, &Storage::default(), &Alone).unwrap();
    let exact = sums(&mut tensor);
    ask_for_rough(&mut tensor);
    let rough = sums(&mut tensor);
    // Rounding to the nearest step would lose 3%. Chance loses 0.5% at five standard deviations.
    approx::assert_relative_eq!(rough[..], exact, max_relative = 5e-3);
    assert_ne!(rough, exact);

    let little = Storage { memory_limit: Some(2 << 20), ..Storage::default() };
    let mut streamed = Tensor::load(rows, &little, &Alone).unwrap();
    assert!(streamed.layout().streamed_rows > 0 && streamed.layout().bytes_per_rank <= 2 << 20);
    ask_for_rough(&mut streamed);
    assert_eq!(sums(&mut streamed), rough);
}
