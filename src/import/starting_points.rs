//! Looks in the usual places for memory and rule files that are not imported yet.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, fs};

use anyhow::Result;
use oncue_agents::Agent;
use oncue_base::paths::Paths;
use oncue_notes::project::{Location, located};

use crate::discover::Discovery;
use crate::walk::Walk;
use crate::{Input, Scope, origin, preview};

/// A project's folder is searched for no longer than this.
const SEARCH_TIME: Duration = Duration::from_secs(2);
const DISTILL_FOLDER: &str = ".aura-distill";

/// A file or folder from which `import` would add notes.
pub struct StartingPoint {
    pub path: PathBuf,
    /// These are the files that have the new notes.
    pub files: Vec<PathBuf>,
    pub new_notes: usize,
}

/// Returns the starting points of this project, and then the user's own. It writes nothing.
///
/// A place that cannot be read is left out, since `import` tells why if the user names it.
pub fn starting_points(paths: &Paths, here: &Location) -> Vec<StartingPoint> {
    let mut places = Vec::new();
    if let Ok(project) = here.project_for_notes() {
        places.push(here.top().to_owned());
        places.extend(memory_folders(&project));
    }
    places.extend(users_own_places());

    let mut points: Vec<StartingPoint> = Vec::new();
    for place in places.iter().filter(|place| place.exists()) {
        let Ok(point) = StartingPoint::at(paths, place) else {
            continue;
        };
        let is_known = points
            .iter()
            .any(|other| point.path.starts_with(&other.path));
        if point.new_notes > 0 && !is_known {
            points.push(point);
        }
    }
    points
}

impl StartingPoint {
    fn at(paths: &Paths, place: &Path) -> Result<Self> {
        let path = located(place)?;
        let walk = Walk::of(&path, Some(Instant::now() + SEARCH_TIME))?;
        let discovery = Discovery::read(&path, walk, &Scope::FromSource);
        let report = preview(paths, Input::Markdown(discovery))?;

        let sources = report
            .notes
            .into_iter()
            .filter_map(|note| note.metadata.source);
        Ok(Self {
            path,
            files: BTreeSet::from_iter(sources).into_iter().collect(),
            new_notes: report.added,
        })
    }
}

/// Returns the folders in which agents keep what they remember of this project.
fn memory_folders(project: &Path) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for agent in Agent::ALL {
        let Ok(own) = agent.folder().path() else {
            continue;
        };
        if agent.autoload().memory_index.is_some() {
            folders.push(
                own.join("projects")
                    .join(origin::slug_of(project))
                    .join("memory"),
            );
        }

        let private = fs::read_dir(own.join("tmp"))
            .into_iter()
            .flatten()
            .flatten();
        let is_projects = |folder: &PathBuf| {
            let root = fs::read_to_string(folder.join(origin::PROJECT_ROOT_FILE));
            root.is_ok_and(|root| Path::new(root.trim()) == project)
        };
        folders.extend(private.map(|entry| entry.path()).filter(is_projects));
    }
    folders
}

/// Returns the instruction files and rule folders that apply in every project.
fn users_own_places() -> Vec<PathBuf> {
    let mut places = Vec::new();
    for agent in Agent::ALL {
        let Ok(own) = agent.folder().path() else {
            continue;
        };
        let autoload = agent.autoload();
        let rules = autoload
            .rules_folder
            .and_then(|rules| Path::new(rules).file_name());
        places.extend(autoload.instruction_files.iter().map(|name| own.join(name)));
        places.extend(rules.map(|name| own.join(name)));
    }
    places.extend(env::home_dir().map(|home| home.join(DISTILL_FOLDER)));
    places
}
