//! The command line: every command, its options and its help.

pub mod mistakes;
pub mod parsing;
mod values;

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, CommandFactory, Parser, Subcommand, ValueEnum, ValueHint};
use mprof_keeper::Window;
use mprof_store::ranges::{self, Ranges};

/// Profile an MPI job, with no change to the program: put `mprof` before the usual command.
#[derive(Parser)]
#[command(
    name = "mprof",
    version,
    arg_required_else_help = true,
    args_override_self = true,
    override_usage = "mprof [OPTIONS] LAUNCHER [ARG]...\n       mprof COMMAND [ARG]...",
    after_help = "Examples:
  mprof mpirun -np 64 ./solver        Profile a job and print its summary
  mprof --trace -o out srun ./solver  Options go before the launcher; `mprof run --help` lists them
  mprof report                        The full tables of the newest run here"
)]
pub struct CommandLine {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a job, merge its ranks and print a summary (the word `run` is optional)
    #[command(after_help = "Examples:
  mprof mpirun -np 64 ./solver input.dat
  mprof run -o before --no-merge -- srun ./solver")]
    Run(Run),
    /// Become one profiled rank, under any launcher
    #[command(after_help = "Example:\n  srun mprof exec -o out ./solver && mprof merge out")]
    Exec(Exec),
    /// Merge a run's rank files into profile.h5 and report.html
    #[command(after_help = "Examples:\n  mprof merge out\n  mprof merge from-node-1 from-node-2")]
    Merge(Merge),
    /// Print a run's full report, merging first if needed
    #[command(after_help = "Examples:
  mprof report out --table sites --sort calls --limit 10
  mprof report out --rank 0-3
  mprof report out --format csv --table ranks -o ranks.csv")]
    Report(Report),
    /// Show where each rank of a running or hung job is
    #[command(after_help = "Example:\n  mprof status out --watch")]
    Status(Status),
    /// Compare two runs, or show how three or more scale
    #[command(
        after_help = "Examples:\n  mprof diff before after --fail-above 5\n  mprof diff on-8 on-16 on-32"
    )]
    Diff(Diff),
    /// Export a run made with --trace for a timeline viewer
    #[command(after_help = "Examples:
  mprof timeline out --format perfetto -o out.pftrace
  mprof timeline out --format otf2 -o out-otf2 --ranks 0-7 --from 10 --to 12")]
    Timeline(Timeline),
    /// Say what works on this machine, and how to mend what does not
    #[command(after_help = "Example:\n  mprof doctor ./solver")]
    Doctor(Doctor),
}

impl Command {
    pub fn log(&self) -> Option<LogLevel> {
        match self {
            Self::Run(Run { recording, .. }) | Self::Exec(Exec { recording, .. }) => recording.logging.log,
            Self::Merge(Merge { logging, .. })
            | Self::Report(Report { logging, .. })
            | Self::Status(Status { logging, .. })
            | Self::Diff(Diff { logging, .. })
            | Self::Timeline(Timeline { logging, .. })
            | Self::Doctor(Doctor { logging, .. }) => logging.log,
        }
    }
}

#[derive(Args, Clone, Copy)]
pub struct Logging {
    /// Log what mprof does on standard error, and what the ranks' keepers do in the run directory's logs/
    #[arg(long, env = "MPROF_LOG", value_name = "LEVEL")]
    pub log: Option<LogLevel>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum LogLevel {
    Off,
    Error,
    #[value(alias = "warning")]
    Warn,
    Info,
    Debug,
    Trace,
}

impl LogLevel {
    pub fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
    }
}

