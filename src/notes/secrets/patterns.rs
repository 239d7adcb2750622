//! A guess at where a text holds secrets. It knows the shapes that providers give their keys, and
//! the ways in which commands, settings and sentences name a password.

use std::sync::LazyLock;

use regex::{Regex, RegexBuilder};

/// A value that is only next to a word such as "token" must be this long to count.
const SHORTEST_UNMARKED: usize = 8;
/// A run of letters is taken for random if it changes to a capital this often.
const RANDOM_CAPITALS: usize = 5;
const LONGEST_RANDOM_SYLLABLE: usize = 4;

pub struct Secret<'a> {
    /// This names the kind for a sentence, as in "a private key".
    pub kind: &'static str,
    pub text: &'a str,
    /// This is its offset in the text, in bytes.
    pub start: usize,
}

/// A pattern has a group `value`, and that must pass the test.
struct Rule {
    kind: &'static str,
    pattern: Regex,
    test: fn(&str) -> bool,
}

/// A token whose provider gives it a prefix of its own.
const PROVIDERS_TOKEN: &str = r"\b(?<value>
      (?:AKIA|ASIA)[A-Z0-9]{16}\b
    | (?:gh[pousr]|[sr]k_live|[sr]k_test|whsec|hf|npm|gsk|r8|lin_api|ntn|sbp|do[opr]_v1)
        _[[:alnum:]]{16,}
    | (?:shp(?:at|ca|pa|ss)_|dapi|key-|SK)[[:xdigit:]]{32}\b
    | (?:github_pat_|gl(?:pat|ptt|rt|dt)-|glsa_|dckr_pat_|sntry[su]_|pypi-AgE|ATATT3)[\w-]{16,}
    | (?:xox[abeprs]|xapp)-\d[\w-]{10,}
    | (?:AIza|GOCSPX-|ya29\.|hv[sb]\.|AGE-SECRET-KEY-1|sq0(?:atp|csp)-|tskey-|PMAK-)[\w-]{20,}
    | (?:sk-(?:ant|proj|svcacct|or)-)[\w-]{20,}
    | (?:sk|xai|pplx)-[[:alnum:]]{20,}
    | SG\.[\w-]{16,}\.[\w-]{16,}
    | \d{8,10}:AA[\w-]{33}
)";
const PRIVATE_KEY: &str = r"(?<value>-----BEGIN[A-Z\x20]*PRIVATE\x20KEY[A-Z\x20-]*\s*[\w+/=]*)";
const SIGNED_TOKEN: &str = r"\b(?<value>eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,})";
const WEBHOOK: &str = r"(?<value>
      hooks\.slack\.com/services/\w+/\w+/\w{8,}
    | discord(?:app)?\.com/api/webhooks/\d+/[\w-]{20,}
)";
const HEADER: &str = r"(?i:\bbearer|authorization:\x20*(?:basic|token))
    \x20+(?<value>[\w.~+/=-]{16,})";
const URL_PASSWORD: &str = r"://[\w.%+-]*:(?<value>[[:graph:]--[/@]]{3,})@";
const COMMAND_PASSWORD: &str = r#"(?:
      \b(?:mysql|mysqldump|mariadb)\b[[:print:]--[|;&`]]*?\x20-p
    | \bsshpass\x20+-p\x20*
    | \bcurl\b[[:print:]]*?\x20(?:-u|--user)\x20+["']?[\w.@-]+:
    )["']?(?<value>[[:graph:]--["'`]]{4,})"#;

/// The patterns that name a secret end with its value, which may be in quotes or in bold.
const VALUE: &str = r#"["'`*]*(?<value>[[:graph:]--["'`,;]]{6,})"#;
const PASSWORD_WORD: &str = r"(?i:pass(?:word|wd|phrase)|(?:\b|_)(?:pwd?)|_pass)";
const KEY_WORD: &str = r"(?i:secret|token|credentials?|
    (?:api|access|secret|private|account|license|signing|encryption|master)[\x20_-]?key(?:_base)?)";
