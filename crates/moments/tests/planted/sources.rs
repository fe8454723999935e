use moments::{
    Error, Run, Settings,
    cumulants::{Components, Cumulant, Table, Values, fit},
};
use rand::RngExt;
use rand_distr::{Exp1, StandardNormal};
use tensor_core::{Stream, dot};

use crate::{settings, share, stream};

/// A law of variance 1, with its skewness and its excess kurtosis.
type Law = (fn(&mut Stream) -> f64, [f64; 2]);

const LAPLACE: Law =
    (|r| (r.sample::<f64, _>(Exp1) - r.sample::<f64, _>(Exp1)) / 2f64.sqrt(), [0.0, 3.0]);
const UNIFORM: Law = (|r| r.random_range(-1.0..1.0) * 3f64.sqrt(), [0.0, -1.2]);
const EXPONENTIAL: Law = (|r| r.sample::<f64, _>(Exp1) - 1.0, [2.0, 6.0]);
const SIGNS: Law = (|r| if r.random() { 1.0 } else { -1.0 }, [0.0, -2.0]);
const GAUSSIAN: Law = (|r| r.sample(StandardNormal), [0.0, 0.0]);

/// What source c adds to each of so many columns.
fn mixing(c: usize, columns: usize) -> Vec<f64> {
    (0..columns).map(|j| 2.0 * f64::from(j == c) + ((3 * c + 7 * j) as f64).sin()).collect()
}

fn draw(seed: u64, rows: usize, laws: &[Law], columns: usize) -> Vec<f64> {
    let (mut random, mut values) = (stream(seed), vec![5.0; rows * columns]);
    for (c, (law, _)) in laws.iter().enumerate() {
        let column = mixing(c, columns);
        values
            .chunks_mut(columns)
            .for_each(|row| tensor_core::add_scaled(row, law(&mut random), &column));
    }
    values
}

fn find(table: Table, order: usize, block: usize, settings: Settings) -> Result<Components, Error> {
    fit(&table, Cumulant { order, block }, &settings, &mut Run::alone(&mut |_| Ok(())))
}

/// At a coverage of 0.94, under 0.89 of 240 strengths has a chance of 0.1%, and under 0.91 of the
/// 1,200 entries less.
#[test]
fn sources_are_counted_and_covered() {
    let (laws, mut strengths, mut entries) =
        ([LAPLACE, UNIFORM, EXPONENTIAL, SIGNS, GAUSSIAN], vec![], vec![]);
    for seed in 0..60 {
        let values = draw(seed, 4000, &laws, 5);
        let found =
            find(Table::from_rows(&values, 5), 4, 1, settings(seed, 30)).unwrap().components;
        assert!(found.len() >= 4, "seed {seed}");
        for (c, (_, truth)) in laws[..4].iter().enumerate() {
            let column = mixing(c, 5);
            let source = found.iter().find(|s| dot(&s.unmixing, &column).abs() > 0.9).unwrap();
            let sign = dot(&source.unmixing, &column).signum();
            strengths.push(source.beta.covers(truth[1]));
            entries
                .extend(source.mixing.iter().zip(column).map(|(entry, x)| entry.covers(sign * x)));
        }
    }
    assert!(share(&strengths) > 0.89, "{}", share(&strengths));
    assert!((0.91..0.985).contains(&share(&entries)), "{}", share(&entries));
}

/// At a rate of 0.4%, more than 4 of 200 have a chance of 0.2%.
#[test]
fn gaussian_tables_have_no_sources_and_symmetric_ones_no_skewness() {
    let count = |seed, laws: [Law; 4], order| {
        let values = draw(seed, 600, &laws, 4);
        find(Table::from_rows(&values, 4), order, 1, settings(seed, 0)).unwrap().components.len()
    };
    let false_finds: usize =
        (0..100).map(|seed| count(seed, [GAUSSIAN; 4], 4) + count(seed, [LAPLACE; 4], 3)).sum();
    assert!(false_finds <= 4, "{false_finds}");
}

