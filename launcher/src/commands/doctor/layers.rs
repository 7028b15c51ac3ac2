//! Which layers have something to watch on this machine. It loads no runtime, since a login node may have broken ones.

use std::path::PathBuf;

use mprof_record::layers::Layer;

use super::folders::{self, directories_of, files_in};
use crate::inject::rank_environment::TOOL_VARIABLES;

pub fn all() -> Vec<Result<String, String>> {
    let named = |layer: &Layer| {
        let with_name = |text: String| format!("{}: {text}", layer.description().name);
        check(*layer).map(with_name).map_err(with_name)
    };
    Layer::ALL[1..].iter().map(named).collect()
}

fn check(layer: Layer) -> Result<String, String> {
    match layer {
        Layer::Mpi | Layer::Files | Layer::Threads => Ok("it needs only the C library".into()),
        Layer::Library => Ok("it times the functions that --wrap names".into()),
        Layer::Annotations => annotations(),
        Layer::OpenMp => library(&["libgomp.so", "libomp.so", "libiomp5.so"], "load your compiler's module"),
        Layer::OpenAcc => library(&["libgomp.so"], "the layer knows only GCC's runtime"),
        Layer::Shmem => library(&["liboshmem.so", "libsma.so"], "load the module of your OpenSHMEM"),
        Layer::OpenCl => opencl(),
        Layer::Cuda => cuda(),
    }
}

fn find(directories: impl Iterator<Item = PathBuf>, stems: &[&str]) -> Option<String> {
    let files =
        files_in(directories, |name| stems.iter().any(|stem| name.to_string_lossy().starts_with(stem)));
    files.first().map(|file| file.display().to_string())
}

fn library(stems: &[&str], remedy: &str) -> Result<String, String> {
    find(folders::of_libraries(), stems)
        .ok_or_else(|| format!("no {} in the usual places; {remedy}", stems.join(" or ")))
}

fn annotations() -> Result<String, String> {
    let is_taken =
        |(name, layer): &(&str, Layer)| *layer == Layer::Annotations && std::env::var_os(name).is_some();
    match TOOL_VARIABLES.into_iter().find(is_taken) {
        Some((name, _)) => Err(format!(
            "{name} names another tool, which gets those annotations; unset it to see them in mprof"
        )),
        None => Ok("those of NVTX, ITT, ROCTX and Caliper become regions".into()),
    }
}

fn opencl() -> Result<String, String> {
    let loader = library(&["libOpenCL.so"], "load the module of your OpenCL")?;
    let is_named =
        ["OCL_ICD_FILENAMES", "OCL_ICD_VENDORS"].iter().any(|name| std::env::var_os(name).is_some());
    let drivers =
        files_in(["/etc/OpenCL/vendors".into()].into_iter(), |name| name.to_string_lossy().ends_with(".icd"));
    match is_named || !drivers.is_empty() {
        true => Ok(loader),
        false => Err("/etc/OpenCL/vendors names no driver; check on a node that has a device".into()),
    }
}

fn cuda() -> Result<String, String> {
    library(&["libcuda.so"], "check on a node that has NVIDIA's driver")?;
    let toolkits =
        ["CUDA_HOME", "CUDA_PATH"].into_iter().flat_map(directories_of).chain(["/usr/local/cuda".into()]);
    let in_toolkits =
        toolkits.flat_map(|toolkit| ["extras/CUPTI/lib64", "lib64"].map(|way| toolkit.join(way)));
    let cupti = find(folders::of_libraries().chain(in_toolkits), &["libcupti.so"]);
    let cupti = cupti.ok_or("no libcupti.so, unless your program has one beside its CUDA runtime; add its folder to LD_LIBRARY_PATH, or set CUDA_HOME")?;
    Ok(format!("{cupti}; the layer has never been tried on a GPU, so it needs --layers +cuda"))
}
