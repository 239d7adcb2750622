//! Groups the evidence that makes the same point.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::Result;
use oncue_base::paths::Paths;
use oncue_notes::project::Location;
use oncue_router::meaning::Meaning;

use crate::evidence::{Evidence, Kind};

/// New evidence is compared with so many of a group's best members.
const MEMBERS_COMPARED: usize = 5;
/// The judge reads it beside so many of the most alike of all those.
const MOST_JUDGED: usize = 3;

/// One point, however often and in whichever words it was made.
pub struct Group {
    /// The member that is likeliest to be worth a note comes first.
    pub members: Vec<Member>,
}

pub struct Member {
    pub evidence: Evidence,
    pub meaning: Meaning,
}

/// `meanings` has that of each evidence's gist. `is_same` is slow, and is asked only of the most
/// alike.
pub fn group(
    evidence: Vec<Evidence>,
    meanings: Vec<Meaning>,
    mut is_same: impl FnMut(&Meaning, &Meaning) -> Result<bool>,
) -> Result<Vec<Group>> {
    let pairs = evidence.into_iter().zip(meanings);
    let mut members: Vec<Member> = pairs
        .map(|(evidence, meaning)| Member { evidence, meaning })
        .collect();
    members.sort_by(|a, b| b.worth().total_cmp(&a.worth()));

    let mut groups: Vec<Group> = Vec::new();
    for member in members {
        match group_for(&member, &groups, &mut is_same)? {
            Some(index) => groups[index].members.push(member),
            None => groups.push(Group {
                members: vec![member],
            }),
        }
    }
    Ok(groups)
}

/// Returns the index of the group that makes the member's point.
fn group_for(
    new: &Member,
    groups: &[Group],
    is_same: &mut impl FnMut(&Meaning, &Meaning) -> Result<bool>,
) -> Result<Option<usize>> {
    // The fixes of one command are one point, but only within a project.
    if let Some(command) = &new.evidence.finding.failed_command {
        return Ok(groups.iter().map(Group::best).position(|best| {
            best.finding.failed_command.as_ref() == Some(command)
                && best.place.project == new.evidence.place.project
        }));
    }

    let mut candidates = Vec::new();
    for (index, group) in groups.iter().enumerate() {
        if group.best().finding.kind == Kind::Fix {
            continue;
        }
        for old in group.members.iter().take(MEMBERS_COMPARED) {
            if let Some(likeness) = old.meaning.likeness(&new.meaning) {
                candidates.push((likeness, index, &old.meaning));
            }
        }
    }
    candidates.sort_by(|(a, ..), (b, ..)| b.total_cmp(a));

    for (_, index, meaning) in candidates.into_iter().take(MOST_JUDGED) {
        if is_same(meaning, &new.meaning)? {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

impl Group {
    pub fn best(&self) -> &Evidence {
        &self.members[0].evidence
    }

    pub fn evidence(&self) -> impl Iterator<Item = &Evidence> {
        self.members.iter().map(|member| &member.evidence)
    }

    /// Returns where it was said. A project that is not on this machine counts as the current one.
    pub fn locations(&self, paths: &Paths, here: &Location) -> Vec<Location> {
        let projects: HashSet<_> = self.evidence().map(|one| &one.place.project).collect();
        let location_of = |project: &Option<PathBuf>| match project {
            Some(project) if project.is_dir() => Location::find(paths, project),
            _ => here.clone(),
        };
        projects.into_iter().map(location_of).collect()
    }

    /// Returns the hash of each wording, once.
    pub fn keys(&self) -> Vec<u64> {
        let mut seen = HashSet::new();
        let keys = self.evidence().map(|evidence| evidence.finding.key());
        keys.filter(|&key| seen.insert(key)).collect()
    }
}

impl Member {
    fn worth(&self) -> f32 {
        self.evidence.finding.worth
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::said;

    #[test]
    fn like_wordings_are_one_group_under_the_best() {
        let mut evidence = ["use pnpm", "no tabs", "pnpm please"].map(|w| said(w, "a", "/shop"));
        evidence[2].finding.worth = 1.0;
        let alike = |one: &Evidence| Meaning::new(&one.finding.gist, vec![0.25; 16]);
        let meanings = evidence.iter().map(alike).collect();
        let is_same =
            |a: &Meaning, b: &Meaning| Ok(a.text.contains("pnpm") == b.text.contains("pnpm"));

        let mut texts = Vec::new();
        for group in group(evidence.into(), meanings, is_same).unwrap() {
            let members = group.evidence().map(|one| one.finding.text.clone());
            texts.push(members.collect::<Vec<_>>());
        }
        assert_eq!(texts, [vec!["pnpm please", "use pnpm"], vec!["no tabs"]]);
    }
}
