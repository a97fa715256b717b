//! The slash commands whose subject is a tool's.

mod btw;
mod diff;
mod init;
mod review;
mod run;
mod tasks;

pub(crate) use btw::Btw;
pub(crate) use diff::Diff;
pub(crate) use diff::git_output;
pub(crate) use init::Init;
pub(crate) use review::Review;
pub(crate) use run::Run;
pub(crate) use tasks::Tasks;
