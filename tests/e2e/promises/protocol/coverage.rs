//! Which variants and fields some JSON leaves out. serde tells a deserializer all those of each type that it reads.

use std::cell::RefCell;
use std::collections::BTreeSet;

use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeOwned, IntoDeserializer, Visitor};
use serde::{Deserializer, forward_to_deserialize_any};
use serde_json::{Error, Map, Value};

/// Members, each as `Type::name`.
#[derive(Default)]
pub(super) struct Coverage {
    declared: RefCell<BTreeSet<String>>,
    used: RefCell<BTreeSet<String>>,
}

impl Coverage {
    pub(super) fn read<T: DeserializeOwned>(&self, line: &str) {
        let value = serde_json::from_str(line).unwrap();
        T::deserialize(Watched { value: &value, coverage: self }).unwrap_or_else(|error| panic!("{error}: {line}"));
    }

    pub(super) fn gaps(&self) -> Vec<String> {
        self.declared.borrow().difference(&self.used.borrow()).cloned().collect()
    }

    fn note<'a>(&self, name: &str, declared: &[&str], used: impl IntoIterator<Item = &'a String>) {
        self.declared.borrow_mut().extend(declared.iter().map(|member| format!("{name}::{member}")));
        self.used.borrow_mut().extend(used.into_iter().map(|member| format!("{name}::{member}")));
    }
}

#[derive(Clone, Copy)]
struct Watched<'a> {
    value: &'a Value,
    coverage: &'a Coverage,
}

impl<'a> Watched<'a> {
    fn entries(
        self,
        object: &'a Map<String, Value>,
    ) -> MapDeserializer<'a, impl Iterator<Item = (&'a str, Self)>, Error> {
        MapDeserializer::new(object.iter().map(move |(key, value)| (key.as_str(), Self { value, ..self })))
    }
}

/// An empty field could hide a type that is then never read.
fn has_content(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
        _ => true,
    }
}

impl<'a> Deserializer<'a> for Watched<'a> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.value {
            Value::Array(items) => {
                visitor.visit_seq(SeqDeserializer::new(items.iter().map(|value| Self { value, ..self })))
            }
            Value::Object(object) => visitor.visit_map(self.entries(object)),
            scalar => scalar.deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.value.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(self, _: &'static str, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_struct<V: Visitor<'a>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let filled = self.value.as_object().into_iter().flatten().filter(|(_, value)| has_content(value));
        self.coverage.note(name, fields, filled.map(|(field, _)| field));
        self.deserialize_any(visitor)
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        match self.value {
            Value::Object(object) => {
                self.coverage.note(name, variants, object.keys());
                visitor.visit_enum(MapAccessDeserializer::new(self.entries(object)))
            }
            Value::String(variant) => {
                self.coverage.note(name, variants, [variant]);
                self.value.deserialize_enum(name, variants, visitor)
            }
            other => other.deserialize_enum(name, variants, visitor),
        }
    }

    forward_to_deserialize_any! {
        <W: Visitor<'a>>
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct seq tuple
        tuple_struct map identifier ignored_any
    }
}

impl<'a> IntoDeserializer<'a, Error> for Watched<'a> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
