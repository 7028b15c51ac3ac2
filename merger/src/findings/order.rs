//! Puts findings in order: the costliest first, but a cause before its effects.

use mprof_store::profile::Finding;

const WAITING: &[&str] = &["load_imbalance", "late_sender", "funnel", "polling", "barriers", "serial_io"];
const IDLING: &[&str] = &["idle_threads", "uneven_threads"];
/// These slow down all else.
const MACHINE: &[&str] = &["busy_node", "oversubscribed", "threads_on_one_core"];
/// These make the ranks that have them late.
const OWN_TIME: &[&str] = &[
    "file_io",
    "formatting",
    "blocked",
    "memory_churn",
    "kernel_time",
    "interpreter",
    "slow_library",
    "unoptimised",
    "lock_contention",
    "gpu_copies",
];

fn explains(cause: &Finding, effect: &Finding) -> bool {
    let (kind, effects_kind) = (cause.kind.as_str(), effect.kind.as_str());
    let is_large = |share: f64| cause.cost_s > 0.0 && cause.cost_s >= share * effect.cost_s;
    match (kind, effects_kind) {
        ("out_of_memory", _) => is_large(0.0),
        (_, "out_of_memory" | "deadlock" | "stalled" | "missed_calls") => false,
        ("threads_on_one_core", "oversubscribed") => is_large(0.25),
        ("oversubscribed", "threads_on_one_core") => false,
        _ if MACHINE.contains(&kind) => is_large(0.35),
        (_, "gpu_idle") => is_large(0.5),
        ("before_init", "start_up") | ("collective_latency", "slow_network") => is_large(0.5),
        ("serial_section" | "lock_contention", _) if IDLING.contains(&effects_kind) => is_large(0.5),
        (_, "serial_section") => OWN_TIME.contains(&kind) && is_large(0.75),
        _ => {
            OWN_TIME.contains(&kind)
                && WAITING.contains(&effects_kind)
                && cause.ranks == effect.ranks
                && is_large(0.75)
        }
    }
}

pub fn sort(findings: &mut [Finding]) {
    findings.sort_by(|one, other| other.cost_s.total_cmp(&one.cost_s));
    for at in 1..findings.len() {
        if let Some(effect) = (0..at).find(|&earlier| explains(&findings[at], &findings[earlier])) {
            findings[effect..=at].rotate_right(1);
        }
    }
    for at in 1..findings.len() {
        let ([first, ..], [effect, ..]) = findings.split_at_mut(at) else { continue };
        if WAITING[..2].contains(&effect.kind.as_str()) && explains(first, effect) {
            effect.advice = "This may all follow from the first finding, so cure that first.".to_owned();
        }
    }
}
