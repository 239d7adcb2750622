//! `oncue import`

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use oncue_base::environment::Environment;
use oncue_base::paths::Paths;
use oncue_base::text::counted;
use oncue_import::{Input, Report, Scope, SourceFile};
use oncue_notes::note::{Note, Off};
use oncue_notes::repository::Registry;
use oncue_notes::trigger_cache::TriggerCache;
use oncue_operations::backup::Restoration;
use oncue_operations::{projects, saving};
use serde_json::json;

use super::note_flags::secret_policy;
use crate::arguments::project_of;
use crate::output;

/// The check for duplicates and contradictions stops after this long.
const CONFLICT_CHECK_TIME: Duration = Duration::from_secs(5);

#[derive(clap::Args, Default)]
pub struct Import {
    /// A memory or rule file, a folder of them, cmr-memory's folder, or JSONL as `export` writes
    /// it; - is JSONL on stdin
    path: PathBuf,
    /// Show the notes, and save nothing
    #[arg(long)]
    dry_run: bool,
    /// Apply them in every project, not only in their source's
    #[arg(long)]
    global: bool,
    /// Apply them in this project, or in the one at DIR
    #[arg(long, value_name = "DIR", conflicts_with = "global")]
    #[arg(num_args = 0..=1, default_missing_value = ".")]
    project: Option<PathBuf>,
    /// Import even the notes that look like they hold a secret
    #[arg(long)]
    force: bool,
    /// Print a JSON object, with the new and changed notes
    #[arg(long)]
    json: bool,
}

impl Import {
    pub fn of(path: PathBuf) -> Self {
        Self {
            path,
            ..Self::default()
        }
    }

    pub fn run(self, environment: &Environment) -> Result<()> {
        output::fail_on(&self.import(environment)?, "record")
    }

    /// Returns an error for each file or note that was left out.
    pub fn import(&self, environment: &Environment) -> Result<Vec<anyhow::Error>> {
        let paths = &environment.paths;
        let mut input = Input::read_with(&self.path, &self.scope()?, secret_policy(self.force))?;
        for warning in input.warnings() {
            output::complain("warning", warning);
        }

        let mut restoration = Restoration::plan(paths, input.take_attachments())?;
        let mut report = if self.dry_run {
            oncue_import::preview(paths, input)?
        } else {
            oncue_import::import(paths, input)?
        };

        if !self.dry_run {
            restoration.save(paths)?;
        }
        report.errors.append(&mut restoration.errors);

        if self.json {
            print_json(&report)?;
        } else {
            self.print_totals(&report)?;
            self.print_remarks(&report)?;
            self.print_restoration(&restoration)?;
            self.print_projects(paths, &report)?;
            self.print_sources(paths, &report.sources)?;
        }

        if !self.dry_run {
            self.warn_of_conflicts(environment, &report.notes_in_force())?;
        }
        Ok(report.errors)
    }

    fn scope(&self) -> Result<Scope> {
        Ok(match &self.project {
            Some(folder) => Scope::Project(project_of(folder)?),
            None if self.global => Scope::Global,
            None => Scope::FromSource,
        })
    }

    fn print_totals(&self, report: &Report) -> Result<()> {
        if self.dry_run && !report.notes.is_empty() {
            output::notes(&report.notes, "")?;
            output::line("")?;
        }

        let Report {
            added,
            updated,
            unchanged,
            ..
        } = report;
        let verb = if self.dry_run {
            "Would import"
        } else {
            "Imported"
        };
        let total = counted(added + updated + unchanged, "note");
        say!("{verb} {total}: {added} new, {updated} updated, {unchanged} unchanged");
        Ok(())
    }

