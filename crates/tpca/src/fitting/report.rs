//! The report of `fit` and `simulate`, for a person.

use inference::{Caveat, Interval, IntervalKind, Model, Stopped};
use itertools::Itertools;
use power_iter::{Shift, Stop};
use tensor_core::Tensor;

use super::{
    Request, Subject,
    result::{Component, Outcome},
};
use crate::{
    context::Context,
    text::{Table, bytes, number, plural, seconds},
};

/// The coordinates shown of each spike; the rest are in `--json` and `--out`.
const LARGEST_SHOWN: usize = 3;

pub(super) fn report(
    subject: &Subject,
    request: &Request,
    outcome: &Outcome,
    model: &Model,
) -> String {
    let mut parts =
        vec![format!("{}\n{}\n{}\n", subject.description, method(request, model), noise(outcome))];
    if outcome.components.is_empty() {
        parts.push("No spike was found.\n".to_owned());
        if outcome.intervals.caveat == Some(Caveat::NotNoise) {
            parts.push("Caution: the tensor is plainly not independent noise, but its structure is not a few\nsymmetric spikes that stand above the rest.\n".to_owned());
        }
    } else {
        parts.push(format!(
            "Found {}:\n{}",
            plural(outcome.components.len(), "spike"),
            strengths(outcome)
        ));
        parts.push(format!("Largest coordinates, and what you asked for:\n{}", estimates(outcome)));
        parts.extend(caveat(outcome).map(|caveat| format!("Caution: {caveat}\n")));
    }
    parts.extend(planted(outcome));
    let stops = outcome.runs.iter().filter_map(|run| run.stop);
    parts.push(format!("{}\n{}\n", runs_in_words(stops), ending(request, outcome)));
    parts.join("\n")
}

fn method(request: &Request, model: &Model) -> String {
    let options = &request.options;
    let shifted = model.shift != Shift::None;
    let iteration = if shifted { "shifted power iteration" } else { "the paper's power iteration" };
    let deflation = if options.rank == Some(1) { "" } else { ", with deflation" };
    let kind = if options.intervals == IntervalKind::Paper { "the paper's" } else { "calibrated" };
    format!("Method: {iteration} from {}{deflation}; {kind} intervals", request.start)
}

fn noise(outcome: &Outcome) -> String {
    let source = if outcome.noise.estimated { "estimated" } else { "assumed" };
    let missing = if outcome.noise.hypergraph {
        "; cells with a repeated index count as missing"
    } else {
        ""
    };
    format!(
        "Noise:  standard deviation {} per entry ({source}){missing}",
        number(outcome.noise.sd, 4)
    )
}

