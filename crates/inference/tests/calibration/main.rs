//! Default fits of tensors whose factors are crossed at random: order, size, symmetry, the profile and
//! law of the noise, dependence, wild cells, and the number, signs, overlap and spread of the spikes.

mod factors;
mod score;
mod tensor;

use statrs::distribution::{Binomial, DiscreteCDF};

/// Each family fails a right program with at most this chance, for fresh seeds.
const FALSE_ALARM: f64 = 1e-5;

#[test]
fn claims_are_rarely_false_and_intervals_cover() {
    let scores = score::score(0..2500);
    let law = |chance, rate: score::Rate| Binomial::new(chance, rate.tries).unwrap();
    for (family, score) in &scores {
        let most = law(0.01, score.false_claims).inverse_cdf(1.0 - FALSE_ALARM);
        assert!(score.false_claims.hits <= most, "{family}: {score:?}");
        for rate in [score.strengths, score.coordinates] {
            assert!(law(0.92, rate).cdf(rate.hits) > FALSE_ALARM, "{family}: {score:?}");
        }
    }
    // Some 3,000 intervals give a coverage to 0.004, so intervals that cover at 0.95 would leave these
    // bounds for 2% of fresh seeds. Wider bounds could not tell intervals that are a tenth too short. The
    // coordinates of rows with few events are covered more often on purpose.
    let (all, normal, bounds) = (scores["all"], scores["law Normal"], 0.942..0.966);
    for (rate, shortened) in
        [(all.strengths, all.shortened[0]), (normal.coordinates, normal.shortened[1])]
    {
        assert!(bounds.contains(&rate.share()), "{all:?}, {normal:?}");
        assert!(!bounds.contains(&shortened.share()), "too blunt: {all:?}, {normal:?}");
    }
    assert!((0.93..0.97).contains(&all.coordinates.share()), "{all:?}");
    assert!(all.false_claims.share() <= 0.01, "{all:?}");
    // Nor is that won by refusing.
    assert!(all.found.share() > 0.75 && all.shown.share() > 0.9, "{all:?}");
}

/// Prints the scores of the seeds from `TPCA_FIRST_SEED` on, for `tools/bench`.
#[test]
#[ignore = "takes minutes"]
fn table() {
    let number = |name| std::env::var(name).map(|text| text.parse::<u64>().unwrap());
    let (first, count) =
        (number("TPCA_FIRST_SEED").unwrap_or(0), number("TPCA_SCENARIOS").unwrap_or(10_000));
    for (family, score) in score::score(first..first + count) {
        println!("score\t{family}\t{score}");
    }
}