#[test]
fn constant_and_collinear_columns_of_any_size_and_layout_are_unmixed() {
    let (rows, mut values) = (3000, draw(1, 3000, &[EXPONENTIAL, LAPLACE], 5));
    for row in values.chunks_mut(5) {
        (row[0], row[1], row[4]) = (row[0] * 1e200, row[1] * 1e-200, 0.1);
    }
    let by_columns: Vec<f64> =
        (0..5).flat_map(|j| values[j..].iter().step_by(5).copied()).collect();
    let table = Table { values: Values::F64(&by_columns), rows, columns: 5, strides: [1, rows] };
    let found = find(table, 3, 1, settings(0, 20)).unwrap();
    assert_eq!(found, find(Table::from_rows(&values, 5), 3, 1, settings(0, 20)).unwrap());
    assert_eq!((found.span, &found.constant[..], found.components.len()), (2, &[4][..], 1));
    assert!((found.components[0].mixing[0].estimate / 1e200 - mixing(0, 5)[0]).abs() < 0.15);

    let sources = found.transform(&table).unwrap();
    let moment = |power| sources.as_flat().iter().map(|s| s.powi(power)).sum::<f64>() / rows as f64;
    assert!(
        (moment(2) - 1.0).abs() < 1e-6
            && (moment(3) - found.components[0].beta.estimate).abs() < 1e-4
    );
}

#[test]
fn blocks_restore_the_errors_of_rows_that_are_repeated() {
    let values = draw(2, 2000, &[UNIFORM, SIGNS], 2);
    let repeated: Vec<f64> = values.chunks(2).flat_map(|row| row.repeat(9)).collect();
    let fitted =
        |values, block| find(Table::from_rows(values, 2), 4, block, settings(0, 200)).unwrap();
    let (plain, naive, blocked) = (fitted(&values, 1), fitted(&repeated, 1), fitted(&repeated, 9));
    let ratio = |found: &Components| found.components[1].beta.se / plain.components[1].beta.se;
    assert!((0.25..0.45).contains(&ratio(&naive)) && (0.75..1.3).contains(&ratio(&blocked)));
    assert!(plain.serial_correlation.is_none() && naive.serial_correlation.unwrap() > 0.8);
}

#[test]
fn a_short_table_gives_only_the_directions_that_are_asked_for_and_claims_nothing() {
    for (rows, columns) in [(2, 1), (4, 3), (5, 2), (39, 2), (50, 20)] {
        let values = draw(4, rows, &vec![SIGNS; columns], columns);
        let values: Vec<f64> =
            values.iter().zip(1..).map(|(x, i)| x + f64::from(i * i).sin()).collect();
        let table = Table::from_rows(&values, columns);
        let fitted = |rank| find(table, 4, 1, Settings { rank, ..settings(0, 20) }).unwrap();
        let (none, found) = (fitted(None), fitted(Some(1)));
        assert!(!none.tested && none.components.is_empty() && found.significant == 0);
        let (source, values) = (&found.components[0], found.transform(&table).unwrap());
        assert!(source.p_value.is_none() && source.beta.low.is_nan());
        let fourth = values.as_flat().iter().map(|s| s.powi(4)).sum::<f64>() / rows as f64;
        assert!((fourth - 3.0 - source.beta.estimate).abs() < 1e-3, "{rows} rows");
    }
}

#[test]
fn tables_that_cannot_be_fitted_say_why() {
    let mut values = draw(3, 100, &[UNIFORM], 2);
    let message = |values: &[f64], columns, block, rank| {
        let settings = Settings { rank, ..settings(0, 0) };
        find(Table::from_rows(values, columns), 4, block, settings).unwrap_err().to_string()
    };
    assert!(message(&values, 50, 1, None).contains("transpose"));
    assert!(message(&values, 2, 3, None).contains("`block` must be at most 2"));
    assert!(message(&values, 2, 1, Some(2)).contains("span only 1"));
    assert!(message(&[0.1; 100], 2, 1, None).contains("constant"));
    values[15] = f64::NAN;
    assert!(message(&values, 2, 1, None).starts_with("row 7 has NaN in column 1"));
}
