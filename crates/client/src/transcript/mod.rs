//! A session's events, folded into the conversations of the main agent and its workers. A replay and a live turn
//! take the same path.

mod conversation;
mod headings;
mod item;

use std::collections::{BTreeSet, HashMap};

use agent_core::{Event, Notice, WorkerEnd, WorkerInfo};
use serde::Serialize;

pub use self::conversation::Conversation;
pub use self::item::{Call, Item, Worker};

/// Names an item until the next [`Event::Opened`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[non_exhaustive]
pub struct ItemId {
    /// The number of the worker whose conversation has it; `None` is the main agent.
    pub worker: Option<usize>,
    /// Its index there.
    pub index: usize,
}

impl ItemId {
    /// An item of the main conversation.
    pub fn main(index: usize) -> Self {
        Self { worker: None, index }
    }
}

/// What an event did to one item.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// The item.
    pub at: ItemId,
    /// What happened to it.
    pub kind: ChangeKind,
}

/// How an item changed. A front end that can draw an item again needs to tell only `Added` from the rest.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ChangeKind {
    /// It is new, and the last of its conversation.
    Added,
    /// More of a reply or of reasoning has arrived, from this byte on.
    Grew(usize),
    /// The whole reply or reasoning has replaced this streamed text.
    Completed(String),
    /// This streamed text is void, and the item is blank.
    Discarded(String),
    /// The call was allowed and runs.
    CallRunning,
    /// The call has more output or progress.
    CallProgressed,
    /// The call has ended.
    CallEnded,
    /// The worker that the item stands for has ended. It may come again with a fuller reply.
    WorkerEnded,
    /// Anything else, such as a worker's figures.
    Updated,
}

/// The conversations of a session.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Transcript {
    main: Conversation,
    workers: Vec<Worker>,
    /// By the worker's id.
    #[serde(skip)]
    numbers: HashMap<String, usize>,
    #[serde(skip)]
    running: BTreeSet<usize>,
}

impl Transcript {
    /// Takes in what the event adds, and gives the changes in order. [`Event::Opened`] empties the transcript.
    pub fn apply(&mut self, event: Event) -> Vec<Change> {
        match event {
            Event::Opened(_) => {
                *self = Self::default();
                Vec::new()
            }
            Event::WorkerStarted(info) => vec![self.start_worker(info)],
            Event::Worker { id, event } => self.follow_worker(&id, *event),
            Event::WorkerEnded(end) => self.end_worker(end).into_iter().collect(),
            event => addressed(None, self.main.apply(event)),
        }
    }

    /// Adds a notice of the front end's own to the main conversation.
    pub fn add_notice(&mut self, notice: Notice) -> Change {
        Change { at: ItemId::main(self.main.push(Item::Notice(notice))), kind: ChangeKind::Added }
    }

    /// The main agent's conversation.
    pub fn main(&self) -> &Conversation {
        &self.main
    }

    /// Every worker, by its number.
    pub fn workers(&self) -> &[Worker] {
        &self.workers
    }

    /// Those that have not ended, oldest first.
    pub fn running_workers(&self) -> impl Iterator<Item = &Worker> {
        self.running.iter().map(|number| &self.workers[*number])
    }

    /// The worker with this id.
    pub fn worker(&self, id: &str) -> Option<&Worker> {
        self.workers.get(*self.numbers.get(id)?)
    }

    /// The worker in whose conversation the item is.
    pub fn owner(&self, at: ItemId) -> Option<&Worker> {
        self.workers.get(at.worker?)
    }

    /// The worker that the item stands for.
    pub fn worker_at(&self, at: ItemId) -> Option<&Worker> {
        match self.item(at) {
            Item::Call(call) => self.workers.get(call.worker?),
            Item::Worker(number) => self.workers.get(*number),
            _ => None,
        }
    }

    /// The item; [`Item::Forgotten`] if there is none.
    pub fn item(&self, at: ItemId) -> &Item {
        self.conversation(at.worker).and_then(|it| it.items().get(at.index)).unwrap_or(&Item::Forgotten)
    }

    /// The item, so that a front end can drop the parts that it will not show.
    pub fn item_mut(&mut self, at: ItemId) -> Option<&mut Item> {
        self.conversation_mut(at.worker)?.item_mut(at.index)
    }

