//! The report of `fit` and `simulate`, for a person.

use itertools::Itertools;
use jobs::{
    Command, FitResult, FitSetup, IntervalKind, Outcome,
    fit_result::{Component, Estimate},
    inference::{Caveat, Stopped},
    power_iter::Shift,
};

use super::{
    tensor::{resources, runs_in_words, start_in_words, steps},
    text::{Table, number, plural},
};

/// The coordinates shown of each spike; the rest are in `--json` and `--out`.
const LARGEST_SHOWN: usize = 3;

pub(crate) fn report<C: Command<Setup = FitSetup, Output = FitResult>>(
    outcome: &Outcome<C>,
) -> String {
    let (setup, fit) = (&outcome.setup, &outcome.result);
    let mut parts = vec![format!("{}\n{}\n", method(setup, fit), noise(fit))];
    if fit.components.is_empty() {
        parts.push("No spike was found.\n".to_owned());
        if fit.intervals.caveat == Some(Caveat::NotNoise) {
            parts.push("Caution: the tensor is plainly not independent noise, but its structure is not a few\nsymmetric spikes that stand above the rest. If it sums edges or samples, give those to tpca groups\nor tpca moments.\n".to_owned());
        }
    } else {
        parts.push(format!("Found {}:\n{}", plural(fit.components.len(), "spike"), strengths(fit)));
        parts.push(format!("Largest coordinates, and what you asked for:\n{}", estimates(fit)));
        parts.extend(caveat(fit).map(|caveat| format!("Caution: {caveat}\n")));
    }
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
    format!("Noise:  standard deviation {} per entry ({source}){missing}", number(fit.noise.sd, 4))
}

fn strengths(fit: &FitResult) -> Table {
    let level = level(fit);
    let truth: &[_] = if fit.planted.is_some() { &["planted", "its β", "overlap"] } else { &[] };
    let mut table = Table::new(["spike", "β", &level, "eigenvalue", "steps"].iter().chain(truth));
    for (index, found) in fit.components.iter().enumerate() {
        let [beta, interval] = interval(&found.beta);
        let cells = [
            index.to_string(),
            beta,
            interval,
            number(found.eigenvalue, 5),
            found.iterations.to_string(),
        ];
        let truth = found.truth.iter().flat_map(|truth| {
            [truth.spike.to_string(), number(truth.beta, 5), number(truth.overlap, 4)]
        });
        table.row(cells.into_iter().chain(truth));
    }
    table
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
        let largest = (fit.index_base..)
            .zip(coordinates)
            .k_largest_by(LARGEST_SHOWN, |a, b| a.1.value.abs().total_cmp(&b.1.value.abs()));
        largest.for_each(|(i, estimate)| row(format!("v[{i}]"), estimate, None));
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

fn caveat(fit: &FitResult) -> Option<&'static str> {
    Some(match fit.intervals.caveat {
        Some(Caveat::NotNoise) => {
            "what these spikes leave is plainly not independent noise.\nTheir directions describe the tensor, but no interval would be valid, so none is given.\nIf it sums edges or samples, give those to tpca groups or tpca moments."
        }
        Some(Caveat::MoreLeft) => {
            "what these spikes leave is more than noise, so the intervals are not valid\nunless it is orthogonal to them. Let the search go on: see its ending below."
        }
        Some(Caveat::Rounding) => {
            "the noise is no larger than rounding and --tol allow. The intervals bound the\nnumerical error, and are not confidence intervals."
        }
        None if fit.intervals.valid => return None,
        None => {
            "the paper's intervals are not valid on a symmetric tensor. Leave out --paper and --interval."
        }
    })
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
    let floor = number(fit.noise.floor, 3);
    let reason = match fit.stopped {
        Stopped::Rank => return "Search: stopped at the rank asked for".to_owned(),
        Stopped::Steps => return "Search: one round, as --tol 0 asks".to_owned(),
        Stopped::MaxRank => {
            let (flag, most) = match setup.options.rank {
                Some(rank) if rank > setup.options.max_rank => ("--rank", rank),
                _ => ("--max-rank", setup.options.max_rank),
            };
            return format!("Search: stopped at {flag} {most}; there may be more spikes");
        }
        Stopped::NoiseFloor if fit.noise.floor.is_infinite() => {
            return "Search: stopped, as the tensor is too small to tell a further spike from noise".to_owned();
        }
        Stopped::NoiseFloor => {
            format!("no further run converged above the noise floor, |λ| = {floor}")
        }
        Stopped::Unconverged => {
            let remedy = if fit.noise.symmetric {
                "a higher --max-iter"
            } else {
                "--symmetrize, or a higher --max-iter"
            };
            return format!(
                "Search: a run stood above the noise floor, |λ| = {floor}, but did not converge; try {remedy}"
            );
        }
    };
    let missed = match fit.could_miss {
        Some(strength) => {
            format!("A spike weaker than about {} could have been missed", number(strength, 2))
        }
        None => "Other starts may find more".to_owned(),
    };
    format!("Search: {reason}.\n        {missed}")
}
