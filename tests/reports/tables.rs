//! The tables as JSON, CSV and text, and the ways to choose among their rows.

use std::fs;

use mprof_store::terms::State;
use serde_json::{Value, json};

use super::{STEPS, made_up, mprof, printed, row_of, steps};
use crate::support::{Fields, Report, Scratch, in_repository, line_of};

fn report(scratch: &Scratch, arguments: &str) -> Report {
    Report(mprof(scratch, &format!("report {arguments} --format json")).exited_with(0).json())
}

fn manual() -> String {
    fs::read_to_string(in_repository("docs/tables.md")).unwrap()
}

#[test]
fn tables_can_be_sorted_cut_and_narrowed_to_ranks() {
    let job = steps("0");
    let scratch = &job.scratch;
    assert!(row_of(&printed(scratch, "report out"), "MPI_Send 6").starts_with("MPI_Send 6 5.86 KiB 0 B"));
    let at = format!("MPI_Send pass_on steps.c:{} 3 2.93 KiB", line_of(STEPS, "the payload"));
    assert!(row_of(&printed(scratch, "report out --rank 2 --table sites"), "MPI_Send").starts_with(&at));

    let one = report(scratch, "out --rank 1");
    assert_eq!((one.counts("MPI_Send"), one.counts("MPI_Recv")), ([2, 2000, 0], [1, 0, 1000]));
    assert_eq!((one.list("ranks").len(), one["ranks"][0].int("rank")), (1, 1));
    assert_eq!(one.traffic().into_keys().collect::<Vec<_>>(), [(0, 1), (1, 2)]);
    assert_eq!((&one["selected_ranks"], &one["communicators"]), (&json!("1"), &Value::Null));
    assert_eq!(report(scratch, "out --rank 0,2").counts("MPI_Send"), [4, 4000, 0]);

    // The merger and the selection work out their spreads separately.
    let all = report(scratch, "out --rank 0-2");
    for whole in job.report.list("functions") {
        let summed = all.function(whole.text("name"));
        assert_eq!(summed.counted(), whole.counted());
        for key in ["total", "min", "mean", "max", "stddev", "min_rank", "max_rank"] {
            let key = format!("time_s.{key}");
            assert!((summed.float(&key) - whole.float(&key)).abs() < 1e-8, "{key}: {summed} against {whole}");
        }
    }

    let busiest = printed(scratch, "report out --format csv --table traffic --sort bytes --limit 2");
    assert_eq!(busiest, "from,to,messages,bytes,world\n2,0,3,3000,0\n1,2,2,2000,0\n");
    let by_name = report(scratch, "out --sort name --limit 2");
    let names: Vec<_> = by_name.list("functions").iter().map(|row| row.text("name")).collect();
    assert_eq!(names, ["MPI_Barrier", "MPI_Comm_dup"]);

    for (arguments, remedy) in [
        ("--rank 3", "no rank 3; choose among 0-2"),
        ("--rank 0-4000000000", "choose among 0-2"),
        ("--rank one", "such as 3 or 0-6,8"),
        ("--table nothing", "choose one of: findings, functions, sites"),
        ("--table regions --rank 0", "drop --rank"),
        ("--format html --rank 0", "drop --rank"),
        ("--format html --table sites", "choose another --format"),
        ("--sort nothing", "try time, wait, calls"),
        ("--format csv --sort host", "the columns of functions are: name, calls"),
    ] {
        let refusal = mprof(scratch, &format!("report out {arguments}")).exited_with(2);
        assert!(refusal.stderr.contains(remedy) && refusal.stdout.is_empty(), "{refusal}");
    }
}

#[test]
fn what_was_not_measured_is_null() {
    let (scratch, mut profile) = (Scratch::new(), made_up::profile(100, 1, str::to_owned));
    (profile.ranks[1].state, profile.account.rank_parts[1]) = (State::Missing, Default::default());
    profile.sites[0].caller = Default::default();
    profile.efficiency.parallel = None;
    made_up::save(&scratch, "p.h5", &profile);
    let report = report(&scratch, "p.h5");
    let known =
        |row: &Value| row.as_object().unwrap().values().filter(|value| !value.is_null()).cloned().collect();
    let missing: Vec<Value> = known(&report["ranks"][1]);
    assert_eq!(missing, [json!(1), json!("missing"), json!(0)]);
    assert_eq!(report.float("ranks.0.counters.user_s"), 9.0);
    for path in
        ["ranks.0.counters.cycles", "ranks.0.counters.read_bytes", "ranks.0.in_call", "efficiency.parallel"]
    {
        assert_eq!(report.at(path), &Value::Null, "{path}");
    }
    for key in ["caller", "file", "line", "object"] {
        assert_eq!(report["sites"][0].at(key), &Value::Null, "{key}");
    }
    assert_eq!(report.at("counters.1.over_ranks"), &Value::Null);
    assert_eq!(report.at("findings.0.ranks"), &json!([made_up::SLOW_RANK]));
    assert_eq!(
        row_of(&printed(&scratch, "report p.h5 --table ranks --limit 0"), "1 "),
        "1 - missing - - - - - - - - - - - -"
    );
}

