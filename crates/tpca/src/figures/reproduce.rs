//! The figures of `reproduce`, each with a caption that gives our numbers.

use std::f64::consts::TAU;

use jobs::{
    Level, Method, Noise, ReproduceResult,
    studies::{
        Init, Summary, Trial, Variant,
        paper::{Experiments, MIXTURE_FUNCTIONALS, MIXTURE_STRENGTHS, N, Reproduction},
        threshold::{ThresholdSearch, Thresholds},
    },
};

use super::{
    plot::{Axis, Figure, Legend, Panel, Point, Series, Style},
    rates::{Covered, overlap_point, rate_point, recovery_point},
    threshold::{growth, prefactors},
};
use crate::report::{axes::side_label, text};

/// Normalised estimates are shown this many standard deviations to each side.
const REACH: f64 = 4.0;
/// The width of a histogram's bins, in standard deviations.
const BIN: f64 = 0.25;
/// The points of a smooth curve.
const SMOOTH: u32 = 160;

/// A figure of the page. Its files are named after it.
pub(crate) struct Exhibit {
    pub name: String,
    pub title: &'static str,
    pub caption: String,
    pub figure: Figure,
}

/// The trials that recovered `spike` and converged. Only such trials are drawn.
fn shown(trials: &[Trial], spike: usize) -> impl Iterator<Item = &Trial> {
    trials.iter().filter(move |trial| trial.is_judged() && trial.spike == spike)
}

/// The normalised estimates of β and of <a,v> from the trials that are shown for `spike`.
fn scores(trials: &[Trial], spike: usize) -> [Vec<f64>; 2] {
    let pairs =
        shown(trials, spike).filter_map(|trial| trial.paper.beta.zip(trial.paper.functional));
    let finite = pairs.filter(|(beta, functional)| beta.is_finite() && functional.is_finite());
    <(Vec<_>, Vec<_>)>::from_iter(finite).into()
}

/// The names of the exhibits.
pub(crate) fn names() -> Vec<String> {
    (1..=9).map(|number| format!("figure{number}")).collect()
}

pub(crate) fn exhibits(experiments: &Experiments, result: &ReproduceResult) -> Vec<Exhibit> {
    let ReproduceResult { found: results, kept: [random, weak, strong, two_spikes], .. } = result;
    let [search, starts, methods] = experiments.searches();
    let exhibits = [
        ("a random start at β = √n", single_spike(random, "Random start", "√n")),
        ("a warm start at β = 5", single_spike(weak, "Warm start", "5")),
        ("a warm start at β = 10", single_spike(strong, "Warm start", "10")),
        ("the threshold", threshold(results)),
        ("two spikes, two clusters", clusters(two_spikes)),
        ("two spikes, four densities", mixture(two_spikes)),
        ("the threshold out to n = 10⁹ (not in the paper)", far_threshold(search, results)),
        ("coverage out to n = 10⁹ (not in the paper)", coverage(&results.coverage)),
        (
            "starts and methods out to n = 10¹² (not in the paper)",
            comparisons([starts, methods], &results.comparisons),
        ),
    ];
    let exhibit = |((title, (figure, caption)), name)| Exhibit { name, title, caption, figure };
    exhibits.into_iter().zip(names()).map(exhibit).collect()
}

fn smooth(point: impl Fn(f64) -> (f64, f64)) -> impl Iterator<Item = (f64, f64)> {
    (0..=SMOOTH).map(move |step| point(f64::from(step) / f64::from(SMOOTH)))
}

fn moments(values: &[f64]) -> (f64, f64) {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    (mean, (values.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / (count - 1.0)).sqrt())
}

/// A histogram with its normal fit, against N(0, 1).
fn density(label: String, scores: &[f64], color: usize) -> Panel {
    let normal = |(mean, sd): (f64, f64)| {
        smooth(move |t| {
            let x = REACH * (2.0 * t - 1.0);
            (x, (-0.5 * ((x - mean) / sd).powi(2)).exp() / (sd * TAU.sqrt()))
        })
    };
    let outline = (0..(2.0 * REACH / BIN) as u32).flat_map(|bin| {
        let left = f64::from(bin) * BIN - REACH;
        let count = scores.iter().filter(|&z| (left..left + BIN).contains(z)).count();
        [left, left + BIN].map(|x| (x, count as f64 / (BIN * scores.len() as f64)))
    });
    Panel::new(Axis::linear(label), Axis::linear("density").range(0.0, 0.55))
        .with([
            Series::new(Style::Area, outline)
                .color(color)
                .label(text::plural(scores.len(), "trial")),
            Series::new(Style::Line, normal(moments(scores))).color(color).label("normal fit"),
            Series::new(Style::Guide, normal((0.0, 1.0))).label("N(0, 1)"),
        ])
        .legend(Legend::TopLeft)
}

