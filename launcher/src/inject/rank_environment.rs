//! What a rank's environment must gain, and how that knowledge travels to the hooks on other nodes.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use mprof_record::handover::{LAYERS_OFF_VARIABLE, is_layer_on};
use mprof_record::layers::Layer;

use super::library;

const LIBRARY: &str = "library";

/// Kokkos 4 prints a warning about the second, so the shim sets that one, and only for an older Kokkos.
pub const KOKKOS_VARIABLES: [&str; 2] = ["KOKKOS_TOOLS_LIBS", "KOKKOS_PROFILE_LIBRARY"];
/// Each names the library that a runtime loads as its tool, and serves one of our layers.
pub const TOOL_VARIABLES: [(&str, Layer); 3] = [
    ("NVTX_INJECTION64_PATH", Layer::Annotations),
    ("INTEL_LIBITTNOTIFY64", Layer::Annotations),
    ("CUDA_INJECTION64_PATH", Layer::Cuda),
];
/// Without this, a program built with AddressSanitizer refuses to start behind any preloaded library.
const ASAN_OPTION: &str = "verify_asan_link_order=0";

/// Variables of `mprof_record::handover`, and the library.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RankEnvironment(BTreeMap<String, OsString>);

impl RankEnvironment {
    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.0.insert(name.to_owned(), value.into());
    }

    pub fn set_library(&mut self, path: &Path) {
        self.set(LIBRARY, path);
    }

    pub fn get(&self, name: &str) -> Option<&OsStr> {
        self.0.get(name).map(OsString::as_os_str)
    }

    pub fn library(&self) -> Option<&Path> {
        self.get(LIBRARY).map(Path::new)
    }

    /// The variables to set in a process whose environment `current` describes.
    pub fn variables(&self, current: impl Fn(&str) -> Option<OsString>) -> Vec<(String, OsString)> {
        let Some(library) = self.get(LIBRARY) else { return Vec::new() };
        let mut variables: Vec<_> = self.0.clone().into_iter().collect();
        variables.retain(|(name, _)| name.starts_with("MPROF_"));
        variables
            .push(("LD_PRELOAD".into(), preload_list(library, &current("LD_PRELOAD").unwrap_or_default())));
        if KOKKOS_VARIABLES.iter().all(|name| current(name).is_none()) {
            variables.push((KOKKOS_VARIABLES[0].into(), library.into()));
        }
        let layers_off = self.get(LAYERS_OFF_VARIABLE).unwrap_or_default().to_string_lossy();
        for (name, layer) in TOOL_VARIABLES {
            if current(name).is_none() && is_layer_on(layer, &layers_off) {
                variables.push((name.into(), library.into()));
            }
        }
        let mut sanitizer = current("ASAN_OPTIONS").unwrap_or_default();
        if !sanitizer.to_string_lossy().contains(ASAN_OPTION) {
            sanitizer.push(if sanitizer.is_empty() { "" } else { ":" });
            sanitizer.push(ASAN_OPTION);
            variables.push(("ASAN_OPTIONS".into(), sanitizer));
        }
        variables
    }

    pub fn variables_here(&self) -> Vec<(String, OsString)> {
        self.variables(|name| std::env::var_os(name))
    }

    /// Names and values, each ended by a zero byte, which none can hold.
    pub fn encode(&self) -> Vec<u8> {
        self.0
            .iter()
            .flat_map(|(name, value)| [name.as_bytes(), b"\0", value.as_bytes(), b"\0"].concat())
            .collect()
    }

    pub fn decode(bytes: &[u8]) -> Self {
        let fields: Vec<&OsStr> = bytes.split(|&byte| byte == 0).map(OsStr::from_bytes).collect();
        Self(fields.chunks_exact(2).map(|pair| (pair[0].to_string_lossy().into(), pair[1].into())).collect())
    }
}

/// The shim comes first, so that it sees the application's calls and forwards them to the user's own tools.
fn preload_list(library: &OsStr, current: &OsStr) -> OsString {
    let is_ours = |entry: &OsStr| entry == library || Path::new(entry).ends_with(library::FILE_NAME);
    let entries = current.as_bytes().split(|byte| b": ".contains(byte)).map(OsStr::from_bytes);
    let others = entries.filter(|entry| !entry.is_empty() && !is_ours(entry));
    std::iter::once(library).chain(others).collect::<Vec<_>>().join(OsStr::new(":"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn the_shim_is_preloaded_first_and_once() {
        let list =
            preload_list("/run/libmprof_shim.so".as_ref(), "a.so /old/libmprof_shim.so::b.so".as_ref());
        assert_eq!(list, "/run/libmprof_shim.so:a.so:b.so");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn any_values_survive_the_journey(values in prop::collection::vec(prop::collection::vec(1u8.., 0..9), 0..5)) {
            let mut environment = RankEnvironment::default();
            for (number, value) in values.iter().enumerate() {
                environment.set(&format!("MPROF_{number}"), OsStr::from_bytes(value));
            }
            prop_assert_eq!(RankEnvironment::decode(&environment.encode()), environment);
        }
    }
}
