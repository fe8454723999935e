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

/// Three broad groups, and pairs of nodes that occur only with each other, so many `times` each.
fn with_knots(seed: u64, times: &[usize]) -> Vec<Vec<u32>> {
    let mut edges = draw(seed, [3000, 9000, 3], 2..=5, 0.1);
    for (&times, node) in times.iter().zip((3000..).step_by(2)) {
        edges.extend(vec![vec![node, node + 1]; times]);
    }
    edges
}

#[test]
fn groups_of_pairs_stand_beside_groups_of_triples_and_knots_are_left_out() {
    let edges = with_knots(5, &[300, 300, 80, 8, 8, 8, 8, 7, 7]);
    let found = find(&edges, settings(0, 20));
    assert!(found.converged && !found.overlap_identified);
    assert_eq!((found.count(), found.spectrum.unsupported), (6, 6));
    for (node, times) in [(3000, 300.0), (3002, 300.0), (3004, 80.0)] {
        let share = found.shares[found.memberships.main_group(node).unwrap()];
        assert!(share.covers(times / edges.len() as f64) && share.high < 2.0 * share.estimate);
        assert_eq!(found.memberships.pair(node, node + 1).verdict, Verdict::Same);
    }
    assert_eq!(found.memberships.pair(3000, 3002).verdict, Verdict::Different);
    assert!((3006..3018).all(|node| found.memberships.main_group(node).is_none()));
    assert!(found.shares[..3].iter().all(|share| share.covers(3000.0 / edges.len() as f64)));
}

#[test]
fn many_small_knots_hide_no_broad_groups() {
    let mut edges = draw(9, [1500, 4000, 3], 2..=5, 0.2);
    let floor = find(&edges, settings(0, 0)).spectrum.floor;
    for knot in 0..50 {
        edges.extend(vec![vec![1500 + 2 * knot, 1501 + 2 * knot]; 6 + knot as usize % 4]);
    }
    let found = find(&edges, settings(0, 0));
    assert_eq!(found.count(), 3);
    assert!(found.spectrum.floor < 1.2 * floor, "{} {floor}", found.spectrum.floor);
}

#[test]
fn a_rank_that_leaves_most_edges_out_does_not_share_them_among_its_groups() {
    let edges = with_knots(6, &[400, 300]);
    let found = find(&edges, Settings { rank: Some(2), ..settings(0, 0) });
    for (share, times) in found.shares.iter().zip([400.0, 300.0]) {
        assert!((share.estimate * edges.len() as f64 / times - 1.0).abs() < 0.02, "{share:?}");
    }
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