fn strengths(outcome: &Outcome) -> Table {
    let level = level(outcome);
    let truth: &[_] =
        if outcome.planted.is_some() { &["planted", "its β", "overlap"] } else { &[] };
    let mut table = Table::new(["spike", "β", &level, "eigenvalue", "steps"].iter().chain(truth));
    for (index, found) in outcome.components.iter().enumerate() {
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

fn estimates(outcome: &Outcome) -> Table {
    let tests = outcome.components.iter().any(|found| !found.contrasts.is_empty());
    let level = level(outcome);
    let mut table = Table::new(
        ["spike", "of", "estimate", &level].into_iter().chain(tests.then_some("p-value")),
    );
    for (index, found) in outcome.components.iter().enumerate() {
        let mut row = |name: String, estimate: &Interval, p_value: Option<f64>| {
            let p_value = p_value.map(|p| if p.is_nan() { "-".to_owned() } else { number(p, 2) });
            table.row(
                [index.to_string(), name].into_iter().chain(interval(estimate)).chain(p_value),
            );
        };
        let Component { coordinates, functionals, contrasts, .. } = found;
        let largest = (outcome.index_base..)
            .zip(coordinates)
            .k_largest_by(LARGEST_SHOWN, |a, b| a.1.estimate.abs().total_cmp(&b.1.estimate.abs()));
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

pub(super) fn level(outcome: &Outcome) -> String {
    format!("{} interval", outcome.intervals.level)
}

/// An estimate and its interval, to the second digit of the standard error.
fn interval(x: &Interval) -> [String; 2] {
    if x.se.is_nan() {
        return [number(x.estimate, 4), "-".to_owned()];
    }
    let precise = |value: f64| {
        let digits = value.abs().log10().floor() - x.se.log10().floor() + 2.0;
        number(value, (digits as usize).clamp(1, 10))
    };
    [precise(x.estimate), format!("{} to {}", precise(x.low), precise(x.high))]
}

fn caveat(outcome: &Outcome) -> Option<&'static str> {
    Some(match outcome.intervals.caveat {
        Some(Caveat::NotNoise) => {
            "what these spikes leave is plainly not independent noise.\nTheir directions describe the tensor, but no interval would be valid, so none is given."
        }
        Some(Caveat::MoreLeft) => {
            "what these spikes leave is more than noise, so the intervals are not valid\nunless it is orthogonal to them. Let the search go on: see its ending below."
        }
        Some(Caveat::Rounding) => {
            "the noise is no larger than rounding and --tol allow. The intervals bound the\nnumerical error, and are not confidence intervals."
        }
        None if outcome.intervals.valid => return None,
        None => {
            "the paper's intervals are not valid on a symmetric tensor. Leave out --paper and --interval."
        }
    })
}

/// How a simulation's spikes fared, where there is more to say than the first table does.
fn planted(outcome: &Outcome) -> Option<String> {
    let planted =
        outcome.planted.as_ref().filter(|all| all.len() > 1 || outcome.components.is_empty())?;
    let weighted = planted.iter().any(|spike| spike.weight.is_some());
    let chance = weighted.then_some("chance from a random start");
    let mut table = Table::new(["planted", "β", "best overlap of a run"].into_iter().chain(chance));
    for (index, spike) in planted.iter().enumerate() {
        let best = outcome.runs.iter().map(|run| run.overlaps[index].abs()).fold(0.0, f64::max);
        let cells = [index.to_string(), number(spike.beta, 5), number(best, 4)];
        table.row(cells.into_iter().chain(spike.weight.map(|weight| number(weight, 3))));
    }
    let weights = ", with the paper's mixture weights for strengths far above the threshold";
    Some(format!("Planted{}:\n{table}", if weighted { weights } else { "" }))
}

pub(crate) fn runs_in_words(stops: impl Iterator<Item = Stop>) -> String {
    let counts = stops.sorted_by_key(|stop| *stop as usize).dedup_with_count();
    let mut counts = counts.map(|(count, stop)| {
        let words = match stop {
            Stop::Converged => "converged",
            Stop::MaxIter => "ran out of steps",
            Stop::Breakdown => "met a vector that the tensor maps to zero",
            Stop::Abandoned => "given up as weak or as repeats",
        };
        format!("{count} {words}")
    });
    format!("Runs:   {}", counts.join(", "))
}

fn ending(request: &Request, outcome: &Outcome) -> String {
    let floor = number(outcome.noise.floor, 3);
    let reason = match outcome.stopped {
        Stopped::Rank => return "Search: stopped at the rank asked for".to_owned(),
        Stopped::Steps => return "Search: one round, as --tol 0 asks".to_owned(),
        Stopped::MaxRank => {
            let (flag, most) = match request.options.rank {
                Some(rank) if rank > request.options.max_rank => ("--rank", rank),
                _ => ("--max-rank", request.options.max_rank),
            };
            return format!("Search: stopped at {flag} {most}; there may be more spikes");
        }
        Stopped::NoiseFloor if outcome.noise.floor.is_infinite() => {
            return "Search: stopped, as the tensor is too small to tell a further spike from noise".to_owned();
        }
        Stopped::NoiseFloor => {
            format!("no further run converged above the noise floor, |λ| = {floor}")
        }
        Stopped::Unconverged => {
            let remedy = if outcome.noise.symmetric {
                "a higher --max-iter"
            } else {
                "--symmetrize, or a higher --max-iter"
            };
            return format!(
                "Search: a run stood above the noise floor, |λ| = {floor}, but did not converge; try {remedy}"
            );
        }
    };
    let missed = match outcome.could_miss {
        Some(strength) => {
            format!("A spike weaker than about {} could have been missed", number(strength, 2))
        }
        None => "Other starts may find more".to_owned(),
    };
    format!("Search: {reason}.\n        {missed}")
}

/// What the run took, and what was streamed.
pub(crate) fn resources(context: &Context, tensor: &Tensor) -> String {
    let (time, layout, ranks) = (tensor.timings(), tensor.layout(), context.ranks.size());
    let mut report = format!(
        "Time:   {} loading, {} in {}",
        seconds(time.loading),
        seconds(time.contraction),
        plural(time.passes as usize, "contraction")
    );
    if time.analysis_passes > 0 {
        report += &format!(", {} unfolding and measuring noise", seconds(time.analysis));
    }
    if ranks > 1 {
        report += &format!(", {} communicating on {ranks} ranks", seconds(time.communication));
    }
    if layout.streamed_rows > 0 {
        let size = |rows: usize| bytes(rows as u64 * layout.row_bytes);
        report += &format!(
            "\nMemory: each rank held {} and streamed {} on every pass; {} with this memory would hold it all",
            size(layout.resident_rows),
            size(layout.streamed_rows),
            plural(layout.ranks_to_hold_all, "rank")
        );
    }
    report + "\n"
}