/// What to record in each rank.
#[derive(Args, Clone)]
pub struct Recording {
    /// How to sample the time outside MPI
    #[arg(long, env = "MPROF_SAMPLE", value_name = "HOW", default_value = "auto")]
    pub sample: Sample,
    /// More events to count, by perf's names or raw codes, separated by commas
    #[arg(long, env = "MPROF_COUNTERS", value_name = "LIST", value_delimiter = ',')]
    pub counters: Vec<String>,
    /// Drop or add layers, such as +cuda,-files; all but cuda are on by default, and `mprof doctor` lists them
    #[arg(long, env = "MPROF_LAYERS", value_name = "LIST", value_parser = values::layers, allow_hyphen_values = true)]
    pub layers: Option<values::LayersOff>,
    /// Count and time these functions of shared libraries, such as 'dgemm_,H5D*'
    #[arg(long, env = "MPROF_WRAP", value_name = "PATTERNS", value_parser = values::patterns)]
    pub wrap: Vec<values::Patterns>,
    /// Also record every call, for `mprof timeline`
    #[arg(long, env = "MPROF_TRACE", value_parser = values::switch)]
    pub trace: bool,
    /// The most that one rank's trace may take on disk, such as 500M or 2G; implies --trace [default: 100M]
    #[arg(long, env = "MPROF_TRACE_LIMIT", value_name = "SIZE", value_parser = values::size)]
    pub trace_limit: Option<u64>,
    /// Trace only between these seconds after MPI_Init, such as 10:20, 10: or :20; implies --trace
    #[arg(long, env = "MPROF_TRACE_WINDOW", value_name = "FROM:TO", value_parser = values::window)]
    pub trace_window: Option<Window>,
    /// Record only the place of each call, and not the path of calls that led there
    #[arg(long, env = "MPROF_NO_PATHS", value_parser = values::switch)]
    pub no_paths: bool,
    /// Read MPI_Pcontrol(1, "name") and (-1, "name") as the begin and end of a region, as IPM does
    #[arg(long, env = "MPROF_PCONTROL_REGIONS", value_parser = values::switch)]
    pub pcontrol_regions: bool,
    #[command(flatten)]
    pub logging: Logging,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Sample {
    /// With perf events where the kernel allows them, and otherwise not at all
    Auto,
    /// With perf events, and refuse to start the job if this node forbids them
    Perf,
    /// With a timer signal, which can interrupt the program's system calls
    Timer,
    /// Not at all
    Off,
}

/// What to do once the ranks are merged.
#[derive(Args, Clone, Copy, Default)]
pub struct AfterMerge {
    /// Print no summary, and warn only if the profile is incomplete
    #[arg(short, long, env = "MPROF_QUIET", value_parser = values::switch)]
    pub quiet: bool,
    /// Delete the rank files after a complete merge, to spare an inode quota
    #[arg(long, env = "MPROF_DISCARD_RANKS", value_parser = values::switch)]
    pub discard_ranks: bool,
}

#[derive(Args, Clone)]
pub struct Run {
    /// The run directory, which every node must see [default: a new mprof-PROGRAM-ID here]
    #[arg(short, long, env = "MPROF_OUTPUT", value_name = "DIR", value_parser = values::path())]
    pub output: Option<PathBuf>,
    /// Leave the merge to a later `mprof merge`
    #[arg(long, env = "MPROF_NO_MERGE", value_parser = values::switch)]
    pub no_merge: bool,
    #[command(flatten)]
    pub finishing: AfterMerge,
    #[command(flatten)]
    pub recording: Recording,
    /// The launcher and its arguments, or a program to run as one rank
    #[arg(required = true, trailing_var_arg = true, value_name = "LAUNCHER", value_hint = ValueHint::CommandWithArguments)]
    pub command: Vec<OsString>,
}

#[derive(Args)]
pub struct Exec {
    /// The run directory; it may be local to each node
    #[arg(short, long, env = "MPROF_OUTPUT", value_name = "DIR", value_parser = values::path())]
    pub output: PathBuf,
    #[command(flatten)]
    pub recording: Recording,
    // A rank neither merges nor prints a summary, but scripts give `run` and `exec` the same options.
    #[arg(long, hide = true)]
    pub no_merge: bool,
    #[arg(short, long, hide = true)]
    pub quiet: bool,
    #[arg(long, hide = true)]
    pub discard_ranks: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM", value_hint = ValueHint::CommandWithArguments)]
    pub command: Vec<OsString>,
}

#[derive(Args)]
pub struct Merge {
    /// The directories of one run; the results go into the first [default: the newest run here]
    #[arg(value_name = "DIR")]
    pub directories: Vec<PathBuf>,
    /// The run to merge, where the directories hold several
    #[arg(long, value_name = "ID")]
    pub run: Option<String>,
    #[command(flatten)]
    pub finishing: AfterMerge,
    #[command(flatten)]
    pub logging: Logging,
}

#[derive(Args)]
pub struct Report {
    /// A run directory or its profile.h5 [default: the newest run here]
    #[arg(value_name = "DIR|FILE")]
    pub source: Option<PathBuf>,
    /// The form of the output; folded is for flame graph viewers [default: by FILE's extension, else text]
    #[arg(long)]
    pub format: Option<ReportFormat>,
    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "FILE", value_parser = values::path())]
    pub output: Option<PathBuf>,
    /// Only these ranks, such as 3 or 0-6,8
    #[arg(long, visible_alias = "ranks", value_name = "RANKS")]
    pub rank: Option<String>,
    /// Only this table, such as functions, sites, ranks, traffic or hotspots [default for CSV: functions]
    #[arg(long, value_name = "KEY")]
    pub table: Option<String>,
    /// Sort by this column, such as calls
    #[arg(long, value_name = "COLUMN")]
    pub sort: Option<String>,
    /// At most this many rows a table; 0 for all
    #[arg(long, value_name = "N")]
    pub limit: Option<usize>,
    /// Leave out the text of source lines, for a report that you pass on
    #[arg(long)]
    pub no_source: bool,
    #[command(flatten)]
    pub logging: Logging,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum ReportFormat {
    Text,
    Json,
    Csv,
    Html,
    Folded,
}

