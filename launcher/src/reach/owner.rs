//! Notes who put the library into a directory, so that another mprof can tell when it may go. Deleting it too
//! early is harmful: on NFS, a rank on another node that has it loaded dies of `SIGBUS`.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use serde_json::{Value, json};

use crate::job::slurm::SlurmJob;

const FILE_NAME: &str = "owner";

/// Tells one running kernel from every other, whatever their host names.
fn boot_id() -> Option<String> {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()
}

/// The file stays locked while the result is open, where the file system has locks.
pub fn note_in(directory: &Path) -> io::Result<File> {
    let (path, job) = (directory.join(FILE_NAME), SlurmJob::current());
    let (cluster, job) = job.map(|job| (job.cluster, job.id)).unzip();
    fs::write(&path, json!({ "boot_id": boot_id(), "cluster": cluster, "job": job }).to_string())?;
    // A file that is open for writing would keep its file system from being remounted.
    let file = File::open(&path)?;
    let _ = file.try_lock_shared();
    Ok(file)
}

fn note_of(directory: &Path) -> Option<Value> {
    let path = Some(directory.join(FILE_NAME)).filter(|path| path.is_file())?;
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

/// Many cluster file systems keep a lock within its node, so only the owner's own node may go by it.
pub fn has_died_on_this_node(directory: &Path) -> bool {
    let is_this_node = |note: Value| boot_id().is_some_and(|id| note["boot_id"] == id);
    note_of(directory).is_some_and(is_this_node)
        && File::options()
            .write(true)
            .open(directory.join(FILE_NAME))
            .is_ok_and(|file| file.try_lock().is_ok())
}

/// Whether Slurm says that the owner's job is over.
pub fn job_has_ended(directory: &Path) -> bool {
    let job_in = |note: Value| {
        Some(SlurmJob {
            cluster: note["cluster"].as_str()?.into(),
            id: note["job"].as_u64()?.try_into().ok()?,
        })
    };
    let is_ours = |job: &SlurmJob| SlurmJob::current().is_some_and(|ours| ours.id == job.id);
    note_of(directory).and_then(job_in).is_some_and(|job| !is_ours(&job) && job.has_ended())
}
