//! CUDA, against stand-ins that are built on NVIDIA's headers; and waiting for any GPU, as the samples show it.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::{include, nvidia, profile, program, source};
use crate::support::{Build, Fields, Profiled};

fn driver(name: &str) -> PathBuf {
    Build::without_mpi(source("driver_stand_in.c")).shared(name).build()
}

fn cupti(version: u32) -> PathBuf {
    let (folders, records): (&[&str], _) = match version {
        12 => {
            (&["cuda_cupti", "cuda_runtime", "cuda_nvcc"], ["Kernel9", "Memcpy6", "MemcpyPtoP4", "Device5"])
        }
        _ => (&["cu13"], ["Kernel13", "Memcpy7", "MemcpyPtoP5", "Device6"]),
    };
    let names = ["KERNEL", "COPY", "PEER_COPY", "DEVICE"].into_iter().zip(records);
    Build::without_mpi(source("cupti_stand_in.c"))
        .flags(folders.iter().map(|folder| include(&nvidia(folder).join("include"))))
        .flags(names.map(|(name, record)| format!("-D{name}=CUpti_Activity{record}")))
        .shared(&format!("libcupti.so.{version}"))
        .build()
}

fn run(options: &[&str], ranks: u32, binary: &Path, cupti: &Path, seconds: &str) -> Profiled {
    profile(options, ranks, |command| {
        command.env("LD_LIBRARY_PATH", cupti.parent().unwrap()).arg(binary).arg(cupti).arg(seconds)
    })
}

fn binary() -> PathBuf {
    program("cuda.c").flags([driver("libcuda.so.1")]).build()
}

#[test]
fn the_records_of_cuda_12_and_13_fill_the_tables() {
    for version in [12, 13] {
        let Profiled { report, output, .. } =
            run(&["--layers", "+cuda"], 3, &binary(), &cupti(version), "0.15");
        let kernel = report.row("kernels", "name", "stencil");
        assert_eq!((kernel.text("device"), kernel.int("calls")), ("Stand-in GPU", 3 * 2000), "{output}");
        assert!((kernel.float("time_s.total") / (3.0 * 2000.0 * 50e-6) - 1.0).abs() < 0.001, "{kernel}");
        for (direction, bytes) in [("to_device", 100), ("to_host", 200), ("on_device", 400 + 800)] {
            assert_eq!(report.row("gpu_copies", "direction", direction).int("bytes"), 3 * bytes, "{version}");
        }
        let users = Vec::from_iter(report.list("devices").iter().map(|device| &device["ranks"]));
        assert_eq!(users, [&json!([0, 1]), &json!([2])]);
        assert!(
            (report.float("efficiency.gpu_load_balance") - 0.75).abs() < 0.001,
            "{}",
            report["efficiency"]
        );
    }
}

#[test]
fn the_layer_is_off_unless_asked_for_and_says_why_it_cannot_work() {
    let unasked = run(&[], 1, &binary(), &cupti(13), "0").report;
    assert_eq!((unasked.list("kernels").len(), unasked.at("job.layers_off")), (0, &json!(["cuda"])));
    // NVIDIA's own library loads, and then finds no driver.
    for (cupti, words) in
        [(nvidia("cu13/lib/libcupti.so.13"), "CUPTI gave error"), (nvidia("cu13/none"), "found no libcupti")]
    {
        let job = run(&["--layers", "+cuda"], 1, &binary(), &cupti, "0");
        assert!(job.report.warns_of(words), "{}", job.output);
    }
}

#[test]
fn the_layer_gives_way_to_the_programs_own_tool() {
    let binary = program("cuda.c").flags(["-DOWN_TOOL"]).flags([driver("libcuda.so.1"), cupti(13)]).build();
    let Profiled { report, output, .. } = run(&["--layers", "+cuda"], 1, &binary, &cupti(13), "0");
    assert!(report.warns_of("gave way") && report.list("kernels").len() == 1, "{output}");
    assert_eq!(report.int("kernels.0.calls"), 2000);
    assert!(report.at("efficiency.gpu").is_null() && report.findings("gpu_idle").is_empty(), "{output}");
}

#[test]
fn spinning_in_the_runtime_of_any_gpu_is_no_work() {
    for name in ["libcuda.so.1", "libamdhip64.so.6", "libze_intel_gpu.so.1"] {
        let binary = program("cuda.c").flags([driver(name)]).build();
        let report = run(&[], 1, &binary, Path::new("/none/none"), "0.6").report;
        let parts = report.at("ranks.0.compute_parts");
        assert!(
            ["gpu_s", "work_s"].iter().all(|part| (parts.float(part) - 0.6).abs() < 0.12),
            "{name}: {parts}"
        );
        assert!(report.rows("hotspots", "function", "await_device").is_empty(), "{}", report["hotspots"]);
        assert!(report.row("stacks", "function", "main").float("gpu_s") > 0.4, "{}", report["stacks"]);
    }
}
