//! Short names for the runs of a comparison, each unlike the others.

use crate::style::Style;

const LABEL_COLUMNS: usize = 28;

/// The paths as they were typed, less the folders and the file that they all share.
pub(super) fn labels(names: &[&str]) -> Vec<String> {
    let mut paths =
        Vec::from_iter(names.iter().map(|name| Vec::from_iter(name.trim_end_matches('/').split('/'))));
    while paths.len() > 1 && paths.iter().all(|path| path.len() > 1 && path[0] == paths[0][0]) {
        paths.iter_mut().for_each(|path| _ = path.remove(0));
    }
    while paths.len() > 1 && paths.iter().all(|path| path.len() > 1 && path.last() == paths[0].last()) {
        paths.iter_mut().for_each(|path| _ = path.pop());
    }
    let short =
        Vec::from_iter(paths.iter().map(|path| Style::default().fit_name(&path.join("/"), LABEL_COLUMNS)));
    let unique =
        |(position, label): (usize, &String)| match short.iter().filter(|other| *other == label).count() {
            1 => label.clone(),
            _ => format!("{label} ({})", position + 1),
        };
    short.iter().enumerate().map(unique).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_keep_what_tells_runs_apart() {
        assert_eq!(labels(&["/scratch/old/out/", "/scratch/new/out"]), ["old", "new"]);
        assert_eq!(labels(&["before", "runs/after/profile.h5"]), ["before", "runs/after/profile.h5"]);
        assert_eq!(labels(&["a/out", "a/out"]), ["out (1)", "out (2)"]);
    }
}
