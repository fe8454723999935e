//! Each rank's share of the CPUs and the memory of its node.

use std::{env, fs, thread};

use serde::{Deserialize, Serialize};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};
use tensor_core::Communicator;

/// The part of the free memory that the ranks may take. The rest is left to MPI's buffers, the page
/// cache of streamed reads, and page tables.
const USABLE_MEMORY: f64 = 0.9;
/// Slurm counts memory in MiB.
const SLURM_MEMORY_UNIT: u64 = 1 << 20;

/// What one rank may use without being told.
pub(crate) struct Share {
    pub threads: usize,
    /// The CPUs that the rank may run on, alone or with others.
    pub cpus: usize,
    /// The least over all ranks, so that they plan alike. `None` if the system does not say.
    pub memory: Option<u64>,
}

impl Share {
    /// Collective: asks every rank what it sees, and shares that out.
    pub(crate) fn find(ranks: &dyn Communicator) -> Self {
        let view = serde_json::to_vec(&View::here()).expect("a view is plain data");
        let views: Vec<View> = (ranks.gather(&view).iter())
            .map(|view| serde_json::from_slice(view).expect("all ranks run the same program"))
            .collect();
        let mut share = Self::of(&views, ranks.rank());
        // Not every site binds a task to the CPUs that it asked for.
        share.threads = share.threads.min(number("SLURM_CPUS_PER_TASK").unwrap_or(usize::MAX));
        share
    }

    fn of(views: &[View], rank: usize) -> Self {
        let mut by_host: Vec<&View> = views.iter().collect();
        by_host.sort_by_key(|view| &view.host);
        let nodes = || by_host.chunk_by(|a, b| a.host == b.host);
        let own = &views[rank];
        let node = nodes().find(|node| node[0].host == own.host).unwrap_or_default();

        let sharing = |cpu| node.iter().filter(|view| view.cpus.binary_search(cpu).is_ok()).count();
        let bound: f64 = own.cpus.iter().map(|cpu| 1.0 / sharing(cpu) as f64).sum();
        // The sum of p fractions 1/p may fall just short of 1.
        let bound = (bound + 1e-6) as usize;
        let threads = own.quota.map_or(bound, |quota| bound.min(quota / node.len())).max(1);

        let memory = nodes()
            .flat_map(|node| node.iter().filter_map(|view| Some(view.memory? / node.len() as u64)))
            .min()
            .map(|bytes| (bytes as f64 * USABLE_MEMORY) as u64);
        Self { threads, cpus: own.cpus.len(), memory }
    }
}

/// What one rank sees of its node.
#[derive(Clone, Serialize, Deserialize)]
struct View {
    host: String,
    /// The CPUs to which it is bound, in order.
    cpus: Vec<usize>,
    /// A cgroup's limit on the CPUs of all the node's ranks together.
    quota: Option<usize>,
    /// The bytes free for all the node's ranks together.
    memory: Option<u64>,
}

impl View {
    fn here() -> Self {
        let usable = thread::available_parallelism().map_or(1, usize::from);
        let cpus = bound_cpus().unwrap_or_else(|| (0..usable).collect());
        Self {
            host: System::host_name().unwrap_or_default(),
            quota: (usable < cpus.len()).then_some(usable),
            cpus,
            memory: free_memory(),
        }
    }
}

fn bound_cpus() -> Option<Vec<usize>> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    Some(set_bits(status.lines().find_map(|line| line.strip_prefix("Cpus_allowed:"))?))
}

/// The positions of the ones in a hexadecimal mask such as `ff,00000003`.
fn set_bits(mask: &str) -> Vec<usize> {
    let digits = mask.chars().rev().filter_map(|digit| digit.to_digit(16));
    let bits = digits.flat_map(|digit| (0..4).map(move |bit| digit >> bit & 1 == 1));
    bits.enumerate().filter_map(|(position, set)| set.then_some(position)).collect()
}

/// The least of what the node has free, and what the cgroup and the Slurm job allow.
fn free_memory() -> Option<u64> {
    let mut system = System::new().ok()?;
    system.refresh_memory();
    let cgroup = sysinfo::get_current_pid().ok().and_then(|pid| {
        let nothing = ProcessRefreshKind::nothing().without_tasks();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, nothing);
        let limits = system.process(pid)?.cgroup_limits()?;
        // Its `free_memory` takes the page cache for used, which the kernel would give back.
        Some(limits.total_memory.saturating_sub(limits.rss))
    });
    let per_cpu =
        || Some(number::<u64>("SLURM_MEM_PER_CPU")? * number::<u64>("SLURM_CPUS_ON_NODE")?);
    let slurm = number("SLURM_MEM_PER_NODE").or_else(per_cpu).map(|size| size * SLURM_MEMORY_UNIT);
    // 0 is "unknown" from the system, and "the whole node" from Slurm.
    [Some(system.available_memory()), cgroup, slurm].into_iter().flatten().filter(|&b| b > 0).min()
}

fn number<T: std::str::FromStr>(variable: &str) -> Option<T> {
    env::var(variable).ok()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::*;

    fn view(host: &str, cpus: Range<usize>) -> View {
        View { host: host.to_owned(), cpus: cpus.collect(), quota: None, memory: Some(1000) }
    }

    fn threads(views: &[View]) -> Vec<usize> {
        (0..views.len()).map(|rank| Share::of(views, rank).threads).collect()
    }

    #[test]
    fn ranks_share_out_the_cpus_under_any_binding() {
        assert_eq!(threads(&vec![view("a", 0..12); 6]), [2; 6], "unbound");
        assert_eq!(threads(&[view("a", 0..1), view("a", 1..2)]), [1, 1], "bound to cores");
        let sockets = [view("a", 0..8), view("a", 8..16), view("a", 0..8)];
        assert_eq!(threads(&sockets), [4, 8, 4], "bound to sockets");
        assert_eq!(threads(&vec![view("a", 0..2); 5]), [1; 5], "more ranks than CPUs");
        let nodes = [view("a", 0..8), view("b", 0..8), view("a", 0..8)];
        assert_eq!(threads(&nodes), [4, 8, 4], "two nodes");
        assert_eq!(threads(&vec![View { quota: Some(4), ..view("a", 0..64) }; 2]), [2, 2], "quota");
    }

    #[test]
    fn the_most_crowded_node_sets_the_memory_of_all() {
        let views = [view("a", 0..2), view("b", 0..2), view("a", 0..2)];
        assert!((0..3).all(|rank| Share::of(&views, rank).memory == Some(450)));
    }

    #[test]
    fn masks_are_read_from_the_right() {
        assert_eq!(set_bits("\t1,00000006"), [1, 2, 32]);
    }
}
