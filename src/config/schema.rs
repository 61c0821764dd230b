//! Derives `docs/policy.schema.json` from the syntax, and checks that the file is current.

use serde_json::{Map, Value, json};

use super::syntax::{POLICY, Shape};

fn schema(shape: &Shape) -> Value {
    match shape {
        Shape::Text => json!({ "type": "string" }),
        Shape::Name => json!({ "type": "string", "minLength": 1 }),
        Shape::Word(words) => json!({ "type": "string", "enum": words }),
        Shape::Bool => json!({ "type": "boolean" }),
        Shape::Count(least) => json!({ "type": "integer", "minimum": least }),
        Shape::Duration => json!({ "type": "string", "examples": ["5m", "4h", "2d"] }),
        Shape::List(one) => json!({ "type": "array", "items": schema(one) }),
        Shape::OneOrMore(one) => json!({
            "anyOf": [schema(one), { "type": "array", "items": schema(one), "minItems": 1 }]
        }),
        Shape::Map(one) => json!({ "type": "object", "additionalProperties": schema(one) }),
        Shape::Either(a, b) => json!({ "anyOf": [schema(a), schema(b)] }),
        Shape::Table(keys) => {
            let properties: Map<String, Value> = (keys.iter())
                .map(|key| {
                    let head = json!({ "description": key.about });
                    (key.name.to_owned(), joined(head, schema(&key.shape)))
                })
                .collect();
            let required: Vec<&str> =
                keys.iter().filter(|key| key.required).map(|key| key.name).collect();
            json!({
                "type": "object",
                "properties": properties,
                "required": required,
                "additionalProperties": false,
            })
        }
    }
}

fn joined(head: Value, rest: Value) -> Value {
    let entries = |value: Value| value.as_object().cloned().unwrap();
    Value::Object(entries(head).into_iter().chain(entries(rest)).collect())
}

#[test]
fn the_published_schema_is_current() {
    let head = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "trueboard policy (transitions.toml)",
    });
    let mut whole = joined(head, schema(&POLICY));
    whole["properties"]["version"]["maximum"] = super::VERSION.into();
    let text = serde_json::to_string_pretty(&whole).unwrap() + "\n";
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/policy.schema.json");
    if std::env::var("INSTA_UPDATE").is_ok_and(|mode| mode == "always") {
        std::fs::write(path, &text).unwrap();
    }
    let published = std::fs::read_to_string(path).unwrap();
    assert!(published == text, "{path} is stale; run this test with INSTA_UPDATE=always");
}
