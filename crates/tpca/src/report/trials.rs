//! What the reports of `study`, `threshold` and `reproduce` share.

use jobs::{
    Command, Engine, Outcome, Spent, TrialOptions,
    studies::{
        Design, Grid, Init,
        paper::{Comparison, Quantity},
        threshold::{Threshold, ThresholdSearch},
    },
};

use super::{tensor::spikes_in_words, text};

/// The lines with which a report begins. `strengths` follows the spikes, as in " with β = 3".
pub(crate) fn heading(
    trial: &TrialOptions,
    design: &Design,
    grid: &Grid,
    strengths: &str,
) -> String {
    let model = spikes_in_words(design.beta.len(), trial.signal.as_ref(), strengths, design.noise);
    let runs = design.runs();
    let starts = match design.init {
        _ if design.overlap_exponent != 0.0 => {
            let exponent = design.overlap_exponent;
            format!("{} with ⟨u₀,v⟩ = overlap × n^{exponent}", text::plural(runs, "start"))
        }
        _ if !grid.overlap.is_empty() => {
            format!("{} of set overlap", text::plural(runs, "start"))
        }
        Init::Random => text::plural(runs, "random start"),
        Init::Warm => text::plural(runs, "warm start"),
        Init::Given(_) => text::plural(runs, "given start"),
        Init::Unfolding if runs == 1 => "an unfolding start".to_owned(),
        Init::Unfolding => {
            format!("an unfolding and {}", text::plural(runs - 1, "random start"))
        }
    };
    let step = if design.shifts() { "shifted" } else { "plain" };
    let tolerance = match design.tol {
        Some(tol) => format!("{tol:e}"),
        None => format!("min(1e-6, 0.01/|β|), at least {:.1e}", design.rounding()),
    };
    let engine = design.engine.name().to_owned()
        + &match (design.engine, design.needs_dense()) {
            (Engine::TensorFree, _) => " (the same law as whole tensors)".to_owned(),
            (Engine::Dense, None) => " (a whole tensor for each trial)".to_owned(),
            (Engine::Dense, Some(cause)) => format!(", as {cause} needs whole tensors"),
        };
    format!(
        "Model:  k = {}, {model}\n\
             Method: {step} power iteration from {starts}, to a tolerance of {tolerance}\n\
             Engine: {engine}\n",
        design.k
    )
}

/// The last line of a report.
pub(crate) fn ending<C: Command>(outcome: &Outcome<C>, spent: Spent) -> String {
    let ranks = match (outcome.resources().ranks, spent.groups) {
        (1, _) => text::plural(outcome.resources().threads, "thread"),
        (ranks, groups) if groups == ranks => text::plural(ranks, "rank"),
        (ranks, groups) => format!("{ranks} ranks in {}", text::plural(groups, "group")),
    };
    let folder = outcome.settings.general().out.as_ref();
    format!(
        "Ran {} in {} on {ranks}.{}\n",
        text::plural(spent.trials_run as usize, "trial"),
        text::seconds(spent.seconds),
        folder.map_or(String::new(), |out| format!(" The results are in {}.", out.display()))
    )
}

/// `n^exponent`, as a person would write it.
pub(crate) fn power_of_n(exponent: f64) -> String {
    match exponent {
        0.5 => "√n".to_owned(),
        1.0 => "n".to_owned(),
        2.0 => "n²".to_owned(),
        _ => format!("n^{exponent}"),
    }
}

pub(crate) fn curve_label(max_iter: usize, overlap: Option<f64>) -> String {
    let overlap = overlap.map_or(String::new(), |overlap| format!("overlap {overlap}, "));
    format!("{overlap}{max_iter} steps")
}

/// The threshold in the units in which theory holds it fixed: a name, and a factor for each row.
pub(crate) fn scaling(search: &ThresholdSearch) -> (String, impl Fn(&Threshold) -> f64) {
    let theory = search.theory();
    let name = match (search.grid.overlap.is_empty(), search.design.k) {
        (true, _) if theory == 0.0 => "β".to_owned(),
        (true, _) => format!("β / {}", power_of_n(theory)),
        (false, 3) => "β ⟨u₀,v⟩".to_owned(),
        (false, k) => format!("β ⟨u₀,v⟩^{}", k - 2),
    };
    (name, move |row: &Threshold| match row.criterion.zip(row.beta_half) {
        Some((criterion, beta)) => criterion / beta,
        None => (row.n as f64).powf(-theory),
    })
}

/// The name of an entry's row in Table 1.
pub(crate) fn row_name(entry: &Comparison) -> String {
    let spike = ["₁", "₂"][entry.spike];
    match entry.quantity {
        Quantity::Weight => format!("weight p{spike}"),
        Quantity::CoverageBeta => format!("coverage of β{spike}"),
        Quantity::CoverageFunctional => format!("coverage of ⟨a,v{spike}⟩"),
    }
}

/// How many entries of Table 1 agree.
pub(crate) fn verdict(entries: &[Comparison]) -> String {
    let count = |agrees| entries.iter().filter(|entry| entry.agrees == Some(agrees)).count();
    let (agreeing, judged) = (count(true), count(true) + count(false));
    format!(
        "{agreeing} of {judged} entries agree within their 95% sampling error; the others are marked *.\n\
         Chance alone would put {:.1} outside.",
        0.05 * judged as f64
    )
}
