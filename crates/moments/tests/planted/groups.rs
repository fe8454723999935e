use std::ops::RangeInclusive;

use moments::{
    Error, Run, Settings, Stage,
    groups::{Groups, Hypergraph, Verdict, fit},
};
use rand::RngExt;

use crate::{settings, share, stream};

/// Node i has the main group i mod `groups`. An edge picks one, and draws each member from its own
/// nodes or, with the chance `stray`, from all.
fn draw(
    seed: u64,
    [nodes, edges, groups]: [u32; 3],
    sizes: RangeInclusive<usize>,
    stray: f64,
) -> Vec<Vec<u32>> {
    let mut random = stream(seed);
    let edge = |_| {
        let (group, size) = (random.random_range(0..groups), random.random_range(sizes.clone()));
        let member = |_| match random.random_bool(stray) {
            true => random.random_range(0..nodes),
            false => groups * random.random_range(0..nodes / groups) + group,
        };
        (0..size).map(member).collect()
    };
    (0..edges).map(edge).collect()
}

fn watched(edges: &[Vec<u32>], settings: Settings, run: &mut Run) -> Result<Groups, Error> {
    let members = edges.concat();
    let ends: Vec<usize> = (edges.iter())
        .scan(0, |end, edge| {
            *end += edge.len();
            Some(*end)
        })
        .collect();
    let nodes = members.iter().max().map_or(0, |&last| last as usize + 1);
    fit(&Hypergraph { nodes, members: &members, ends: &ends, weights: None }, &settings, run)
}

fn find(edges: &[Vec<u32>], settings: Settings) -> Groups {
    watched(edges, settings, &mut Run::alone(&mut |_| Ok(()))).unwrap()
}

/// 7,200 intervals a case, so a coverage of 0.95 is measured to about 0.004: the bounds are four
/// times that away.
#[test]
fn planted_groups_are_counted_and_their_memberships_covered() {
    for (stray, sizes) in [(0.4, 2..=5), (0.15, 3..=3), (0.5, 10..=30)] {
        let mut hits = Vec::new();
        for seed in 0..10 {
            let found = find(&draw(seed, [240, 4000, 3], sizes.clone(), stray), settings(seed, 40));
            assert_eq!(found.count(), 3, "{stray}, seed {seed}");
            let average = |group: usize, c: usize| {
                (c..240).step_by(3).map(|i| found.memberships.estimates[i][group]).sum::<f64>()
            };
            for group in 0..3 {
                let main = (0..3)
                    .max_by(|&a, &b| average(group, a).total_cmp(&average(group, b)))
                    .unwrap();
                let truth = |node| stray / 3.0 + (1.0 - stray) * f64::from(node % 3 == main);
                hits.extend(
                    (0..240)
                        .map(|node| found.memberships.interval(node, group).covers(truth(node))),
                );
            }
        }
        assert!((0.93..0.985).contains(&share(&hits)), "{stray}: {}", share(&hits));
    }
}

/// At a rate of 0.5%, more than 4 of 160 have a chance of 0.1%.
#[test]
fn noise_has_no_groups_even_if_it_is_sparse_or_listed_twice() {
    let mut false_finds = 0;
    for seed in 0..40 {
        let (sparse, dense) =
            (draw(seed, [400, 400, 1], 2..=4, 0.0), draw(seed, [60, 2000, 1], 2..=4, 0.0));
        let (documents, twice) =
            (draw(seed, [300, 100, 1], 20..=80, 0.0), [&sparse[..], &sparse].concat());
        for edges in [sparse, dense, documents, twice] {
            false_finds += usize::from(find(&edges, settings(seed, 0)).count() > 1);
        }
    }
    assert!(false_finds <= 4, "{false_finds}");
}

/// Logs each edge as often as `times` says.
fn in_bursts(edges: &[Vec<u32>], mut times: impl FnMut() -> usize) -> Vec<Vec<u32>> {
    edges.iter().flat_map(|edge| vec![edge.clone(); times()]).collect()
}