#[derive(Args)]
pub struct Status {
    /// The run directory [default: the newest run here]
    #[arg(value_name = "DIR")]
    pub directory: Option<PathBuf>,
    /// The form of the output
    #[arg(long, default_value = "text")]
    pub format: StatusFormat,
    /// Refresh every two seconds until the job ends
    #[arg(long)]
    pub watch: bool,
    /// The run to show, where the directory holds several
    #[arg(long, value_name = "ID")]
    pub run: Option<String>,
    #[command(flatten)]
    pub logging: Logging,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum StatusFormat {
    Text,
    Json,
}

#[derive(Args)]
pub struct Diff {
    /// Run directories or profiles, the baseline first
    #[arg(required = true, value_name = "RUN")]
    pub runs: Vec<PathBuf>,
    /// The form of the output [default: by FILE's extension, else text]
    #[arg(long)]
    pub format: Option<DiffFormat>,
    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "FILE", value_parser = values::path())]
    pub output: Option<PathBuf>,
    /// Exit with 1 if the last run's wall time is more than this much above the first's
    #[arg(long, value_name = "PERCENT", value_parser = values::percent, allow_negative_numbers = true)]
    pub fail_above: Option<f64>,
    #[command(flatten)]
    pub logging: Logging,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum DiffFormat {
    Text,
    Json,
    Html,
}

#[derive(Args)]
pub struct Timeline {
    /// The directories of one run [default: the newest run here]
    #[arg(value_name = "DIR")]
    pub directories: Vec<PathBuf>,
    /// perfetto for ui.perfetto.dev, otf2 for Vampir and ViTE [default: otf2 if PATH ends so, else perfetto]
    #[arg(long, hide_possible_values = true)]
    pub format: Option<TimelineFormat>,
    /// The file (Perfetto) or new directory (OTF2) to write [default: timeline.pftrace or timeline.otf2 here]
    #[arg(short, long, value_name = "PATH", value_parser = values::path())]
    pub output: Option<PathBuf>,
    /// Only these ranks, such as 0-3,8
    #[arg(long, visible_alias = "rank", value_parser = ranges::parse)]
    pub ranks: Option<Ranges>,
    /// Start at this second of the run
    #[arg(long, value_name = "SECONDS", value_parser = values::seconds)]
    pub from: Option<f64>,
    /// End at this second of the run
    #[arg(long, value_name = "SECONDS", value_parser = values::seconds)]
    pub to: Option<f64>,
    /// The run to export, where the directories hold several
    #[arg(long, value_name = "ID")]
    pub run: Option<String>,
    #[command(flatten)]
    pub logging: Logging,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum TimelineFormat {
    Perfetto,
    Otf2,
}

#[derive(Args)]
pub struct Doctor {
    /// A program to check: can its MPI calls be intercepted?
    pub program: Option<OsString>,
    #[command(flatten)]
    pub logging: Logging,
}

pub fn command_names() -> Vec<String> {
    CommandLine::command().get_subcommands().map(|command| command.get_name().to_owned()).collect()
}
