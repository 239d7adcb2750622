//! Which past conversations to read.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use oncue_agents::Transcript;
use oncue_notes::project::{Location, resolve};
use walkdir::WalkDir;

use crate::projects::CurrentProject;
use crate::turns;

/// Within a folder, only files with these extensions are taken for transcripts.
const EXTENSIONS: [&str; 2] = ["jsonl", "json"];

pub enum Selection {
    /// Every agent's conversations that began in the current project.
    Project,
    /// Every agent's conversations.
    All,
    /// These transcripts, and those in these folders.
    Paths(Vec<PathBuf>),
}

impl Selection {
    /// Returns the transcripts, latest first, and adds an error for each path that gives none.
    pub fn transcripts(&self, here: &Location, errors: &mut Vec<anyhow::Error>) -> Vec<Transcript> {
        match self {
            Self::Project => of_project(here),
            Self::All => Transcript::all(),
            Self::Paths(paths) => at_paths(paths, &Transcript::all(), errors),
        }
    }
}

fn of_project(here: &Location) -> Vec<Transcript> {
    let mut current = CurrentProject::new(here);
    let mut is_here = |cwd: PathBuf| {
        let there = Location::of(&cwd);
        there.is_in(Some(&here.project)) || current.is(&there.project)
    };
    let mut own = Vec::new();
    let mut without_folder = Vec::new();
    for transcript in Transcript::all() {
        match transcript.cwd().map(&mut is_here) {
            Some(true) => own.push(transcript),
            Some(false) => {}
            None => without_folder.push(transcript),
        }
    }

    // A damaged transcript tells no project, so it is taken for one of its neighbours'.
    for transcript in without_folder {
        let is_beside = |other: &Transcript| other.path.parent() == transcript.path.parent();
        if own.iter().any(is_beside) && turns::is_damaged(&transcript.path) {
            own.push(transcript);
        }
    }
    own
}

/// `listed` has the conversations that the agents list.
fn at_paths(
    paths: &[PathBuf],
    listed: &[Transcript],
    errors: &mut Vec<anyhow::Error>,
) -> Vec<Transcript> {
    let mut seen = HashSet::new();
    let mut transcripts = Vec::new();
    for path in paths {
        let path = resolve(path);
        let own = listed_within(&path, listed);
        let found = if path.is_dir() {
            in_folder(&path, own)
        } else if own.is_empty() {
            vec![Transcript::at(&path)]
        } else {
            own.into_iter().map(Ok).collect()
        };

        for transcript in found {
            match transcript {
                Ok(transcript) if seen.insert(transcript.path.clone()) => {
                    transcripts.push(transcript);
                }
                Ok(_) => {}
                Err(error) => errors.push(error),
            }
        }
    }
    transcripts.sort_by_key(|transcript| Reverse(transcript.modified));
    transcripts
}

/// Only its agent can list the conversations in a database.
fn listed_within(path: &Path, listed: &[Transcript]) -> Vec<Transcript> {
    let mut within = listed.to_vec();
    for transcript in &mut within {
        transcript.path = resolve(&transcript.path);
    }
    within.retain(|transcript| transcript.path.starts_with(path) && transcript.path != path);
    within
}

/// What a subagent is told are its parent's words, so its transcript is passed over. So are the
/// settings and indexes that an agent keeps beside the `listed` conversations.
fn in_folder(folder: &Path, listed: Vec<Transcript>) -> Vec<Result<Transcript>> {
    let entries = WalkDir::new(folder).sort_by_file_name().into_iter();
    let is_agents_folder = !listed.is_empty();
    let mut found = Vec::new();
    for entry in entries.filter_entry(|entry| entry.file_name() != "subagents") {
        match entry.with_context(|| format!("cannot read all of {}", folder.display())) {
            Ok(entry) if has_extension(entry.path()) && !entry.file_type().is_dir() => {
                let transcript = Transcript::at(entry.path());
                if transcript.is_ok() || !is_agents_folder || turns::is_damaged(entry.path()) {
                    found.push(transcript);
                }
            }
            Ok(_) => {}
            Err(error) => found.push(Err(error)),
        }
    }

    found.extend(listed.into_iter().filter(|one| !one.path.exists()).map(Ok));
    if found.is_empty() {
        found.push(Err(anyhow!("{} holds no transcript", folder.display())));
    }
    found
}

fn has_extension(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    EXTENSIONS.iter().any(|known| extension == *known)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    const TRANSCRIPT: &str = r#"{"type":"user","message":{"content":"use pnpm"}}"#;

    #[test]
    fn a_folder_gives_each_main_transcript_once_and_names_what_is_none() {
        let folder = tempfile::tempdir().unwrap();
        let top = resolve(folder.path());
        fs::create_dir_all(top.join("a/subagents")).unwrap();
        fs::write(top.join("a/subagents/agent-1.jsonl"), TRANSCRIPT).unwrap();
        fs::write(top.join("a.jsonl"), TRANSCRIPT).unwrap();
        fs::write(top.join("broken.jsonl"), [0xff, 0, 1]).unwrap();
        fs::write(top.join("notes.md"), "# Notes").unwrap();

        let mut errors = Vec::new();
        let found = at_paths(&[top.clone(), top.join("a.jsonl")], &[], &mut errors);

        let paths: Vec<_> = found.into_iter().map(|found| found.path).collect();
        assert_eq!(paths, [top.join("a.jsonl")]);
        assert_eq!(errors.len(), 1);
        assert!(errors[0].to_string().contains("broken.jsonl"));
    }

    #[test]
    fn a_database_and_its_folder_give_its_conversations() {
        let folder = tempfile::tempdir().unwrap();
        let top = resolve(folder.path());
        fs::write(top.join("chats.db"), "").unwrap();
        fs::write(top.join("settings.json"), "{}").unwrap();
        let listed = ["a", "b"].map(|id| Transcript {
            agent: oncue_agents::Agent::default(),
            path: top.join("chats.db").join(id),
            modified: std::time::UNIX_EPOCH,
        });

        for path in [top.join("chats.db"), top] {
            let mut errors = Vec::new();
            assert_eq!(at_paths(&[path], &listed, &mut errors).len(), 2);
            assert!(errors.is_empty());
        }
    }

    #[test]
    fn a_missing_path_and_an_empty_folder_are_errors() {
        let folder = tempfile::tempdir().unwrap();
        let mut errors = Vec::new();
        at_paths(
            &[folder.path().into(), "/no/such.jsonl".into()],
            &[],
            &mut errors,
        );
        assert_eq!(errors.len(), 2);
    }
}