/// At a rate of 0.5%, more than 3 of 100 have a chance of 0.2%.
#[test]
fn bursts_are_no_groups_whether_they_repeat_an_edge_or_parts_of_it() {
    let mut false_finds = 0;
    for seed in 0..20 {
        let mut random = stream(seed + 100);
        let [sparse, full] =
            [[400, 500, 1], [20, 1500, 1]].map(|shape| draw(seed, shape, 2..=4, 0.0));
        let mut parts = in_bursts(&draw(seed, [400, 800, 1], 3..=5, 0.0), || 4);
        parts.iter_mut().for_each(|edge| _ = edge.swap_remove(random.random_range(0..edge.len())));
        let cases = [
            in_bursts(&sparse, || random.random_range(1..=6)),
            in_bursts(&sparse, || if random.random_bool(0.01) { 60 } else { 1 }),
            in_bursts(&sparse, || random.random_range(0.001..1f64).powf(-0.7) as usize),
            in_bursts(&full, || 10),
            parts,
        ];
        false_finds += cases.iter().filter(|e| find(e, settings(seed, 0)).count() > 1).count();
    }
    assert!(false_finds <= 3, "{false_finds}");
}

/// Nine copies of each edge say no more than one, but nine times the draws give a third of the error,
/// even among so few nodes that most draws are repeats. 200 replicates measure an error to 5%.
#[test]
fn only_the_repeats_that_chance_explains_narrow_the_intervals() {
    let error = |edges: &[Vec<u32>]| find(edges, settings(0, 200)).shares[0].se;
    let binomial = |edges: f64| 0.5 / edges.sqrt();
    let copied = error(&in_bursts(&draw(1, [200, 2000, 2], 2..=4, 0.1), || 9));
    assert!((0.8..1.3).contains(&(copied / binomial(2000.0))), "{copied}");
    let drawn = error(&draw(1, [20, 18_000, 2], 2..=4, 0.1));
    assert!((0.8..1.3).contains(&(drawn / binomial(18_000.0))), "{drawn}");
}

#[test]
fn identical_cliques_are_told_apart_by_pairs_alone_and_by_triples() {
    for size in [2, 3] {
        let clique = draw(1, [12, 600, 1], size..=size, 0.0);
        let copies = (0..20)
            .flat_map(|copy| clique.iter().map(move |e| e.iter().map(|i| i + 12 * copy).collect()));
        let found = find(&copies.collect::<Vec<_>>(), settings(0, 10));
        assert_eq!((found.count(), found.overlap_identified), (20, size == 3));
        assert!(found.shares.iter().all(|share| (share.estimate - 0.05).abs() < 1e-3));
        assert_eq!(found.memberships.pair(12, 23).verdict, Verdict::Same);
        assert_eq!(found.memberships.pair(11, 12).verdict, Verdict::Different);
    }
}

#[test]
fn nodes_that_the_groups_do_not_reach_stay_unassigned() {
    let mut edges = draw(2, [100, 3000, 2], 2..=4, 0.1);
    edges.extend([vec![100], vec![101, 102], vec![0, 103], (200..3200).collect()]);
    let found = find(&edges, settings(0, 20));
    assert_eq!(found.count(), 2);
    assert!((0..100).all(|node| found.memberships.main_group(node).is_some()));
    assert!((100..3200).all(|node| found.memberships.main_group(node).is_none()));
    let unknown = found.memberships.interval(100, 0);
    assert_eq!((unknown.low, unknown.high, found.degrees[100]), (0.0, 1.0, 1.0));
    assert_eq!(found.memberships.pair(0, 103).verdict, Verdict::Undecided);
}

/// A hub often stands twice in an edge by chance alone, and that is no reason to raise the floor.
#[test]
fn a_hub_hides_no_groups() {
    let mut edges = draw(7, [300, 6000, 3], 2..=4, 0.0);
    let floor = find(&edges, settings(0, 0)).spectrum.floor;
    let mut random = stream(8);
    edges.iter_mut().flatten().filter(|_| random.random_bool(0.22)).for_each(|node| *node = 300);
    let found = find(&edges, settings(0, 0));
    assert_eq!(found.count(), 3);
    assert!(found.spectrum.floor < 1.2 * floor, "{} {floor}", found.spectrum.floor);
}

/// Three broad groups among 3,000 nodes, and after them knots of nodes that occur only with each
/// other. Each knot has so many nodes, and so many edges of these `sizes`.
fn with_knots(seed: u64, knots: &[[u32; 2]], sizes: RangeInclusive<usize>) -> Vec<Vec<u32>> {
    let (mut edges, mut first) = (draw(seed, [3000, 7000, 3], 2..=5, 0.2), 3000);
    for &[nodes, count] in knots {
        let knot = draw(first.into(), [nodes, count, 1], sizes.clone(), 0.0);
        edges.extend(knot.iter().map(|edge| edge.iter().map(|node| first + node).collect()));
        first += nodes;
    }
    edges
}

