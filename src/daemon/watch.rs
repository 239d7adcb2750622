//! Follows the notes' folder, so that an edit by hand takes effect at once.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher};
use oncue_base::files::{self, FileStamp, stamp};
use oncue_base::paths::Paths;
use oncue_notes::note::Note;
use oncue_notes::store::{self, Store};

use crate::endpoint::Endpoint;
use crate::shared_state::{SharedState, State};

pub struct NotesWatch {
    store: Store,
    /// None where the system has no watcher to spare. Then each event looks at every file.
    watcher: Option<RecommendedWatcher>,
    is_watching: bool,
    /// Each file's stamp when it was last read.
    stamps: HashMap<PathBuf, FileStamp>,
    folder_stamp: Option<FileStamp>,
    /// The notes that are symlinks, whose targets the watcher does not see.
    links: HashSet<PathBuf>,
}

pub struct NoteChange {
    pub id: String,
    /// None if the note is gone, or its file is broken.
    pub note: Option<Note>,
}

impl NotesWatch {
    pub fn new(paths: &Paths, shared: Arc<SharedState>) -> Self {
        let store = Store::new(paths);
        files::create_private_dir(store.folder()).ok();
        let endpoint = Endpoint::of(paths);
        let folder = store.folder().to_owned();
        let socket = endpoint.socket();

        let on_event = move |event: notify::Result<Event>| match event {
            Ok(event) if event.kind.is_access() => {}
            // An event on the folder itself may mean that its watch went with it.
            Ok(event) if !event.need_rescan() && !event.paths.contains(&folder) => {
                shared.update(|state| post_change(state, &event, &folder, &socket));
            }
            _ => shared.update(|state| state.rescans_asked += 1),
        };
        let watcher = notify::recommended_watcher(on_event).and_then(|mut watcher| {
            watcher.watch(&endpoint.folder, RecursiveMode::NonRecursive)?;
            Ok(watcher)
        });

        Self {
            store,
            watcher: watcher.ok(),
            is_watching: false,
            stamps: HashMap::new(),
            folder_stamp: None,
            links: HashSet::new(),
        }
    }

    /// Makes every note count as changed at the next rescan.
    pub fn forget_files(&mut self) {
        self.stamps.clear();
    }

    /// The notes that have changed since the last call, oldest first. `reported` has the files
    /// that the watcher named.
    pub fn changes(
        &mut self,
        reported: HashSet<PathBuf>,
        needs_rescan: bool,
    ) -> Result<Vec<NoteChange>> {
        // The folder's own stamp shows a new folder, or a file that the watcher has yet to report.
        let folder_stamp = stamp(self.store.folder());
        let inode = |stamp: Option<FileStamp>| stamp.map(|[inode, ..]| inode);
        let is_new_folder = inode(folder_stamp) != inode(self.folder_stamp);
        let is_unreported = folder_stamp != self.folder_stamp && reported.is_empty();
        self.folder_stamp = folder_stamp;

        let mut suspects = reported;
        suspects.extend(self.links.drain());
        if needs_rescan || is_new_folder || is_unreported || !self.is_watching {
            if let Some(watcher) = &mut self.watcher {
                self.is_watching = watcher
                    .watch(self.store.folder(), RecursiveMode::NonRecursive)
                    .is_ok();
            }
            suspects.extend(self.store.files()?);
            suspects.extend(self.stamps.keys().cloned());
        }

        let mut changes: Vec<NoteChange> = suspects
            .iter()
            .filter_map(|path| self.change_of(path))
            .collect();
        let created = |change: &NoteChange| change.note.as_ref().and_then(|note| note.created);
        changes.sort_by(|a, b| created(a).cmp(&created(b)).then_with(|| a.id.cmp(&b.id)));
        Ok(changes)
    }

    fn change_of(&mut self, path: &Path) -> Option<NoteChange> {
        if path.is_symlink() {
            self.links.insert(path.to_owned());
        }
        let now = stamp(path);
        let before = match now {
            Some(stamp) => self.stamps.insert(path.to_owned(), stamp),
            None => self.stamps.remove(path),
        };
        if now == before {
            return None;
        }
        let id = store::id_of(path)?;
        let note = self
            .store
            .existing(id)
            .and_then(|path| store::read(&path).ok());
        Some(NoteChange {
            id: id.to_owned(),
            note,
        })
    }
}

fn post_change(state: &mut State, event: &Event, folder: &Path, socket: &Path) {
    // Some systems report a path with its links resolved, so only its name is used.
    let notes = event
        .paths
        .iter()
        .filter(|path| store::id_of(path).is_some());
    state.changed_files.extend(
        notes
            .filter_map(|path| path.file_name())
            .map(|name| folder.join(name)),
    );
    // Nobody can reach a daemon that has lost its socket, so it makes way for another.
    state.is_stopping |= !socket.exists();
}
