//! A guess at whether a text holds a secret. It knows the usual shapes, and no more.

use regex::Regex;

const SHAPES: [(&str, &str); 5] = [
    ("a private key", r"-----BEGIN [A-Z ]*PRIVATE KEY"),
    (
        "an access token",
        r"\b((AKIA|ASIA)[A-Z0-9]{16}|(gh[pousr]_|github_pat_|glpat-|xox[abprs]-|[sr]k_(live|test)_|hf_|npm_|AIza)[\w-]{16,}|sk-[\w-]{20,})",
    ),
    (
        "a signed token",
        r"\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}|\b(?i:bearer) [\w.~+/=-]*\d[\w.~+/=-]{18,}",
    ),
    (
        "a password in a URL",
        r"://[^\s/:@]+:[^\s/@$<{*][^\s/@]{2,}@",
    ),
    (
        "a webhook's address",
        r"hooks\.slack\.com/services/\w+/\w+/\w+",
    ),
];
const ASSIGNMENT: &str = r#"(?i)(password|passwd|passphrase|secret|token|api[ _-]?key|access[ _-]?key)\w*["'`]?\s*(=|:| is )\s*["'`]?([^\s"'`,]{7,})"#;

/// What kind of secret, if any.
pub fn found_in(text: &str) -> Option<&'static str> {
    let pattern = |source: &str| Regex::new(source).expect("the patterns are valid");
    // A variable, a placeholder, a path or a plain word says where the secret is, and not what.
    let is_value = |value: &str| {
        !value.starts_with(['$', '<', '{', '/', '~', '%'])
            && !value.contains("://")
            && value.contains(char::is_alphabetic)
            && value.contains(char::is_numeric)
    };
    let shape = SHAPES
        .iter()
        .find(|(_, source)| pattern(source).is_match(text))
        .map(|(kind, _)| *kind);
    shape.or_else(|| {
        pattern(ASSIGNMENT)
            .captures_iter(text)
            .any(|found| is_value(&found[3]))
            .then_some("a password or key")
    })
}

#[cfg(test)]
mod tests {
    use super::found_in;

    #[test]
    fn a_secret_is_told_from_talk_of_one() {
        let token = format!("use ghp_{}", "a1".repeat(18));
        let secrets = [
            &token,
            "DB_PASSWORD=tr0ub4dor",
            "the password is hunter22",
            "postgres://app:s3cret@db/shop",
        ];
        let talk = [
            "auth token expiry is 900s",
            "API_KEY=$VAULT_KEY_2",
            "the secret is rotated monthly",
            "postgres://app:$PASS@db",
        ];
        assert_eq!(
            (
                secrets.map(|text| found_in(text).is_some()),
                talk.map(found_in)
            ),
            ([true; 4], [None; 4])
        );
    }
}
