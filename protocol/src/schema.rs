//! Validation against the bundled `schemas/`.

use std::{
    collections::HashMap,
    sync::{LazyLock, OnceLock},
};

use jsonschema::Validator;
use serde_json::{Value, json};

/// Every definition in `schemas/`, under one `$defs`.
pub static BUNDLE: LazyLock<Value> = LazyLock::new(|| {
    serde_json::from_str(include_str!(concat!(env!("OUT_DIR"), "/schema.json")))
        .expect("the build wrote JSON")
});

/// Each is compiled on first use, so that starting costs nothing.
static VALIDATORS: LazyLock<HashMap<&'static str, OnceLock<Validator>>> = LazyLock::new(|| {
    BUNDLE["$defs"].as_object().into_iter().flatten().map(|(name, _)| (&**name, OnceLock::new())).collect()
});

/// Checks a frame against a definition such as `request.hello` or `topic.agents`.
///
/// The error names the field at fault and leaves out its value, which may be large or secret.
pub fn validate(definition: &str, frame: &Value) -> Result<(), String> {
    let validator = VALIDATORS.get(definition).ok_or_else(|| format!("no schema is named {definition}"))?;
    let validator = validator.get_or_init(|| {
        let schema = json!({"$ref": format!("#/$defs/{definition}"), "$defs": BUNDLE["$defs"]});
        jsonschema::draft202012::new(&schema).expect("the bundled schemas are valid")
    });
    validator.validate(frame).map_err(|error| {
        let path = error.instance_path().to_string();
        error.masked_with(format!("`{}`", path.trim_start_matches('/'))).to_string()
    })
}