#[test]
fn groups_of_pairs_stand_beside_groups_of_triples_and_one_repeated_edge_is_no_group() {
    let mut edges = with_knots(5, &[[20, 300], [20, 200]], 2..=2);
    edges.extend(vec![vec![3040, 3041]; 300]);
    let found = find(&edges, settings(0, 20));
    assert!(found.converged && !found.overlap_identified);
    assert_eq!(found.count(), 5);
    for (node, count) in [(3000, 300.0), (3020, 200.0)] {
        let share = found.shares[found.memberships.main_group(node).unwrap()];
        assert!(share.covers(count / edges.len() as f64) && share.high < 2.0 * share.estimate);
        assert_eq!(found.memberships.pair(node, node + 1).verdict, Verdict::Same);
    }
    assert_eq!(found.memberships.pair(3000, 3020).verdict, Verdict::Different);
    assert_eq!(found.memberships.main_group(3040), None);
    assert!(found.shares[..3].iter().all(|share| share.covers(7000.0 / 3.0 / edges.len() as f64)));
}

#[test]
fn many_small_knots_hide_no_broad_groups() {
    let floor = find(&with_knots(9, &[], 2..=3), settings(0, 0)).spectrum.floor;
    let knots: Vec<_> = (0..120).map(|knot| [2 + knot % 4, 2 + knot % 23]).collect();
    let edges = with_knots(9, &knots, 2..=3);
    let found = find(&edges, settings(0, 20));
    assert_eq!(found.count(), 3);
    assert!(found.spectrum.floor < 1.2 * floor, "{} {floor}", found.spectrum.floor);
    assert!(found.shares.iter().all(|share| share.covers(7000.0 / 3.0 / edges.len() as f64)));
}

#[test]
fn a_knot_above_the_floor_is_left_out_if_it_rests_on_few_edges() {
    let found = find(&with_knots(3, &[[6, 20]; 4], 3..=4), settings(0, 0));
    assert!(found.count() == 3 && found.spectrum.unsupported > 0, "{:?}", found.spectrum);
    assert!((3000..3024).all(|node| found.memberships.main_group(node).is_none()));
}

#[test]
fn a_rank_that_leaves_most_edges_out_does_not_share_them_among_its_groups() {
    let edges = with_knots(6, &[[30, 800], [30, 600]], 3..=4);
    let found = find(&edges, Settings { rank: Some(2), ..settings(0, 0) });
    for (share, count) in found.shares.iter().zip([800.0, 600.0]) {
        assert!((share.estimate * edges.len() as f64 / count - 1.0).abs() < 0.02, "{share:?}");
    }
}

#[test]
fn a_half_of_the_edges_may_be_empty() {
    let edges = [vec![0, 1], vec![2, 3]];
    let count = |seed| find(&edges, Settings { rank: Some(2), ..settings(seed, 5) }).count();
    assert!((0..10).all(|seed| count(seed) == 2));
}

#[test]
fn neither_the_threads_nor_the_order_of_the_edges_change_a_bit() {
    let edges = draw(3, [5000, 40_000, 5], 1..=6, 0.2);
    let reversed: Vec<Vec<u32>> =
        edges.iter().rev().map(|e| e.iter().rev().copied().collect()).collect();
    let on = |threads, edges| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| find(edges, settings(0, 7)))
    };
    // Nine threads are more than a pass has parts, so it is also cut by nodes.
    assert!(on(1, &edges) == on(9, &reversed));
}

#[test]
fn the_observer_can_end_the_replicates_and_bad_edges_are_refused() {
    let edges = draw(4, [60, 1000, 2], 3..=3, 0.1);
    let mut observe = |stage| match stage {
        Stage::Replicates { done: 1.., .. } => Err(tensor_core::Error::Cancelled),
        _ => Ok(()),
    };
    let run = &mut Run { memory: 0, ..Run::alone(&mut observe) };
    let mut message = |edges: &[Vec<u32>], rank| {
        watched(edges, Settings { rank, ..settings(0, 10) }, run).unwrap_err().to_string()
    };
    assert!(message(&edges, None).contains("cancelled"));
    assert!(message(&edges, Some(55)).contains("lower `rank`"));
    assert!(message(&[vec![0], vec![1, 1]], None).contains("no edge joins"));
}