/// The densities for `spike`, written with its `index`, and their moments in words.
fn densities(trials: &[Trial], spike: usize, index: &str) -> ([Panel; 2], String) {
    let [beta, functional] = scores(trials, spike);
    let (first, second) = (moments(&beta), moments(&functional));
    let words = format!(
        "Over the {} of {} trials that converged to v{index}, the normalised estimate of β{index} has \
         mean {:.3} and standard deviation {:.3}, and that of ⟨a,v{index}⟩ has {:.3} and {:.3}.",
        beta.len(),
        trials.len(),
        first.0,
        first.1,
        second.0,
        second.1
    );
    let panels = [
        density(format!("normalised estimate of β{index}"), &beta, spike),
        density(format!("normalised estimate of ⟨a,v{index}⟩"), &functional, spike),
    ];
    (panels, if beta.len() > 1 { words } else { format!("Too few trials converged to v{index}.") })
}

fn single_spike(trials: &[Trial], start: &str, beta: &str) -> (Figure, String) {
    let (panels, words) = densities(trials, 0, "");
    let panels = panels.map(|panel| panel.title(format!("{start}, n = {N}, β = {beta}")));
    let caption = format!(
        "The paper's (32), times √n, and (33), at n = {N} and β = {beta}. It finds both near N(0, 1), with an error \
         that shrinks as β grows. {words}"
    );
    (Figure::new(2, panels), caption)
}

fn mixture_title() -> String {
    let [first, second] = MIXTURE_STRENGTHS;
    format!("n = {N}, β₁ = {first:?} √n, β₂ = {second:?} √n")
}

fn mixture(trials: &[Trial]) -> (Figure, String) {
    let [(first, one), (second, two)] =
        [(0, "₁"), (1, "₂")].map(|(j, at)| densities(trials, j, at));
    let caption = format!("The paper's (35) and (36), which it finds near N(0, 1). {one} {two}");
    let panels = first.into_iter().chain(second).map(|panel| panel.title(mixture_title()));
    (Figure::new(2, panels), caption)
}

fn clusters(trials: &[Trial]) -> (Figure, String) {
    let mut whole = Panel::new(Axis::linear("eigenvalue X[u,u,u]"), Axis::linear("⟨a,u⟩"));
    let (mut zooms, mut caption) =
        (Vec::new(), String::from("The signals are fixed over the trials."));
    for (spike, index) in ["₁", "₂"].into_iter().enumerate() {
        let points: Vec<_> =
            shown(trials, spike).map(|trial| (trial.eigenvalue, trial.functional)).collect();
        let (x, y): (Vec<_>, Vec<_>) = points.iter().copied().unzip();
        let truth = (MIXTURE_STRENGTHS[spike] * (N as f64).sqrt(), MIXTURE_FUNCTIONALS[spike]);
        let centre = format!(
            " The paper centres the cluster of v{index} at ({:.3}, {:.3}); ours has its mean at ({:.3}, {:.4}).",
            truth.0,
            truth.1,
            moments(&x).0,
            moments(&y).0
        );
        caption.extend((!points.is_empty()).then_some(centre));
        let cloud = Series::new(Style::Cloud, points).color(spike).label(format!("spike v{index}"));
        whole = whole.with([cloud]).legend(Legend::TopRight);

        let [beta, functional] = scores(trials, spike);
        let axis =
            |name| Axis::linear(format!("normalised estimate of {name}")).range(-REACH, REACH);
        let circle = |radius: f64| {
            Series::new(
                Style::Guide,
                smooth(|t| (radius * (TAU * t).cos(), radius * (TAU * t).sin())),
            )
        };
        let panel = Panel::new(axis(format!("β{index}")), axis(format!("⟨a,v{index}⟩")))
            .with([Series::new(Style::Cloud, beta.into_iter().zip(functional)).color(spike)])
            .with([circle(1.0), circle(2.0), circle(3.0).label("1, 2, 3 σ")]);
        zooms.push(panel.legend(Legend::TopRight));
    }
    (Figure::new(3, [whole.title(mixture_title())].into_iter().chain(zooms)), caption)
}

/// A curve for each n.
fn by_side(rows: &[Summary], point: impl Fn(&Summary) -> Point) -> Vec<Series> {
    let curve = |(index, rows): (usize, &[Summary])| {
        Series::new(Style::Curve, rows.iter().map(&point)).color(index).label(side_label(rows[0].n))
    };
    rows.chunk_by(|a, b| a.n == b.n).enumerate().map(curve).collect()
}

