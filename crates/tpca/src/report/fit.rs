//! The report of `fit` and `simulate`, for a person.

use itertools::Itertools;
use jobs::{
    Command, FitResult, FitSetup, IntervalKind, Outcome,
    fit_result::{Component, Estimate, Outlier, Truth},
    inference::{Caveat, Doubt, Start, Stopped},
    power_iter::Shift,
};

use super::{
    tensor::{resources, runs_in_words, start_in_words, steps},
    text::{Table, number, plural},
};

/// The coordinates shown of each spike; the rest are in `--json` and `--out`.
const LARGEST_SHOWN: usize = 3;
/// Likewise the candidates, and the wild cells.
const MOST_LISTED: usize = 8;
/// Sets a line under the text that follows a label such as `Noise:`.
const INDENT: &str = "        ";

pub(crate) fn report<C: Command<Setup = FitSetup, Output = FitResult>>(
    outcome: &Outcome<C>,
) -> String {
    let (setup, fit) = (&outcome.setup, &outcome.result);
    let mut parts = vec![format!("{}\n{}\n{}", method(setup, fit), noise(fit), outliers(fit))];
    match (fit.components.len(), fit.candidates.len()) {
        (0, 0) => parts.push("No spike was found.\n".to_owned()),
        (0, _) => parts.push(format!("No term passed the test. {}", candidates(fit))),
        (count, others) => {
            let (count, reasons) = (plural(count, "spike"), reasons(fit));
            parts.push(format!("Found {count}:\n{}{reasons}", strengths(fit)));
            parts.push(format!("Largest coordinates, and what you asked for:\n{}", estimates(fit)));
            parts.extend((others > 0).then(|| candidates(fit)));
        }
    }
    parts.extend(caution(setup, fit).map(|caution| format!("Caution: {caution}\n")));
    parts.extend(planted(fit));
    let stops = fit.runs.iter().filter_map(|run| run.stop);
    parts.push(format!("{}\n{}\n", runs_in_words(stops), ending(setup, fit)));
    let resources = resources(fit.timings, fit.storage, outcome.resources().ranks);
    parts.join("\n") + &steps(outcome, &fit.trace) + &resources
}

fn method(setup: &FitSetup, fit: &FitResult) -> String {
    let options = &setup.options;
    let shifted = fit.model.shift != Shift::None;
    let iteration = if shifted { "shifted power iteration" } else { "the paper's power iteration" };
    let deflation = if options.rank == Some(1) { "" } else { ", with deflation" };
    let kind = if options.intervals == IntervalKind::Paper { "the paper's" } else { "calibrated" };
    format!(
        "Method: {iteration} from {}{deflation}; {kind} intervals",
        start_in_words(&setup.init, setup.overlap, options.starts)
    )
}

fn noise(fit: &FitResult) -> String {
    let source = if fit.noise.estimated { "estimated" } else { "assumed" };
    let missing =
        if fit.noise.hypergraph { "; cells with a repeated index count as missing" } else { "" };
    let uneven = match fit.noise.equalised {
        true => {
            "
        It is uneven, and was equalised. This deviation and the noise floor are those of its
        root mean square; each term faces a floor of its own"
        }
        false => "",
    };
    let sd = number(fit.noise.sd, 4);
    format!("Noise:  standard deviation {sd} per entry ({source}){missing}{uneven}")
}

fn outliers(fit: &FitResult) -> String {
    if fit.outliers.is_empty() {
        return String::new();
    }
    let cells = fit.outliers.iter().take(MOST_LISTED).map(|Outlier { index, value, .. }| {
        format!("{INDENT}X[{}] = {}\n", index.iter().join(","), number(*value, 6))
    });
    let (count, rest) = (plural(fit.outliers.len(), "cell"), unlisted(INDENT, fit.outliers.len()));
    format!("Wild:   {count} set aside, as far from all the others:\n{}{rest}", cells.format(""))
}

/// The line on those of `count` that are not listed, if there are any.
fn unlisted(indent: &str, count: usize) -> String {
    match count.saturating_sub(MOST_LISTED) {
        0 => String::new(),
        rest => format!("{indent}and {rest} more, which --json and --out give\n"),
    }
}

