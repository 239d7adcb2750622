//! Follows the notes' folder, so that an edit by hand takes effect at once.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use anyhow::Result;
use notify::{Config, Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use oncue_base::files::{self, FileStamp, stamp};
use oncue_base::parallel;
use oncue_base::paths::Paths;
use oncue_notes::note::Note;
use oncue_notes::store::{self, StampedFile, Store};

use crate::endpoint::Endpoint;
use crate::shared_state::{SharedState, State};

/// For each file's name, its stamp when it was last read.
pub type Stamps = foldhash::HashMap<String, FileStamp>;

pub struct NotesWatch {
    store: Store,
    /// None where the system has no watcher to spare. Then each event looks at every file.
    watcher: Option<RecommendedWatcher>,
    is_watching: bool,
    stamps: Stamps,
    folder_stamp: Option<FileStamp>,
    /// The names of the notes that are symlinks, whose targets the watcher does not see.
    links: HashSet<String>,
}

/// A look at every file, which runs while the models load.
pub struct Scan(JoinHandle<Result<Vec<StampedFile>>>);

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
            // An event on the folder itself may mean that its watch went with it.
            Ok(event) if !event.need_rescan() && !event.paths.contains(&folder) => {
                shared.update(|state| post_change(state, &event, &socket));
            }
            _ => shared.update(|state| state.rescans_asked += 1),
        };
        // Hearing of each read too would slow down every command that lists the notes.
        let only_changes = Config::default().with_event_kinds(EventKindMask::CORE);
        let watcher = RecommendedWatcher::new(on_event, only_changes).and_then(|mut watcher| {
            watcher.watch(&endpoint.folder, RecursiveMode::NonRecursive)?;
            Ok(watcher)
        });

        Self {
            store,
            watcher: watcher.ok(),
            is_watching: false,
            stamps: Stamps::default(),
            folder_stamp: None,
            links: HashSet::new(),
        }
    }

    /// From now on the watcher reports each change, so the scan cannot go stale unnoticed.
    pub fn start_scan(&mut self) -> Scan {
        self.folder_stamp = stamp(self.store.folder());
        self.watch_folder();
        let store = Store::new(self.store.paths());
        Scan(thread::spawn(move || store.stamped_files()))
    }

    /// Starts afresh, and returns the notes whose files do not have these stamps.
    pub fn changes_since(&mut self, stamps: Stamps, scan: Scan) -> Vec<NoteChange> {
        self.stamps = stamps;
        // If the folder cannot be read, no saved note is known to be there still.
        let files = scan.0.join().ok().and_then(Result::ok);
        let changed = self.compare_all(files.unwrap_or_default());
        self.read(&changed)
    }

    pub fn stamps(&self) -> &Stamps {
        &self.stamps
    }

    /// The notes that have changed since the last call, oldest first. `reported` has the names of
    /// the files that the watcher saw change.
    pub fn changes(
        &mut self,
        reported: HashSet<String>,
        needs_rescan: bool,
    ) -> Result<Vec<NoteChange>> {
        // The folder's own stamp shows a new folder, or a file that the watcher has yet to report.
        let folder_stamp = stamp(self.store.folder());
        let inode = |stamp: Option<FileStamp>| stamp.map(|[inode, ..]| inode);
        let is_new_folder = inode(folder_stamp) != inode(self.folder_stamp);
        let is_unreported = folder_stamp != self.folder_stamp && reported.is_empty();
        self.folder_stamp = folder_stamp;

        let changed = if needs_rescan || is_new_folder || is_unreported || !self.is_watching {
            self.watch_folder();
            self.compare_all(self.store.stamped_files()?)
        } else {
            self.compare_reported(reported)
        };
        Ok(self.read(&changed))
    }

    fn watch_folder(&mut self) {
        if let Some(watcher) = &mut self.watcher {
            let watched = watcher.watch(self.store.folder(), RecursiveMode::NonRecursive);
            self.is_watching = watched.is_ok();
        }
    }

    /// Takes all of the folder's files, and returns the names that are new, changed or gone.
    fn compare_all(&mut self, files: Vec<StampedFile>) -> Vec<String> {
        self.links.clear();
        let mut changed = Vec::new();
        for file in &files {
            if self.record(file) {
                changed.push(file.name.clone());
            }
        }

        let present = files.iter().filter(|file| file.stamp.is_some());
        if self.stamps.len() > present.count() {
            let names: HashSet<&String> = files.iter().map(|file| &file.name).collect();
            let gone = self.stamps.extract_if(|name, _| !names.contains(name));
            changed.extend(gone.map(|(name, _)| name));
        }
        changed
    }

    /// Returns the names of those among the reported files and the links that have changed.
    fn compare_reported(&mut self, mut suspects: HashSet<String>) -> Vec<String> {
        suspects.extend(self.links.drain());
        let mut changed = Vec::new();
        for name in suspects {
            let path = self.store.folder().join(&name);
            let file = StampedFile {
                name,
                stamp: stamp(&path),
                is_link: path.is_symlink(),
            };
            if self.record(&file) {
                changed.push(file.name);
            }
        }
        changed
    }

    /// Returns whether the file's stamp differs from the last one.
    fn record(&mut self, file: &StampedFile) -> bool {
        if file.is_link {
            self.links.insert(file.name.clone());
        }
        if self.stamps.get(&file.name) == file.stamp.as_ref() {
            return false;
        }
        match file.stamp {
            Some(stamp) => self.stamps.insert(file.name.clone(), stamp),
            None => self.stamps.remove(&file.name),
        };
        true
    }

    /// Reads the notes of these files, and puts the oldest first.
    fn read(&self, names: &[String]) -> Vec<NoteChange> {
        let store = &self.store;
        let ids = names.iter().filter_map(|name| store::id_of(name.as_ref()));
        let mut changes = parallel::map(&ids.collect::<Vec<_>>(), |&id| NoteChange {
            id: id.to_owned(),
            note: store.existing(id).and_then(|path| store::read(&path).ok()),
        });

        let created = |change: &NoteChange| change.note.as_ref().and_then(|note| note.created);
        changes.sort_by_cached_key(|change| (created(change), change.id.clone()));
        changes
    }
}

fn post_change(state: &mut State, event: &Event, socket: &Path) {
    // Some systems report a path with its links resolved, so only its name is used.
    let paths = event.paths.iter();
    let notes = paths.filter(|path| store::id_of(path).is_some());
    let names = notes.filter_map(|path| path.file_name()?.to_str());
    state.changed_files.extend(names.map(str::to_owned));

    // Nobody can reach a daemon that has lost its socket, so it makes way for another.
    state.is_stopping |= !socket.exists();
}
