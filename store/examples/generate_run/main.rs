//! Writes the rank files of a large imagined run through the real writer, for benchmarks.

mod model;

use std::error::Error;
use std::path::Path;

use model::Model;
use mprof_store::rank::MOST_RANKS;
use mprof_store::run::RunDirectory;

const USAGE: &str = "usage: generate_run NEW_DIRECTORY RANKS [--all-to-all]";

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (directory, ranks, all_to_all) = match arguments.as_slice() {
        [directory, ranks] => (Path::new(directory), ranks, false),
        [directory, ranks, option] if option == "--all-to-all" => (Path::new(directory), ranks, true),
        _ => return Err(USAGE.into()),
    };
    let ranks = ranks.parse().ok().filter(|ranks| (1..=MOST_RANKS).contains(ranks)).ok_or(USAGE)?;
    if RunDirectory::new(directory).holds_run() {
        return Err(format!("{} already holds a run", directory.display()).into());
    }
    std::fs::create_dir_all(directory)?;

    let model = Model { all_to_all, intervals: 48, ..Model::new(ranks) };
    let threads = std::thread::available_parallelism()?.get();
    std::thread::scope(|scope| {
        let write =
            |first| scope.spawn(move || model.write(directory, (first as u32..ranks).step_by(threads)));
        let writers: Vec<_> = (0..threads).map(write).collect();
        writers.into_iter().try_for_each(|writer| writer.join().expect("a writer panicked"))
    })?;
    Ok(())
}