fn strengths(fit: &FitResult) -> Table {
    let level = level(fit);
    let header = ["spike", "β", &level, "eigenvalue", "floor", "steps"];
    let mut table = Table::new(header.iter().chain(truth_columns(fit)));
    for (index, found) in fit.components.iter().enumerate() {
        let [beta, interval] = interval(&found.beta);
        let cells = [
            index.to_string(),
            beta,
            interval,
            number(found.eigenvalue, 5),
            floor(found.floor),
            found.iterations.to_string(),
        ];
        table.row(cells.into_iter().chain(found.truth.iter().flat_map(truth_cells)));
    }
    table
}

fn truth_columns(fit: &FitResult) -> &'static [&'static str] {
    if fit.planted.is_some() { &["planted", "its β", "overlap"] } else { &[] }
}

fn truth_cells(truth: &Truth) -> [String; 3] {
    [truth.spike.to_string(), number(truth.beta, 5), number(truth.overlap, 4)]
}

fn floor(floor: f64) -> String {
    if floor.is_finite() { number(floor, 3) } else { "∞".to_owned() }
}

/// A line for each reason that some components have no interval.
fn reasons(fit: &FitResult) -> String {
    let line = |reason: Doubt| {
        let spikes = fit.components.iter().positions(|found| found.reason == Some(reason));
        let spikes = match spikes.collect_vec()[..] {
            [spike] => format!("spike {spike}"),
            ref all if all.len() == fit.components.len() => "any spike".to_owned(),
            ref some => format!("any of spikes {}", some.iter().join(", ")),
        };
        format!("  No interval for {spikes}: {reason}.\n")
    };
    let reasons = fit.components.iter().filter_map(|found| found.reason);
    reasons.unique_by(Doubt::to_string).map(line).collect()
}

fn candidates(fit: &FitResult) -> String {
    let header = ["candidate", "eigenvalue", "floor", "largest at"];
    let mut table = Table::new(header.iter().chain(truth_columns(fit)).chain(&["why"]));
    for (index, found) in fit.candidates.iter().take(MOST_LISTED).enumerate() {
        let places = largest(found.vector.iter().copied()).map(|i| fit.index_base + i).join(", ");
        let cells = [index.to_string(), number(found.eigenvalue, 5), floor(found.floor), places];
        let truth = found.truth.iter().flat_map(truth_cells);
        table.row(cells.into_iter().chain(truth).chain([found.reason.to_string()]));
    }
    let (count, rest) =
        (plural(fit.candidates.len(), "candidate"), unlisted("  ", fit.candidates.len()));
    format!("Found but not claimed, {count}:\n{table}{rest}")
}

/// The places of the few largest `values`, the largest first.
pub(crate) fn largest(values: impl Iterator<Item = f64>) -> impl Iterator<Item = usize> {
    let by_size = |a: &(usize, f64), b: &(usize, f64)| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0));
    values.map(f64::abs).enumerate().k_smallest_by(LARGEST_SHOWN, by_size).map(|(place, _)| place)
}

fn estimates(fit: &FitResult) -> Table {
    let tests = fit.components.iter().any(|found| !found.contrasts.is_empty());
    let level = level(fit);
    let mut table = Table::new(
        ["spike", "of", "estimate", &level].into_iter().chain(tests.then_some("p-value")),
    );
    for (index, found) in fit.components.iter().enumerate() {
        let mut row = |name: String, estimate: &Estimate, p_value: Option<Option<f64>>| {
            let p_value = p_value.map(|p| p.map_or("-".to_owned(), |p| number(p, 2)));
            table.row(
                [index.to_string(), name].into_iter().chain(interval(estimate)).chain(p_value),
            );
        };
        let Component { coordinates, functionals, contrasts, .. } = found;
        largest(coordinates.iter().map(|x| x.value))
            .for_each(|i| row(format!("v[{}]", fit.index_base + i), &coordinates[i], None));
        functionals
            .iter()
            .enumerate()
            .for_each(|(a, estimate)| row(format!("functional {a}"), estimate, None));
        contrasts
            .iter()
            .for_each(|c| row(format!("v[{}] - v[{}]", c.i, c.j), &c.difference, Some(c.p_value)));
    }
    table
}

pub(crate) fn level(fit: &FitResult) -> String {
    format!("{} interval", fit.intervals.level)
}

/// An estimate and its interval, to the second digit of the standard error.
fn interval(estimate: &Estimate) -> [String; 2] {
    let Some(x) = estimate.interval else { return [number(estimate.value, 4), "-".to_owned()] };
    let precise = |value: f64| {
        let digits = value.abs().log10().floor() - x.se.log10().floor() + 2.0;
        number(value, (digits as usize).clamp(1, 10))
    };
    [precise(x.estimate), format!("{} to {}", precise(x.low), precise(x.high))]
}

