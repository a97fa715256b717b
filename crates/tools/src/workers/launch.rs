//! From an agent's definition to a worker: its model, its tools and its mode.

use std::sync::Arc;

use agent_core::{Agent, Block, Mode, Provider, Worker};
use cxagent_permissions::ConsentRequest;

use super::catalog::Catalog;
use super::definition::{Definition, Scope, Source};

/// From the mode that passes least to the one that passes most.
const BY_WIDTH: [Mode; 6] = [Mode::Plan, Mode::DontAsk, Mode::AlwaysAsk, Mode::AcceptEdits, Mode::Auto, Mode::Bypass];

pub(super) async fn prepare(
    catalog: &Catalog,
    agent: &Definition,
    parent: &Agent,
    title: String,
    brief: &str,
) -> Result<Worker, String> {
    let session = parent.session();
    let mut worker = Worker::new(&agent.name, title, brief);
    let mut role = format!("{}\n\n{}", agent.prompt, include_str!("prompts/every_worker.txt"));
    {
        let _one_at_a_time = catalog.consenting.lock().await;
        if let Some(hooks) = &agent.hooks {
            let file = if agent.source == Source::Flag { format!("--agents {}", agent.name) } else { agent.place() };
            catalog.files.set_hooks(session, (file.as_ref(), &agent.owner), hooks, Some(&agent.name)).await?;
        }
        for name in &agent.skills {
            match crate::skills::preload(parent, name).await {
                Ok(text) => role += &format!("\n\n{}", agent_core::text::clip(&text, parent.result_limit())),
                Err(why) => catalog
                    .warn_once(session, &format!("{}: It starts without one of its skills. {why}", agent.place())),
            }
        }
    }
    if let crate::user_files::Owner::Plugin(plugin) = &agent.owner {
        catalog.options.policy.allow_reading(&plugin.root);
    }
    worker.role = Some(role);
    worker.provider = Some(model(catalog, agent, parent).await);
    worker.tools = agent.tool_filter(parent.tool_filter());
    worker.read_only = agent.only_reads();
    worker.mode = mode(catalog, agent, parent).await;
    (worker.max_steps, worker.background, worker.show_output) = (agent.max_steps, agent.background, agent.show_output);
    Ok(worker)
}

async fn model(catalog: &Catalog, agent: &Definition, parent: &Agent) -> Arc<dyn Provider> {
    let config = &catalog.options.config;
    let own = agent.model.as_deref().and_then(|name| {
        let unknown =
            |problem| format!("{}: {problem} The agent '{}' uses the session's model.", agent.place(), agent.name);
        config.model(name, None).map_err(|problem| catalog.warn_once(parent.session(), &unknown(problem))).ok()
    });
    let provider = own.unwrap_or_else(|| parent.provider());
    provider.prepare().await;
    let (info, Some(effort)) = (provider.info(), agent.effort.as_deref()) else { return provider };
    // A level that the model lacks gives way to the model's default, never to a level near it.
    let level = info.thinking_levels.iter().find(|level| level.eq_ignore_ascii_case(effort));
    config.model(&info.name, level.map(String::as_str)).unwrap_or(provider)
}

async fn mode(catalog: &Catalog, agent: &Definition, parent: &Agent) -> Option<Mode> {
    let (wanted, session) = (agent.mode?, parent.session());
    let (Scope::Project, Source::File(path, text)) = (agent.scope, &agent.source) else { return Some(wanted) };
    let width = |mode| BY_WIDTH.iter().position(|known| *known == mode);
    if width(wanted) <= width(session.mode()) && session.mode() != Mode::Bypass {
        return Some(wanted);
    }
    if matches!(session.mode(), Mode::Plan | Mode::Bypass) {
        return None;
    }
    let what =
        format!("The project's agent '{}' would work in {wanted} mode, and you are in {}.", agent.name, session.mode());
    let shown = vec![Block::Text(what), Block::Text(text.clone())];
    let request =
        ConsentRequest::new(path.display().to_string(), "Let this agent widen the mode?", text.clone(), shown);
    let _one_at_a_time = catalog.consenting.lock().await;
    catalog.options.policy.consent(session, request).await.then_some(wanted)
}