#[test]
fn every_table_is_the_same_in_csv_and_json_and_is_in_the_manual() {
    let (scratch, mut profile) = (Scratch::new(), made_up::profile(100, 2, str::to_owned));
    made_up::abort(&mut profile, 2);
    made_up::add_page_faults(&mut profile);
    made_up::add_devices(&mut profile, str::to_owned);
    made_up::save(&scratch, "p.h5", &profile);
    let (report, manual) = (report(&scratch, "p.h5"), manual());
    let tables: Vec<_> = report.as_object().unwrap().iter().filter(|(_, rows)| rows.is_array()).collect();
    assert_eq!(tables.len(), 36);
    for key in report["job"].as_object().unwrap().keys() {
        assert!(manual.contains(&format!("`{key}`")), "job.{key} is not in the manual");
    }
    for (table, rows) in tables {
        let csv = printed(&scratch, &format!("report p.h5 --format csv --table {table}"));
        let lines: Vec<Vec<_>> = csv.lines().map(|line| line.split(',').collect()).collect();
        assert_eq!(lines.len() - 1, rows.as_array().unwrap().len(), "{table}");
        assert!(manual.contains(&format!("`{table}`")), "{table} is not in the manual");
        for (column, field) in lines[0].iter().zip(&lines[1]).filter(|_| table != "warnings") {
            let member = column.split('.').next().unwrap();
            assert!(manual.contains(&format!("`{member}`")), "{table}.{member} is not in the manual");
            match column.split('.').fold(&rows[0], |value, key| &value[key]) {
                Value::Null => assert_eq!(*field, "", "{table}.{column}"),
                Value::String(text) => assert_eq!(field, text, "{table}.{column}"),
                Value::Bool(is_so) => assert_eq!(*field, is_so.to_string(), "{table}.{column}"),
                Value::Array(frames) if *column == "frames" => {
                    let shown =
                        |frame: &Value| format!("{} (halo.c:{})", frame.text("function"), frame["line"]);
                    assert_eq!(*field, frames.iter().map(shown).collect::<Vec<_>>().join(" < "));
                }
                Value::Array(ranks) => assert_eq!(*field, ranks[0].to_string()),
                number => assert_eq!(field.parse().ok(), number.as_f64(), "{table}.{column}"),
            }
        }
    }
}

#[test]
fn folded_stacks_keep_mpi_time_apart() {
    let scratch = Scratch::new();
    made_up::save(&scratch, "p.h5", &made_up::profile(2, 1, |text| text.replace("relax", "re;lax")));
    let expected = "main;re:lax 3000000\nmain;exchange 1000000\nmain;exchange;[MPI] 6000000\n";
    assert_eq!(printed(&scratch, "report p.h5 --format folded"), expected);
}

#[test]
fn the_manuals_python_loads_a_profile() {
    let (job, manual) = (steps("0"), manual());
    let examples: Vec<_> =
        manual.split("```python\n").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
    assert_eq!(examples.len(), 2);
    job.scratch.write("sites.csv", printed(&job.scratch, "report out --format csv --table sites"));
    let tables = job.scratch.python(examples[0]).succeeds().stdout;
    assert!(row_of(&tables, "MPI_Send").starts_with("MPI_Send 6 6000 "), "{tables}");
    assert_eq!(row_of(&tables, "2 "), "2 3000 0 0");
    let callers = job.scratch.python(examples[1]).succeeds().stdout;
    assert!(row_of(&callers, "pass_on").starts_with("pass_on 12 "), "{callers}");
}

#[test]
fn a_long_text_table_loses_no_row() {
    let scratch = Scratch::new();
    made_up::save(&scratch, "p.h5", &made_up::profile(1000, 11, str::to_owned));
    let text = printed(&scratch, "report p.h5 --table traffic --limit 10500");
    assert_eq!(text.lines().filter(|line| line.ends_with("1000 B")).count(), 10_500);
    assert_eq!(text.lines().filter(|line| line.starts_with("and ")).count(), 1);
    assert!(row_of(&text, "and ").starts_with("and 500 more rows"));
}
