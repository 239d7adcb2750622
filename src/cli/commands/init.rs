//! `oncue init`, and `oncue uninstall`, which undoes it.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::cmr::ProviderFlags;
use super::{import, models};
use crate::output;
use oncue_agents::Agent;
use oncue_agents::install::edit::Edit;
use oncue_agents::install::{AgentConfigFiles, Launch, on_path};
use oncue_base::environment::Environment;
use oncue_base::paths::Paths;
use oncue_daemon::Client;
use oncue_import::cmr;
use oncue_inference::models::{Model, Models, Source};
use oncue_operations::bundle::Bundle;

#[derive(clap::Args)]
pub struct Init {
    /// Set up these agents, instead of all that are found
    #[arg(long, value_enum, value_delimiter = ',', ignore_case = true)]
    agent: Vec<Agent>,
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Import cmr-memory's notes, and remove its hooks and rule after a backup
    #[arg(long)]
    replace_cmr: bool,
    /// From a bundle, install the binary here instead of in ~/.local/bin
    #[arg(long, value_name = "DIR")]
    bin_dir: Option<PathBuf>,
    #[command(flatten)]
    provider: ProviderFlags,
}

#[derive(clap::Args)]
pub struct Uninstall {
    /// Only from these agents
    #[arg(long, value_enum, value_delimiter = ',', ignore_case = true)]
    agent: Vec<Agent>,
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Init {
    pub fn run(self, environment: &Environment) -> Result<()> {
        let paths = &environment.paths;
        let source = models::hub_unless(environment.is_offline);
        self.provider.dismiss()?;
        let mut binary = env::current_exe().context("cannot find oncue's own file")?;
        if let Some(bundle) = Bundle::around(&binary)? {
            let folder = self
                .bin_dir
                .clone()
                .or_else(|| Some(env::home_dir()?.join(".local/bin")));
            binary = std::path::absolute(
                folder
                    .context("there is no home folder: give --bin-dir")?
                    .join("oncue"),
            )?;
            self.install(&bundle, &binary, environment)?;
        } else {
            // A link on the PATH may outlast the file that it points to now.
            binary = on_path("oncue")
                .filter(|link| link.is_absolute() && is_same_file(link, &binary))
                .unwrap_or(binary);
            self.get_models(paths, &source)?;
        }
        let mut errors = if self.replace_cmr {
            self.import_cmr(environment)?
        } else {
            Vec::new()
        };
        let mut sites = sites(&self.agent)?;
        sites.retain(|site| !self.agent.is_empty() || site.is_found());
        if sites.is_empty() {
            say!(
                "No agent was found (Claude Code, Codex CLI or Gemini CLI). Install one and run this again, or name it with --agent."
            );
        }
        let launch = Launch::new(&binary, paths)?;
        for site in &sites {
            let edits = site.plan(
                Some(&launch),
                self.replace_cmr && site.agent == Agent::Claude,
            );
            match edits.and_then(|edits| {
                apply(site, &edits, paths, self.dry_run, self.replace_cmr).map(|()| edits.len())
            }) {
                Ok(0) => say!("{}: already set up", site.agent.title()),
                Ok(_) if site.agent == Agent::Codex && !self.dry_run => {
                    say!("Codex skips new hooks until you trust them: type /hooks in it")
                }
                Ok(_) => {}
                Err(error) => {
                    errors.push(error.context(format!("{} was not set up", site.agent.title())))
                }
            }
        }
        if !sites.is_empty() && errors.is_empty() && !self.dry_run {
            say!(
                "Restart your agent, and save a note: oncue write \"TEXT\" --when \"CONDITION\". `oncue doctor` checks the setup."
            );
        }
        output::fail_with(errors)
    }

    fn install(&self, bundle: &Bundle, binary: &Path, environment: &Environment) -> Result<()> {
        let paths = &environment.paths;
        let places = format!(
            "{}, and the models in {}",
            binary.display(),
            paths.models.display()
        );
        if self.dry_run {
            say!("The bundle is sound. Would install {places}");
            return Ok(());
        }
        bundle.install(binary, &Models::at(paths.models.clone()))?;
        Client::new(environment).stop()?;
        say!("Installed {places}. The bundle is no longer needed.");
        let folder = binary.parent().unwrap_or(binary).display();
        match on_path("oncue") {
            Some(found) if is_same_file(&found, binary) => {}
            Some(other) => output::complain(
                "warning",
                &format!(
                    "{} comes first on your PATH: remove it, or put {folder} before it",
                    other.display()
                ),
            ),
            None => say!("Add {folder} to your PATH to run `oncue` by name."),
        }
        Ok(())
    }

    fn get_models(&self, paths: &Paths, source: &Source) -> Result<()> {
        let installed = Models::at(paths.models.clone());
        for model in Model::ALL
            .into_iter()
            .filter(|&model| !installed.is_prepared(model))
        {
            if matches!(source, Source::Offline) && !installed.has_base(model) {
                let remedy = "`oncue models pull --from DIR`, or install from a bundle";
                output::complain(
                    "warning",
                    &format!("the {model} is missing, and conditions need it: run {remedy}"),
                );
            } else if self.dry_run {
                say!("Would set up the {model} in {}", paths.models.display());
            } else {
                say!("Setting up the {model} in {}, once", paths.models.display());
                models::pull(&installed, model, source)?;
            }
        }
        Ok(())
    }

    /// Returns the errors of the notes that could not be read.
    fn import_cmr(&self, environment: &Environment) -> Result<Vec<anyhow::Error>> {
        let folder = env::home_dir().unwrap_or_default().join(".claude-memory");
        match cmr::chunks_at(&folder) {
            None => say!("cmr-memory has no notes in {}", folder.display()),
            Some(_) if self.dry_run => say!("Would import the notes in {}", folder.display()),
            Some(_) => return import::Import::of(folder).import(environment),
        }
        Ok(Vec::new())
    }
}

impl Uninstall {
    pub fn run(self, environment: &Environment) -> Result<()> {
        let paths = &environment.paths;
        let mut errors = Vec::new();
        for site in sites(&self.agent)? {
            errors.extend(
                site.plan(None, false)
                    .and_then(|edits| apply(&site, &edits, paths, self.dry_run, false))
                    .err(),
            );
        }
        if !self.dry_run && errors.is_empty() {
            Client::new(environment).stop()?;
            say!(
                "Uninstall complete. Your notes stay in {}.",
                paths.notes().display()
            );
            say!(
                "To remove the program too, delete {} and {}.",
                env::current_exe()?.display(),
                paths.models.display()
            );
        }
        output::fail_with(errors)
    }
}

fn sites(named: &[Agent]) -> Result<Vec<AgentConfigFiles>> {
    Agent::ALL
        .into_iter()
        .filter(|agent| named.is_empty() || named.contains(agent))
        .map(AgentConfigFiles::of)
        .collect()
}

fn apply(
    site: &AgentConfigFiles,
    edits: &[Edit],
    paths: &Paths,
    dry_run: bool,
    back_up_cmr: bool,
) -> Result<()> {
    for edit in edits {
        if dry_run {
            say!(
                "{}: would change {}\n{}",
                site.agent.title(),
                edit.path.display(),
                edit.diff()
            );
            continue;
        }
        if back_up_cmr
            && edit.path != site.servers
            && let Some(backup) = edit.back_up_if_it_has("-memory")?
        {
            say!(
                "{}: kept a backup in {}",
                site.agent.title(),
                backup.display()
            );
        }
        edit.apply(paths)?;
        say!("{}: changed {}", site.agent.title(), edit.path.display());
    }
    Ok(())
}

fn is_same_file(a: &Path, b: &Path) -> bool {
    a.canonicalize()
        .is_ok_and(|a| b.canonicalize().is_ok_and(|b| a == b))
}
