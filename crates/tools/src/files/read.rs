//! `read_file`: text in pages, images as images, folders as listings.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::Path;

use agent_core::text::{count, thousands};
use agent_core::{
    Agent, CallContext, CancellationToken, Effect, Image, Intent, Place, Tool, ToolError, ToolKind, ToolOutput,
    ToolSpec, async_trait,
};
use base64::prelude::{BASE64_STANDARD, Engine};
use cxagent_os::Text;
use serde_json::{Value, json};

use super::LARGEST_FILE;
use super::page::{self, Page, Span};
use super::seen::{self, Hash, Seen};
use crate::search::listing;
use crate::support::{blocking, body_limit, path_argument, shown, unreadable};

const MOST_LINES: u64 = 2000;
const LONGEST_LINE: usize = 2000;
const LARGEST_IMAGE: usize = 5 << 20;
const SAMPLE: u64 = 64 << 10;

pub(crate) struct ReadFile;

/// The part of a file or folder that is asked for.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    /// The first line, from 1; a negative one counts from the end.
    pub(crate) offset: i64,
    pub(crate) limit: Option<u64>,
    pub(crate) most_bytes: usize,
}

#[async_trait]
impl Tool for ReadFile {
    fn spec(&self) -> ToolSpec {
        let schema = json!({"type": "object", "required": ["path"], "properties": {
            "path": {"type": "string"}, "offset": {"type": "integer"}, "limit": {"type": "integer"},
        }});
        ToolSpec::new("read_file", include_str!("../descriptions/read_file.txt"), schema)
            .read_only()
            .kind(ToolKind::Read)
            .hook_names(&["Read"])
            .hook_field("path", "file_path")
    }

    async fn intent(&self, arguments: &Value, call: &CallContext) -> Result<Intent, ToolError> {
        let path = path_argument(arguments, call)?;
        let place = Place::new(&path, arguments["offset"].as_u64());
        Ok(Intent::new("Read", shown(call.agent(), &path)).place(place).effect(Effect::Read(path)))
    }

    async fn run(&self, arguments: Value, call: &CallContext) -> Result<ToolOutput, ToolError> {
        let (agent, path) = (call.agent().clone(), path_argument(&arguments, call)?);
        let extent = Extent {
            offset: arguments["offset"].as_i64().unwrap_or(1),
            limit: arguments["limit"].as_u64().filter(|limit| *limit > 0),
            most_bytes: body_limit(&agent),
        };
        blocking(move |abandoned| read(&agent, &path, extent, abandoned)).await
    }
}

/// Reads on behalf of `agent`, which from then on counts as knowing what it was shown.
pub(crate) fn read(
    agent: &Agent,
    path: &Path,
    extent: Extent,
    abandoned: &CancellationToken,
) -> Result<ToolOutput, ToolError> {
    let attempt = || {
        if path.is_dir() {
            return listing::list(agent, path, extent);
        }
        let real = cxagent_os::real_path(path)?;
        match cxagent_os::read_capped(&real, LARGEST_FILE) {
            Ok(bytes) => read_loaded(agent, &real, &bytes, extent, abandoned),
            Err(error) if error.kind() == io::ErrorKind::FileTooLarge => {
                read_streaming(&cxagent_os::open_regular(&real)?, extent, abandoned)
            }
            Err(error) => Err(error),
        }
    };
    attempt().map_err(|error| unreadable(agent, path, &error))
}

fn read_loaded(
    agent: &Agent,
    real: &Path,
    bytes: &[u8],
    extent: Extent,
    abandoned: &CancellationToken,
) -> io::Result<ToolOutput> {
    let hash = Hash::of(bytes);
    let image_type = image_type(bytes);
    let Some(text) = image_type.is_none().then(|| Text::decode(bytes)).flatten() else {
        seen::remember(agent, real, Seen { hash, unread_from: None });
        return Ok(image_type.map_or_else(|| binary(bytes.len() as u64), |media_type| image(media_type, bytes)));
    };
    let content = Text::readable(&text.content);
    let total = page::skip_lines(&mut content.as_bytes(), u64::MAX, abandoned)?;
    let mut span = extent.span(total);
    if content.len() <= span.most_bytes {
        (span.longest_line, span.most_lines) = (usize::MAX, extent.limit.unwrap_or(u64::MAX));
    }
    let page = page::take(content.as_bytes(), span, abandoned)?;

    let earlier = seen::recall(agent, real).filter(|seen| seen.hash == hash);
    let unread_from = earlier.map_or(Some(1), |seen| seen.unread_from);
    let after_page = |line: u64| if span.first <= line { line.max(span.first + page.lines) } else { line };
    seen::remember(agent, real, Seen { hash, unread_from: unread_from.map(after_page).filter(|line| *line <= total) });
    Ok(present(page, span.first, Some(total)))
}

