//! Each rank's share of the CPUs and the memory of its node.

use std::{
    env, fs, process,
    sync::Mutex,
    thread,
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};
use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessesToUpdate, System};
use tensor_core::Communicator;

use super::{launcher::Launch, system};

/// The part of the free memory that the ranks may take. The rest is left to MPI's buffers, the page
/// cache of streamed reads, and page tables.
const USABLE_MEMORY: f64 = 0.9;
/// Slurm counts memory in MiB.
const SLURM_MEMORY_UNIT: u64 = 1 << 20;
/// The CPUs that Slurm, PBS and Torque give a job on this node. Not every site binds it to them.
const GRANTED_CPUS: [&str; 3] = ["SLURM_CPUS_ON_NODE", "NCPUS", "PBS_NUM_PPN"];
/// The addresses that a thread takes, however little it stores: its stack, and glibc's arena.
const THREAD_ADDRESSES: u64 = (2 + 64) << 20;
/// A look at the node takes as long as a small fit, so a loop of those reuses it for this long: too
/// short a time to fill much memory.
const FRESH: Duration = Duration::from_millis(50);

/// What one rank may use.
pub(crate) struct Share {
    pub threads: usize,
    /// The CPUs that the rank may run on, alone or with others.
    pub cpus: usize,
    /// The least over all ranks, so that they plan alike. `None` if the system does not say.
    pub memory: Option<u64>,
}

impl Share {
    /// Collective: asks every rank what it sees, and shares that out. `threads` is the user's wish.
    pub(crate) fn find(ranks: &dyn Communicator, threads: Option<usize>) -> Self {
        if ranks.size() == 1 {
            return Self::of(&[View::recent()], 0, threads);
        }
        let view = serde_json::to_vec(&View::here(ranks.size())).expect("a view is plain data");
        let views: Vec<View> = (ranks.gather(&view).iter())
            .map(|view| serde_json::from_slice(view).expect("all ranks run the same program"))
            .collect();
        Self::of(&views, ranks.rank(), threads)
    }

    fn of(views: &[View], rank: usize, threads: Option<usize>) -> Self {
        let mut by_host: Vec<&View> = views.iter().collect();
        by_host.sort_by_key(|view| &view.host);
        let nodes = || by_host.chunk_by(|a, b| a.host == b.host);
        let own = &views[rank];
        let node = nodes().find(|node| node[0].host == own.host).unwrap_or_default();

        let sharing = |cpu| node.iter().filter(|view| view.cpus.binary_search(cpu).is_ok()).count();
        let bound: f64 = own.cpus.iter().map(|cpu| 1.0 / sharing(cpu) as f64).sum();
        // The sum of p fractions 1/p may fall just short of 1.
        let bound = (bound + 1e-6) as usize;
        let quota = own.quota.map_or(usize::MAX, |quota| quota / node.len());
        // Threads may take half of the addresses, and one more of them fetches streamed rows.
        let addressable = own.addresses.map(|bytes| (bytes / 2 / THREAD_ADDRESSES) as usize);
        let limits = [addressable.map(|threads| threads.saturating_sub(1)), own.task_cpus];
        let share = limits.into_iter().flatten().fold(bound.min(quota), usize::min).max(1);

        let free = nodes()
            .flat_map(|node| node.iter().filter_map(|view| Some(view.memory? / node.len() as u64)));
        let mappable = views.iter().filter_map(|view| {
            let (bytes, threads) = (view.addresses?, threads.unwrap_or(view.cpus.len()) as u64);
            Some(bytes - ((threads + 1) * THREAD_ADDRESSES).min(bytes / 2))
        });
        let memory = free.chain(mappable).min().map(|bytes| (bytes as f64 * USABLE_MEMORY) as u64);
        Self { threads: threads.unwrap_or(share), cpus: own.cpus.len(), memory }
    }
}

/// What one rank sees of its node.
#[derive(Clone, Default, Serialize, Deserialize)]
struct View {
    host: String,
    /// The CPUs to which it is bound, in order.
    cpus: Vec<usize>,
    /// A limit on the CPUs of all the node's ranks together.
    quota: Option<usize>,
    /// A limit on those of this rank.
    task_cpus: Option<usize>,
    /// The bytes free for all the node's ranks together.
    memory: Option<u64>,
    /// The bytes that this rank may still map.
    addresses: Option<u64>,
}

