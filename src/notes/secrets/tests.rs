use serde_json::json;

use super::*;
use crate::testing::note;

const PASSWORD: &str = "DB_PASSWORD=tr0ub4dor";

#[test]
fn a_providers_token_is_found_in_any_script() {
    let body = "k3Vb".repeat(9);
    for prefix in ["ghp_", "npm_", "hf_", "sk-", "sk-ant-", "glpat-", "AIza"] {
        assert!(!find(&format!("用{prefix}{body}吧")).is_empty(), "{prefix}");
    }
}

#[test]
fn a_named_secret_is_found() {
    let mut texts = vec![
        PASSWORD,
        "the password is hunter22.",
        "The password for the staging box is Wint3rmute",
        "**Password:** `gl@ze!kiln`",
        "log in with password Zk29vvQp1",
        "passphrase: 48151623",
        r#"{"api_key": "9f8e7d6c5b4a3f2e"}"#,
        "aws_secret_access_key = qRzT/hYwK+pLmNbVcXsDfGjHaQeWuIoP",
        "Authorization: Bearer 9f8e7d6c5b4a3f2e1d0c",
        "postgres://app:s3cret@db/shop",
        "redis://:glazing@cache",
        "mysql -u app -pglazing shop",
        "curl -s -u kim:glazing https://shop.example",
        "deploy --token 9f8e-7d6c-5b4a",
        "-----BEGIN OPENSSH PRIVATE KEY-----",
    ];
    texts.retain(|text| find(text).is_empty());
    assert_eq!(texts, [""; 0]);
}

#[test]
fn talk_of_a_secret_is_not_one() {
    let mut texts = vec![
        "auth token expiry is 900s not 3600s",
        "the token is base64-encoded, and the secret is 256-bit",
        "token: 3600000ms",
        "the password is argon2id",
        "the secret is rotated monthly",
        "the secret is db-creds-v2",
        "tokenizer: cl100k_base",
        "API_KEY=$VAULT_KEY_2",
        "api_key = process.env.S3_KEY",
        "token = getOAuth2Token()",
        "the token is OAUTH2_TOKEN",
        "the secret is config/s3.json",
        "password: <yours>",
        "GITHUB_TOKEN=ghp_xxxxxxxxxxxxxxxxxxxx",
        "set npm_config_registry_timeout and hf_hub_download_timeout",
        "postgres://app:$PASS@db and postgres://postgres:postgres@localhost",
        "mysql -u app -p shop --port=3306",
        "fixed in commit 9f8e7d6c5b4a3f2e1d0c9f8e7d6c5b4a3f2e1d0c",
    ];
    texts.retain(|text| !find(text).is_empty());
    assert_eq!(texts, [""; 0]);
}

#[test]
fn every_field_is_checked_and_none_is_quoted() {
    for fields in [
        json!({"when": "x", "content": PASSWORD}),
        json!({"when": PASSWORD}),
        json!({"when": "x", "or_when": [PASSWORD]}),
        json!({"when": "x", "cues": [PASSWORD]}),
        json!({"commands": [PASSWORD]}),
        json!({"when": "x", "login": {"password": "tr0ub4dor"}}),
    ] {
        let error = SecretPolicy::Refuse.check(&note(fields), None).unwrap_err();
        assert!(!error.to_string().contains("tr0ub4dor"), "{error}");
    }
}

#[test]
fn only_a_secret_that_is_new_to_the_note_is_refused() {
    let stored = note(json!({"when": "x", "content": PASSWORD}));
    let check = |content: String| {
        let changed = note(json!({"when": "y", "content": content}));
        SecretPolicy::Refuse.check(&changed, Some(&stored))
    };

    assert!(check(format!("Use {PASSWORD}")).is_ok());
    assert!(check(format!("{PASSWORD} or password: hunter22")).is_err());
}
