//! `/goal`: a turn that goes on until the project's check passes with no test weakened.

use std::sync::Arc;

use agent_core::text::headline;
use agent_core::{
    Agent, EndCause, Flow, Input, Mode, Note, Proof, Session, SlashCommand, SlashError, SlashSpec, Topic, async_trait,
    lock,
};

use super::Verifier;
use super::answer::WAY_OUT;
use super::stamps::Stamps;

pub(super) const BADGE: &str = "goal";
/// So many answers in a row with the same files are going nowhere.
const MOST_IDLE_ANSWERS: u32 = 4;
const MOST_NAMED: usize = 10;

pub(super) struct Goal {
    text: String,
    /// The files at the last answer, and how many answers have had them.
    last: Option<(Arc<Stamps>, u32)>,
}

impl Goal {
    pub(super) fn reminder(&self, check: &str) -> Note {
        let text = format!(
            "The goal: {}\nKeep working until `{check}` passes, and do not weaken, skip or remove a test for that. \
             Nobody is there to answer questions. {WAY_OUT}",
            headline(&self.text, 2_000)
        );
        Note::new(text).about(Topic::Guidance)
    }
}

impl Verifier {
    /// Makes the goal of `other`'s running turn, if it has one, that of the next turn here.
    pub fn take_goal_from(&self, other: &Self) {
        *lock(&self.0.next_goal) = other.turn().goal.as_ref().map(|goal| goal.text.clone());
    }

    /// Starts the goal that `/goal` has set, if there is one.
    pub(super) fn take_up_goal(&self, agent: &Agent) {
        let Some((text, check)) = lock(&self.0.next_goal).take().zip(self.active_check()) else { return };
        let goal = Goal { text, last: None };
        agent.note(goal.reminder(&check));
        self.turn().goal = Some(goal);
        agent.session().set_badge(BADGE, true);
    }

    /// Ends the turn if the model only answers again and again.
    pub(super) fn give_up_on_idle_goal(&self, now: &Arc<Stamps>) -> Option<Flow> {
        let mut turn = self.turn();
        let goal = turn.goal.as_mut()?;
        let answers = 1 + goal.last.as_ref().filter(|(files, _)| files == now).map_or(0, |(_, answers)| *answers);
        goal.last = Some((now.clone(), answers));
        let reason =
            format!("The goal is not met, and the model has answered {answers} times without changing a file.");
        (answers >= MOST_IDLE_ANSWERS).then_some(Flow::EndFor(EndCause::Repeating, reason))
    }

    /// What sends the model back to a goal whose check has passed, or has run no tests.
    pub(super) fn objection_to_goal(&self, has_passed: bool, now: &Arc<Stamps>) -> Option<Flow> {
        let objection = {
            let turn = self.turn();
            turn.goal.as_ref()?;
            match turn.finding.as_ref().filter(|(files, _)| files == now).map(|(_, finding)| finding) {
                Some(finding) if finding.proof == Proof::TestsChanged => {
                    let names: Vec<_> =
                        finding.weakened.iter().take(MOST_NAMED).map(|it| headline(&it.name, 160)).collect();
                    format!(
                        "these earlier tests were weakened, skipped or removed: {}. Put them back, and fix the code",
                        names.join(", ")
                    )
                }
                Some(finding) if finding.is_in_doubt => {
                    format!("earlier tests were changed, and {}. Put them back as they were", finding.reason)
                }
                _ if has_passed => return None,
                _ => "the check has not passed on the files as they are, with tests that ran".into(),
            }
        };
        let note = Note::new(format!("The goal is not met: {objection}. {WAY_OUT}")).about(Topic::Guidance);
        self.give_up_on_idle_goal(now).or(Some(Flow::TellNote(note)))
    }
}

pub(super) struct GoalCommand(pub(super) Verifier);

#[async_trait]
impl SlashCommand for GoalCommand {
    fn spec(&self) -> SlashSpec {
        SlashSpec::new("goal", "TEXT", "Keep working until the check passes, with no test weakened")
    }

    fn gives_way(&self) -> bool {
        true
    }

    async fn run(&self, session: &Session, arguments: &str) -> Result<(), SlashError> {
        if arguments.is_empty() {
            return Err("Say what the goal is, as in: /goal make the failing tests pass".into());
        }
        session.opened().await;
        if session.is_busy() {
            return Err("A turn is running. Let it end, or stop it with Esc, and then set the goal.".into());
        }
        if session.mode() == Mode::Plan {
            return Err("Plan mode changes nothing, so no goal can be reached in it. Change the mode first.".into());
        }
        self.0
            .require_check(session)
            .await
            .ok_or("A goal needs a check that says when it is reached. Name one with /verify COMMAND or --verify.")?;
        *lock(&self.0.0.next_goal) = Some(arguments.into());
        session.send(Input::new(arguments));
        Ok(())
    }
}
