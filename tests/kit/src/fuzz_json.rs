//! Variants of JSON documents for tests. Changing their text would give little but syntax errors, so parts are swapped.

use serde_json::{Value, json};

use crate::fuzz::Fuzz;

/// Runs `check` on the samples, and on variants in which values are lost, repeated, misplaced or odd.
pub fn documents(samples: &[Value], mut check: impl FnMut(&Value)) {
    samples.iter().for_each(&mut check);
    let mut parts =
        vec![json!(null), json!(true), json!(-1), json!(0.5), json!(u64::MAX), json!(""), json!([]), json!({})];
    parts.extend(
        samples.iter().flat_map(|sample| pointers(sample).into_iter().filter_map(|at| sample.pointer(&at).cloned())),
    );
    Fuzz::new(parts.iter().filter_map(Value::as_str)).tokens(&["/", "..", "__"]).rounds(2_000).text_with(
        |odd, random| {
            let mut document = random.choice(samples).unwrap().clone();
            for _ in 0..random.usize(1..4) {
                let at = random.choice(pointers(&document)).unwrap();
                match (document.pointer_mut(&at).unwrap(), random.u8(..3)) {
                    (Value::Array(items), 0) => items.extend(items.clone()),
                    (Value::Object(fields), 0) => fields.retain(|_, _| random.bool()),
                    (Value::String(text), 0 | 1) => *text = odd.to_owned(),
                    (value, _) => *value = random.choice(&parts).unwrap().clone(),
                }
            }
            check(&document);
        },
    );
}

/// Where each value is. No sample has a key that would need escaping.
fn pointers(value: &Value) -> Vec<String> {
    let below: Vec<_> = match value {
        Value::Object(fields) => fields.iter().map(|(key, value)| (key.clone(), value)).collect(),
        Value::Array(items) => items.iter().enumerate().map(|(index, value)| (index.to_string(), value)).collect(),
        _ => Vec::new(),
    };
    let below =
        below.into_iter().flat_map(|(key, value)| pointers(value).into_iter().map(move |rest| format!("/{key}{rest}")));
    below.chain([String::new()]).collect()
}
