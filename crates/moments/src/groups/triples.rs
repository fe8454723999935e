//! The third moment M₃ = Σ_e w_e / ((s - 1)(s - 2)) Σ_(i,j,l distinct in e) e_i ⊗ e_j ⊗ e_l, in the
//! few directions of a block V.
//!
//! With y = Σ_(i in e) V_i, an edge's triples are y^⊗3 plus the symmetric part of
//! Σ_i V_i ⊗ V_i ⊗ (2 V_i - 3 y). The second term is summed by node, so a member costs one line.

use nalgebra::DMatrix;
use tensor_core::Instructions;

use super::{
    hypergraph::{Batch, Edges},
    pairs::{Scatter, Terms, ask_ahead},
};
use crate::algebra::{Block, LANES, Lanes, Line, Sums, accumulate, flat, sum_in_order};

/// The nodes whose terms are added at once.
const TILE: usize = 256;

/// Which cells of an r × r × r tensor are wanted.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cells {
    /// All of them: row r a + b and column c hold T[a, b, c].
    All,
    /// Row a and column c hold T[a, a, c], which is all that a step from the axes needs.
    Pulls,
}

/// M₃[V, V, V].
pub(super) fn third_moment(
    edges: &Edges,
    scatter: &mut Scatter,
    weight: impl Fn(usize) -> f32 + Sync,
    v: &Block,
    cells: Cells,
) -> DMatrix<f64> {
    let batches = edges.at_least(3);
    let corrections = Corrections(&weight);
    let cubes = sum_in_order(batches.len(), 16, |range| {
        let mut tensor = Cube::new(v.columns, cells);
        let mut y = vec![Vec::new(); v.panels.len()];
        let mut weighted = y.clone();
        for batch in &batches[range] {
            for ((panel, y), weighted) in v.panels.iter().zip(&mut y).zip(&mut weighted) {
                edge_sums(edges, batch, panel, y);
                let terms = y.iter().zip(batch.first_edge..);
                weighted.clear();
                weighted.extend(
                    terms.map(|(&y, edge)| y * (corrections.factor(batch.size) * weight(edge))),
                );
            }
            tensor.add(&slices(&y), &slices(&weighted));
        }
        tensor.sums.into_matrix()
    });

    let mut z = Block::zeros(v.rows(), v.columns);
    for (x, z) in v.panels.iter().zip(&mut z.panels) {
        scatter.run(&corrections, x, z, |_, sum, _| sum);
    }
    let corrections = node_moment(v, &z, cells);
    if cells == Cells::All { symmetrize(&cubes) + corrections } else { cubes + corrections }
}

/// The symmetric part of Σ_i V_i ⊗ V_i ⊗ Z_i.
pub(super) fn node_moment(v: &Block, z: &Block, cells: Cells) -> DMatrix<f64> {
    let sum = sum_in_order(v.rows(), 8 * TILE, |range| {
        let mut tensor = Cube::new(v.columns, cells);
        for first in range.clone().step_by(TILE) {
            let rows = first..range.end.min(first + TILE);
            let [v, z]: [Vec<_>; 2] =
                [v, z].map(|block| block.panels.iter().map(|panel| &panel[rows.clone()]).collect());
            match cells {
                Cells::All => tensor.add(&v, &z),
                Cells::Pulls => {
                    tensor.add_pulls(&v, &v, 1.0 / 3.0, &z);
                    tensor.add_pulls(&v, &z, 2.0 / 3.0, &v);
                }
            }
        }
        tensor.sums.into_matrix()
    });
    if cells == Cells::All { symmetrize(&sum) } else { sum }
}

/// T[u, u, ·] for each column u, from all the cells of T.
pub(super) fn contract(tensor: &DMatrix<f64>, vectors: &DMatrix<f64>) -> DMatrix<f64> {
    let side = vectors.nrows();
    let square = |c, pair: usize| vectors[(pair / side, c)] * vectors[(pair % side, c)];
    (DMatrix::from_fn(vectors.ncols(), side * side, square) * tensor).transpose()
}

fn slices(panels: &[Vec<Line>]) -> Vec<&[Line]> {
    panels.iter().map(Vec::as_slice).collect()
}

fn edge_sums(edges: &Edges, batch: &Batch, x: &[Line], sums: &mut Vec<Line>) {
    sums.resize(batch.count, Line::ZERO);
    Instructions::best().run(
        #[inline(always)]
        || {
            let mut member = batch.first_member;
            for ((_, members), sum) in edges.of(batch).zip(sums) {
                let mut y = Line::ZERO;
                for &node in members {
                    ask_ahead(edges, member, [x]);
                    y += x[node as usize];
                    member += 1;
                }
                *sum = y;
            }
        },
    );
}

/// Gives each member its edge's weight times 2 V_i - 3 y.
struct Corrections<F>(F);

impl<F: Fn(usize) -> f32 + Sync> Terms<Line> for Corrections<F> {
    const LEAST_SIZE: usize = 3;

    #[inline(always)]
    fn weight(&self, edge: usize) -> f32 {
        self.0(edge)
    }

