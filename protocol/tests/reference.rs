//! Our schemas beside the contract's reference shapes.

use ccmsg_protocol::{Inbound, schema, table};
use serde_json::{Value, json};

/// A valid value for a reference schema, and then the edge cases that it allows.
fn examples(schema: &Value, definitions: &Value) -> Vec<Value> {
    if let Some(name) = schema["$ref"].as_str().and_then(|target| target.strip_prefix("#/$defs/")) {
        return match name {
            "Sid" => vec![json!("0123abcd-0000-0000-0000-00000000cdef")],
            "InstanceId" => vec![json!("ws://a"), json!("wss://例.example:1/x/y")],
            _ => examples(&definitions[name], definitions),
        };
    }
    match (schema.get("const"), schema["enum"].as_array(), schema["type"].as_str()) {
        (Some(only), ..) => vec![only.clone()],
        (_, Some(all), _) => all.clone(),
        (.., Some("boolean")) => vec![json!(true), json!(false)],
        (.., Some("integer")) => vec![schema["minimum"].clone(), json!(u64::MAX), json!(3.0), json!(1e40)],
        (.., Some("array")) => vec![json!([]), json!(examples(&schema["items"], definitions))],
        (.., Some("string")) => vec![
            json!("x".repeat(schema["minLength"].as_u64().unwrap_or(0) as usize)),
            json!("\0\n../🎉".repeat(5000)),
        ],
        _ => panic!("no examples for {schema}"),
    }
}

#[test]
#[ignore = "needs ../shared"]
fn outside_data_every_request_that_the_reference_allows_is_accepted() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../shared/contract/reference.schema.json");
    let reference: Value = serde_json::from_slice(&std::fs::read(path).expect(path)).unwrap();
    let definitions = &reference["$defs"];
    let requests: Vec<_> =
        definitions.as_object().unwrap().iter().filter(|(name, _)| name.starts_with("request.")).collect();
    assert_eq!(requests.len(), 15);
    for (name, shape) in requests {
        let theirs =
            jsonschema::validator_for(&json!({"$ref": format!("#/$defs/{name}"), "$defs": definitions}))
                .unwrap();
        let required = shape["required"].as_array().unwrap().iter().map(|field| field.as_str().unwrap());
        let minimal: Value = required
            .map(|field| (field, examples(&shape["properties"][field], definitions).remove(0)))
            .collect();
        for (field, property) in shape["properties"].as_object().unwrap() {
            for example in examples(property, definitions) {
                let mut frame = minimal.clone();
                (frame[field], frame["not_known"]) = (example, json!([null]));
                assert!(theirs.is_valid(&frame), "{name}.{field}");
                let inbound = Inbound::from_value(frame).unwrap();
                inbound
                    .validate()
                    .and_then(|()| inbound.into_request())
                    .unwrap_or_else(|error| panic!("{name}.{field}: {error}"));
            }
        }
    }
    for name in definitions.as_object().unwrap().keys().filter(|name| name.contains('.')) {
        assert!(schema::BUNDLE["$defs"][name].is_object(), "{name} is missing");
    }
}

#[test]
fn the_table_and_the_schemas_name_the_same_frames() {
    let ops = table::OPS
        .iter()
        .flat_map(|op| ["request", "response"].map(|kind| format!("{kind}.{}", op.row.name)));
    let topics = table::TOPICS.iter().map(|row| format!("topic.{}", row.name));
    let mut in_table: Vec<String> = ops
        .chain(topics)
        .chain(["event.restarting".into(), "event.topic_problem".into(), "response.error".into()])
        .collect();
    in_table.sort();
    let in_schemas: Vec<&String> =
        schema::BUNDLE["$defs"].as_object().unwrap().keys().filter(|name| name.contains('.')).collect();
    assert_eq!(in_schemas, in_table.iter().collect::<Vec<_>>());
    in_table.iter().for_each(|name| assert!(schema::validate(name, &json!({})).is_err(), "{name}"));
}
