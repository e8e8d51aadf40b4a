//! A folder's files in memory, by their paths with `/`.

use crate::error::{Result, invalid};
use oaf_model::canon;
use oaf_store::files::{self, cannot};
use oaf_store::vault;
use serde_json::json;
use std::collections::BTreeMap;
use std::path::Path;

pub const MOST_FILES: usize = 20_000;
pub const MOST_BYTES: usize = 1 << 30;
const MOST_DEPTH: usize = 16;

pub type Tree = BTreeMap<String, Vec<u8>>;

/// The files that are `wanted`, and the paths of the rest. A link is never followed.
pub fn read(dir: &Path, wanted: fn(&str) -> bool) -> Result<(Tree, Vec<String>)> {
    dir.read_dir().map_err(cannot("read", dir)).map_err(invalid)?;
    let is_sealed = vault::check(dir).map(|()| vault::is_sealed(dir)).map_err(invalid)?;
    let (mut tree, mut others, mut room) = (Tree::new(), Vec::new(), MOST_BYTES);
    let (mut folders, mut count) = (vec![(dir.to_owned(), String::new())], 0);
    while let Some((folder, prefix)) = folders.pop() {
        for name in vault::names(&folder).map_err(invalid)? {
            let (path, name) = (folder.join(&name), format!("{prefix}{name}"));
            count += 1;
            if count > MOST_FILES || name.matches('/').count() > MOST_DEPTH {
                let dir = dir.display();
                return Err(invalid(format!(
                    "{dir} has over {MOST_FILES} files or {MOST_DEPTH} levels of folders"
                )));
            }
            match path.symlink_metadata() {
                Ok(found) if found.is_dir() => folders.push((path, name + "/")),
                // In a sealed folder it may be kept under another name.
                found if found.as_ref().map_or(is_sealed, |it| it.is_file()) && wanted(&name) => {
                    let bytes = files::read(&path, room).map_err(cannot("read", &path)).map_err(invalid)?;
                    room = room.saturating_sub(bytes.len());
                    tree.insert(name, bytes);
                }
                _ => others.push(name),
            }
        }
    }
    others.sort();
    Ok((tree, others))
}

pub fn digest(tree: &Tree) -> String {
    let rows: Vec<_> = tree.iter().map(|(path, bytes)| json!([path, canon::sha256(bytes)])).collect();
    canon::sha256(canon::ascii(&rows.into()))
}

/// Puts the whole folder in place at once, instead of any that is there.
pub fn write(dir: &Path, tree: &Tree) -> Result<()> {
    let place = || -> std::io::Result<()> {
        files::create_dir(files::parent(dir))?;
        let scratch = oaf_store::scratch_in(files::parent(dir))?;
        let (new, old) = (scratch.path().join("new"), scratch.path().join("old"));
        for (name, bytes) in tree {
            files::create_dir(files::parent(&new.join(name)))?;
            files::replace(&new.join(name), bytes)?;
        }
        if dir.exists() {
            std::fs::rename(dir, &old)?;
        }
        std::fs::rename(new, dir).inspect_err(|_| drop(std::fs::rename(old, dir)))
    };
    place().map_err(cannot("write", dir)).map_err(invalid)
}

pub fn is_free(dir: &Path) -> bool {
    !dir.exists() || std::fs::read_dir(dir).is_ok_and(|mut entries| entries.next().is_none())
}

/// A path's folder, with its final `/`, and its name.
pub fn split(path: &str) -> (&str, &str) {
    path.split_at(path.rfind('/').map_or(0, |slash| slash + 1))
}
