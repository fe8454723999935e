//! The answer does not depend on the ranks, the threads or the memory.

use end_to_end::{Folder, Value, numbers};

/// 64, unless `TPCA_MANY_RANKS` asks for fewer.
fn many_ranks() -> usize {
    std::env::var("TPCA_MANY_RANKS").map_or(64, |ranks| ranks.parse().unwrap())
}

/// JSON carries every bit of a number, so equal values are equal bits.
fn iterate(result: &Value) -> (Vec<f64>, f64) {
    let run = &result["runs"][0];
    (numbers(&run["vector"]), run["eigenvalue"].as_f64().unwrap())
}

#[test]
fn the_plain_iteration_gives_the_same_bits_on_any_ranks_and_threads() {
    let folder = Folder::new();
    folder.tpca("generate x.npy --n 37 --k 4 --beta 1").ok();
    // Far below the threshold the iteration is chaotic, and would magnify one wrong bit. The sides
    // are prime, so every split is uneven, and 37 leaves some of 64 ranks with no slab.
    for tensor in ["simulate --n 131 --beta 0.5", "fit x.npy"] {
        let command = format!("{tensor} --paper --tol 0 --max-iter 12");
        let expected = iterate(&folder.tpca(&format!("{command} --threads 1")).json());
        assert_eq!(iterate(&folder.tpca(&format!("{command} --threads 2")).json()), expected);
        for (ranks, threads) in [(1, 2), (2, 1), (2, 2), (3, 1), (7, 2), (many_ranks(), 1)] {
            let result = folder.dist(ranks, &format!("{command} --threads {threads}")).json();
            assert_eq!(result["resources"]["ranks"], ranks);
            assert_eq!(iterate(&result), expected, "{tensor}: {ranks} ranks, {threads} threads");
        }
    }
}

#[test]
fn streamed_rows_give_the_same_bits_and_leave_no_scratch() {
    let folder = Folder::new();
    folder.tpca("generate x.npy --n 131 --beta 0.5").ok();
    for tensor in ["simulate --n 131 --beta 0.5", "fit x.npy"] {
        let command = format!("{tensor} --paper --tol 0 --max-iter 12 --scratch .");
        let resident = folder.tpca(&command).json();
        let streamed = folder.dist(3, &format!("{command} --memory-limit 2M")).json();
        assert_eq!(resident["storage"]["streamed_rows"], 0);
        assert_ne!(streamed["storage"]["streamed_rows"], 0);
        assert_eq!(iterate(&streamed), iterate(&resident), "{tensor}");
    }
    assert_eq!(folder.list(""), ["x.npy"]);
}

#[test]
fn a_fit_from_a_given_start_has_the_same_bits_on_any_ranks() {
    let folder = Folder::new();
    folder.tpca("generate x.npy --truth v.npy --n 131 --beta 10").ok();
    let command = "fit x.npy --rank 1 --init v.npy --scratch .";
    let expected = iterate(&folder.tpca(command).json());
    let streamed = folder.dist(3, &format!("{command} --memory-limit 2M")).json();
    assert_eq!(iterate(&streamed), expected);
    assert_same_spikes(&folder, command, 1);
}

/// Runs a command alone and on 1, 3 and 64 ranks, and compares its `count` spikes to 1e-6.
fn assert_same_spikes(folder: &Folder, command: &str, count: usize) {
    let spikes = |result: Value| -> Vec<f64> {
        let components = result["components"].as_array().unwrap();
        assert_eq!(components.len(), count, "{command}");
        let numbers_of = |component: &Value| {
            let beta = ["low", "high"].map(|end| component["beta"][end].as_f64().unwrap());
            [&beta[..], &numbers(&component["vector"]), &numbers(&component["coordinates"]["se"])]
                .concat()
        };
        components.iter().flat_map(numbers_of).collect()
    };
    let expected = spikes(folder.tpca(command).json());
    for ranks in [1, 3, many_ranks()] {
        let found = spikes(folder.dist(ranks, command).json());
        let close = found.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-6);
        assert!(close, "{command} on {ranks} ranks: {found:?} is not {expected:?}");
    }
}

#[test]
fn a_default_fit_finds_the_same_spikes_on_any_ranks() {
    let command = "simulate --n 31 --k 4 --beta 30,-20 --noise symmetric";
    assert_same_spikes(&Folder::new(), command, 2);
}

#[test]
fn a_symmetrised_file_gives_the_same_spikes_on_any_ranks() {
    let folder = Folder::new();
    folder.tpca("generate x.npy --n 67 --beta 900,30,9").ok();
    assert_same_spikes(&folder, "fit x.npy --symmetrize", 3);
}

#[test]
fn ranks_share_out_the_memory_of_a_slurm_job() {
    let folder = Folder::new();
    let job = |run: end_to_end::Run| run.env("SLURM_MEM_PER_NODE", "300").json();
    let limit = |result: Value| result["resources"]["memory_limit"].as_u64().unwrap();
    let alone = limit(job(folder.tpca("simulate --n 20")));
    assert!((250 << 20..300 << 20).contains(&alone), "{alone}");
    // Four ranks on one host, or two on each of two.
    let shared = limit(job(folder.dist(4, "simulate --n 20")));
    assert!([alone / 4, alone / 2].contains(&shared), "{shared}");
}

#[test]
fn a_dry_run_plans_for_ranks_that_are_not_there() {
    let folder = Folder::new();
    let command = "simulate --n 5000 --dry-run --memory-limit 9G --out result --ranks";
    let plan = folder.tpca(&format!("{command} 64")).json()["plan"].take();
    // 79 rows of 5000 * 5001 / 2 doubles, and a little more.
    assert!((7.9e9..8.5e9).contains(&plan["bytes_per_rank"].as_f64().unwrap()), "{plan}");
    assert!((56..=64).contains(&plan["ranks_needed"].as_u64().unwrap()), "{plan}");
    assert!(folder.tpca(&format!("{command} 8")).ok().stdout.contains("stream"));
    assert_eq!(folder.list(""), [""; 0]);
}

#[test]
fn one_cell_that_breaks_the_symmetry_is_found_on_any_ranks() {
    let folder = Folder::new();
    folder.tpca("generate x.npy --n 83 --beta 9 --noise symmetric").ok();
    let (shape, mut cells) = folder.read_npy("x.npy");
    cells[500_000] += 3.0;
    folder.write_npy("x.npy", &shape, &cells);
    let expected =
        folder.tpca("fit x.npy --symmetrize").json()["components"][0]["eigenvalue"].take();
    for run in [folder.tpca("fit x.npy"), folder.dist(3, "fit x.npy --memory-limit 1M --scratch .")]
    {
        let found = run.json()["components"][0]["eigenvalue"].take();
        assert!((found.as_f64().unwrap() - expected.as_f64().unwrap()).abs() < 1e-9);
    }
    assert!(
        folder.tpca("fit x.npy").ok().stdout.contains("symmetric but for a few cells; symmetrised")
    );
}
