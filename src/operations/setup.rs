//! The decisions of `init` and `uninstall`: which binary, which models and which agents.
//! The changes to an agent's own settings are worked out in `oncue_agents::install`.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use oncue_agents::Agent;
use oncue_agents::install::AgentConfigFiles;
use oncue_base::environment::Environment;
use oncue_daemon::Client;
use oncue_inference::models::{Model, Models};

use crate::bundle::Bundle;

const PROGRAM: &str = "oncue";
/// A machine that is sold with 12 GB reports a little less, since its firmware keeps some.
const MEMORY_FOR_LARGE_JUDGE: u64 = 11_500_000_000;

/// The binary that the agents will run.
pub struct Binary {
    pub path: PathBuf,
    /// The bundle that this process runs from, whose binary is to be copied to `path`.
    pub bundle: Option<Bundle>,
}

/// What the user's shell runs for the name `oncue`.
pub enum OnPath {
    ThisBinary,
    Another(PathBuf),
    Nothing,
}

/// What `init` has to do for a model.
#[derive(Debug, PartialEq)]
pub enum ModelNeed {
    Nothing,
    Pull,
    /// The model's files are missing, and may not be downloaded.
    Unavailable,
}

impl Binary {
    /// A bundle's binary goes in `bin_dir`, or by default in `~/.local/bin`.
    pub fn locate(bin_dir: Option<&Path>) -> Result<Self> {
        let running = env::current_exe().context("cannot find oncue's own file")?;
        let Some(bundle) = Bundle::around(&running)? else {
            return Ok(Self {
                path: lasting_path(running),
                bundle: None,
            });
        };

        let folder = match bin_dir {
            Some(folder) => folder.to_owned(),
            None => {
                let home = env::home_dir().context("there is no home folder: give --bin-dir")?;
                home.join(".local/bin")
            }
        };
        Ok(Self {
            path: std::path::absolute(folder.join(PROGRAM))?,
            bundle: Some(bundle),
        })
    }

    pub fn on_path(&self) -> OnPath {
        match which::which(PROGRAM) {
            Ok(found) if is_same_file(&found, &self.path) => OnPath::ThisBinary,
            Ok(found) => OnPath::Another(found),
            Err(_) => OnPath::Nothing,
        }
    }
}

/// Copies the bundle's binary and models into place, and stops any daemon that uses the old ones.
pub fn install_bundle(bundle: &Bundle, binary: &Path, environment: &Environment) -> Result<()> {
    bundle.install(binary, &Models::at(environment.paths.models.clone()))?;
    Client::new(environment).stop()?;
    Ok(())
}

/// Returns the models that `init` gets by default. The large judge needs enough memory, and it is
/// not missed on a machine that cannot download it.
pub fn default_models(environment: &Environment, may_download: bool) -> Vec<Model> {
    let has_base = Models::at(environment.paths.models.clone()).has_base(Model::LargeJudge);
    let is_wanted = environment
        .settings()
        .is_ok_and(|settings| settings.large_judge);
    if is_wanted && (has_base || (may_download && total_memory() >= MEMORY_FOR_LARGE_JUDGE)) {
        Model::ALL.to_vec()
    } else {
        Model::REQUIRED.to_vec()
    }
}

/// In a container, this is the container's limit.
fn total_memory() -> u64 {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    let limit = system
        .cgroup_limits()
        .map_or(u64::MAX, |limits| limits.total_memory);
    system.total_memory().min(limit)
}

impl ModelNeed {
    pub fn of(model: Model, environment: &Environment) -> Self {
        let models = Models::at(environment.paths.models.clone());
        if models.is_prepared(model) {
            Self::Nothing
        } else if environment.is_offline && !models.has_base(model) {
            Self::Unavailable
        } else {
            Self::Pull
        }
    }
}

/// Returns the named agents, or if none is named, those that this user has.
pub fn agents_to_set_up(named: &[Agent]) -> Result<Vec<AgentConfigFiles>> {
    let mut agents = named_or_all(named)?;
    if named.is_empty() {
        agents.retain(AgentConfigFiles::is_found);
    }
    Ok(agents)
}

/// Returns the named agents, each once, or if none is named, every agent.
pub fn named_or_all(named: &[Agent]) -> Result<Vec<AgentConfigFiles>> {
    Agent::ALL
        .into_iter()
        .filter(|agent| named.is_empty() || named.contains(agent))
        .map(AgentConfigFiles::of)
        .collect()
}

/// Returns the titles of all agents, in the form "A, B or C".
pub fn known_agents() -> String {
    let [others @ .., last] = Agent::ALL.map(Agent::title);
    format!("{} or {last}", others.join(", "))
}

/// Prefers a link on the `PATH`, since that may outlast the file that it points to now.
fn lasting_path(binary: PathBuf) -> PathBuf {
    match which::which(PROGRAM) {
        Ok(link) if link.is_absolute() && is_same_file(&link, &binary) => link,
        _ => binary,
    }
}

fn is_same_file(first: &Path, second: &Path) -> bool {
    match (first.canonicalize(), second.canonicalize()) {
        (Ok(first), Ok(second)) => first == second,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use oncue_base::environment::GlobalFlags;

    use super::*;

    #[test]
    fn a_missing_model_is_pulled_only_if_downloads_are_allowed() {
        let empty = tempfile::tempdir().unwrap();
        let mut environment = Environment::resolve(GlobalFlags::default()).unwrap();
        environment.paths.models = empty.path().to_owned();

        for (is_offline, expected) in [(false, ModelNeed::Pull), (true, ModelNeed::Unavailable)] {
            environment.is_offline = is_offline;
            assert_eq!(ModelNeed::of(Model::Embedder, &environment), expected);
        }
    }

    #[test]
    fn an_agent_that_is_named_twice_is_set_up_once() {
        let agents = agents_to_set_up(&[Agent::default(); 2]).unwrap();
        assert_eq!(agents.len(), 1);
    }
}
