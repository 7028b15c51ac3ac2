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
    let path = directory.join(FILE_NAME);
    let mut note = SlurmJob::current().map_or(
        json!({}),
        |SlurmJob { cluster, id, restarts }| json!({ "cluster": cluster, "job": id, "restarts": restarts }),
    );
    note["boot_id"] = boot_id().into();
    fs::write(&path, note.to_string())?;
    // A file that is open for writing would keep its file system from being remounted.
    let file = File::open(&path)?;
    let _ = file.try_lock_shared();
    Ok(file)
}

/// The note goes last, so that another mprof can finish the work of one that is killed meanwhile.
pub fn remove_with(directory: &Path) -> io::Result<()> {
    for entry in fs::read_dir(directory)?.flatten().filter(|entry| entry.file_name() != FILE_NAME) {
        let _ = fs::remove_file(entry.path());
    }
    fs::remove_dir_all(directory)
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

fn job_in(note: &Value) -> Option<SlurmJob> {
    let number = |key: &str| note[key].as_u64()?.try_into().ok();
    Some(SlurmJob {
        cluster: note["cluster"].as_str()?.into(),
        id: number("job")?,
        restarts: number("restarts")?,
    })
}

/// Whether the owner is known to be in another Slurm job than this process, or in another attempt of it.
pub fn is_of_another_job(directory: &Path) -> bool {
    note_of(directory).is_some_and(|note| job_in(&note) != SlurmJob::current())
}

/// Whether the owner's job is over, or has been requeued since.
pub fn job_has_ended(directory: &Path) -> bool {
    let Some(job) = note_of(directory).as_ref().and_then(job_in) else { return false };
    match SlurmJob::current().filter(|ours| ours.id == job.id && ours.cluster == job.cluster) {
        Some(ours) => ours.restarts > job.restarts,
        None => job.has_ended(),
    }
}
