//! From the blocks of a prompt to a message, and back for a replay.

use std::path::{Path, PathBuf};

use agent_client_protocol::v1::schema::{ContentBlock, EmbeddedResourceResource, ImageContent, ResourceLink};
use agent_core::text::headline;
use agent_core::{Attachment, Image, Input};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use cxagent_client::input::SlashLine;
use url::Url;

const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const LARGEST_IMAGE: usize = 5 << 20;

/// The error says what cannot be sent.
pub(super) fn read(blocks: Vec<ContentBlock>, folder: &Path) -> Result<Input, String> {
    let mut input = Input::default();
    let mut follows_text = false;
    for block in blocks {
        let is_text = matches!(block, ContentBlock::Text(_));
        let (words, attachment) = match block {
            ContentBlock::Text(block) => (block.text, None),
            ContentBlock::ResourceLink(link) => (mention(&link.uri, folder), None),
            ContentBlock::Image(block) => {
                let name = block.uri.map_or("image".into(), |uri| name(&uri, folder));
                (String::new(), Some(image(name, &block.mime_type, &block.data)?))
            }
            ContentBlock::Resource(embedded) => {
                let attachment = resource(embedded.resource, folder)?;
                (attachment.name.clone(), Some(attachment))
            }
            _ => return Err("Only text, images and files can be sent.".into()),
        };
        let touches =
            input.text.ends_with(|c: char| !c.is_whitespace()) && words.starts_with(|c: char| !c.is_whitespace());
        if touches {
            input.text.push(if is_text && follows_text { '\n' } else { ' ' });
        }
        input.text += &words;
        input.attachments.extend(attachment);
        follows_text = is_text;
    }
    if input.text.trim().is_empty() && input.attachments.is_empty() {
        return Err("The prompt is empty.".into());
    }
    Ok(input)
}

/// The slash command that the message looks like. Editors may put white space before it.
pub(super) fn slash_line(input: &Input) -> Option<SlashLine<'_>> {
    SlashLine::read(input.text.trim_start())
}

/// The file that `uri` names, from `folder` if it is inside, and what follows its `#`, such as the lines chosen.
fn file(uri: &str, folder: &Path) -> Option<(PathBuf, String)> {
    let url = Url::parse(uri).ok().filter(|url| url.scheme() == "file")?;
    let path = url.to_file_path().ok()?;
    let inside = path.strip_prefix(folder).ok().filter(|inside| !inside.as_os_str().is_empty()).map(PathBuf::from);
    Some((inside.unwrap_or(path), url.fragment().map(|lines| format!("#{lines}")).unwrap_or_default()))
}

fn name(uri: &str, folder: &Path) -> String {
    file(uri, folder).map_or_else(|| headline(uri, 300), |(path, lines)| format!("{}{lines}", path.display()))
}

/// A linked file becomes an `@` mention, so that it is attached only if the gate lets it be read.
fn mention(uri: &str, folder: &Path) -> String {
    match file(uri, folder).map(|(path, lines)| (path.display().to_string(), lines)) {
        Some((path, lines)) if path.contains(char::is_whitespace) => format!("@\"{path}\"{lines}"),
        Some((path, lines)) => format!("@{path}{lines}"),
        None => uri.into(),
    }
}

fn resource(resource: EmbeddedResourceResource, folder: &Path) -> Result<Attachment, String> {
    match resource {
        EmbeddedResourceResource::TextResourceContents(it) => Ok(Attachment::new(name(&it.uri, folder), it.text)),
        EmbeddedResourceResource::BlobResourceContents(it) => match (name(&it.uri, folder), it.mime_type) {
            (name, Some(kind)) if IMAGE_TYPES.contains(&kind.as_str()) => image(name, &kind, &it.blob),
            (name, _) => {
                let text = String::from_utf8(decode(&name, &it.blob)?).ok().filter(|text| !text.contains('\0'));
                Ok(Attachment::new(name, text.unwrap_or("It is neither text nor an image, so it is left out.".into())))
            }
        },
        _ => Err("Only text, images and files can be sent.".into()),
    }
}

fn image(name: String, media_type: &str, base64: &str) -> Result<Attachment, String> {
    if !IMAGE_TYPES.contains(&media_type) {
        return Err(format!("Models take PNG, JPEG, GIF and WebP images, and not {}.", headline(media_type, 40)));
    }
    if decode(&name, base64)?.len() > LARGEST_IMAGE {
        return Err("An image may have 5 MiB at most. Attach a smaller copy.".into());
    }
    let mut attachment = Attachment::new(name, "");
    attachment.images.push(Image::new(media_type, base64));
    Ok(attachment)
}

fn decode(name: &str, base64: &str) -> Result<Vec<u8>, String> {
    BASE64_STANDARD.decode(base64).map_err(|error| format!("The content of '{name}' is not Base64: {error}"))
}

pub(super) fn image_block(image: &Image) -> ContentBlock {
    ContentBlock::Image(ImageContent::new(&image.base64, &image.media_type))
}

/// An attachment as the editor shows it: its images, or else a link.
pub(super) fn blocks_of(attachment: &Attachment, folder: &Path) -> Vec<ContentBlock> {
    if !attachment.images.is_empty() {
        return attachment.images.iter().map(image_block).collect();
    }
    let name = &attachment.name;
    let (path, lines) =
        name.rsplit_once("#L").map_or((name.as_str(), None), |(path, at)| (path, Some(format!("L{at}"))));
    let as_file = || {
        let mut url = Url::from_file_path(folder.join(path)).ok()?;
        url.set_fragment(lines.as_deref());
        Some(url)
    };
    let uri = Url::parse(name).ok().or_else(as_file).map(String::from).unwrap_or_default();
    vec![ContentBlock::ResourceLink(ResourceLink::new(name, uri))]
}
