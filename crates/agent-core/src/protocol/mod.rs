//! What passes between a session and a front end. All of it is plain data, so that the same connection works in
//! process and over a socket. Text in it comes from models, files and tools: neutralise it before drawing.

pub mod any_path;
mod call;
mod command;
mod event;
mod evidence;
mod expected;
mod overview;
mod question;
mod terminal;
mod turn;
mod view;
mod window;

pub use call::{CallEnd, CallInfo, CallState, Detail, Place, WorkerEnd, WorkerInfo};
pub use command::{
    Attachment, Command, CompletionKind, IdleRequest, Input, Note, SlashRequest, Suggestion, TakeBackRequest,
};
pub use event::{Activity, Event, Idle, Level, Notice, ReplyInfo, SessionInfo, SlashEnd, Status};
pub use evidence::{Evidence, Proof, TestChange, TestTotals, WeakenedTest};
pub use expected::Expected;
pub use overview::{OtherSession, Overview, RunningJob};
pub use question::{
    Answer, Choice, Field, FieldKind, Form, HunkChoice, Item, Permission, Picker, Plan, PlanStep, Prompt, Question,
};
pub use terminal::{TerminalAction, TerminalRequest, TerminalScreen, TerminalSize};
pub use turn::{Attempt, Compaction, CopyPlace, Denial, EndCause, Outcome, Todo, TodoStatus, TurnReport, Verification};
pub use view::{Bar, Block, View};
pub use window::{Destination, Notification, Occasion, Presence};
