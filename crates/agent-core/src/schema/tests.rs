use super::*;

#[test]
fn references_patterns_and_limits_go() {
    let schema = json!({
        "$schema": "x", "type": "object", "required": ["id", "absent"],
        "$defs": {"Node": {"type": "object", "properties": {"next": {"$ref": "#/$defs/Node"}}}},
        "properties": {
            "id": {"type": "string", "pattern": "^\\d+$", "maxLength": 1_000_000},
            "tree": {"$ref": "#/$defs/Node", "description": "A tree"},
            "far": {"$ref": "https://example.com/schema"},
            "list": {"type": "array", "maxItems": 99_999},
            "count": {"type": ["int", "integer"], "minimum": 1, "maximum": 9_007_199_254_740_991_u64},
            "any": true,
        },
    });
    let wanted = json!({"type": "object", "required": ["id"], "properties": {
        "id": {"type": "string", "description": "(pattern: ^\\d+$)"},
        "tree": {"description": "A tree", "type": "object", "properties": {"next": {}}},
        "far": {},
        "list": {"type": "array", "items": {}},
        "count": {"type": "integer", "minimum": 1},
        "any": {},
    }});
    assert_eq!(portable(&schema), wanted);
}

#[test]
fn the_top_is_always_one_object() {
    for odd in [json!(null), json!("x"), json!({"type": "string"}), json!({"$ref": "#"}), json!({"anyOf": [1, {}]})] {
        assert_eq!(portable(&odd), json!({"type": "object", "properties": {}}), "{odd}");
    }
    let shape = |name: &str| json!({"properties": {name: {"const": 1}}, "required": [name]});
    let fields = json!({"a": {"enum": [1]}, "b": {"enum": [1]}});
    assert_eq!(portable(&json!({"oneOf": [shape("a"), shape("b")]})), json!({"type": "object", "properties": fields}));
    assert_eq!(portable(&json!({"allOf": [shape("a"), shape("b")]}))["required"], json!(["a", "b"]));
}

#[test]
fn references_that_multiply_stay_small() {
    let level = |depth: usize| {
        let fields = (0..30).map(|field| (format!("f{field}"), json!({"$ref": format!("#/$defs/{}", depth + 1)})));
        (depth.to_string(), json!({"properties": fields.collect::<Value>()}))
    };
    let schema = json!({"$ref": "#/$defs/0", "$defs": (0..30).map(level).collect::<Value>()});
    assert!(portable(&schema).to_string().len() < 20_000);
}

#[test]
fn a_choice_keeps_taking_what_cannot_be_spelt_out() {
    let or_null = |shape: Value| json!({"anyOf": [shape, {"type": "null"}]});
    let fields = json!({"parent": or_null(json!({"$ref": "#"})), "any": or_null(json!({})), "name": or_null(json!({"type": "string"}))});
    let open = json!({"anyOf": [{"type": "null"}, {}]});
    let wanted = json!({"parent": open, "any": open, "name": fields["name"]});
    assert_eq!(portable(&json!({"properties": fields}))["properties"], wanted);
}

#[test]
fn any_schema_becomes_a_plain_one() {
    fn check(node: &Value) {
        for (key, value) in node.as_object().unwrap() {
            match key.as_str() {
                "properties" => value.as_object().unwrap().values().for_each(check),
                "anyOf" => value.as_array().unwrap().iter().for_each(check),
                "items" | "additionalProperties" if *value != true => check(value),
                "required" => {
                    let names: Vec<_> = value.as_array().unwrap().iter().map(|name| name.as_str().unwrap()).collect();
                    assert!(names.iter().all(|name| node["properties"].get(name).is_some()), "{node}");
                    assert_eq!(HashSet::<_>::from_iter(&names).len(), names.len(), "{node}");
                }
                "type" => assert!(*value != "array" || node["items"].is_object(), "{node}"),
                "additionalProperties" | "description" | "enum" | "default" | "minimum" | "maximum" => {}
                _ => panic!("{node}"),
            }
        }
    }
    let sample = json!({
        "$defs": {"N": {"type": ["array", "null"], "items": {"$ref": "#/$defs/N"}, "maxItems": 9}},
        "properties": {"a": {"$ref": "#/$defs/N"}, "b": {"oneOf": [{"const": 1}, {"$ref": "#"}], "pattern": "x"}},
        "allOf": [{"properties": {"c": {"minimum": 1}}, "required": ["c"]}], "required": ["a", "b"],
        "additionalProperties": {"type": "string", "default": ""},
    });
    cxagent_testkit::fuzz_json::documents(&[sample], |schema| {
        let portable = portable(schema);
        assert_eq!(portable["type"], "object");
        check(&portable);
    });
}

#[test]
fn a_large_keyword_is_not_copied_for_every_reference() {
    let fields: Value = (0..400).map(|field| (format!("f{field}"), json!({"$ref": "#/$defs/large"}))).collect();
    let schema = json!({"properties": fields, "$defs": {"large": {"default": "x".repeat(100_000)}}});
    for keep in [Keep::Most, Keep::Portable] {
        let simple = simplify(&schema, keep);
        assert_eq!(simple["properties"].as_object().unwrap().len(), 400);
        assert!(simple.to_string().len() <= (MOST_GROWTH + 2) * schema.to_string().len());
    }
}

#[test]
fn each_level_keeps_its_own_keywords() {
    let name = json!({"type": ["string", "null"], "pattern": "a", "minLength": 1, "maxLength": 5000});
    let schema = json!({"$defs": {"name": name}, "properties": {"a": {"$ref": "#/$defs/name"}}});
    let field = |keep| simplify(&schema, keep)["properties"]["a"].take();
    assert_eq!(field(Keep::Most), json!({"type": ["string", "null"], "pattern": "a", "minLength": 1}));
    assert_eq!(field(Keep::Portable), json!({"type": ["string", "null"], "description": "(pattern: a)"}));
    assert_eq!(field(Keep::Basic), json!({"type": "string"}));
    assert!(!is_sendable(&schema) && is_sendable(&simplify(&schema, Keep::Most)));
}
