//! Grids as users type them: `a,b,c`, `from:to:step` or `from:to:xFACTOR`.

use jobs::studies::Grid;

/// Ranges are rounded to these digits, so that the third value of `0.1:1:0.1` is the `0.3` typed.
const DIGITS: usize = 13;
/// The end of a range is in it if it is missed by less than this many steps.
const SLACK: f64 = 1e-9;
/// Whole numbers are read as `f64`, to allow `1e9`, and are exact below this.
const MAX_WHOLE: f64 = 9e15;

/// The values of one flag. Unlike a bare `Vec`, clap takes it for one argument.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Values<T>(pub Vec<T>);

pub(crate) fn reals(text: &str) -> Result<Values<f64>, String> {
    let parts: Vec<_> = text.split(',').map(part).collect::<Result<_, _>>()?;
    Ok(Values(parts.concat()))
}

/// Like [`reals`], with geometric ranges rounded to whole numbers.
pub(crate) fn wholes(text: &str) -> Result<Values<u64>, String> {
    let mut values = Vec::new();
    for text in text.split(',') {
        let mut reals = part(text)?;
        if text.contains('x') {
            reals.iter_mut().for_each(|value| *value = value.round());
            reals.dedup();
        }
        values.extend(reals.into_iter().map(whole).collect::<Result<Vec<_>, _>>()?);
    }
    Ok(Values(values))
}

/// One whole number, which may be written as `1e5`.
pub(crate) fn count(text: &str) -> Result<u64, String> {
    whole(number(text)?)
}

fn whole(value: f64) -> Result<u64, String> {
    let is_whole = value.fract() == 0.0 && (1.0..MAX_WHOLE).contains(&value);
    is_whole.then_some(value as u64).ok_or("give whole numbers from 1 to 1e12".into())
}

fn number(text: &str) -> Result<f64, String> {
    let value = text.trim().parse().ok().filter(|value: &f64| value.is_finite());
    value.ok_or_else(|| format!("'{text}' is not a finite number"))
}

/// A number or a range.
fn part(text: &str) -> Result<Vec<f64>, String> {
    let (from, to, step) = match text.split(':').collect::<Vec<_>>()[..] {
        [value] => return Ok(vec![number(value)?]),
        [from, to, step] => (number(from)?, number(to)?, step.trim()),
        _ => return Err("write a range as from:to:step or from:to:xFACTOR".into()),
    };
    let (factor, step) = step.strip_prefix('x').map_or((false, step), |step| (true, step));
    let step = number(step)?;
    let steps = if factor { (to / from).ln() / step.ln() } else { (to - from) / step };
    if !(0.0..f64::INFINITY).contains(&steps) || factor && step <= 0.0 {
        return Err(format!("the steps of {text} never lead from {from} to {to}"));
    }
    if steps >= Grid::MAX_CELLS as f64 {
        return Err(format!("{text} has more than {} values: take longer steps", Grid::MAX_CELLS));
    }
    let value = |index: i32| {
        let value = if factor { from * step.powi(index) } else { from + step * f64::from(index) };
        let is_zero = !factor && value.abs() < SLACK * step.abs();
        number(&format!("{:.*e}", DIGITS - 1, if is_zero { 0.0 } else { value }))
    };
    (0..=(steps + SLACK) as i32).map(value).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_hold_the_numbers_that_one_would_type() {
        assert_eq!(reals("-0.3:0.3:0.1"), reals("-0.3,-0.2,-0.1,0,0.1,0.2,0.3"));
        assert_eq!(reals("2:1:-0.4, 8:1:x0.5"), reals("2,1.6,1.2,8,4,2,1"));
        assert_eq!(wholes("1e3:1e12:x1000"), wholes("1000,1e6,1e9,1e12"));
        assert_eq!(wholes("2:4:x1.2").unwrap().0, [2, 3]);
    }

    #[test]
    fn what_is_no_grid_is_refused() {
        for text in
            ["", "1,,2", "nan", "1:2", "1:2:0", "2:1:1", "0:1:x2", "1:2:x1", "1:2:x0", "0:1:1e-9"]
        {
            assert!(reals(text).is_err(), "{text}");
        }
        assert!(["2.5", "0", "1:2:0.5", "1e30"].iter().all(|text| wholes(text).is_err()));
    }
}
