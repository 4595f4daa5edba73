//! Validation against the bundled `schemas/`.

use std::{
    collections::HashMap,
    sync::{LazyLock, OnceLock},
};

use boon::{Compiler, ErrorKind, SchemaIndex, Schemas, ValidationError};
use serde_json::{Map, Value, json, value::RawValue};

const REFERENCE_PREFIX: &str = "#/$defs/";

/// Every definition in `schemas/` by its name, as JSON.
const DEFINITIONS: &str = include_str!(concat!(env!("OUT_DIR"), "/definitions.json"));

/// Every definition, under one `$defs`, for tools. Validation does without it, as it takes megabytes.
pub static BUNDLE: LazyLock<Value> = LazyLock::new(|| {
    let definitions: Value = serde_json::from_str(DEFINITIONS).expect("the build wrote JSON");
    json!({"$schema": "https://json-schema.org/draft/2020-12/schema", "$defs": definitions})
});

static BY_NAME: LazyLock<HashMap<&str, Definition>> = LazyLock::new(|| {
    let texts: HashMap<&str, &RawValue> = serde_json::from_str(DEFINITIONS).expect("the build wrote JSON");
    texts.into_iter().map(|(name, text)| (name, Definition { text, validator: OnceLock::new() })).collect()
});

/// It is parsed and compiled on first use, so that an op costs neither time nor memory until it is called.
struct Definition {
    text: &'static RawValue,
    validator: OnceLock<Box<Validator>>,
}

struct Validator {
    schemas: Schemas,
    root: SchemaIndex,
}

/// Checks a frame against a definition such as `request.hello` or `topic.agents`.
///
/// The error names the field at fault and leaves out its value, which may be large or secret.
pub fn validate(name: &str, frame: &Value) -> Result<(), String> {
    let definition = BY_NAME.get(name).ok_or_else(|| format!("no schema is named {name}"))?;
    let validator = definition.validator.get_or_init(|| Box::new(compile(name)));
    validator.schemas.validate(frame, validator.root).map_err(|error| describe(&error))
}

fn compile(name: &str) -> Validator {
    const ADDRESS: &str = "urn:ccmsg:frame";
    let mut schema = json!({"$ref": format!("{REFERENCE_PREFIX}{name}")});
    let mut needed = Map::new();
    gather_referenced(&schema, &mut needed);
    schema["$defs"] = Value::Object(needed);

    let mut compiler = Compiler::new();
    let mut schemas = Schemas::new();
    compiler.add_resource(ADDRESS, schema).expect("the address is valid");
    let root = compiler.compile(ADDRESS, &mut schemas).expect("the bundled schemas are valid");
    Validator { schemas, root }
}

/// Adds each definition that `schema` leads to.
fn gather_referenced(schema: &Value, found: &mut Map<String, Value>) {
    match schema {
        Value::Array(items) => items.iter().for_each(|item| gather_referenced(item, found)),
        Value::Object(fields) => fields.values().for_each(|field| gather_referenced(field, found)),
        Value::String(text) => {
            if let Some(name) = text.strip_prefix(REFERENCE_PREFIX)
                && !found.contains_key(name)
            {
                let definition: Value =
                    serde_json::from_str(BY_NAME[name].text.get()).expect("the build wrote JSON");
                // Before its parts, since one of them may lead back to it.
                found.insert(name.to_owned(), definition.clone());
                gather_referenced(&definition, found);
            }
        }
        _ => {}
    }
}

/// The first fault, in words. The library's own would quote the value.
fn describe(error: &ValidationError) -> String {
    let is_choice = matches!(error.kind, ErrorKind::AnyOf | ErrorKind::OneOf(_));
    if let Some(cause) = error.causes.first().filter(|_| !is_choice) {
        return describe(cause);
    }
    let fault = match &error.kind {
        ErrorKind::Required { want } => return format!("{:?} is a required property", want[0]),
        ErrorKind::Const { want } => format!("is not {want}"),
        ErrorKind::Enum { want } => format!("is not one of {}", listed(want.iter().cloned())),
        ErrorKind::Type { want, .. } => {
            format!("is not of type {}", listed(want.iter().map(|kind| json!(kind.to_string()))))
        }
        ErrorKind::Pattern { want, .. } => format!("does not match \"{want}\""),
        ErrorKind::MinLength { want, .. } => format!("is shorter than {}", counted(*want, "character")),
        ErrorKind::MaxLength { want, .. } => format!("is longer than {}", counted(*want, "character")),
        ErrorKind::MinItems { want, .. } => format!("has less than {}", counted(*want, "item")),
        ErrorKind::MaxItems { want, .. } => format!("has more than {}", counted(*want, "item")),
        ErrorKind::Minimum { want, .. } => format!("is less than the minimum of {want}"),
        ErrorKind::Maximum { want, .. } => format!("is greater than the maximum of {want}"),
        _ => "has none of the shapes that are allowed there".to_owned(),
    };
    format!("`{}` {fault}", error.instance_location.to_string().trim_start_matches('/'))
}

fn listed(choices: impl Iterator<Item = Value>) -> String {
    let choices: Vec<String> = choices.map(|choice| choice.to_string()).collect();
    match choices.split_last() {
        Some((last, others)) if !others.is_empty() => format!("{} or {last}", others.join(", ")),
        _ => choices.concat(),
    }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
