//! Markdown from a model or a file. HTML in it stays text, an image is never loaded, and a link leads only to the web
//! or to mail.

use maud::{Markup, PreEscaped, html};
use pulldown_cmark::{Alignment, CodeBlockKind, Event, HeadingLevel, LinkType, Options, Parser, Tag, TagEnd};

use super::code;

pub(super) fn markdown(text: &str) -> Markup {
    let mut parser =
        Parser::new_ext(text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS);
    let raw = |markup: Markup| Event::InlineHtml(markup.into_string().into());
    let mut open_links = Vec::new();
    let mut safe = Vec::new();
    while let Some(event) = parser.next() {
        let event = match event {
            Event::Start(Tag::CodeBlock(kind)) => {
                let info = if let CodeBlockKind::Fenced(info) = &kind { &**info } else { "" };
                let inside =
                    parser.by_ref().map_while(|event| if let Event::Text(text) = event { Some(text) } else { None });
                let source: String = inside.map(|text| text.to_string()).collect();
                raw(code::block(info.split([' ', ',', '{']).next().unwrap_or_default(), &source))
            }
            Event::Start(Tag::HtmlBlock) => Event::InlineHtml(r#"<p class="text">"#.into()),
            Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::Paragraph),
            Event::Html(text) | Event::InlineHtml(text) => Event::Text(text),
            Event::Start(Tag::Link { link_type, dest_url, .. } | Tag::Image { link_type, dest_url, .. }) => {
                let scheme = if link_type == LinkType::Email { "mailto:" } else { "" };
                let url = url::Url::parse(&format!("{scheme}{dest_url}")).ok();
                let url = url.filter(|url| ["http", "https", "mailto"].contains(&url.scheme()));
                let url = url.filter(|_| !open_links.contains(&true));
                open_links.push(url.is_some());
                let escaped = html! { (url.as_ref().map_or(&*dest_url, url::Url::as_str)) }.into_string();
                Event::InlineHtml(match url {
                    Some(_) => {
                        format!(r#"<a href="{escaped}" title="{escaped}" target="_blank" rel="noopener noreferrer">"#)
                            .into()
                    }
                    None => format!(r#"<span class="unlinked" title="{escaped}">"#).into(),
                })
            }
            Event::End(end @ (TagEnd::Link | TagEnd::Image)) => {
                let remark = if end == TagEnd::Image { " (image)" } else { "" };
                Event::InlineHtml(
                    format!("{remark}</{}>", if open_links.pop() == Some(true) { "a" } else { "span" }).into(),
                )
            }
            // An alignment would be an inline style, which the page's policy refuses.
            Event::Start(Tag::Table(columns)) => {
                safe.push(Event::InlineHtml(r#"<div class="table" tabindex="0">"#.into()));
                Event::Start(Tag::Table(vec![Alignment::None; columns.len()]))
            }
            Event::End(TagEnd::Table) => {
                safe.push(event);
                Event::InlineHtml("</div>".into())
            }
            Event::Start(Tag::Heading { level, .. }) => Event::Start(Tag::Heading {
                level: below_the_title(level),
                id: None,
                classes: Vec::new(),
                attrs: Vec::new(),
            }),
            Event::End(TagEnd::Heading(level)) => Event::End(TagEnd::Heading(below_the_title(level))),
            Event::TaskListMarker(is_done) => Event::Text(if is_done { "☑ " } else { "☐ " }.into()),
            Event::SoftBreak => Event::HardBreak,
            event => event,
        };
        safe.push(event);
    }
    let mut written = String::new();
    pulldown_cmark::html::push_html(&mut written, safe.into_iter());
    html! { div.prose dir="auto" { (PreEscaped(written)) } }
}

fn below_the_title(level: HeadingLevel) -> HeadingLevel {
    HeadingLevel::try_from(level as usize + 1).unwrap_or(HeadingLevel::H6)
}

#[cfg(test)]
mod tests {
    use cxagent_testkit::fuzz::Fuzz;

    use super::markdown;

    const TAGS: &str = "a blockquote br button code del div em h2 h3 h4 h5 h6 hr li ol p pre span strong svg table tbody td th thead tr ul use";

    #[test]
    fn no_text_becomes_a_tag_of_its_own_or_a_link_to_anything_but_the_web() {
        let seeds = [
            "<script>x</script> <img src=x onerror=y> [a](javascript:x) [b](JaVaScRiPt&colon;x) ![c](https://e.example/x.png)",
            "[d](<https://e.example/\"onclick=\"x>) <a@e.example> <data:text/html,x> [e](/logout) [f](//e.example)",
            "```\"><script>\n</pre><iframe>\n```\n\n| a |\n|:-:|\n| <b> |\n\n<div\nstyle=x>\n\n# T {#id}\n- [x] y",
        ];
        Fuzz::new(seeds).tokens(&["<", ">", "\"", "](", "![", "```", "javascript:", "\n\n"]).text(|text| {
            let html = markdown(text).into_string();
            for tag in html.split('<').skip(1).map(|rest| rest.split('>').next().unwrap()) {
                let name = tag.trim_start_matches('/').split(' ').next().unwrap();
                assert!(TAGS.split(' ').any(|known| known == name), "{tag}");
                let mut attributes = tag.split('"').step_by(2).flat_map(str::split_whitespace).skip(1);
                assert!(
                    attributes.all(|it| !it.starts_with("on") && !["src=", "style=", "id="].contains(&it)),
                    "{tag}"
                );
                let target = tag.strip_prefix("a href=\"").unwrap_or("http:");
                assert!(["http:", "https:", "mailto:"].iter().any(|scheme| target.starts_with(scheme)), "{tag}");
            }
        });
    }
}
