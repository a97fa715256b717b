//! `read_file`: text in pages, images as images, notebooks as cells, PDFs as their text, folders as listings.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::{Path, PathBuf};

use agent_core::text::{count, headline};
use agent_core::{
    Agent, CallContext, CancellationToken, Effect, Intent, Place, Tool, ToolError, ToolKind, ToolOutput, ToolSpec,
    async_trait, canonical_tool_name,
};
use cxagent_os::{Spawner, Text};
use serde_json::{Value, json};

use super::dialects::text_editor_call;
use super::notebook::Notebook;
use super::page::{self, Page, Span};
use super::seen::{self, Hash, Seen};
use super::{LARGEST_FILE, block, image, outline};
use crate::paths;
use crate::search::listing::Listing;
use crate::search::scope::Filters;
use crate::support::{blocking, body_limit, path_argument, shown, text, unreadable};

const MOST_LINES: u64 = 2000;
const LONGEST_LINE: usize = 2000;
const SAMPLE: u64 = 64 << 10;
const UNSAVED: &str = "[This is the editor's text, with unsaved changes. Edits and commands work on the saved file.]";

/// With what starts the PDF reader.
pub(crate) struct ReadFile(pub(crate) Spawner);

/// The part of a file or folder that is asked for.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    /// The first line, from 1; a negative one counts from the end.
    pub(crate) offset: i64,
    pub(crate) limit: Option<u64>,
    pub(crate) most_bytes: usize,
    pub(crate) line_numbers: bool,
    /// The first and the last page of a PDF, from 1.
    pub(crate) pages: Option<(usize, usize)>,
    /// A file that does not fit begins with its outline.
    pub(crate) leads_with_outline: bool,
}

