//! The energy that the node's processors and memory use, from powercap.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// A zone's counter takes minutes to wrap around.
const READ_INTERVAL: Duration = Duration::from_secs(10);

struct Zone {
    counter: PathBuf,
    range: u64,
    last: u64,
}

pub struct Energy {
    zones: Result<Vec<Zone>, String>,
    microjoules: u64,
    read_at: Instant,
}

impl Energy {
    pub fn of_node() -> Self {
        Self::under(Path::new("/sys/class/powercap"))
    }

    fn under(powercap: &Path) -> Self {
        // Cores lie within their package, `psys` spans all, and `intel-rapl-mmio` repeats the packages.
        let is_distinct = |zone: &PathBuf| {
            let name = fs::read_to_string(zone.join("name")).unwrap_or_default();
            zone.file_name().is_some_and(|file| file.as_encoded_bytes().starts_with(b"intel-rapl:"))
                && (name.starts_with("package") || name.starts_with("dram"))
        };
        let open = |zone: PathBuf| {
            let counter = zone.join("energy_uj");
            Some(Zone { range: number(&zone.join("max_energy_range_uj"))?, last: number(&counter)?, counter })
        };
        let paths = fs::read_dir(powercap).into_iter().flatten().flatten().map(|entry| entry.path());
        let zones = match paths.filter(is_distinct).map(open).collect::<Option<Vec<_>>>() {
            None => Err("only root may read the energy counters in /sys/class/powercap".into()),
            Some(zones) if zones.is_empty() => Err("this machine has no powercap energy counters".into()),
            Some(zones) => Ok(zones),
        };
        Self { zones, microjoules: 0, read_at: Instant::now() }
    }

    pub fn look(&mut self) {
        if self.read_at.elapsed() >= READ_INTERVAL {
            let _ = self.microjoules();
        }
    }

    /// Since the keeper started.
    pub fn microjoules(&mut self) -> Result<u64, String> {
        self.read_at = Instant::now();
        for zone in self.zones.as_mut().map_err(|reason| reason.clone())? {
            let now = number(&zone.counter).ok_or("an energy counter could no longer be read")?;
            let wrapped = || zone.range.saturating_sub(zone.last) + now;
            self.microjoules += now.checked_sub(zone.last).unwrap_or_else(wrapped);
            zone.last = now;
        }
        Ok(self.microjoules)
    }
}

fn number(path: &Path) -> Option<u64> {
    fs::read_to_string(path).ok()?.trim().parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packages_and_memory_count_once_across_a_wrap_around() {
        let root = tempfile::tempdir().unwrap();
        assert!(Energy::under(root.path()).microjoules().is_err());
        let set_all = |microjoules: u64| {
            for (zone, name) in [
                (":0", "package-0"),
                (":0:0", "core"),
                (":0:1", "dram"),
                (":1", "psys"),
                ("-mmio:0", "package-0"),
            ] {
                let zone = root.path().join(format!("intel-rapl{zone}"));
                fs::create_dir_all(&zone).unwrap();
                fs::write(zone.join("name"), format!("{name}\n")).unwrap();
                fs::write(zone.join("max_energy_range_uj"), "1000\n").unwrap();
                fs::write(zone.join("energy_uj"), format!("{microjoules}\n")).unwrap();
            }
        };
        set_all(700);
        let mut energy = Energy::under(root.path());
        set_all(900);
        assert_eq!(energy.microjoules(), Ok(2 * 200));
        set_all(50);
        assert_eq!(energy.microjoules(), Ok(2 * 350));
    }
}
