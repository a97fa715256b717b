//! A server's resources: `@server:uri` in a message, and the tool through which the model reads them.

use std::sync::Arc;

use agent_core::text::{clip, headline};
use agent_core::{Agent, Attachment, Input, Level, Suggestion, lock};
use serde_json::{Value, json};

use crate::catalog::text;
use crate::content::{Content, address, resource_line};
use crate::failure::Failure;
use crate::link::Link;
use crate::server::Server;

const MOST_SUGGESTIONS: usize = 20;

/// Resources, then templates for more.
pub(crate) async fn list(link: &Link) -> Result<Vec<Value>, Failure> {
    let mut resources = link.list("resources/list", "resources", "uri").await?;
    resources
        .extend(link.list("resources/templates/list", "resourceTemplates", "uriTemplate").await.unwrap_or_default());
    Ok(resources)
}

pub(crate) async fn listing(server: &Arc<Server>) -> Result<Content, String> {
    let resources = list(&*server.link().await?).await.map_err(|failure| server.blame(&failure))?;
    let mut content = Content::default();
    resources.iter().for_each(|resource| content.add_block(&resource_line(resource).into()));
    Ok(content)
}

pub(crate) async fn read(server: &Arc<Server>, agent: &Agent, uri: &str) -> Result<Content, String> {
    let file = url::Url::parse(uri).ok().filter(|url| url.scheme() == "file").and_then(|url| url.to_file_path().ok());
    if let Some(path) = file.filter(|path| path.exists() && !agent.may_reveal(path.parent().unwrap_or(path), path)) {
        return Err(format!("The permission rules keep {} from being read this way.", path.display()));
    }
    let result = server.link().await?.request("resources/read", json!({"uri": uri}), None).await;
    let result = result.map_err(|failure| server.blame(&failure))?;
    let mut content = Content::default();
    result["contents"].as_array().into_iter().flatten().for_each(|resource| content.add_resource(resource));
    Ok(content)
}

/// The name that goes between `@` and `:`.
fn handle(server: &Server) -> &str {
    server.prefix.split("__").nth(1).unwrap_or_default()
}

/// With `@server:` typed, that server's resources; otherwise those in whose address or name the text occurs.
pub(crate) fn suggest(servers: &[Arc<Server>], query: &str) -> Vec<Suggestion> {
    let query = query.to_lowercase();
    let mut suggestions = Vec::new();
    for server in servers {
        let handle = handle(server);
        let wanted = query.strip_prefix(&format!("{}:", handle.to_lowercase())).unwrap_or(&query);
        let resources = lock(&server.resources).clone();
        let fitting = resources.iter().filter_map(|resource| {
            let (mention, name) =
                (format!("{handle}:{}", address(resource).replace(' ', "%20")), text(&resource["name"]));
            let fits = [&mention, name].iter().any(|text| text.to_lowercase().contains(wanted));
            fits.then(|| Suggestion::new(mention, headline(name, 80)))
        });
        suggestions.extend(fitting.take(MOST_SUGGESTIONS));
    }
    suggestions
}

/// A resource that cannot be read is a warning, and the message goes without it.
pub(crate) async fn attach(servers: &[Arc<Server>], agent: &Agent, input: &mut Input) {
    let words = input.text.split_whitespace().filter_map(|word| word.trim_start_matches(['(', '"']).strip_prefix('@'));
    for (name, written) in words.filter_map(|mention| mention.split_once(':')) {
        let Some(server) = servers.iter().find(|server| handle(server).eq_ignore_ascii_case(name)) else { continue };
        let trimmed = written.trim_end_matches(['.', ',', ';', ':', '!', '?', ')', '"']);
        let known = lock(&server.resources).clone();
        let listed = |uri| known.iter().map(address).find(|listed| listed.replace(' ', "%20") == uri);
        let uri = listed(written).or(listed(trimmed)).unwrap_or(trimmed);
        let name = format!("{name}:{uri}");
        // `@server:12` is a line of a file with the server's name.
        if !uri.contains(':') || input.attachments.iter().any(|attached| attached.name == name) {
            continue;
        }
        match read(server, agent, uri).await {
            Ok(content) => {
                let mut attachment = Attachment::new(name, clip(&content.text(), agent.result_limit()));
                attachment.images = content.images;
                input.attachments.push(attachment);
            }
            Err(why) => agent.notice(Level::Warning, format!("@{name} was not attached. {why}")),
        }
    }
}