/// What can be done off the runtime's thread.
#[expect(clippy::large_enum_variant, reason = "there is one for each call")]
enum Loaded {
    Done(ToolOutput),
    Pdf(Vec<u8>),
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
            .aliases(&["view_image", "notebook_read", "read_notebook"])
            .hook_names(&["Read"])
            .hook_field("path", "file_path")
            .extra_parameters(json!({
                "line_numbers": {"type": "boolean"}, "outline": {"type": "boolean"}, "symbol": {"type": "string"},
            }))
            .also_takes(json!({
                "view_range": {"type": "array", "items": {"type": "integer"}}, "pages": {"type": "string"},
                "depth": {"type": "integer"}, "recursive": {"type": "boolean"},
                "mode": {"type": "string"}, "indentation": {"type": "object"},
            }))
            .also_takes(Filters::parameters())
            .parameter_aliases("line_numbers", &["-n", "show_line_numbers", "with_line_numbers"])
            .parameter_aliases("depth", &["max_depth"])
    }

    fn translate(&self, name: &str, arguments: &Value) -> Option<Value> {
        if let Some(("view", mut fields)) = text_editor_call(name, arguments) {
            // That editor's `insert` goes by the numbers that its `view` shows.
            fields.insert("line_numbers".into(), true.into());
            return Some(fields.into());
        }
        let lists =
            canonical_tool_name(name) == Some("read_file") && ["ls", "list"].contains(&name.to_lowercase().as_str());
        let mut fields =
            arguments.as_object().filter(|fields| lists && !fields.values().any(Value::is_string))?.clone();
        fields.insert("path".into(), ".".into());
        Some(fields.into())
    }

    fn normalize(&self, arguments: &mut Value, call: &CallContext) -> Result<(), ToolError> {
        let range = arguments.as_object_mut().and_then(|fields| fields.shift_remove("view_range")).unwrap_or_default();
        if let Some(first) = range[0].as_u64() {
            arguments["offset"] = first.into();
            // A last line of -1 is the file's end.
            if let Some(last) = range[1].as_u64() {
                let further = last.checked_sub(first.max(1)).ok_or("`view_range` is the first line, then the last.")?;
                arguments["limit"] = further.saturating_add(1).into();
            }
        }
        paths::normalize_argument(arguments, call)
    }

    async fn intent(&self, arguments: &Value, call: &CallContext) -> Result<Intent, ToolError> {
        let path = path_argument(arguments, call)?;
        let place = Place::new(&path, arguments["offset"].as_u64());
        let subject = match headline(text(arguments, "symbol").trim(), 80) {
            symbol if !symbol.is_empty() => format!("{}#{symbol}", shown(call.agent(), &path)),
            _ => shown(call.agent(), &path),
        };
        Ok(Intent::new("Read", subject).place(place).effect(Effect::Read(path)))
    }

    async fn run(&self, arguments: Value, call: &CallContext) -> Result<ToolOutput, ToolError> {
        let mut extent = Extent {
            offset: arguments["offset"].as_i64().unwrap_or(1),
            limit: arguments["limit"].as_u64().filter(|limit| *limit > 0),
            most_bytes: body_limit(call.agent()),
            line_numbers: arguments["line_numbers"] == true,
            pages: arguments["pages"].as_str().filter(|pages| !pages.trim().is_empty()).map(page_range).transpose()?,
            leads_with_outline: false,
        };
        let path = path_argument(&arguments, call)?;
        if arguments["mode"] == "indentation" {
            let file = path.clone();
            // Why the file cannot be read is said below.
            let text = blocking(move |_| Ok(cxagent_os::read_text_capped(&file, LARGEST_FILE).unwrap_or_default()));
            let lines = block::around(&text.await?, extent.offset.unsigned_abs(), &arguments["indentation"]);
            extent.offset = lines.start as i64 + 1;
            extent.limit = Some(extent.limit.unwrap_or(u64::MAX).min(lines.len() as u64));
        }
        extent.leads_with_outline = extent.limit.is_none() && (0..=1).contains(&extent.offset);
        let unsaved = unsaved_text(call, path.clone()).await;
        let symbol = text(&arguments, "symbol").trim();
        let mut remarks = Vec::new();
        let mut output = if symbol.is_empty() && arguments["outline"] == true {
            let (name, source) = (shown(call.agent(), &path), source(call.agent(), &path, unsaved.clone()).await?);
            blocking(move |_| outline::show(&name, &source, extent.most_bytes)).await?
        } else {
            if !symbol.is_empty() {
                remarks
                    .extend((extent.offset > 1).then(|| "[offset was not used, since symbol was given.]".to_owned()));
                remarks.extend(extent.narrow_to(symbol, call.agent(), &path, unsaved.clone()).await?);
            }
            let saved = read_with(call.agent(), path, extent, Listing::read(&arguments)?, &self.0).await;
            match &unsaved {
                None => saved?,
                Some(unsaved) => {
                    let (page, span, total) =
                        page_of(unsaved, extent, &CancellationToken::new()).map_err(|error| error.to_string())?;
                    present(page, span.first, Some(total))
                }
            }
        };
        output.facts.partial |= unsaved.is_some();
        for remark in remarks.iter().map(String::as_str).chain(unsaved.map(|_| UNSAVED)) {
            output.text = format!("{}\n{remark}", output.text.trim_end_matches('\n'));
        }
        Ok(output)
    }
}

/// The text that an outline is made from.
async fn source(agent: &Agent, path: &Path, unsaved: Option<String>) -> Result<String, ToolError> {
    if let Some(unsaved) = unsaved {
        return Ok(unsaved);
    }
    let (agent, path) = (agent.clone(), path.to_owned());
    blocking(move |_| {
        let name = shown(&agent, &path);
        if path.is_dir() {
            return Err(format!("{name} is a folder. repo_map lists its declarations, and find_code finds one.").into());
        }
        let bytes = cxagent_os::read_capped(&path, LARGEST_FILE).map_err(|error| unreadable(&agent, &path, &error))?;
        let text = Text::decode(&bytes).filter(|text| Notebook::parse(&path, &text.content).is_none());
        let text = text.ok_or_else(|| format!("{name} is no source file. Read it without outline and symbol."))?;
        Ok(Text::readable(&text.content).into_owned())
    })
    .await
}