/// This joins a name to its value, as in `password: x` and "the password for staging is x".
const ASSIGNS: &str = r#"
    (?:\x20(?:for|of|to|on)(?:\x20[\w.@-]+){1,4}?)?
    ["'`*]*(?:\x20*(?:=>|:=|=|:)|\x20(?:is\x20now|is|was):?\x20)\**\x20*"#;

/// These say where a secret is or what it is like, and not what it is.
const REFERENCE: &str = r"^(?:
      [$<{\[(%~/\\@.-][[:ascii:]]*                  # a variable, placeholder, path or flag
    | [[:ascii:]]*(?:://|\.\.\.|\*\*\*|\$\{|\{\{)[[:ascii:]]*
    | [\w.:]+[(\[<][[:ascii:]]*                     # a call, an index or a type
    | [A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+                 # an environment variable
    | [A-Za-z_]+(?:\.[A-Za-z_]\w*)+                 # a field
    | [\w./-]+\.(?:json|ya?ml|toml|env|txt|pem|key|md|[jt]s|py|rs|sh)(?::\d+)?
    | [a-z][a-z0-9_-]*(?:/[a-z0-9_.-]+)+            # a relative path
    | (?i:your|example|dummy|fake|placeholder)[[:ascii:]]*
)$";
/// These have digits, and are still words: a quantity, a date, an algorithm, or a name in parts.
const TERM: &str = r"^(?:
      \d[\d._]*-?(?i:[mn]?s|[mhdk]|[kmg]i?b|(?:sec|min|hour|day|bit|byte|char|digit)[a-z-]*)
    | \d{4}-\d\d-\d\d[\w:.+-]*
    | (?i:base|sha-?|aes-?|rsa-?|[hre]s|utf-?|argon|pbkdf|oauth|ed|x\.?|u?int|uuid-?v?)
        \d{1,5}(?i:id|url|\.\d)?(?:-[[:alnum:]]+)*
    | [a-z]+(?:[_-][a-z]+)*[_-](?:v\d{1,2}|\d)
)$";

static RULES: LazyLock<Vec<Rule>> = LazyLock::new(|| {
    let rule = |kind, pattern: &str, test: fn(&str) -> bool| Rule {
        kind,
        pattern: compile(pattern),
        test,
    };
    let password = format!("{PASSWORD_WORD}{ASSIGNS}{VALUE}");
    let key = format!("{KEY_WORD}{ASSIGNS}{VALUE}");
    let flag = format!(r"--[a-z-]*(?:{PASSWORD_WORD}|{KEY_WORD})\x20+{VALUE}");
    let beside = format!(r"(?:{PASSWORD_WORD}|{KEY_WORD})\x20+{VALUE}");

    vec![
        rule("a private key", PRIVATE_KEY, is_filled_in),
        rule("an access token", PROVIDERS_TOKEN, is_filled_in),
        rule("a signed token", SIGNED_TOKEN, is_filled_in),
        rule("a webhook's secret address", WEBHOOK, is_filled_in),
        rule("an access token", HEADER, is_key),
        rule("a password in a URL", URL_PASSWORD, is_literal),
        rule("a password", COMMAND_PASSWORD, is_literal),
        rule("a password", &password, is_password),
        rule("a key or token", &key, is_key),
        rule("a password or token", &flag, is_key),
        rule("a password or token", &beside, is_unmistakable),
    ]
});

/// Returns all that looks like a secret. The surest kinds come first.
pub fn find(text: &str) -> Vec<Secret<'_>> {
    let mut secrets = Vec::new();
    for rule in RULES.iter() {
        for found in rule.pattern.captures_iter(text) {
            let value = found.name("value").expect("each pattern has a value");
            let trimmed = value.as_str().trim_end_matches(['.', ':', ')', '*', '?']);
            if (rule.test)(trimmed) {
                secrets.push(Secret {
                    kind: rule.kind,
                    text: trimmed,
                    start: value.start(),
                });
            }
        }
    }
    secrets
}

/// The patterns are ASCII, so a token is found even where another script touches it.
fn compile(pattern: &str) -> Regex {
    let mut builder = RegexBuilder::new(pattern);
    builder.unicode(false).ignore_whitespace(true);
    builder.build().expect("the patterns are valid")
}

/// Documentation crosses a secret out.
fn is_filled_in(value: &str) -> bool {
    !value.to_lowercase().contains("xxxx")
}

/// Whether the value is given in full, and is not one that examples and local set-ups use.
fn is_literal(value: &str) -> bool {
    const STAND_INS: [&str; 10] = [
        "pass", "password", "passwd", "pwd", "secret", "token", "postgres", "root", "guest", "test",
    ];
    static REFERENCES: LazyLock<Regex> = LazyLock::new(|| compile(REFERENCE));

    is_filled_in(value)
        && !REFERENCES.is_match(value)
        && !STAND_INS.contains(&value.to_lowercase().as_str())
}

fn is_key(value: &str) -> bool {
    static TERMS: LazyLock<Regex> = LazyLock::new(|| compile(TERM));

    let is_mixed = value.contains(char::is_alphabetic) && value.contains(char::is_numeric);
    is_literal(value) && !TERMS.is_match(value) && (is_mixed || has_random_capitals(value))
}

/// People also choose passwords of digits alone, or of letters and signs.
fn is_password(value: &str) -> bool {
    let is_number = value.chars().all(|letter| letter.is_ascii_digit());
    let has_sign = value
        .trim_end_matches('!')
        .contains(['!', '@', '#', '$', '%', '^', '&']);
    is_key(value) || (is_literal(value) && !value.is_empty() && (is_number || has_sign))
}

/// With no `=` or "is" before it, a value must look like nothing but a secret.
fn is_unmistakable(value: &str) -> bool {
    let is_one_word = !value.contains(['-', '_', '/', '=', ':', '.']);
    is_one_word && value.len() >= SHORTEST_UNMARKED && is_key(value)
}

/// A name in camel case has fewer capitals, with longer words between them.
fn has_random_capitals(value: &str) -> bool {
    let rises = |pair: &&[u8]| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase();
    let capitals = value.as_bytes().windows(2).filter(rises).count();
    capitals >= RANDOM_CAPITALS && value.len() <= capitals * LONGEST_RANDOM_SYLLABLE
}
