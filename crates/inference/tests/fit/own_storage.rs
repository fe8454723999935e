//! A fit needs nothing of a tensor but the `Data` trait.

use inference::{Options, fit};
use itertools::Itertools;
use tensor_core::{
    Amendment, Data, Error, Info, Key, Missing, Operator, Residual, Spikes, Vectors, add_scaled,
    dot,
};

use crate::scenario::{Law, Scenario, assert_same_fit, load};

/// All n³ cells, in C order.
struct Cube(Info, Vec<f64>, Amendment);

impl Cube {
    /// The cell (i, j, l), averaged with (i, l, j).
    fn mean(&self, i: usize, j: usize, l: usize) -> f64 {
        let (n, Amendment { replaced, scales, .. }) = (self.0.shape.n(), &self.2);
        let given = (self.1[(i * n + j) * n + l] + self.1[(i * n + l) * n + j]) / 2.0;
        let value = replaced
            .iter()
            .find(|(cell, _)| *cell == [i, j.min(l), j.max(l)])
            .map_or(given, |cell| cell.1);
        value * scales.as_ref().map_or(1.0, |d| d[i] * d[j] * d[l])
    }

    fn indices(&self) -> impl Iterator<Item = (usize, usize, usize)> + use<> {
        let side = 0..self.0.shape.n();
        itertools::iproduct!(side.clone(), side.clone(), side)
    }
}

impl Operator for Cube {
    fn order(&self) -> usize {
        3
    }

    fn apply(&mut self, vectors: &Vectors, images: &mut Vectors) -> Result<(), Error> {
        images.reset(vectors.dim(), vectors.count());
        for (u, y) in vectors.iter().zip(images.iter_mut()) {
            self.indices().for_each(|(i, j, l)| y[i] += self.mean(i, j, l) * u[j] * u[l]);
        }
        Ok(())
    }
}

impl Data for Cube {
    fn info(&self) -> Info {
        self.0
    }

    fn amend(&mut self, amendment: Amendment) -> Amendment {
        std::mem::replace(&mut self.2, amendment)
    }

    fn residual(&mut self, spikes: &Spikes, missing: Missing) -> Result<Residual, Error> {
        let mut sums = Residual::zeros(self.0.shape.n(), spikes.count());
        for (i, j, l) in self.indices().filter(|&(i, j, l)| !missing.contains(&[i, j, l])) {
            let fitted: f64 = spikes.iter().map(|(beta, u)| beta * u[i] * u[j] * u[l]).sum();
            let (r, orderings) = (self.mean(i, j, l) - fitted, if j == l { 1.0 } else { 2.0 });
            for (u, variances) in spikes.vectors.iter().zip(sums.variances.iter_mut()) {
                variances[i] += orderings * (r * u[j] * u[l]).powi(2);
            }
            sums.gram_diagonal[j] += r * r;
            sums.squares[i] += r * r;
            sums.fourth_powers[i] += orderings * r.powi(4);
            sums.peaks[i] = sums.peaks[i].max(orderings.sqrt() * r.abs());
            sums.repeated += f64::from(Missing::Repeated.contains(&[i, j, l])) * r * r;
        }
        Ok(sums)
    }

    fn apply_gram(&mut self, x: &[f64]) -> Result<Vec<f64>, Error> {
        let mut image = vec![0.0; x.len()];
        for (i, l) in (0..x.len()).cartesian_product(0..x.len()) {
            let column = (0..x.len()).map(|j| self.mean(i, j, l)).collect_vec();
            add_scaled(&mut image, dot(&column, x), &column);
        }
        Ok(image)
    }

    fn cells(&mut self, indices: &[usize]) -> Result<Vec<f64>, Error> {
        Ok(indices.chunks(3).map(|cell| self.mean(cell[0], cell[1], cell[2])).collect())
    }
}

#[test]
fn plain_loops_over_the_cells_give_the_fit_of_the_folded_tensor() {
    let plain = Scenario::new(20, 3, &[12.0, -9.0]);
    let mixed = Scenario { blur: 0.5, ..plain.clone().symmetric() };
    let hypergraph = Scenario::new(30, 3, &[18.0, 15.0]).law(Law::Hypergraph);
    let (uneven, close) =
        (plain.clone().law(Law::Unequal(3)), Scenario { overlap: 0.6, ..plain.clone() });
    for scenario in [plain.clone().symmetric(), plain, mixed, hypergraph, uneven, close] {
        let mut cells = scenario.cells(&scenario.spikes(Key::new(1)), Key::new(1));
        cells[0] -= if scenario.law == Law::Unequal(3) { 999.0 } else { 0.0 };
        let mut folded = load(&cells, scenario.n, 3).unwrap();
        let own =
            fit(&mut Cube(folded.info(), cells.clone(), Amendment::default()), Options::default())
                .unwrap();
        assert_eq!(own.components.len(), 2, "{scenario:?}");
        assert_same_fit(&own, &fit(&mut folded, Options::default()).unwrap(), 1e-7);
    }
}