/// The text that the user's editor has for a text file or a new one, if that is not the disk's.
async fn unsaved_text(call: &CallContext, path: PathBuf) -> Option<String> {
    let editor = call.session().editor_buffers()?;
    let file = path.clone();
    let saved = blocking(move |_| {
        Ok(match cxagent_os::read_capped(&file, LARGEST_FILE) {
            Ok(bytes) => {
                let text = Text::decode(&bytes).filter(|text| Notebook::parse(&file, &text.content).is_none());
                text.filter(|_| !bytes.starts_with(b"%PDF-")).map(|text| Text::readable(&text.content).into_owned())
            }
            Err(error) => (error.kind() == io::ErrorKind::NotFound).then(String::new),
        })
    });
    let saved = saved.await.ok()??;
    let typed = editor.read(&path).await?;
    let typed = typed.trim_start_matches('\u{feff}');
    (!typed.lines().eq(saved.lines())).then(|| typed.to_owned())
}

fn page_range(written: &str) -> Result<(usize, usize), ToolError> {
    let (first, last) = written.split_once('-').unwrap_or((written, written));
    let last = if last.trim().is_empty() { Some(usize::MAX) } else { last.trim().parse().ok() };
    let range = first.trim().parse().ok().zip(last).filter(|(first, last)| (1..=*last).contains(first));
    range.ok_or_else(|| "`pages` is one page or a range of them, such as 3 or 1-5.".into())
}

/// Reads on behalf of `agent`, which from then on counts as knowing what it was shown.
pub(crate) async fn read(
    agent: &Agent,
    path: &Path,
    extent: Extent,
    spawner: &Spawner,
) -> Result<ToolOutput, ToolError> {
    read_with(agent, path.to_owned(), extent, Listing::default(), spawner).await
}

async fn read_with(
    agent: &Agent,
    path: PathBuf,
    extent: Extent,
    listing: Listing,
    spawner: &Spawner,
) -> Result<ToolOutput, ToolError> {
    let reader = agent.clone();
    let loaded = blocking(move |abandoned| {
        load(&reader, &path, extent, &listing, abandoned).map_err(|error| unreadable(&reader, &path, &error))
    });
    match loaded.await? {
        Loaded::Done(output) => Ok(output),
        Loaded::Pdf(bytes) => read_pdf(bytes, extent, spawner).await,
    }
}

fn load(
    agent: &Agent,
    path: &Path,
    extent: Extent,
    listing: &Listing,
    abandoned: &CancellationToken,
) -> io::Result<Loaded> {
    if path.is_dir() {
        return listing.list(agent, path, extent, abandoned).map(Loaded::Done);
    }
    let real = cxagent_os::real_path(path)?;
    let bytes = match cxagent_os::read_capped(&real, LARGEST_FILE) {
        Err(error) if error.kind() == io::ErrorKind::FileTooLarge => {
            return read_streaming(&cxagent_os::open_regular(&real)?, extent, abandoned).map(Loaded::Done);
        }
        bytes => bytes?,
    };
    let hash = Hash::of(&bytes);
    let image_type = image_type(&bytes);
    let is_pdf = bytes.starts_with(b"%PDF-");
    let Some(text) = (image_type.is_none() && !is_pdf).then(|| Text::decode(&bytes)).flatten() else {
        seen::remember(agent, &real, Seen { hash, unread_from: None });
        return Ok(match image_type {
            Some(media_type) => Loaded::Done(image::read(media_type, &bytes).unwrap_or_else(ToolOutput::from)),
            None if is_pdf => Loaded::Pdf(bytes),
            None => Loaded::Done(binary(bytes.len() as u64)),
        });
    };
    let cells = Notebook::parse(&real, &text.content).map(|notebook| notebook.view());
    let content = Text::readable(cells.as_ref().unwrap_or(&text.content));
    let is_too_long = extent.leads_with_outline && cells.is_none() && content.len() > extent.most_bytes;
    let lead = is_too_long.then(|| outline::lead(&real.to_string_lossy(), &content, extent.most_bytes)).flatten();
    let lead = lead.unwrap_or_default();
    let extent = Extent { most_bytes: extent.most_bytes.saturating_sub(lead.len()), ..extent };
    let (page, span, total) = page_of(&content, extent, abandoned)?;

    let earlier = seen::recall(agent, &real).filter(|seen| seen.hash == hash);
    let unread_from = earlier.map_or(Some(1), |seen| seen.unread_from);
    let after_page = |line: u64| if span.first <= line { line.max(span.first + page.lines) } else { line };
    seen::remember(agent, &real, Seen { hash, unread_from: unread_from.map(after_page).filter(|line| *line <= total) });
    let mut output = present(page, span.first, Some(total));
    let lead_lines = lead.lines().count();
    output.text.insert_str(0, &lead);
    output.facts.content_lines = output.facts.content_lines.map(|lines| lead_lines..lead_lines + lines.end);
    // Neither is the file's own text, so nothing may write it back as that.
    output.facts.partial |= cells.is_some() || extent.line_numbers;
    Ok(Loaded::Done(output))
}

