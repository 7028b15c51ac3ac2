//! The manual's links, and the tutorial's commands as it gives them.

use std::fs;
use std::path::Path;

use crate::support::{Fields, MPROF, Mpi, Report, Scratch, in_repository};

fn anchors(page: &Path) -> Vec<String> {
    let text = fs::read_to_string(page).unwrap().to_lowercase();
    let headings = text.lines().filter(|line| line.starts_with('#')).filter_map(|line| line.split_once(' '));
    let is_kept = |letter: &char| letter.is_alphanumeric() || " -_".contains(*letter);
    headings.map(|(_, title)| title.chars().filter(is_kept).collect::<String>().replace(' ', "-")).collect()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let pages = fs::read_dir(in_repository("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = pages.filter(|page| page.extension().unwrap() == "md").chain([in_repository("README.md")]);
    let mut count = 0;
    for page in pages {
        for rest in fs::read_to_string(&page).unwrap().split("](").skip(1) {
            let link = rest.split_once(')').unwrap().0;
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let is_there =
                target.exists() && (anchor.is_empty() || anchors(&target).contains(&anchor.into()));
            assert!(is_there, "{link} in {page:?}");
            count += 1;
        }
    }
    assert!(count > 100, "{count}");
}

#[test]
fn the_tutorial_finds_the_imbalance_and_its_cure_removes_it() {
    let (scratch, tutorial) =
        (Scratch::new(), fs::read_to_string(in_repository("docs/tutorial.md")).unwrap());
    std::os::unix::fs::symlink(in_repository("examples"), scratch.join("examples")).unwrap();
    let mpirun = Mpi::open_mpi().mpirun();
    for command in tutorial.lines().filter_map(|line| line.strip_prefix("$ ")) {
        let command = command.replace("mpirun", mpirun.to_str().unwrap());
        let script = format!("mprof() {{ \"$0\" \"$@\"; }}; {command}");
        scratch.command("sh").args(["-c", &script, MPROF]).succeeds();
    }
    let [slow, cured] = ["slow", "cured"].map(|run| scratch.report(run));
    assert_eq!(slow.row("findings", "kind", "load_imbalance")["ranks"], serde_json::json!([0]));
    // CPU time in the forces is the same however busy the machine is.
    let evenness = |report: &Report| {
        let forces = report.row("hotspots", "function", "LAMMPS_NS::PairLJCut::compute");
        forces.float("self_s.min") / forces.float("self_s.max")
    };
    assert!(evenness(&slow) < 0.35 && evenness(&cured) > 0.5, "{} {}", evenness(&slow), evenness(&cured));
}
