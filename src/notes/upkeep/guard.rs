//! Which notes had better be guards, and how a guard outlasts a new wording.

use std::sync::LazyLock;

use regex::Regex;

use crate::note::Note;

/// These words forbid what follows them.
const PROHIBITION: &str = concat!(
    r"never|don['’]?t|do not|(?:must|should|may) ?not|(?:must|should)n['’]t",
    r"|(?:not allowed|forbidden) to|under no circumstances|avoid|(?m:^)no",
    r"|(?:ask|check with|confirm)(?: [a-z]+){0,3} before",
);
/// These may stand between the prohibition and the act.
const FILLER: &str = r"ever|just|[a-z]+ly|should you|try to|attempt to|[a-z]+,|[a-z]+ or";
/// These may begin any act.
const MEANS: &str = r"use|using|call|run|running|do|an?|git|sudo|skip with|pass";
/// These acts cannot be taken back, whatever they are done to.
const GRAVE_ACT: &str = concat!(
    r"(?:force[- ]?)?push|rebas|amend|deploy|publish|wip(?:e|ing)\b|purg|prun|destroy|rm\b",
    r"|delet|truncat|overwrit|reset --hard|clean -[a-z]*f|p?kill|reboot|shut ?down|revok",
    r"|(?:[a-z]+ )?(?:un)?install|--force|--no-verify|terraform (?:apply|destroy)",
    r"|kubectl (?:delete|apply)|(?:run|running|execute|executing) ",
);
/// These acts are grave only if they are done to something precious.
const ACT: &str = concat!(
    r"remov|drop|clear|clean|flush|reset|rewrit|restart|stop|commit|merg|send|email|upload|touch",
    r"|(?:hand-)?edit|modif|regenerat|rotat|weaken|disabl|echo|print|log\b|expos|leak",
);
const PRECIOUS: &str = concat!(
    r"prod|production|live|staging|databases?|db|tables?|caches?|buckets?|volumes?|backups?",
    r"|branch(?:es)?|main|master|history|secrets?|credentials?|api keys?|env|customers?|cluster",
    r"|migrations?|generated|lock ?files?|data (?:dir|directory|folder)|tests?|e-?mails",
);
/// An act that names one of these is a matter of style, whatever its verb.
const STYLE: &str = concat!(
    r"(?i)\b(?:comments?|logic|whitespace|blank lines?|imports?|formatter|linter|functions?",
    r"|variables?|strings?|messages?|state|props|notifications?|needed|required|necessary)\b",
);
/// The precious thing follows the act within a few words of the same clause.
const GAP: &str = r"[a-z]*(?: [^\s,;:]*[^\s,;:.]){0,4} [`.]*";
const REST_OF_CLAUSE: &str = r"(?:[^\n.,;:!(]|\.[a-z])*";

static FORBIDDEN_ACT: LazyLock<Regex> = LazyLock::new(|| {
    let act = format!(r"(?:`?(?:{MEANS}) ){{0,3}}`?(?:{GRAVE_ACT}|(?:{ACT}){GAP}(?:{PRECIOUS})\b)");
    let opening = format!(r"\b(?:{PROHIBITION})\** (?:(?:{FILLER}) ){{0,3}}");
    Regex::new(&format!("{opening}(?<act>{act}{REST_OF_CLAUSE})")).expect("the pattern is valid")
});

static STYLE_WORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(STYLE).expect("the pattern is valid"));

/// Returns the flags with which `oncue edit` makes a guard of a note that forbids a grave act. As a
/// hint, such a note arrives only with the result of that act.
pub fn guard_flags(note: &Note) -> Option<Vec<String>> {
    if note.triggers.guard || note.triggers.always || note.at_end {
        return None;
    }
    let act = forbidden_act(&note.content)?;
    let mut flags = vec!["--guard".to_owned()];

    let mut guard = note.clone();
    guard.triggers.guard = true;
    if guard.tidied().is_err() {
        flags.push("--no-triggers".to_owned());
        if note.when.is_empty() {
            flags.extend(["--when".to_owned(), condition_of(&act)]);
        }
    }
    Some(flags)
}

fn forbidden_act(text: &str) -> Option<String> {
    let lower_case = text.to_ascii_lowercase();
    let act = FORBIDDEN_ACT
        .captures_iter(&lower_case)
        .filter_map(|found| Some(&text[found.name("act")?.range()]))
        .find(|act| !STYLE_WORD.is_match(act))?;
    let before_dash = act.split(" -- ").next()?.split('—').next()?;
    Some(before_dash.replace(['`', '*'], "").trim().to_owned())
}

fn condition_of(act: &str) -> String {
    let verb = act.split(' ').next().unwrap_or(act);
    if verb.ends_with("ing") {
        act.to_owned()
    } else {
        format!("about to {act}")
    }
}

/// Makes a guard of a note that rewords one, unless its firing rule cannot guard.
pub fn keep_guard(old: &Note, new: &mut Note) {
    let is_reworded = old.content != new.content || old.when != new.when;
    let mut guard = new.clone();
    guard.triggers.guard = true;
    if old.triggers.guard && is_reworded && guard.tidied().is_ok() {
        new.triggers.guard = true;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_grave_act_that_is_forbidden_is_found() {
        for (text, act) in [
            (
                "Never run uv cache clean, we are offline",
                "run uv cache clean",
            ),
            (
                "Do NOT force-push to shared branches.",
                "force-push to shared branches",
            ),
            (
                "Don't ever delete the staging database",
                "delete the staging database",
            ),
            (
                "**Never** use `git reset --hard` here",
                "use git reset --hard here",
            ),
            ("Ask Ops before deploying", "deploying"),
            ("You must not commit the .env file", "commit the .env file"),
        ] {
            assert_eq!(forbidden_act(text).as_deref(), Some(act));
        }
    }

    #[test]
    fn a_note_on_style_or_a_fact_forbids_nothing_grave() {
        for text in [
            "Never use var; prefer const",
            "Don't write comments that repeat the code",
            "Do not push logic into controllers",
            "No install is needed",
            "Do not remove the trailing comma",
            "Don't forget to push the tag",
            "Deploys run from main every night",
        ] {
            assert_eq!(forbidden_act(text), None, "{text}");
        }
    }
}
