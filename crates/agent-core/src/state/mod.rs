//! What a session's records add up to. A live session and a replayed log go through the same `apply`, so they
//! cannot differ.

mod agent;
pub(crate) mod conversation;
mod load;
mod repair;

use std::collections::HashMap;

use serde_json::Value;

pub(crate) use agent::AgentState;

use crate::{Entry, Event, Ledger, Record, WorkerEnd, WorkerInfo, active_branch};

/// The events that watching a session live would have shown, without its passing ones (pieces of text, questions).
pub fn replay(records: Vec<Record>) -> Vec<Event> {
    let mut events = Vec::new();
    State::from_records(records, &mut |event| events.push(event));
    events
}

#[derive(Default)]
pub(crate) struct State {
    pub(crate) last_id: u64,
    /// The parent of the next record.
    pub(crate) head: u64,
    pub(crate) started_at: Option<u64>,
    pub(crate) last_at: u64,
    pub(crate) main: AgentState,
    pub(crate) workers: Vec<WorkerState>,
    pub(crate) ledger: Ledger,
    pub(crate) facts: HashMap<String, Vec<Value>>,
}

pub(crate) struct WorkerState {
    pub(crate) info: WorkerInfo,
    pub(crate) agent: AgentState,
    pub(crate) end: Option<WorkerEnd>,
}

impl State {
    pub(crate) fn from_records(records: Vec<Record>, emit: &mut dyn FnMut(Event)) -> Self {
        // Tokens spent on a branch that was left are still spent.
        let mut ledger = Ledger::default();
        records.iter().for_each(|record| charge(&mut ledger, record));
        let last_id = records.iter().map(|record| record.id).max().unwrap_or(0);
        let mut state = Self::default();
        for record in active_branch(records) {
            state.apply(record, emit);
        }
        Self { ledger, last_id, ..state }
    }

    pub(crate) fn agent(&mut self, worker: Option<&str>) -> &mut AgentState {
        let Some(id) = worker else { return &mut self.main };
        let index = self.workers.iter().rposition(|worker| worker.info.id == id).unwrap_or_else(|| {
            // The record that started it was lost, or is on a branch that was left.
            let info = WorkerInfo { id: id.into(), ..WorkerInfo::default() };
            self.workers.push(WorkerState { info, agent: AgentState::default(), end: None });
            self.workers.len() - 1
        });
        &mut self.workers[index].agent
    }

    pub(crate) fn apply(&mut self, record: Record, emit: &mut dyn FnMut(Event)) {
        self.last_id = self.last_id.max(record.id);
        self.head = record.id;
        self.last_at = record.at;
        self.started_at.get_or_insert(record.at);
        charge(&mut self.ledger, &record);
        self.account(&record);
        let Record { id, at, worker, entry, .. } = record;
        match entry {
            Entry::Fact { owner, data } => self.facts.entry(owner).or_default().push(data),
            Entry::WorkerStarted(info) => {
                match self.workers.iter_mut().rfind(|worker| worker.info.id == info.id) {
                    Some(known) => known.info = info.clone(),
                    None => {
                        self.workers.push(WorkerState { info: info.clone(), agent: AgentState::default(), end: None })
                    }
                }
                emit(Event::WorkerStarted(info));
            }
            Entry::WorkerEnded(end) => {
                if let Some(worker) = self.workers.iter_mut().rfind(|worker| worker.info.id == end.id) {
                    worker.agent.release();
                    worker.end = Some(end.clone());
                }
                emit(Event::WorkerEnded(end));
            }
            entry => {
                let worker = worker.as_deref();
                self.agent(worker).apply(id, at, entry, &mut |event| emit(addressed(worker, event)));
            }
        }
    }

    /// Adds a record's spend, changes and denial to its agent's turn, and a worker's to the main agent's as well.
    fn account(&mut self, record: &Record) {
        let worker = record.worker.as_deref();
        let denial = match &record.entry {
            Entry::Decision { call, allowed: false, .. } => self.agent(worker).denial(call),
            Entry::Reply(_) | Entry::Spent { .. } | Entry::Result(_) => None,
            _ => return,
        };
        for owner in worker.map(Some).into_iter().chain([None]) {
            let Some(turn) = &mut self.agent(owner).turn else { continue };
            charge(&mut turn.report.ledger, record);
            turn.report.denials.extend(denial.clone());
            if let Entry::Result(end) = &record.entry {
                for path in &end.changed {
                    if turn.changed.insert(path.clone()) {
                        turn.report.changed.push(path.clone());
                    }
                }
            }
        }
    }
}

/// An agent's event, as a front end gets it.
pub(crate) fn addressed(worker: Option<&str>, event: Event) -> Event {
    match worker {
        Some(id) => Event::Worker { id: id.into(), event: Box::new(event) },
        None => event,
    }
}

fn charge(ledger: &mut Ledger, record: &Record) {
    if let Entry::Reply(crate::ReplyRecord { model, spend, .. }) | Entry::Spent { model, spend } = &record.entry
        && spend.usage.total() > 0
    {
        ledger.add(model, record.worker.is_some(), *spend);
    }
}
