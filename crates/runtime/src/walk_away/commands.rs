//! `/worktree`, `/land`, `/discard` and `/tries`.

use std::sync::Arc;

use agent_core::{
    CancellationToken, Input, Item, Level, Picker, Session, SessionBuilder, SlashCommand, SlashError, SlashSpec,
    Suggestion, View, async_trait, lock,
};
use cxagent_tools::{PrivateCopy, current_copy};

use super::Workspace;
use super::tries::Plan;

#[derive(Clone, Copy)]
enum Verb {
    Worktree,
    Land,
    Discard,
    Tries,
}

struct WorkspaceCommand(Arc<Workspace>, Verb);

pub(super) fn add(builder: SessionBuilder, workspace: &Arc<Workspace>) -> SessionBuilder {
    let verbs = [Verb::Worktree, Verb::Land, Verb::Discard, Verb::Tries];
    verbs
        .into_iter()
        .fold(builder, |builder, verb| builder.command(Arc::new(WorkspaceCommand(workspace.clone(), verb))))
}

#[async_trait]
impl SlashCommand for WorkspaceCommand {
    fn spec(&self) -> SlashSpec {
        match self.1 {
            Verb::Worktree => SlashSpec::new("worktree", "[NAME]", "Go on in a private copy of this folder"),
            Verb::Land => SlashSpec::new(
                "land",
                "[NAME] [--commit [MESSAGE] | --keep | --resolve]",
                "Merge a private copy's changes into your folder",
            ),
            Verb::Discard => SlashSpec::new("discard", "[NAME]", "Delete a private copy with its changes"),
            Verb::Tries => {
                SlashSpec::new("tries", "N [--escalate MODEL] [GOAL]", "Make up to N attempts, and keep the best")
            }
        }
    }

    fn gives_way(&self) -> bool {
        true
    }

    async fn run(&self, session: &Session, arguments: &str) -> Result<(), SlashError> {
        session.opened().await;
        if session.is_busy() {
            return Err("A turn is running. Let it end, or stop it with Esc, and try again.".into());
        }
        let workspace = self.0.clone();
        let (session, arguments, verb) = (session.clone(), arguments.to_owned(), self.1);
        let withdrawn = workspace.withdraw_card();
        // Esc takes a question away, but never stops git or a landing half way.
        let _at_esc = withdrawn.clone().drop_guard();
        let work = tokio::spawn(async move {
            match verb {
                Verb::Worktree => workspace.worktree(&session, &arguments).await,
                Verb::Land => workspace.land_command(&session, &arguments, &withdrawn).await,
                Verb::Discard => workspace.discard_command(&session, &arguments, &withdrawn).await,
                Verb::Tries => workspace.tries_command(&session, &arguments),
            }
        });
        Ok(work.await??)
    }

    async fn complete(&self, session: &Session, arguments: &str) -> Vec<Suggestion> {
        let kept =
            self.0.copies().kept(session.folder()).into_iter().filter(|_| matches!(self.1, Verb::Land | Verb::Discard));
        kept.filter(|copy| copy.name().starts_with(arguments))
            .map(|copy| Suggestion::new(copy.name(), copy.branch))
            .collect()
    }
}

impl Workspace {
    async fn worktree(&self, session: &Session, name: &str) -> Result<(), String> {
        if let Some(copy) = current_copy(&session.agent()) {
            return Err(format!(
                "This session is in the private copy {} already. /land or /discard ends it.",
                copy.inside.display()
            ));
        }
        let copy = self.make_copy(session, name).await?;
        *lock(&self.refusal) = None;
        let text = format!(
            "Your folder is now {}, a copy of the user's. Paths in {} stand for the same files there.",
            copy.inside.display(),
            copy.outside.display()
        );
        session.agent().note(agent_core::Note::new(text));
        Ok(())
    }

