//! What a folder's code declares and mentions, and which of its files a text is about. It needs no model.
//!
//! [`Outline`] reads one file. An [`Index`] keeps what it learnt of many, and reads again only those that changed. Its
//! [`Snapshot`] can be searched and mapped. The caller lists the files, so it decides what is ignored and what is
//! secret. Everything here blocks.
//!
//! ```
//! use cxagent_index::{History, Index};
//!
//! let folder = tempfile::tempdir()?;
//! let file = folder.path().join("cart.py");
//! std::fs::write(&file, "class Cart:\n    def total_price(self):\n        return 0\n")?;
//!
//! let snapshot = Index::new(folder.path(), None).refresh(folder.path(), &[file], &|| false);
//! let found = snapshot.search("the total price is wrong", &History::default(), 5);
//! assert_eq!(found[0].path, "cart.py");
//! assert_eq!(found[0].rows[0].to_string(), "2-3: def total_price(self):");
//! # Ok::<(), std::io::Error>(())
//! ```

mod cache;
mod code;
mod entry;
mod index;
mod language;
mod map;
mod outline;
mod parallel;
mod role;
mod search;
mod terms;

pub use index::{Index, LARGEST_FILE, Snapshot, Symbol};
pub use language::Grammar;
pub use map::Map;
#[cfg(feature = "grammars")]
pub use outline::parse::parse;
pub use outline::{Declaration, Kind, Outline, Row};
pub use search::{History, Match};

/// Hashing words is much of the work, and the standard hasher takes several times as long.
type HashMap<K, V> = std::collections::HashMap<K, V, foldhash::fast::RandomState>;
type HashSet<T> = std::collections::HashSet<T, foldhash::fast::RandomState>;