fn read_streaming(mut file: &File, extent: Extent, abandoned: &CancellationToken) -> io::Result<ToolOutput> {
    fn from_the_start(mut file: &File) -> io::Result<impl BufRead> {
        file.rewind()?;
        let decoder = encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
        Ok(BufReader::with_capacity(256 << 10, decoder))
    }
    let mut sample = Vec::new();
    file.by_ref().take(SAMPLE).read_to_end(&mut sample)?;
    if Text::decode(&sample).is_none() {
        return Ok(binary(file.metadata()?.len()));
    }
    let total = match extent.offset {
        ..0 => Some(page::skip_lines(&mut from_the_start(file)?, u64::MAX, abandoned)?),
        _ => None,
    };
    let span = extent.span(total.unwrap_or_default());
    Ok(present(page::take(from_the_start(file)?, span, abandoned)?, span.first, total))
}

impl Extent {
    /// The first line that is wanted, from 1.
    pub(crate) fn first(self, total: u64) -> u64 {
        u64::try_from(self.offset).unwrap_or_else(|_| (total + 1).saturating_sub(self.offset.unsigned_abs())).max(1)
    }

    fn span(self, total: u64) -> Span {
        Span {
            first: self.first(total),
            most_lines: self.limit.unwrap_or(MOST_LINES),
            most_bytes: self.most_bytes,
            longest_line: if self.limit == Some(1) { usize::MAX } else { LONGEST_LINE },
        }
    }
}

fn present(page: Page, first: u64, total: Option<u64>) -> ToolOutput {
    let is_partial = first > 1 || page.has_more || page.has_cut_lines;
    let lines = page.lines as usize;
    let mut output = with_remarks(page, first, total);
    output.facts.total_lines = total;
    if !output.failed {
        output.facts.content_lines = Some(0..lines);
        output.facts.partial = is_partial && lines > 0;
    }
    output
}

fn with_remarks(page: Page, first: u64, total: Option<u64>) -> ToolOutput {
    if page.lines == 0 {
        return match total {
            Some(0) => ToolOutput::new("[The file is empty.]").summary("empty"),
            Some(total) => {
                ToolError::new(format!("The file has only {}. Use a smaller offset.", count(total, "line"))).into()
            }
            None => ToolError::new("The file is not that long. Use a smaller offset, or -100 for its end.").into(),
        };
    }
    let last = first + page.lines - 1;
    let is_whole = first == 1 && !page.has_more;
    let mut notes = Vec::new();
    if !is_whole {
        notes.push(format!("Lines {first}-{last}{}.", total.map(|total| format!(" of {total}")).unwrap_or_default()));
    }
    notes.extend(page.has_more.then(|| format!("Read on with offset={}.", last + 1)));
    notes.extend(page.has_cut_lines.then(|| "Long lines were cut; limit=1 or grep shows more of one.".to_owned()));
    let mut text = page.text;
    if !notes.is_empty() {
        text = format!("{text}{}[{}]", if text.ends_with('\n') { "" } else { "\n" }, notes.join(" "));
    }
    ToolOutput::new(text).summary(if is_whole { count(page.lines, "line") } else { format!("lines {first}–{last}") })
}

pub(crate) fn image_type(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0x89, b'P', b'N', b'G', b'\r', b'\n', 0x1A, b'\n', ..] => Some("image/png"),
        [0xFF, 0xD8, 0xFF, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', rest @ ..] if rest.contains(&0) => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        _ => None,
    }
}

fn image(media_type: &str, bytes: &[u8]) -> ToolOutput {
    let size = thousands(bytes.len() as u64);
    if bytes.len() > LARGEST_IMAGE {
        return ToolError::new(format!("The image has {size} bytes, and the limit is 5 MiB. Read a smaller copy."))
            .into();
    }
    let mut output = ToolOutput::new(format!("[An image: {media_type}, {size} bytes.]")).summary("image");
    output.images.push(Image::new(media_type, BASE64_STANDARD.encode(bytes)));
    output
}

fn binary(size: u64) -> ToolOutput {
    let text =
        format!("This is a binary file of {}. Use a command such as file or od to inspect it.", count(size, "byte"));
    ToolOutput::from(ToolError::new(text)).summary("binary")
}