    #[inline(always)]
    fn factor(&self, size: usize) -> f32 {
        1.0 / ((size - 1) as f32 * (size - 2) as f32)
    }

    #[inline(always)]
    fn term(&self, y: Line, own: Line) -> Line {
        own * 2.0 - y * 3.0
    }
}

/// Cells of Σ x ⊗ x ⊗ z that are being summed. Of `All`, only the rows with a ≥ b are.
struct Cube {
    side: usize,
    cells: Cells,
    sums: Sums,
    products: Vec<Line>,
}

impl Cube {
    fn new(side: usize, cells: Cells) -> Self {
        let rows = if cells == Cells::All { side * side } else { side };
        Self { side, cells, sums: Sums::new(rows, side), products: Vec::new() }
    }

    /// Adds the rows of x and z, which are given by panels.
    fn add(&mut self, x: &[&[Line]], z: &[&[Line]]) {
        if self.cells == Cells::Pulls {
            return self.add_pulls(x, x, 1.0, z);
        }
        for (panel, z) in z.iter().enumerate() {
            for a in 0..self.side {
                let terms = z.iter().zip(x[a / LANES]);
                self.products.clear();
                self.products.extend(terms.map(|(&z, x)| z * x.0[a % LANES]));
                let sums = &mut self.sums.panel(panel)[a * self.side..][..=a];
                for (x, sums) in x.iter().zip(sums.chunks_mut(LANES)) {
                    accumulate(flat(x), LANES, &self.products, sums);
                }
            }
        }
    }

    /// Adds `factor` x_a y_a z_c to row a and column c.
    fn add_pulls(&mut self, x: &[&[Line]], y: &[&[Line]], factor: f32, z: &[&[Line]]) {
        for (first, (x, y)) in (0..).step_by(LANES).zip(x.iter().zip(y)) {
            self.products.clear();
            self.products.extend(x.iter().zip(*y).map(|(&x, &y)| x * y * factor));
            for (panel, z) in z.iter().enumerate() {
                let sums = &mut self.sums.panel(panel)[first..self.side.min(first + LANES)];
                accumulate(flat(&self.products), LANES, z, sums);
            }
        }
    }
}

/// All the cells of the symmetric part of a [`Cube`].
fn symmetrize(cube: &DMatrix<f64>) -> DMatrix<f64> {
    let side = cube.ncols();
    let cell = |a: usize, b: usize, c: usize| cube[(a.max(b) * side + a.min(b), c)];
    DMatrix::from_fn(side * side, side, |pair, c| {
        let (a, b) = (pair / side, pair % side);
        (cell(a, b, c) + cell(a, c, b) + cell(b, c, a)) / 3.0
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{algebra::Panel, groups::Hypergraph};

    /// Against the sums over ordered pairs and triples, written out.
    #[test]
    fn the_moments_are_those_of_distinct_members() {
        let lists: [&[u32]; 6] =
            [&[4], &[0, 3], &[2, 1, 0], &[0, 1, 2], &[3, 3, 1, 4], &[0, 1, 2, 3, 4]];
        let (members, weights) = (lists.concat(), [1.0, 2.0, 0.5, 1.0, 1.5, 3.0]);
        let ends = [1, 3, 6, 9, 13, 18];
        let given =
            Hypergraph { nodes: 5, members: &members, ends: &ends, weights: Some(&weights) };
        let (edges, side) = (Edges::new(&given).unwrap(), 18);
        let v = DMatrix::from_fn(5, side, |i, c| ((3 * i + c * c) as f64).sin());

        let (mut pairs, mut triples) = (DMatrix::zeros(5, side), DMatrix::zeros(side * side, side));
        for (list, weight) in lists.iter().zip(weights) {
            let (s, row) = (list.len(), |place: usize| v.row(list[place] as usize));
            for (i, j) in (0..s * s).map(|pair| (pair / s, pair % s)).filter(|(i, j)| i != j) {
                let mut target = pairs.row_mut(list[i] as usize);
                target += row(j) * (weight / (s - 1) as f64);
                for l in (0..s).filter(|&l| l != i && l != j) {
                    let square = row(i).kronecker(&row(j)).transpose();
                    triples += square * row(l) * (weight / ((s - 1) * (s - 2)) as f64);
                }
            }
        }

        let (block, mut scatter) = (Block::from_matrix(&v), Scatter::serial(&edges));
        let weight = |edge: usize| edges.weights[edge] * edges.unit as f32;
        let mut image = Panel::zeros(5);
        scatter.run(&weight, &block.panels[0], &mut image, |_, sum, _| sum);
        let found = DMatrix::from_fn(5, LANES, |i, c| f64::from(image[i].0[c]));
        assert!((found - pairs.columns(0, LANES)).amax() < 1e-4);
        let all = third_moment(&edges, &mut scatter, weight, &block, Cells::All);
        assert!((all - &triples).amax() < 1e-4);
        let pulls = third_moment(&edges, &mut scatter, weight, &block, Cells::Pulls);
        assert!(
            (pulls - contract(&triples, &DMatrix::identity(side, side)).transpose()).amax() < 1e-4
        );
    }
}
