//! A second process that tells whether a signal was sent to mprof alone or to everybody.
//!
//! `kill PID` reaches only mprof, which must pass it on. A terminal, `timeout` and `scancel` signal the
//! launcher too, and a second Ctrl-C makes `mpirun` abandon its ranks. The signal itself does not say which
//! it was, but only the second kind also reaches a bystander.

use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitCode, Stdio};
use std::time::Duration;

use crate::system::{RELAYED, SignalSet};

/// Without "mprof" in it, so that a signal sent by that name misses the probe.
pub const NAME: &str = "signal-probe";

pub struct SignalProbe(Child);

impl SignalProbe {
    /// The relayed signals must be blocked already: the probe inherits that.
    pub fn start() -> Option<Self> {
        let mut command = Command::new("/proc/self/exe");
        command.arg0(NAME).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        command.spawn().ok().map(Self)
    }

    /// Whether it has received `signal` since it was last asked; `None` if it is gone.
    pub fn saw(&mut self, signal: i32) -> Option<bool> {
        let mut answer = [0];
        self.0.stdin.as_mut()?.write_all(&[signal as u8]).ok()?;
        self.0.stdout.as_mut()?.read_exact(&mut answer).ok()?;
        Some(answer == [1])
    }
}

impl Drop for SignalProbe {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// The probe's side. It ends when mprof does, however that ends.
pub fn serve() -> ExitCode {
    SignalSet::of(&RELAYED).block();
    let (mut question, mut answers) = ([0], std::io::stdout());
    while std::io::stdin().read_exact(&mut question).is_ok() {
        let seen = SignalSet::of(&[question[0].into()]).take(Duration::ZERO).is_some();
        let _ = answers.write_all(&[seen.into()]).and_then(|()| answers.flush());
    }
    ExitCode::SUCCESS
}
