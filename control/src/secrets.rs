//! Which environment variables look secret.

use std::{collections::BTreeMap, sync::LazyLock};

use regex::Regex;

static SECRET_NAME: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?ix) key | token | secret | pass | _pwd | _pw$ | _pat$ | cred | auth | cookie | private
        | signature | salt | dsn | webhook | headers | connection_?string";
    Regex::new(pattern).expect("a valid pattern")
});
/// A password in a URL or a setting, a key block, or a long run of letters and digits such as issued keys have.
static SECRET_VALUE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?ix) ://[^/\s]*@ | (password|pwd|secret|token|key|sig)"?\s*[=:] | bearer\s | -----BEGIN
        | \b(sk|pk|rk|gh[pousr]|github_pat|glpat|xox[a-z]|npm|hf)[-_][\w-]{8,} | \bAKIA[A-Z0-9]{12,} | [a-z0-9+]{24,}"#;
    Regex::new(pattern).expect("a valid pattern")
});

/// The names of the variables that a client should mask.
pub fn secret_names(environment: &BTreeMap<String, String>) -> Vec<String> {
    let secrets = environment.iter().filter(|(name, value)| looks_secret(name, value));
    secrets.map(|(name, _)| name.clone()).collect()
}

fn looks_secret(name: &str, value: &str) -> bool {
    !value.is_empty() && (SECRET_NAME.is_match(name) || SECRET_VALUE.is_match(value))
}
