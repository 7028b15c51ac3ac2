//! Waits for the launcher, and sees that it gets each signal exactly once.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus};
use std::time::Duration;

use libc::SIGCHLD;
use rustix::process::{Pid, getpgid, getpgrp};

use super::signal_probe::SignalProbe;
use crate::system::{self, RELAYED, ReceivedSignal, SignalSet};

/// How long a sender that signals one process after another may take to reach the probe.
const BROADCAST_TIME: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Recipient {
    Launcher,
    /// The launcher is a script that would not pass a signal on, so its children get it.
    LaunchersChildren,
}

/// Runs the command to its end. The relayed signals stay blocked afterwards, so that the `SIGTERM` which
/// ended the job does not end the merge too.
pub fn run(mut command: Command, recipient: Recipient) -> io::Result<ExitStatus> {
    let awaited = SignalSet::of(&[&RELAYED[..], &[SIGCHLD]].concat());
    awaited.block();
    system::restore_signals_in(&mut command);
    let mut launcher = command.spawn()?;
    let mut probe = SignalProbe::start();
    loop {
        if let Some(status) = launcher.try_wait()? {
            return Ok(status);
        }
        match awaited.take(Duration::from_secs(60)) {
            None | Some(ReceivedSignal { signal: SIGCHLD, .. }) => {}
            Some(delivery) if launcher_has_it(&delivery, &launcher, probe.as_mut()) => {}
            Some(ReceivedSignal { signal, .. }) => pass_on(signal, &launcher, recipient),
        }
    }
}

fn launcher_has_it(delivery: &ReceivedSignal, launcher: &Child, probe: Option<&mut SignalProbe>) -> bool {
    std::thread::sleep(BROADCAST_TIME);
    let broadcast = probe.and_then(|probe| probe.saw(delivery.signal)).unwrap_or(delivery.from_terminal);
    if broadcast {
        // `timeout` signals its child and then the whole group: that is one request.
        SignalSet::of(&[delivery.signal]).take(Duration::ZERO);
    }
    broadcast && getpgid(Some(Pid::from_child(launcher))) == Ok(getpgrp())
}

fn pass_on(signal: i32, launcher: &Child, recipient: Recipient) {
    let id = launcher.id();
    let mut recipients = Vec::new();
    if recipient == Recipient::LaunchersChildren {
        let children = std::fs::read_to_string(format!("/proc/{id}/task/{id}/children")).unwrap_or_default();
        recipients.extend(children.split_whitespace().filter_map(|child| child.parse::<u32>().ok()));
    }
    if recipients.is_empty() {
        recipients.push(id);
    }
    recipients.into_iter().for_each(|process| system::send_signal(process, signal));
}

/// The status as a shell shows it.
pub fn status_number(status: ExitStatus) -> i32 {
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0))
}

/// Ends mprof as the launcher ended: a shell stops a loop only if its command died of the Ctrl-C.
pub fn exit_like(status: ExitStatus) -> ! {
    match status.signal() {
        Some(signal) => system::die_of(signal),
        None => std::process::exit(status_number(status)),
    }
}
