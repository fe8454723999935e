//! The headers of Matrix Market, of Tensor Toolbox and pyttb, and of FROSTT's extended form.

use crate::error::Cause;

/// What the lines after a header hold.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Body {
    /// Indices and a value, of a cell or of an edge: FROSTT's form does not say which.
    CellsOrEdges,
    /// A cell's indices and its value. Other cells are 0, and the lines of one cell add up.
    Cells,
    /// The same without the value, which is 1.
    Pattern,
    /// The values of a matrix's lower triangle, column by column.
    Triangle,
    /// Every value, in Fortran order.
    Columns,
    /// Every value, in C order.
    Rows,
    /// A `matrix`, which pyttb writes by rows, and Tensor Toolbox by columns.
    RowsOrColumns,
}

#[derive(Debug)]
pub(crate) struct Preamble {
    /// How many lines of numbers it takes.
    pub(crate) lines: usize,
    pub(crate) sides: Vec<u64>,
    pub(crate) body: Body,
    /// X[j, i] / X[i, j], in a matrix of which one triangle is given.
    pub(crate) mirror: Option<f64>,
    /// How many cells follow.
    count: Option<f64>,
}

impl Preamble {
    /// From the lines of words with which a text begins, and its first lines of numbers.
    pub(super) fn parse(heading: &[String], head: &[Vec<f64>]) -> Result<Option<Self>, Cause> {
        let mut keyword = String::new();
        for line in heading.iter().map(|line| line.to_lowercase()) {
            let words = line.split(|c: char| c.is_whitespace() || ",;\"".contains(c));
            match words.filter(|word| !word.is_empty()).collect::<Vec<_>>()[..] {
                ["%%matrixmarket" | "%matrixmarket", ref kind @ ..] => {
                    return Self::matrix_market(kind, head).map(Some);
                }
                [word] if !word.starts_with(['#', '%']) => keyword = word.into(),
                _ => {}
            }
        }
        Self::order_and_sides(&keyword, head)
    }

    fn matrix_market(kind: &[&str], head: &[Vec<f64>]) -> Result<Self, Cause> {
        let unknown = || Cause::Banner(kind.join(" "));
        let &["matrix" | "tensor", format, field, symmetry, ..] = kind else {
            return Err(unknown());
        };
        let mirror = match symmetry {
            "general" => None,
            "symmetric" | "hermitian" => Some(1.0),
            "skew-symmetric" => Some(-1.0),
            _ => return Err(unknown()),
        };
        let is_real = matches!(field, "real" | "double" | "integer" | "unsigned-integer");
        let body = match (format, field) {
            (_, "complex") => return Err(Cause::Complex),
            ("coordinate", "pattern") => Body::Pattern,
            ("coordinate", _) if is_real => Body::Cells,
            ("array", _) if is_real => mirror.map_or(Body::Columns, |_| Body::Triangle),
            _ => return Err(unknown()),
        };
        let sizes = head.first().filter(|sizes| are_whole(sizes)).ok_or(Cause::Sizes)?;
        let (sides, count) = match (body, &sizes[..]) {
            (Body::Columns, &[rows, columns]) => (&sizes[..], rows * columns),
            (Body::Triangle, &[n, _]) => (&sizes[..], n * (n + mirror.unwrap_or(0.0)) / 2.0),
            (Body::Cells | Body::Pattern, [sides @ .., count])
                if sides.len() == 2 || kind[0] == "tensor" && mirror.is_none() =>
            {
                (sides, *count)
            }
            _ => return Err(Cause::Sizes),
        };
        Ok(Self { lines: 1, sides: whole(sides), body, mirror, count: Some(count) })
    }

    /// A line with the order, and one with the sides. Tensor Toolbox puts a `keyword` above them
    /// and the count of listed cells below; FROSTT may put that count after the order.
    fn order_and_sides(keyword: &str, head: &[Vec<f64>]) -> Result<Option<Self>, Cause> {
        let [first, sides, rest @ ..] = head else { return Ok(None) };
        if first.len() > 2 || first[0] != sides.len() as f64 || !are_whole(sides) {
            return Ok(None);
        }
        let (order, cells) = (sides.len(), Some(sides.iter().product()));
        let is_cubical = sides.iter().all(|&side| side == sides[0]);
        let (body, lines, count) = match (keyword, first.len(), rest.first().map(Vec::len)) {
            ("ktensor" | "ttensor", 1, _) => return Err(Cause::Factors),
            ("sptensor", 1, Some(1)) => (Body::Cells, 3, Some(rest[0][0])),
            ("tensor", 1, None | Some(1)) => (Body::Columns, 2, cells),
            ("matrix", 1, None | Some(1)) if order == 2 && !sides.contains(&1.0) => {
                (Body::RowsOrColumns, 2, cells)
            }
            ("matrix", 1, None | Some(1)) => (Body::Rows, 2, cells),
            ("matrix", 1, Some(width)) if width as f64 == sides[order - 1] => {
                (Body::Rows, 2, cells)
            }
            // These lines are a column of numbers, or edges.
            _ if order == 1 => return Ok(None),
            _ if !is_cubical && rest.iter().any(|cell| cell.len() != order + 1) => return Ok(None),
            _ => (Body::CellsOrEdges, 2, first.get(1).copied()),
        };
        Ok(Some(Self { lines, sides: whole(sides), body, mirror: None, count }))
    }

    /// Whether the lines give the value of every cell.
    pub(crate) fn is_dense(&self) -> bool {
        matches!(self.body, Body::Columns | Body::Rows | Body::RowsOrColumns)
    }

    pub(crate) fn check_count(&self, found: u64) -> Result<(), Cause> {
        match self.count {
            Some(announced) if announced != found as f64 => Err(Cause::Count { announced, found }),
            _ => Ok(()),
        }
    }
}

fn are_whole(numbers: &[f64]) -> bool {
    numbers.iter().all(|&number| number as u64 as f64 == number)
}

fn whole(numbers: &[f64]) -> Vec<u64> {
    numbers.iter().map(|&number| number as u64).collect()
}