/// The page, the span that it was taken by, and how many lines there are.
fn page_of(content: &str, extent: Extent, abandoned: &CancellationToken) -> io::Result<(Page, Span, u64)> {
    let total = page::skip_lines(&mut content.as_bytes(), u64::MAX, abandoned)?;
    let mut span = extent.span(total);
    if content.len() <= span.most_bytes {
        span.longest_line = usize::MAX;
        span.most_lines = extent.limit.unwrap_or(u64::MAX);
    }
    Ok((page::take(content.as_bytes(), span, abandoned)?, span, total))
}

async fn read_pdf(bytes: Vec<u8>, extent: Extent, spawner: &Spawner) -> Result<ToolOutput, ToolError> {
    let (mut text, remark) = crate::web::read_pdf(bytes, spawner).await;
    if text.is_empty() {
        return Err(remark.unwrap_or_else(|| "This PDF has no text.".into()).into());
    }
    if let Some((first, last)) = extent.pages {
        // The reader begins each page with this heading.
        let start_of = |page: usize| text.find(&format!("[Sheet {page} of "));
        let start = start_of(first).ok_or_else(|| format!("This PDF has no page {first}."))?;
        let end = start_of(last.saturating_add(1)).filter(|end| *end > start).unwrap_or(text.len());
        text = text[start..end].trim_end().to_owned();
    }
    let (page, span, total) = page_of(&text, extent, &CancellationToken::new()).map_err(|error| error.to_string())?;
    let mut output = present(page, span.first, Some(total));
    output.text.extend(remark.map(|remark| format!("\n[{remark}]")));
    output.facts.partial = true;
    Ok(output)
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
    /// From the first line, as much as fits.
    pub(crate) fn whole(most_bytes: usize) -> Self {
        Self { offset: 1, limit: None, most_bytes, line_numbers: false, pages: None, leads_with_outline: false }
    }

    /// Takes the lines of one declaration of the file at `path`. Gives a remark if `symbol` could mean others too.
    pub(crate) async fn narrow_to(
        &mut self,
        symbol: &str,
        agent: &Agent,
        path: &Path,
        unsaved: Option<String>,
    ) -> Result<Option<String>, ToolError> {
        let (name, source, symbol) = (shown(agent, path), source(agent, path, unsaved).await?, symbol.to_owned());
        let located = blocking(move |_| outline::locate(&name, &source, &symbol)).await?;
        self.offset = located.first_line as i64;
        self.limit = Some(self.limit.unwrap_or(u64::MAX).min(located.lines));
        self.leads_with_outline = false;
        Ok(located.remark)
    }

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
            numbered: self.line_numbers,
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

/// A GIF's mark is plain letters, with which a text can begin too.
pub(crate) fn image_type(bytes: &[u8]) -> Option<&'static str> {
    agent_core::images::media_type(bytes).filter(|kind| *kind != "image/gif" || bytes.contains(&0))
}

fn binary(size: u64) -> ToolOutput {
    let text =
        format!("This is a binary file of {}. Use a command such as file or od to inspect it.", count(size, "byte"));
    ToolOutput::from(ToolError::new(text)).summary("binary")
}