    /// The item, if it is a call.
    pub fn call(&self, at: ItemId) -> Option<&Call> {
        self.conversation(at.worker)?.call(at.index)
    }

    /// The open call with this id, of the worker with that id or else of the main agent.
    pub fn open_call(&self, worker: Option<&str>, id: &str) -> Option<ItemId> {
        let worker = match worker {
            Some(worker) => Some(*self.numbers.get(worker)?),
            None => None,
        };
        Some(ItemId { worker, index: self.conversation(worker)?.index_of_open_call(id)? })
    }

    /// Frees an item that has been shown and will not be drawn again. One that later events need is kept.
    pub fn forget(&mut self, at: ItemId) {
        if self.worker_at(at).is_some() {
            return;
        }
        let finished = self.conversation_mut(at.worker).filter(|it| !it.is_in_progress(at.index));
        if let Some(item) = finished.and_then(|it| it.item_mut(at.index)) {
            *item = Item::Forgotten;
        }
    }

    fn conversation(&self, worker: Option<usize>) -> Option<&Conversation> {
        worker.map_or(Some(&self.main), |number| Some(&self.workers.get(number)?.conversation))
    }

    fn conversation_mut(&mut self, worker: Option<usize>) -> Option<&mut Conversation> {
        match worker {
            Some(number) => Some(&mut self.workers.get_mut(number)?.conversation),
            None => Some(&mut self.main),
        }
    }

    /// A call's item stands for its first worker. Any other gets an item of its own, as does an agent that a worker's
    /// command started, whose call may have the same id as an old one of the main agent's.
    fn start_worker(&mut self, info: WorkerInfo) -> Change {
        if let Some(known) = self.numbers.get(&info.id).map(|number| &mut self.workers[*number]) {
            known.info = info;
            return Change { at: known.row, kind: ChangeKind::Updated };
        }
        let number = self.workers.len();
        let of_worker = self.running_workers().find_map(|worker| self.open_call(Some(&worker.info.id), &info.call));
        let is_free = |call: &Call| call.worker.is_none() && (call.end.is_none() || of_worker.is_none());
        let own = self.main.index_of_call(&info.call).filter(|index| self.main.call(*index).is_some_and(is_free));
        let change = match own {
            Some(index) => {
                self.main.call_mut(index).into_iter().for_each(|call| call.worker = Some(number));
                Change { at: ItemId::main(index), kind: ChangeKind::Updated }
            }
            None => Change { at: ItemId::main(self.main.push(Item::Worker(number))), kind: ChangeKind::Added },
        };
        let call = own.map(ItemId::main).or(of_worker);
        let since = call.and_then(|at| self.call(at)?.since);
        self.numbers.insert(info.id.clone(), number);
        self.running.insert(number);
        self.workers.push(Worker { info, row: change.at, call, since, ..Worker::default() });
        change
    }

    fn follow_worker(&mut self, id: &str, event: Event) -> Vec<Change> {
        let Some(&number) = self.numbers.get(id) else { return Vec::new() };
        let worker = &mut self.workers[number];
        match &event {
            Event::TurnStarted(at) => worker.since = Some(*at),
            Event::TurnEnded(report) => worker.reason.clone_from(&report.reason),
            Event::CallStarted(_) => worker.calls += 1,
            Event::Status(status) => {
                worker.context = status.context;
                worker.window = status.model.window.or(worker.window);
            }
            Event::Reply(reply) => {
                worker.steps += 1;
                worker.spend += reply.spend;
            }
            _ => {}
        }
        let mut changes = addressed(Some(number), worker.conversation.apply(event));
        changes.push(Change { at: worker.row, kind: ChangeKind::Updated });
        changes
    }

    fn end_worker(&mut self, end: WorkerEnd) -> Option<Change> {
        let number = *self.numbers.get(&end.id)?;
        self.running.remove(&number);
        let worker = &mut self.workers[number];
        worker.end = Some(end);
        Some(Change { at: worker.row, kind: ChangeKind::WorkerEnded })
    }
}

fn addressed(worker: Option<usize>, changes: Vec<(usize, ChangeKind)>) -> Vec<Change> {
    changes.into_iter().map(|(index, kind)| Change { at: ItemId { worker, index }, kind }).collect()
}
