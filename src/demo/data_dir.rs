//! Where the demo keeps its history: never among real records.

use std::io;
use std::path::{Path, PathBuf};

use crate::history::{self, Reader};

/// Tells a later run that the history beside it is the demo's own.
const MARKER: &str = "SIMULATED";

/// Makes the directory, which outlives the demo so that `report` can still read it.
pub fn prepare_data_dir(asked: Option<&Path>) -> Result<PathBuf, String> {
    let own_dirs = [std::env::var_os("FIRSTLIGHT_DATA_DIR").map(PathBuf::from), history::default_dir().ok()];
    let dir = match asked {
        Some(asked) => beside_real_history(asked, own_dirs.iter().flatten()),
        None => {
            temporary().map_err(|error| format!("no temporary directory for the demo: {error}; give --data-dir"))?
        }
    };
    let note = "The history in this directory was made up by `firstlight demo`.\n";
    std::fs::create_dir_all(&dir)
        .and_then(|()| std::fs::write(dir.join(MARKER), note))
        .map_err(|error| format!("cannot write to {}: {error}; give another --data-dir", dir.display()))?;
    Ok(dir)
}

/// Whether the history in `dir` is the demo's.
pub fn is_simulated(dir: &Path) -> bool {
    dir.join(MARKER).exists()
}

fn temporary() -> io::Result<PathBuf> {
    Ok(tempfile::Builder::new().prefix("firstlight-demo-").tempdir()?.keep())
}

/// Steps aside into `demo/` if the directory has real history, or is one that `serve` would choose by itself.
fn beside_real_history<'a>(asked: &Path, mut own_dirs: impl Iterator<Item = &'a PathBuf>) -> PathBuf {
    let resolve = |dir: &Path| dir.canonicalize().or_else(|_| std::path::absolute(dir)).ok();
    let mut dir = asked.to_owned();
    if own_dirs.any(|own| resolve(own) == resolve(asked)) {
        dir.push("demo");
    }
    while dir.is_dir() && !dir.join(MARKER).exists() && Reader::open(&dir).map_or(true, |reader| reader.exists()) {
        dir.push("demo");
    }
    dir
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::measure::Record;

    #[test]
    fn real_history_is_left_alone_and_the_demos_own_is_continued() {
        let (real, demos) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        history::append(real.path(), &[Record::default()]).unwrap();
        for _ in 0..2 {
            assert_eq!(prepare_data_dir(Some(real.path())).unwrap(), real.path().join("demo"));
            assert_eq!(prepare_data_dir(Some(demos.path())).unwrap(), demos.path());
            history::append(demos.path(), &[Record::default()]).unwrap();
        }
    }

    #[test]
    fn the_directory_that_serve_would_use_is_avoided_before_it_exists() {
        let own = [PathBuf::from("/nowhere/firstlight")];
        assert_eq!(beside_real_history(Path::new("/nowhere/./firstlight/"), own.iter()), own[0].join("demo"));
    }
}