    fn print_remarks(&self, report: &Report) -> Result<()> {
        let count = |test: fn(&&Note) -> bool| report.notes.iter().filter(test).count();
        let derived = count(|note| note.metadata.derived);
        let linked = count(|note| !note.metadata.replaces.is_empty());
        let unconfirmed = count(|note| note.metadata.off == Some(Off::Unconfirmed));
        let removed = report.removed.len();

        print_count(removed, "gone from the source, and so forgotten")?;
        print_count(report.kept, "left as you edited or removed them")?;
        print_count(
            derived,
            "with a derived condition, which `oncue edit ID --when` can improve",
        )?;
        print_count(linked, "linked to what they correct")?;
        print_count(unconfirmed, "off until confirmed in `oncue review`")?;

        if report.updated + removed > 0 && !self.dry_run {
            say!("The versions that were replaced are in `oncue list --forgotten`");
        }
        Ok(())
    }

    fn print_restoration(&self, restoration: &Restoration) -> Result<()> {
        let verb = if self.dry_run {
            "Would restore"
        } else {
            "Restored"
        };
        if !restoration.examples.is_empty() {
            say!(
                "{verb} {} of feedback",
                counted(restoration.examples.len(), "example")
            );
        }
        for setting in &restoration.settings {
            say!("{verb} the setting {} = {}", setting.name, setting.value);
        }
        Ok(())
    }

    fn print_projects(&self, paths: &Paths, report: &Report) -> Result<()> {
        let gone = projects::gone(&Registry::load(paths)?, &report.notes);
        for moved in &report.relocations {
            if moved.from != moved.to {
                say!(
                    "What was in {} is in {} here",
                    moved.from.display(),
                    moved.to.display()
                );
            }
        }
        for project in gone {
            say!("Not found here: {project}");
        }
        Ok(())
    }

    fn print_sources(&self, paths: &Paths, sources: &[SourceFile]) -> Result<()> {
        let projects: BTreeSet<_> = sources.iter().flat_map(|source| &source.project).collect();
        for project in projects {
            say!(
                "They apply in {}; --global or --project changes that",
                project.display()
            );
        }

        for source in sources {
            let Some(loaded) = source.loaded_notes() else {
                continue;
            };
            say!(
                "{} loads {} of {} by itself, and will not be hinted those",
                loaded.agent.as_str(),
                counted(loaded.count, "note"),
                source.read_at.display()
            );
            if !self.dry_run && source.can_be_slimmed() {
                offer_slimmed_copy(paths, source)?;
            }
        }
        Ok(())
    }

    fn warn_of_conflicts(&self, environment: &Environment, notes: &[Note]) -> Result<()> {
        let triggers = TriggerCache::load(&environment.paths, None);
        let saving::Comparison {
            conflicts,
            compared: checked,
        } = saving::compare(environment, notes, &triggers, CONFLICT_CHECK_TIME);
        for conflict in &conflicts {
            output::complain("warning", &saving::describe(conflict));
        }

        let total = notes.len();
        if checked < total && total > 1 && !self.json {
            say!(
                "{checked} of {total} were checked for duplicates and contradictions; \
                 `oncue review` checks all"
            );
        }
        Ok(())
    }
}

fn print_json(report: &Report) -> Result<()> {
    output::json(&json!({
        "added": report.added,
        "updated": report.updated,
        "unchanged": report.unchanged,
        "kept": report.kept,
        "removed": report.removed,
        "notes": report.notes,
    }))
}

fn print_count(count: usize, remark: &str) -> Result<()> {
    if count > 0 {
        say!("  {} {remark}", counted(count, "note"));
    }
    Ok(())
}

fn offer_slimmed_copy(paths: &Paths, source: &SourceFile) -> Result<()> {
    let copy = source.write_slimmed_copy(paths)?;
    say!(
        "  To have them arrive only when they apply, keep a backup and put this slimmed copy in \
         its place:"
    );
    say!(
        "  cp {} {}",
        shlex::try_quote(&copy.to_string_lossy())?,
        shlex::try_quote(&source.read_at.to_string_lossy())?
    );
    Ok(())
}
