//! A guess at whether a text holds a secret. It knows the usual shapes, and no more.

use regex::Regex;

struct Shape {
    kind: &'static str,
    pattern: &'static str,
}

const SHAPES: [Shape; 5] = [
    Shape {
        kind: "a private key",
        pattern: r"-----BEGIN [A-Z ]*PRIVATE KEY",
    },
    Shape {
        kind: "an access token",
        pattern: concat!(
            r"\b((AKIA|ASIA)[A-Z0-9]{16}",
            r"|(gh[pousr]_|github_pat_|glpat-|xox[abprs]-|[sr]k_(live|test)_|hf_|npm_|AIza)",
            r"[\w-]{16,}",
            r"|sk-[\w-]{20,})",
        ),
    },
    Shape {
        kind: "a signed token",
        pattern: concat!(
            r"\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}",
            r"|\b(?i:bearer) [\w.~+/=-]*\d[\w.~+/=-]{18,}",
        ),
    },
    Shape {
        kind: "a password in a URL",
        pattern: r"://[^\s/:@]+:[^\s/@$<{*][^\s/@]{2,}@",
    },
    Shape {
        kind: "a webhook's address",
        pattern: r"hooks\.slack\.com/services/\w+/\w+/\w+",
    },
];

const ASSIGNMENT: &str = concat!(
    r"(?i)(password|passwd|passphrase|secret|token|api[ _-]?key|access[ _-]?key)\w*",
    r#"["'`]?\s*(=|:| is )\s*["'`]?(?<value>[^\s"'`,]{7,})"#,
);

/// Returns the kind of secret that the text seems to hold.
pub fn found_in(text: &str) -> Option<&'static str> {
    let compile = |pattern: &str| Regex::new(pattern).expect("the patterns are valid");
    if let Some(shape) = SHAPES
        .iter()
        .find(|shape| compile(shape.pattern).is_match(text))
    {
        return Some(shape.kind);
    }

    let assignment = compile(ASSIGNMENT);
    let assigns_secret = assignment
        .captures_iter(text)
        .any(|found| is_secret(&found["value"]));
    assigns_secret.then_some("a password or key")
}

/// A variable, a placeholder, a path or a plain word says where the secret is, and not what.
fn is_secret(value: &str) -> bool {
    !value.starts_with(['$', '<', '{', '/', '~', '%'])
        && !value.contains("://")
        && value.contains(char::is_alphabetic)
        && value.contains(char::is_numeric)
}

#[cfg(test)]
mod tests {
    use super::found_in;

    #[test]
    fn a_secret_is_found() {
        for text in [
            &format!("use ghp_{}", "a1".repeat(18)),
            "DB_PASSWORD=tr0ub4dor",
            "the password is hunter22",
            "postgres://app:s3cret@db/shop",
        ] {
            assert!(found_in(text).is_some(), "{text}");
        }
    }

    #[test]
    fn talk_of_a_secret_is_not_one() {
        for text in [
            "auth token expiry is 900s",
            "API_KEY=$VAULT_KEY_2",
            "the secret is rotated monthly",
            "postgres://app:$PASS@db",
        ] {
            assert_eq!(found_in(text), None, "{text}");
        }
    }
}
