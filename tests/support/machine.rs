//! Lets a test have the machine's CPUs to itself.
//!
//! Each test runs in a thread of its own, whose lock ends with it. The lock is on a file, so that it also holds
//! between test programs.

use std::cell::OnceCell;
use std::fs::File;

thread_local! {
    static LOCK: OnceCell<File> = const { OnceCell::new() };
}

/// Waits until no other test runs commands, and keeps it so until this one ends. It is for a test whose right
/// answer changes if its ranks lack a CPU, and must come first in it.
#[track_caller]
pub fn run_alone() {
    let file = open();
    assert!(LOCK.with(|lock| lock.get().is_none()), "this test has already run a command");
    file.lock().unwrap();
    LOCK.with(|lock| lock.set(file)).unwrap();
}

/// Waits while another test runs alone.
pub(super) fn share() {
    let shared = || {
        let file = open();
        file.lock_shared().unwrap();
        file
    };
    LOCK.with(|lock| _ = lock.get_or_init(shared));
}

fn open() -> File {
    File::create(concat!(env!("CARGO_TARGET_TMPDIR"), "/machine.lock")).unwrap()
}
