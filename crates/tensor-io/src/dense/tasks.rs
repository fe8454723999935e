//! How much work the threads can have in hand at once.

/// Buffers take this many bytes, so many more for each thread, and `1 / SPARE_SHARE` of the rows'
/// size. All of it is within what a [`Layout`](tensor_core::Layout) keeps free.
const SPARE_BYTES: usize = 4 << 20;
const THREAD_BYTES: usize = 3 << 19;
const SPARE_SHARE: usize = 25;
/// They may take this much more for one further buffer, which keeps one further thread busy.
const OVERDRAFT: usize = 24 << 20;

/// The memory that the buffers of all `threads` may take beside rows of `row_bytes` in all.
pub(super) fn spare_bytes(row_bytes: usize, threads: usize) -> usize {
    SPARE_BYTES + threads * THREAD_BYTES + row_bytes / SPARE_SHARE
}

/// How many buffers of so many `bytes` to fill at once: if there is room, as many for each thread.
pub(super) fn buffers_at_once(bytes: usize, row_bytes: usize, threads: usize) -> usize {
    let most = ((spare_bytes(row_bytes, threads) + bytes.min(OVERDRAFT)) / bytes).max(1);
    most - most % threads.min(most)
}

/// The threads for which tests share out work.
#[cfg(test)]
pub(crate) const THREADS: usize = 64;

/// Checks that the threads work for three quarters of the time, if each takes the next task when it
/// is free, and all wait for each other after a round. A task is given by its amount of work.
#[cfg(test)]
#[track_caller]
pub(crate) fn assert_busy(rounds: impl IntoIterator<Item = Vec<usize>>) {
    let (mut work, mut time) = (0, 0);
    for tasks in rounds {
        let mut loads = [0; THREADS];
        tasks.iter().for_each(|task| *loads.iter_mut().min().unwrap() += task);
        work += tasks.iter().sum::<usize>();
        time += loads.into_iter().max().unwrap();
    }
    let busy = work as f64 / time as f64;
    assert!(busy >= 0.75 * THREADS as f64, "only {busy:.1} threads are busy");
}
