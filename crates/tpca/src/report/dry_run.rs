//! The report of `--dry-run`.

use jobs::{Command, DryRun, Outcome};

use super::text::{bytes, count, plural, seconds};

pub(crate) fn report<C: Command>(planned: &Outcome<C, DryRun>) -> String {
    let (plan, resources) = (&planned.plan, planned.resources());
    let limit = match (resources.memory_limit, planned.settings.general().memory_limit) {
        (None, _) => String::new(),
        (Some(limit), Some(_)) => format!(", of {} allowed", bytes(limit)),
        (Some(limit), None) => {
            format!(", of {} free here (--memory-limit sets your nodes')", bytes(limit))
        }
    };
    let parts = plan.parts.map_or(String::new(), |[loading, pass]| {
        format!(
            "  Of that          {} to load, and {} for each pass\n",
            seconds(loading),
            seconds(pass)
        )
    });
    format!(
        "\nDry run for {} of {}, at this machine's speed:\n  \
         Memory per rank  {}{limit}\n  \
         Ranks needed     {} to hold everything in memory\n  \
         Time             about {}, {}\n{parts}",
        plural(plan.ranks, "rank"),
        plural(resources.threads, "thread"),
        bytes(plan.bytes_per_rank),
        count(plan.ranks_needed as u64),
        seconds(plan.seconds),
        plan.assumption
    )
}