fn threshold(results: &Reproduction) -> (Figure, String) {
    let panel = |title, label, rows, x: fn(&Summary) -> f64| {
        Panel::new(Axis::linear(label), Axis::linear("mean overlap |⟨u,v⟩|").range(0.0, 1.0))
            .with(by_side(rows, |row| overlap_point(x(row), row, Level::default())))
            .title(title)
    };
    let random = panel("Random start", "β / √n", &results.random_starts, |row| row.sweep);
    let criterion = |row: &Summary| row.criterion.unwrap_or(f64::NAN);
    let informed = panel("Set overlap, β = 3", "β ⟨u₀,v⟩", &results.informed_starts, criterion);
    let caption = format!(
        "The mean of {} trials of at most 100 steps, with 95% bands. The paper's Theorems 2.1 and 2.2 \
         put the change where β ⟨u₀,v⟩ is of order 1; it does not give its budget of steps, on which \
         the left curves depend.",
        results.random_starts[0].trials
    );
    let panels = [random.legend(Legend::BottomRight), informed.legend(Legend::TopLeft)];
    (Figure::new(2, panels), caption)
}

fn far_threshold(search: &ThresholdSearch, results: &Reproduction) -> (Figure, String) {
    let share = Axis::linear("share of trials that recover").range(0.0, 1.0);
    let recovery = Panel::new(Axis::linear("β / √n"), share)
        .with(by_side(&results.recovery, |row| recovery_point(row.sweep, row)))
        .level(0.5, "")
        .title("Recovery within 100 steps")
        .legend(Legend::BottomRight);
    let mut caption =
        "From a random start, with k = 3. Theory has the threshold grow as n^0.5 for large n."
            .to_owned();
    for fit in &results.thresholds.exponents {
        let power = fit.exponent;
        caption += &format!(
            " Within {} steps, we find the power {:.4} [{:.4}, {:.4}].",
            fit.max_iter, power.estimate, power.low, power.high
        );
    }
    let growth = growth(search, &results.thresholds)
        .title("The strength at which half recover")
        .legend(Legend::TopLeft);
    (Figure::new(2, [recovery, growth]), caption)
}

fn comparisons(searches: [&ThresholdSearch; 2], found: &[Thresholds; 2]) -> (Figure, String) {
    let steps = found[0].thresholds[0].max_iter;
    let title = |noise| format!("{noise} noise, within {steps} steps");
    let starts = growth(searches[0], &found[0]).title(title("Independent"));
    let methods = prefactors(searches[1], &found[1]).title(title("Symmetric"));
    let mut caption = format!(
        "The strength at which half the trials recover the spike within {steps} steps, with k = 3 and 95% \
         intervals. Theory has it grow as √n from a random start, and as n^0.25 from the trace. \
         AMP and the power step have the same draws, and meet as n grows: from a random start, AMP's \
         correction is of order 1/√n until the spike has been found."
    );
    for fit in found.iter().flat_map(|part| &part.exponents) {
        let name = match fit.variant {
            Variant { method: Method::Amp, .. } => "AMP under symmetric noise",
            Variant { noise: Noise::Symmetric, .. } => "the power step under symmetric noise",
            Variant { init: Init::Trace, .. } => "the trace start",
            _ => "a random start",
        };
        let power = fit.exponent;
        caption += &format!(
            " For {name}, we find the power {:.3} [{:.3}, {:.3}].",
            power.estimate, power.low, power.high
        );
    }
    (Figure::new(2, [starts.legend(Legend::TopLeft), methods.legend(Legend::BottomRight)]), caption)
}

fn coverage(rows: &[Summary]) -> (Figure, String) {
    let strengths = || rows.iter().take_while(|row| row.n == rows[0].n).map(|row| row.beta);
    let targets: [(_, Covered, Covered); 2] = [
        ("β", |coverage| coverage.beta, |coverage| coverage.beta_paper),
        ("⟨a,v⟩", |coverage| coverage.functional, |coverage| coverage.functional_paper),
    ];
    let panels = targets.map(|(name, calibrated, paper)| {
        let kinds = [("calibrated", calibrated), ("paper", paper)];
        let curves = kinds.into_iter().flat_map(|kind| strengths().map(move |beta| (kind, beta)));
        let series = curves.zip([0, 5, 1, 4]).map(|(((kind, covered), beta), color)| {
            let point =
                |row: &Summary| rate_point(row.n as f64, covered(row.coverage), Level::default());
            Series::new(Style::Curve, rows.iter().filter(|row| row.beta == beta).map(point))
                .color(color)
                .label(format!("{kind}, β = {beta}"))
        });
        let coverage = Axis::linear(format!("coverage of {name}")).range(0.0, 1.0);
        Panel::new(Axis::log("dimension n"), coverage)
            .with(series)
            .level(0.95, "")
            .title("A fixed β: outside the paper's hypotheses")
    });
    let caption = "95% intervals after a warm start, with ⟨a,v⟩ = 0.5. The paper's theorems ask \
                   that β grow as a power of n, so a fixed β lies outside their hypotheses, and nothing here \
                   contradicts them. The paper corrects the bias to first order in 1/β. What remains \
                   does not shrink with n while the interval does, so its coverage falls. The calibrated intervals solve for the bias in full.";
    (Figure::new(2, panels), caption.to_owned())
}
