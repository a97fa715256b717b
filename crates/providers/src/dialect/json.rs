//! Writes a request body straight from borrowed data. A tree of the history would cost more than the rest of a step.

use serde::Serialize;

pub(crate) struct Json(pub(super) Vec<u8>);

impl Json {
    /// The caller closes it.
    pub(super) fn open_array(&mut self) {
        self.0.push(b'[');
    }

    fn separate(&mut self) {
        if !matches!(self.0.last(), None | Some(b'{' | b'[' | b':')) {
            self.0.push(b',');
        }
    }

    fn enclose(&mut self, [open, close]: [u8; 2], inside: impl FnOnce(&mut Self)) -> &mut Self {
        self.separate();
        self.0.push(open);
        inside(self);
        self.0.push(close);
        self
    }

    pub(super) fn object(&mut self, fields: impl FnOnce(&mut Self)) -> &mut Self {
        self.enclose(*b"{}", fields)
    }

    pub(super) fn array(&mut self, items: impl FnOnce(&mut Self)) -> &mut Self {
        self.enclose(*b"[]", items)
    }

    /// `name` is one of ours, and needs no escaping.
    pub(super) fn key(&mut self, name: &'static str) -> &mut Self {
        self.separate();
        self.0.push(b'"');
        self.0.extend_from_slice(name.as_bytes());
        self.0.extend_from_slice(b"\":");
        self
    }

    pub(super) fn value(&mut self, value: impl Serialize) -> &mut Self {
        self.separate();
        // Strings, numbers and JSON values always serialise, and a vector takes every byte.
        let _ = serde_json::to_writer(&mut self.0, &value);
        self
    }

    pub(super) fn field(&mut self, name: &'static str, value: impl Serialize) -> &mut Self {
        self.key(name).value(value)
    }

    pub(super) fn optional(&mut self, name: &'static str, value: Option<impl Serialize>) -> &mut Self {
        match value {
            Some(value) => self.field(name, value),
            None => self,
        }
    }

    /// An object that opens with `"name": value`, as most objects of these APIs open with their role or type.
    pub(super) fn tagged(&mut self, name: &'static str, value: &str, rest: impl FnOnce(&mut Self) -> &mut Self) {
        self.object(|json| {
            rest(json.field(name, value));
        });
    }
}
