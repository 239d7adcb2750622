//! Kilo, which is a fork of OpenCode with folders of its own.

use crate::autoload::Autoload;
use crate::description::Description;
use crate::folder::UserFolder;
use crate::opencode::{Storage, TEMPLATE};
use crate::transcript::{Listing, TranscriptFormat};

pub static DESCRIPTION: Description = Description {
    name: "kilo",
    title: "Kilo",
    read_every_event: Some(|wire, event| STORAGE.find_history(wire, event)),
    transcript: TranscriptFormat {
        listing: Listing::Own(|agent| STORAGE.list(agent)),
        ..TEMPLATE.transcript
    },
    folder: UserFolder {
        name: ".kilo",
        in_home: ".config/kilo",
        ..TEMPLATE.folder
    },
    autoload: Autoload {
        rules_folder: Some(".kilo/rules"),
        ..TEMPLATE.autoload
    },
    ..TEMPLATE
};

const STORAGE: Storage = Storage {
    name: "kilo",
    variable: "KILO_DB",
};
