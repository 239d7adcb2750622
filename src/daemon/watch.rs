//! Follows the notes' folder, so that an edit by hand takes effect at once.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher};

use super::board::SharedState;
use super::endpoint::Endpoint;
use oncue_base::files::{self, FileStamp, stamp};
use oncue_base::paths::Paths;
use oncue_notes::note::Note;
use oncue_notes::store::{self, Store};

pub struct NotesWatch {
    store: Store,
    /// None where the system has no watcher to spare. Then each event looks at every file.
    watcher: Option<RecommendedWatcher>,
    stamps: HashMap<PathBuf, FileStamp>,
    /// Notes that are symlinks, whose targets the watcher does not see.
    links: HashSet<PathBuf>,
    folder_stamp: Option<FileStamp>,
    is_watching: bool,
}

impl NotesWatch {
    pub fn new(paths: &Paths, board: Arc<SharedState>) -> Self {
        let store = Store::new(paths);
        files::create_private_dir(store.folder()).ok();
        let endpoint = Endpoint::of(paths);
        let (notes, socket) = (store.folder().to_owned(), endpoint.socket());
        let watcher =
            notify::recommended_watcher(move |event: notify::Result<Event>| match event {
                Ok(event) if event.kind.is_access() => {}
                // An event on the folder itself may mean that its watch went with it.
                Ok(event) if !event.need_rescan() && !event.paths.contains(&notes) => {
                    board.update(|state| {
                        // Some systems report a path with its links resolved.
                        let names = event
                            .paths
                            .iter()
                            .filter(|path| store::id_of(path).is_some())
                            .filter_map(|path| path.file_name());
                        state.touched.extend(names.map(|name| notes.join(name)));
                        // Nobody can reach a daemon that has lost its socket, so it makes way for another.
                        state.stopping |= !socket.exists();
                    })
                }
                _ => board.update(|state| state.rescans_asked += 1),
            });
        let watcher = watcher.and_then(|mut watcher| {
            watcher
                .watch(&endpoint.folder, RecursiveMode::NonRecursive)
                .map(|()| watcher)
        });
        Self {
            store,
            watcher: watcher.ok(),
            stamps: HashMap::new(),
            links: HashSet::new(),
            folder_stamp: None,
            is_watching: false,
        }
    }

    /// Makes every note differ at the next rescan.
    pub fn forget(&mut self) {
        self.stamps.clear();
    }

    /// Each note that differs from the last call: its id, and the note unless it is gone or broken.
    pub fn changes(
        &mut self,
        mut touched: HashSet<PathBuf>,
        rescan: bool,
    ) -> Result<Vec<(String, Option<Note>)>> {
        // The folder's own stamp shows a new file that the watcher has yet to report, or a new folder.
        let folder_stamp = stamp(self.store.folder());
        let is_new_folder =
            folder_stamp.map(|[inode, ..]| inode) != self.folder_stamp.map(|[inode, ..]| inode);
        let is_unexplained = folder_stamp != self.folder_stamp && touched.is_empty();
        self.folder_stamp = folder_stamp;
        if rescan || is_new_folder || is_unexplained || !self.is_watching {
            let folder = self.store.folder();
            self.is_watching = self
                .watcher
                .as_mut()
                .is_some_and(|watcher| watcher.watch(folder, RecursiveMode::NonRecursive).is_ok());
            touched.extend(
                self.store
                    .files()?
                    .into_iter()
                    .chain(self.stamps.keys().cloned()),
            );
        }
        touched.extend(self.links.drain());
        let mut changes = Vec::new();
        for path in touched {
            self.links.extend(path.is_symlink().then(|| path.clone()));
            let now = stamp(&path);
            let before = match now {
                Some(stamp) => self.stamps.insert(path.clone(), stamp),
                None => self.stamps.remove(&path),
            };
            if let Some(id) = store::id_of(&path).filter(|_| now != before) {
                changes.push((
                    id.to_owned(),
                    self.store
                        .existing(id)
                        .and_then(|path| store::read(&path).ok()),
                ));
            }
        }
        changes.sort_by(|(a_id, a), (b_id, b)| {
            let created = |note: &Option<Note>| note.as_ref().and_then(|note| note.created);
            created(a).cmp(&created(b)).then_with(|| a_id.cmp(b_id))
        });
        Ok(changes)
    }
}