impl View {
    /// That of a job of one rank, unless this process has just had one.
    fn recent() -> Self {
        static LAST: Mutex<Option<(u32, Instant, View)>> = Mutex::new(None);
        // After a fork, a lock that another thread held is never released.
        let Ok(mut last) = LAST.try_lock() else { return Self::here(1) };
        last.take_if(|(owner, taken, _)| *owner != process::id() || taken.elapsed() > FRESH);
        last.get_or_insert_with(|| (process::id(), Instant::now(), Self::here(1))).2.clone()
    }

    /// A job of one rank may be among several that a launcher started. These share the node evenly.
    fn here(ranks: usize) -> Self {
        let launch = Launch::of_this_process().filter(|_| ranks == 1);
        let copies = launch.map_or(1, |launch| launch.local_size.max(1));
        let usable = thread::available_parallelism().map_or(1, usize::from);
        let cpus = bound_cpus().unwrap_or_else(|| (0..usable).collect());

        let system = System::new().ok().map(|mut system| {
            let (own, memory) = ([own_pid()], ProcessRefreshKind::nothing().with_memory());
            let own = ProcessesToUpdate::Some(&own);
            system.refresh_processes_specifics(own, false, memory.without_tasks());
            system.refresh_memory();
            system
        });
        let process = system.as_ref().and_then(|system| system.process(own_pid()));
        let cgroup = (usable < cpus.len()).then_some(usable);
        let whole_node = launch.and_then(|_| node_cpus());
        let quotas = GRANTED_CPUS.map(number).into_iter().chain([cgroup, whole_node]);
        let mapped = process.map_or(0, Process::virtual_memory);
        Self {
            host: System::host_name().unwrap_or_default(),
            cpus,
            quota: quotas.flatten().min().map(|cpus| cpus / copies),
            task_cpus: number("SLURM_CPUS_PER_TASK"),
            memory: free_memory(system.as_ref(), process).map(|bytes| bytes / copies as u64),
            addresses: system::address_space().map(|bytes| bytes.saturating_sub(mapped)),
        }
    }
}

fn own_pid() -> Pid {
    Pid::from_u32(process::id())
}

/// The CPUs of the node, whichever of them this process is bound to.
fn node_cpus() -> Option<usize> {
    let mut system = System::new().ok()?;
    system.refresh_cpu_list(sysinfo::CpuRefreshKind::nothing());
    Some(system.cpus().len()).filter(|&cpus| cpus > 0)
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
fn free_memory(system: Option<&System>, process: Option<&Process>) -> Option<u64> {
    // Its `free_memory` takes the page cache for used, which the kernel would give back.
    let cgroup = process.and_then(Process::cgroup_limits);
    let cgroup = cgroup.map(|limits| limits.total_memory.saturating_sub(limits.rss));
    let per_cpu =
        || Some(number::<u64>("SLURM_MEM_PER_CPU")? * number::<u64>("SLURM_CPUS_ON_NODE")?);
    let slurm = number("SLURM_MEM_PER_NODE").or_else(per_cpu).map(|size| size * SLURM_MEMORY_UNIT);
    let limits = [system.map(System::available_memory), cgroup, slurm];
    // 0 is "unknown" from the system, and "the whole node" from Slurm.
    limits.into_iter().flatten().filter(|&bytes| bytes > 0).min()
}

fn number<T: std::str::FromStr>(variable: &str) -> Option<T> {
    env::var(variable).ok()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::*;

    fn view(host: &str, cpus: Range<usize>) -> View {
        View { host: host.to_owned(), cpus: cpus.collect(), memory: Some(1000), ..View::default() }
    }

    fn threads(views: &[View]) -> Vec<usize> {
        (0..views.len()).map(|rank| Share::of(views, rank, None).threads).collect()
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
        assert!((0..3).all(|rank| Share::of(&views, rank, None).memory == Some(450)));
    }

    #[test]
    fn threads_leave_half_of_the_addresses_to_the_tensor() {
        let limited = View { memory: None, addresses: Some(1 << 30), ..view("a", 0..64) };
        let share = Share::of(&[limited], 0, None);
        let taken = (share.threads as u64 + 1) * THREAD_ADDRESSES + share.memory.unwrap();
        assert!(share.threads > 1 && share.memory > Some(400 << 20) && taken < 1 << 30);
    }

    #[test]
    fn masks_are_read_from_the_right() {
        assert_eq!(set_bits("\t1,00000006"), [1, 2, 32]);
    }
}