pub(crate) fn caution(setup: &FitSetup, fit: &FitResult) -> Option<String> {
    let has_spikes = !fit.components.is_empty();
    let remedy = match fit.stopped {
        Stopped::NoiseFloor if setup.options.start != Start::Unfolding => {
            "The default starts, from an unfolding, may find more."
        }
        _ => "See below for why the search ended.",
    };
    let caution = match fit.intervals.caveat {
        Some(Caveat::NotNoise) if has_spikes => {
            "what these spikes leave is plainly not independent noise.\nTheir directions describe the tensor, but no interval would be valid, so none is given.\nIf it sums edges or samples, give those to tpca groups or tpca moments."
        }
        Some(Caveat::NotNoise) => {
            "the tensor is plainly not independent noise, but its structure is not a few\nsymmetric spikes that stand above the rest.\nIf it sums edges or samples, give those to tpca groups or tpca moments."
        }
        Some(Caveat::MoreLeft) if has_spikes => &format!(
            "what these spikes leave is more than noise, so the intervals are not valid\nunless it is orthogonal to them. {remedy}"
        ),
        Some(Caveat::MoreLeft) => &format!("the tensor holds more than noise. {remedy}"),
        _ if !has_spikes || fit.intervals.valid => return None,
        Some(Caveat::Rounding) => {
            "the noise is no larger than rounding and --tol allow. The intervals bound the\nnumerical error, and are not confidence intervals."
        }
        None => {
            "the paper's intervals are not valid on a symmetric tensor. Leave out --paper and --interval."
        }
    };
    Some(caution.to_owned())
}

/// How a simulation's spikes fared, where there is more to say than the first table does.
fn planted(fit: &FitResult) -> Option<String> {
    let planted = fit.planted.as_ref().filter(|all| all.len() > 1 || fit.components.is_empty())?;
    let weighted = planted.iter().any(|spike| spike.weight.is_some());
    let chance = weighted.then_some("chance from a random start");
    let mut table = Table::new(["planted", "β", "best overlap of a run"].into_iter().chain(chance));
    for (index, spike) in planted.iter().enumerate() {
        let best = fit.runs.iter().map(|run| run.overlaps[index].abs()).fold(0.0, f64::max);
        let cells = [index.to_string(), number(spike.beta, 5), number(best, 4)];
        table.row(cells.into_iter().chain(spike.weight.map(|weight| number(weight, 3))));
    }
    let weights = ", with the paper's mixture weights for strengths far above the threshold";
    Some(format!("Planted{}:\n{table}", if weighted { weights } else { "" }))
}

fn ending(setup: &FitSetup, fit: &FitResult) -> String {
    let floor = format!("|λ| = {}", floor(fit.noise.floor));
    let reason = match fit.stopped {
        Stopped::NoiseFloor if fit.noise.floor.is_infinite() => {
            return "Search: stopped, as the tensor is too small to tell a further spike from noise".to_owned();
        }
        Stopped::NoiseFloor => {
            let aside = if fit.candidates.is_empty() { "" } else { "candidates aside, " };
            let found = format!("{aside}no further limit was found above the noise floor, {floor}");
            return format!("Search: {found}.\n{INDENT}{}", could_miss(fit));
        }
        Stopped::Rank => "stopped at the rank asked for, so there may be more spikes".to_owned(),
        Stopped::Steps => "one round, as --tol 0 asks, so there may be more spikes".to_owned(),
        Stopped::MaxRank => {
            let (flag, most) = match setup.options.rank {
                Some(rank) if rank > setup.options.max_rank => ("--rank", rank),
                _ => ("--max-rank", setup.options.max_rank),
            };
            format!("{flag} {most} left no room for further terms, so there may be more spikes")
        }
        Stopped::Unconverged => {
            let other = if fit.noise.symmetric { "" } else { "--symmetrize, or " };
            format!(
                "a run stood above the noise, but did not converge; try {other}a higher --max-iter"
            )
        }
    };
    format!("Search: {reason}.\n{INDENT}The noise floor of what is left is {floor}")
}

fn could_miss(fit: &FitResult) -> String {
    match fit.could_miss {
        Some(strength) if strength.is_finite() => {
            format!("A spike weaker than about {} could have been missed", number(strength, 2))
        }
        Some(_) => "A spike of any strength could have been missed".to_owned(),
        None => "Other starts may find more".to_owned(),
    }
}
