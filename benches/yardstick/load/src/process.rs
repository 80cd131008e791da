//! What a process has used, from /proc.

use std::fs;

pub struct Usage {
    /// User and system time of all its threads.
    pub cpu_us: u64,
    /// Its proportional set size.
    pub kib: u64,
}

pub fn usage(pid: u64) -> Usage {
    const TICK_US: u64 = 10_000;
    let number = |text: &str| text.split_whitespace().next().and_then(|word| word.parse().ok()).unwrap_or(0u64);
    let maps = fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).unwrap_or_default();
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    let ticks: u64 = stat.rsplit(") ").next().unwrap_or("").split(' ').skip(11).take(2).map(number).sum();
    Usage { cpu_us: ticks * TICK_US, kib: maps.split("\nPss:").nth(1).map_or(0, number) }
}
