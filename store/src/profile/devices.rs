//! A profile's tables of devices, and of the functions that `--wrap` has named.

use serde::{Deserialize, Serialize};

use super::Spread;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Gpu {
    pub efficiency: GpuEfficiency,
    pub devices: Vec<Device>,
    pub kernels: Vec<Kernel>,
    pub copies: Vec<GpuCopies>,
    pub errors: Vec<GpuError>,
}

/// From 0 to 1, as the POP project defines them; `None` without a kernel. The first is the product of the others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GpuEfficiency {
    pub parallel: Option<f64>,
    pub load_balance: Option<f64>,
    pub communication: Option<f64>,
    pub orchestration: Option<f64>,
}

/// Times are sums over the ranks that use it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Device {
    pub name: String,
    pub host: String,
    /// As ranges such as `0-6,8`.
    pub ranks: String,
    pub rank_count: u32,
    pub kernel_s: f64,
    pub copy_s: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Kernel {
    pub name: String,
    /// The name of its model.
    pub device: String,
    pub calls: u64,
    pub time_s: Spread,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GpuCopies {
    /// `to_device`, `to_host` or `on_device`.
    pub direction: String,
    pub calls: u64,
    pub bytes: u64,
    pub time_s: Spread,
}

/// The calls of one function that failed in one way.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GpuError {
    pub function: String,
    pub error: String,
    pub calls: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LibraryCalls {
    pub name: String,
    /// The library that holds it.
    pub object: String,
    pub calls: u64,
    /// With all that it calls.
    pub time_s: Spread,
}
