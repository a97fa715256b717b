//! The protocol's content blocks as text and images for the model.

use agent_core::text::headline;
use agent_core::{Image, images};
use serde_json::Value;

use crate::catalog::text;

#[derive(Default)]
pub(crate) struct Content {
    texts: Vec<String>,
    pub(crate) images: Vec<Image>,
}

impl Content {
    /// A tool's result. Its structured form is added unless the text says the same.
    pub(crate) fn of_result(result: &Value) -> Self {
        let mut content = Self::default();
        result["content"].as_array().into_iter().flatten().for_each(|block| content.add_block(block));
        let structured = &result["structuredContent"];
        let wrapped =
            structured.as_object().filter(|fields| fields.len() == 1).and_then(|fields| fields.values().next());
        let repeats = |text: &String| {
            let parsed = serde_json::from_str::<Value>(text).ok();
            [Some(structured), wrapped].into_iter().flatten().any(|same| same == text || Some(same) == parsed.as_ref())
        };
        // FastMCP sends a list as one block for each item.
        let is_item = |(item, text): (&Value, &String)| {
            item == text || serde_json::from_str::<Value>(text).is_ok_and(|parsed| parsed == *item)
        };
        let lists_them = |items: &Vec<Value>| {
            !items.is_empty() && items.len() == content.texts.len() && items.iter().zip(&content.texts).all(is_item)
        };
        let is_listed = wrapped.unwrap_or(structured).as_array().is_some_and(lists_them);
        if !structured.is_null()
            && !is_listed
            && wrapped != Some(&result["content"])
            && !content.texts.iter().any(repeats)
        {
            content.texts.push(structured.to_string());
        }
        content
    }

    pub(crate) fn text(&self) -> String {
        self.texts.join("\n")
    }

    pub(crate) fn add_block(&mut self, block: &Value) {
        match text(&block["type"]) {
            "text" => self.texts.push(text(&block["text"]).into()),
            "image" | "audio" => self.add_binary(text(&block["mimeType"]), text(&block["data"])),
            "resource" => {
                self.texts.push(format!("Resource {}:", text(&block["resource"]["uri"])));
                self.add_resource(&block["resource"]);
            }
            "resource_link" => self.texts.push(format!("Resource {}", resource_line(block))),
            _ => self.texts.push(block.as_str().map_or_else(|| block.to_string(), String::from)),
        }
    }

    pub(crate) fn add_resource(&mut self, resource: &Value) {
        match resource["text"].as_str() {
            Some(text) => self.texts.push(text.into()),
            None => self.add_binary(text(&resource["mimeType"]), text(&resource["blob"])),
        }
    }

    fn add_binary(&mut self, label: &str, base64: &str) {
        self.texts.extend(images::attach(&mut self.images, label, base64));
    }
}

/// A listed resource or template: its address, name and description.
pub(crate) fn resource_line(resource: &Value) -> String {
    let about = [&resource["name"], &resource["description"]].map(|value| headline(text(value), 200));
    let about: Vec<_> = about.into_iter().filter(|text| !text.is_empty()).collect();
    format!("{} ({})", address(resource), about.join(": "))
}

pub(crate) fn address(resource: &Value) -> &str {
    text(resource.get("uri").unwrap_or(&resource["uriTemplate"]))
}

#[cfg(test)]
mod tests {
    use base64::Engine;
    use base64::engine::general_purpose::STANDARD;
    use serde_json::json;

    use super::*;

    #[test]
    fn structured_content_is_said_once() {
        for (said, structured, wanted) in [
            ("{ \"a\": 1 }", json!({"a": 1}), "{ \"a\": 1 }"),
            ("plain", json!({"result": "plain"}), "plain"),
            ("Found 1", json!({"rows": [7]}), "Found 1\n{\"rows\":[7]}"),
        ] {
            let result = json!({"content": [{"type": "text", "text": said}], "structuredContent": structured});
            assert_eq!(Content::of_result(&result).text(), wanted);
        }
    }

    #[test]
    fn a_list_that_came_item_by_item_is_said_once() {
        let content = json!([{"type": "text", "text": "a"}, {"type": "text", "text": "{ \"b\": 2 }"}]);
        let result = json!({"content": content, "structuredContent": {"result": ["a", {"b": 2}]}});
        assert_eq!(Content::of_result(&result).text(), "a\n{ \"b\": 2 }");
    }
    #[test]
    fn only_real_images_are_sent_as_images() {
        let image = |data: &[u8]| json!({"type": "image", "mimeType": "image/png", "data": STANDARD.encode(data)});
        let broken = json!({"type": "image", "mimeType": "image/png", "data": "!"});
        let content = Content::of_result(&json!({"content": [image(b"\xff\xd8\xff"), image(b"\0\x01"), broken]}));
        assert_eq!(content.images, [Image::new("image/jpeg", "/9j/")]);
        let wanted = "[image/png, 2 bytes: left out, since it is neither text nor an image]\n\
             [image/png: left out, since it is not valid Base64]";
        assert_eq!(content.text(), wanted);
    }

    #[test]
    fn any_result_gives_only_images_that_can_be_sent() {
        let sample = json!({"structuredContent": {"a": "b"}, "content": [
            {"type": "text", "text": "b"},
            {"type": "image", "mimeType": "image/gif", "data": "data:image/png;base64,iVBO\nRw"},
            {"type": "resource", "resource": {"uri": "a://b", "blob": "/9j/AA=="}},
            {"type": "resource_link", "uri": "a://c", "name": "c"},
        ]});
        assert_eq!(
            Content::of_result(&sample).images,
            [Image::new("image/png", "iVBORw=="), Image::new("image/jpeg", "/9j/AA==")]
        );
        let mut sent = 0;
        cxagent_testkit::fuzz_json::documents(&[sample], |result| {
            let images = Content::of_result(result).images;
            sent += images.len();
            assert!(images.len() <= 8 && images.iter().all(|image| STANDARD.decode(&image.base64).is_ok()));
        });
        assert!(sent >= 500, "only {sent} images came through");
    }
}
