//! What the launcher tells every keeper, and the form in which that travels.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    /// The absolute path of the run directory. It travels apart, since JSON cannot hold every path.
    #[serde(skip)]
    pub output: PathBuf,
    /// Without one, each keeper takes an id from its launcher's variables.
    pub run_id: Option<String>,
    pub sample: Sample,
    /// Perf events to count besides the default ones.
    pub counters: Vec<String>,
    pub trace: Option<TraceSettings>,
    /// The name of the level from which keepers log, such as `debug`. Without one, it is `warn`.
    pub log: Option<String>,
    /// The names of the layers that are off.
    pub layers_off: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Sample {
    /// With perf events where the kernel allows them.
    #[default]
    Perf,
    /// With a signal, in the shim.
    Timer,
    Off,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TraceSettings {
    /// For each rank.
    pub limit_bytes: u64,
    pub window: Option<Window>,
}

/// A part of the run, in seconds since MPI started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Window {
    pub from_s: f64,
    /// `None` for the end of the run.
    pub to_s: Option<f64>,
}

impl Settings {
    /// Only digits, letters and a dot, which pass every launcher, shell and prolog unchanged.
    pub fn encode(&self) -> String {
        let options = serde_json::to_vec(self).expect("settings hold only plain values");
        format!("{}.{}", hex::encode(self.output.as_os_str().as_bytes()), hex::encode(options))
    }

    pub fn decode(encoded: &str) -> Result<Self> {
        let parts = encoded.split_once('.').and_then(|(a, b)| hex::decode(a).ok().zip(hex::decode(b).ok()));
        let (output, options) = parts.context("the keeper's settings are damaged")?;
        let settings = serde_json::from_slice(&options).context("the keeper's settings are damaged")?;
        Ok(Self { output: OsString::from_vec(output).into(), ..settings })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_path_survives_the_journey() {
        let settings = Settings {
            output: OsString::from_vec(b"/a b,c:'d\"\n\xff$(e)".to_vec()).into(),
            run_id: Some("7.1".into()),
            sample: Sample::Timer,
            counters: vec!["r01c2".into()],
            trace: Some(TraceSettings { limit_bytes: 9, window: Some(Window { from_s: 0.5, to_s: None }) }),
            log: Some("debug".into()),
            layers_off: vec!["files".into()],
        };
        let encoded = settings.encode();
        assert!(encoded.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '.'));
        assert_eq!(Settings::decode(&encoded).unwrap(), settings);
        assert!(Settings::decode(&encoded[1..]).is_err());
    }
}
