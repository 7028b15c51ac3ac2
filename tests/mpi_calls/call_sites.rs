//! Call sites in libraries that are stripped, split, unloaded or rebuilt.

use std::path::PathBuf;

use super::languages::assert_site;
use crate::support::{Fields, Mpi, Report, Scratch, line_of};

const PLUGIN: &str = "mpi_calls/programs/plugin.c";

fn plugin(mpi: &Mpi, flags: &[&str]) -> PathBuf {
    mpi.compile(PLUGIN).flags(["-Wl,--build-id"]).flags(flags).shared("libplugin.so").build()
}

/// Runs `plugin_user` on 2 ranks, which unloads each plugin before MPI ends.
fn run(mpi: &Mpi, scratch: &Scratch, options: &[&str], plugins: &[&str]) {
    let user = mpi.build("mpi_calls/programs/plugin_user.c");
    scratch.mprof(["-o", "out"]).args(options).launch(mpi, 2).arg(user).args(plugins).succeeds();
}

#[track_caller]
fn assert_plugin_is_resolved(mpi: &Mpi, report: &Report) {
    assert_site(mpi.name, report, "MPI_Barrier", "plugin_run", PLUGIN, "exported call");
    assert_site(mpi.name, report, "MPI_Allreduce", "hidden_helper", PLUGIN, "hidden call");
    assert_site(mpi.name, report, "MPI_Bcast", "inlined_helper", PLUGIN, "inlined call");
    assert!(report.sites("MPI_Bcast")[0].text("object").ends_with("libplugin.so"), "{mpi}");
}

#[test]
fn an_unloaded_plugin_with_inlined_code_is_resolved() {
    for mpi in Mpi::all() {
        let scratch = Scratch::new();
        scratch.install(plugin(mpi, &[]), "libplugin.so");
        run(mpi, &scratch, &[], &["./libplugin.so", "plugin_run"]);
        assert_plugin_is_resolved(mpi, &scratch.report("out"));
    }
}

#[test]
fn a_path_that_the_kernel_lists_with_marks_loses_no_symbols() {
    let mpi = Mpi::open_mpi();
    for folder in ["two\nlines", r"not\012two"] {
        let (scratch, path) = (Scratch::new(), format!("./{folder}/libplugin.so"));
        scratch.install(plugin(mpi, &[]), &path);
        run(mpi, &scratch, &[], &[&path, "plugin_run"]);
        assert_plugin_is_resolved(mpi, &scratch.report("out"));
    }
}

#[test]
fn plugins_loaded_in_turn_at_one_address_keep_their_own_sites() {
    for mpi in Mpi::all() {
        let scratch = Scratch::new();
        scratch.install(plugin(mpi, &["-DENTRY=run_one"]), "libone.so");
        scratch.install(plugin(mpi, &["-DENTRY=run_two"]), "libtwo.so");
        run(
            mpi,
            &scratch,
            &[],
            &["./libone.so", "run_one", "./libtwo.so", "run_two", "./libone.so", "run_one"],
        );
        let report = scratch.report("out");
        for (caller, calls) in [("run_one", 4), ("run_two", 2)] {
            assert_eq!(report.row("sites", "caller", caller)["calls"], calls, "{mpi}: {caller}");
        }
    }
}

#[test]
fn a_separate_debug_file_gives_lines() {
    for mpi in Mpi::all() {
        let scratch = Scratch::new();
        scratch.install(plugin(mpi, &[]), "libplugin.so");
        scratch.command("objcopy").args(["--only-keep-debug", "libplugin.so", "plugin.debug"]).succeeds();
        let strip = ["--strip-all", "--add-gnu-debuglink=plugin.debug", "libplugin.so"];
        scratch.command("objcopy").args(strip).succeeds();
        run(mpi, &scratch, &[], &["./libplugin.so", "plugin_run"]);
        assert_plugin_is_resolved(mpi, &scratch.report("out"));
    }
}

#[test]
fn a_stripped_library_gives_exported_names_and_guesses_no_others() {
    for mpi in Mpi::all() {
        let scratch = Scratch::new();
        scratch.install(plugin(mpi, &["-s"]), "libplugin.so");
        run(mpi, &scratch, &[], &["./libplugin.so", "plugin_run"]);
        let report = scratch.report("out");
        let [exported, hidden] = ["MPI_Barrier", "MPI_Allreduce"].map(|f| report.row("sites", "function", f));
        assert_eq!(exported["caller"], "plugin_run", "{mpi}");
        assert!(hidden["caller"].is_null(), "{mpi}: {hidden}");
        for site in [exported, hidden] {
            assert!(site["file"].is_null() && site["line"].is_null(), "{mpi}: {site}");
            assert!(site.text("object").ends_with("libplugin.so") && site["calls"] == 2, "{mpi}: {site}");
        }
    }
}

#[test]
fn a_library_rebuilt_since_the_run_gives_a_warning_and_no_wrong_lines() {
    for mpi in Mpi::all() {
        for build_id in ["-Wl,--build-id", "-Wl,--build-id=none"] {
            let scratch = Scratch::new();
            scratch.install(plugin(mpi, &[build_id]), "libplugin.so");
            run(mpi, &scratch, &["--no-merge"], &["./libplugin.so", "plugin_run"]);
            scratch.install(plugin(mpi, &[build_id, "-O0", "-DENTRY=rebuilt"]), "libplugin.so");

            let report = scratch.report("out");
            assert!(report.warns_of("libplugin.so"), "{mpi} {build_id}: {:?}", report.warnings());
            let site = report.row("sites", "function", "MPI_Barrier");
            assert!(
                site["line"].is_null() || site["line"] == line_of(PLUGIN, "exported call"),
                "{mpi}: {site}"
            );
            assert!(site["caller"].is_null() || site["caller"] == "plugin_run", "{mpi}: {site}");
        }
    }
}
