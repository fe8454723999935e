//! The MPI communicator, on real ranks: each test launches its own binary again.

use std::{env, thread};

use end_to_end::{Folder, Run};
use mpirun_driver::{MpiRanks, abort_on_panic, mpi};
use tensor_core::Communicator;

/// The last argument of the copies that are ranks. To the test runner it is a name that no test has.
const AS_RANK: &str = "as-rank";

/// In the test: the run that makes `size` ranks do `work`. In a rank: does it.
fn on_ranks(folder: &Folder, size: usize, work: impl FnOnce(&dyn Communicator)) -> Run {
    if env::args().next_back().is_some_and(|last| last == AS_RANK) {
        let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled).unwrap();
        abort_on_panic();
        work(&MpiRanks::new(&universe.world()));
        drop(universe);
        std::process::exit(0);
    }
    let test = thread::current().name().unwrap().to_owned();
    folder.launch(size, env::current_exe().unwrap()).args([&test, "--exact", AS_RANK])
}

#[test]
fn sums_longer_than_one_piece_are_whole() {
    let check = |ranks: &dyn Communicator| {
        for length in [0, 5, (1 << 21) + 3] {
            let mut values: Vec<f64> = (0..length).map(|i| (i * ranks.rank()) as f64).collect();
            ranks.sum(&mut values);
            // 0 + 1 + 2 = 3.
            assert!(values.iter().enumerate().all(|(i, &sum)| sum == 3.0 * i as f64));
        }
    };
    on_ranks(&Folder::new(), 3, check).ok();
}

#[test]
fn gathers_take_any_lengths() {
    let check = |ranks: &dyn Communicator| {
        let message = |rank: usize| -> Vec<u8> {
            (0..[7, 0, 9_000_001][rank]).map(|i: usize| ((i + rank) % 251) as u8).collect()
        };
        assert!(ranks.gather(&message(ranks.rank())) == [0, 1, 2].map(message));
        assert_eq!(ranks.gather(&[]), [[0u8; 0]; 3]);
    };
    on_ranks(&Folder::new(), 3, check).ok();
}

#[test]
fn groups_keep_the_order_of_their_ranks() {
    let check = |ranks: &dyn Communicator| {
        let members = ranks.split(ranks.rank() % 2).gather(&[ranks.rank() as u8]).concat();
        assert_eq!(members, [&[0, 2, 4][..], &[1, 3]][ranks.rank() % 2]);
    };
    on_ranks(&Folder::new(), 5, check).ok();
}

#[test]
fn a_panic_on_one_thread_of_one_rank_ends_the_job() {
    let work = |ranks: &dyn Communicator| {
        if ranks.rank() == 2 {
            thread::spawn(|| panic!("on purpose")).join().unwrap();
        }
        ranks.sum(&mut [1.0]);
    };
    on_ranks(&Folder::new(), 3, work).time_out(30).fails(1, "rank 2 panicked");
}

#[test]
fn a_panic_on_every_rank_is_told_once() {
    on_ranks(&Folder::new(), 3, |_| panic!("on purpose")).time_out(30).fails(1, "on purpose");
}

#[test]
fn the_example_fits_a_tensor_in_each_of_its_own_groups() {
    let printed = Folder::new().launch(5, env!("CARGO_BIN_EXE_tested-example")).ok().stdout;
    let mut lines: Vec<_> = printed.lines().collect();
    lines.sort();
    assert_eq!(lines, ["group 0 of 3 ranks: eigenvalue 10", "group 1 of 2 ranks: eigenvalue 20"]);
}