    async fn land_command(
        &self,
        session: &Session,
        arguments: &str,
        withdrawn: &CancellationToken,
    ) -> Result<(), String> {
        let (name, rest) = if arguments.starts_with("--") { ("", arguments) } else { first_word(arguments) };
        let (flag, message) = first_word(rest);
        if !["", "--commit", "--keep", "--resolve"].contains(&flag) || (flag != "--commit" && !message.is_empty()) {
            return Err(
                "Use /land with a copy's name or none, and then --commit [MESSAGE], --keep, --resolve or nothing."
                    .into(),
            );
        }
        let Some(copy) = self.choose_copy(session, name, withdrawn).await? else { return Ok(()) };
        let message = Some(message.trim_matches(['"', '\'']))
            .filter(|it| !it.is_empty())
            .map_or_else(|| self.subject(session, &copy), String::from);
        let done = match flag {
            "--keep" => self.keep(session, &copy).await,
            "--resolve" => self.resolve(session, &copy).await,
            "--commit" => self.land(session, &copy, Some(&message), withdrawn).await,
            _ if session.is_attended() => self.decide(session, copy.clone(), withdrawn).await,
            _ => self.land(session, &copy, None, withdrawn).await,
        };
        self.let_go(session, &copy);
        done
    }

    async fn discard_command(
        &self,
        session: &Session,
        name: &str,
        withdrawn: &CancellationToken,
    ) -> Result<(), String> {
        if lock(&self.refusal).take().is_some() {
            session.show(View::text("Work goes on in your own folder."));
            return Ok(());
        }
        let Some(copy) = self.choose_copy(session, name, withdrawn).await? else { return Ok(()) };
        let is_empty = copy.root.exists() && !self.copies().has_changes(&session.agent(), &copy).await;
        let done = if !session.is_attended() || is_empty {
            self.discard(session, &copy).await
        } else {
            self.discard_if_agreed(session, &copy, withdrawn).await
        };
        self.let_go(session, &copy);
        done
    }

    fn tries_command(&self, session: &Session, arguments: &str) -> Result<(), String> {
        let (count, rest) = first_word(arguments);
        let count = count.parse().map_err(|_| "Say how many attempts to make, as in: /tries 3 fix the failing test")?;
        let (model, goal) = match first_word(rest) {
            ("--escalate", rest) => first_word(rest),
            _ => ("", rest),
        };
        let model = Some(model).filter(|model| !model.is_empty()).or(self.parts.options.escalate.as_deref());
        self.tries.want(Plan::new(&self.parts, count, model)?);
        if goal.is_empty() {
            session.passing_notice(
                Level::Info,
                format!("Your next message gets up to {}.", agent_core::text::count(count.into(), "attempt")),
            );
        }
        session.send(Input::new(goal));
        Ok(())
    }

    /// The one with this name, or else the session's own, the only one that is kept, or the one that the user picks.
    async fn choose_copy(
        &self,
        session: &Session,
        name: &str,
        withdrawn: &CancellationToken,
    ) -> Result<Option<PrivateCopy>, String> {
        let own = current_copy(&session.agent());
        if own.as_ref().is_some_and(|copy| copy.name().starts_with(name)) {
            return Ok(own);
        }
        self.require_trust(session)?;
        let all = self.copies().kept(session.folder());
        let names = |copies: &[PrivateCopy]| copies.iter().map(PrivateCopy::name).collect::<Vec<_>>().join(", ");
        let exact = all.iter().any(|copy| copy.name() == name);
        let mut fitting = all.clone();
        fitting.retain(|copy| if exact { copy.name() == name } else { copy.name().starts_with(name) });
        let copy = match &fitting[..] {
            [] if all.is_empty() => return Err("This folder has no private copy. /worktree makes one.".into()),
            [] => return Err(format!("There is no private copy '{name}'. These are kept: {}.", names(&all))),
            [only] => only.clone(),
            several if !session.is_attended() => {
                return Err(format!("Name one of these private copies: {}.", names(several)));
            }
            several => {
                let items =
                    several.iter().map(|copy| Item::new(copy.name(), copy.name(), copy.root.display().to_string()));
                let picked =
                    withdrawn.run_until_cancelled(session.pick(Picker::new("Private copies", items.collect()))).await;
                let Some(copy) = picked.flatten().and_then(|(name, _)| several.iter().find(|copy| copy.name() == name))
                else {
                    return Ok(None);
                };
                copy.clone()
            }
        };
        self.copies().hold(&copy)?;
        Ok(Some(copy))
    }

    /// Frees a copy that is still there, and is not the session's own, for other sessions.
    fn let_go(&self, session: &Session, copy: &PrivateCopy) {
        if copy.beside("json").exists() && current_copy(&session.agent()).is_none_or(|own| own.root != copy.root) {
            self.copies().put_aside(copy);
        }
    }
}

fn first_word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}
