//! The broker's validator, held to a second implementation of JSON Schema.

use ccmsg_protocol::schema::{BUNDLE, validate};
use serde_json::{Value, json};

/// Some value of each kind, and values on both sides of the usual bounds.
fn awkward_values() -> Vec<Value> {
    let sid = "3fa90000-0000-4000-8000-000000000001";
    let texts =
        ["", "a", "端数", "user", "ws://desk", "ws://a b", sid, &format!("{sid}\n"), &"é".repeat(300)];
    let others = [json!(null), json!(true), json!(-1), json!(0), json!(1), json!(1.5), json!(u64::MAX)];
    let nested = [json!([]), json!(["a"]), json!([1]), json!([{}]), json!(vec!["a"; 300]), json!({})];
    texts.map(Value::from).into_iter().chain(others).chain(nested).collect()
}

#[test]
fn every_argument_is_judged_and_explained_as_another_validator_does() {
    let definitions = BUNDLE["$defs"].as_object().unwrap();
    let validators = jsonschema::validator_map_for(&BUNDLE).unwrap();
    let values = awkward_values();
    let mut random = fastrand::Rng::with_seed(7);
    let mut accepted = 0;
    for (name, definition) in definitions.iter().filter(|(name, _)| name.ends_with("Args")) {
        let other = validators.get(&format!("#/$defs/{name}")).unwrap();
        let fields: Vec<&String> = definition["properties"].as_object().unwrap().keys().collect();
        let mut args = json!({});
        for _ in 0..fields.len() * 60 {
            let mut changed = args.clone();
            changed[random.choice(&fields).unwrap().as_str()] = random.choice(&values).unwrap().clone();
            let faults: Vec<String> = other.iter_errors(&changed).map(|error| worded(&error)).collect();
            match validate(name, &changed) {
                Ok(()) => {
                    assert_eq!(faults, [""; 0], "{name} {changed}");
                    accepted += 1;
                }
                Err(ours) => {
                    assert!(faults.iter().any(|fault| ours.starts_with(fault)), "{name}: {ours} {faults:?}")
                }
            }
            // Walking towards valid arguments leaves one fault at a time.
            if faults.len() <= other.iter_errors(&args).count() {
                args = changed;
            }
        }
    }
    assert!(accepted > 1000, "{accepted}");
}

/// Without the list of choices, which that validator cuts short.
fn worded(error: &jsonschema::ValidationError) -> String {
    let path = error.instance_path().to_string();
    let words = error.masked_with(format!("`{}`", path.trim_start_matches('/'))).to_string();
    words.split_inclusive("is not one of").next().unwrap().to_owned()
}

#[test]
fn a_fault_names_its_field_and_choices_but_not_its_value() {
    let hello = json!({"op": "hello", "request_id": "1", "role": "secret", "protocol_version": 2});
    let fault = validate("request.hello", &hello).unwrap_err();
    assert!(fault.starts_with("`role` is not one of \"") && fault.contains("\"user\""), "{fault}");
    assert!(!fault.contains("secret"), "{fault}");
}
