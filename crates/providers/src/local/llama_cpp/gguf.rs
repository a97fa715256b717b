//! What a model needs of memory, from the header of its GGUF file.

use std::collections::HashMap;
use std::io::{self, BufReader, Read, Seek};
use std::path::PathBuf;

const STRING: u32 = 8;
const ARRAY: u32 = 9;
const LONGEST_KEY: u64 = 65_535;
/// A longer list of numbers is about the vocabulary.
const MOST_LAYERS: u64 = 4096;
/// The server itself and its working buffers.
const OVERHEAD: u64 = 700_000_000;
/// For a header that does not tell: that of a common 8B model.
const USUAL_BYTES_PER_TOKEN: u64 = 131_072;
/// The system prompt and the tools leave nothing of less.
pub(super) const SMALLEST_WINDOW: u64 = 4096;
/// Up to here, the window comes before leaving memory free.
const NEEDED_WINDOW: u64 = 16_384;
/// Local models grow slow and lose the thread well before their trained limit.
const LARGEST_WINDOW: u64 = 65_536;

/// Each number or short list of numbers, by its key.
type Numbers = HashMap<String, Vec<u64>>;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct MemoryNeeds {
    pub(super) weights: u64,
    /// Of the attention cache.
    pub(super) bytes_per_token: u64,
    pub(super) trained_window: Option<u64>,
}

impl MemoryNeeds {
    /// `parts` are the files of one model. The first has the header.
    pub(super) fn read(parts: &[PathBuf]) -> io::Result<Self> {
        let weights = parts.iter().map(|part| Ok(part.metadata()?.len())).sum::<io::Result<u64>>()?;
        let first = cxagent_os::open_regular(parts.first().ok_or(io::ErrorKind::NotFound)?)?;
        let numbers = read_header(&mut BufReader::new(first)).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => io::Error::other("it is cut short, or is not a GGUF file"),
            _ => error,
        })?;
        let trained_window = numbers.get("context_length").and_then(|list| list.first().copied()).filter(|n| *n > 0);
        Ok(Self {
            weights,
            trained_window,
            bytes_per_token: bytes_per_token(&numbers).unwrap_or(USUAL_BYTES_PER_TOKEN),
        })
    }

    pub(super) fn memory_for(&self, tokens: u64) -> u64 {
        self.bytes_per_token.saturating_mul(tokens).saturating_add(self.weights).saturating_add(OVERHEAD)
    }

    /// The window for each of `slots` conversations. It is never less than the smallest, even if that does not fit.
    pub(super) fn window_in(&self, memory: u64, slots: u64) -> u64 {
        let most = memory.saturating_sub(self.memory_for(0)) / self.bytes_per_token.max(1) / slots;
        let wanted = (most / 2).max(most.min(NEEDED_WINDOW)).clamp(SMALLEST_WINDOW, LARGEST_WINDOW) / 1024 * 1024;
        wanted.min(self.trained_window.unwrap_or(u64::MAX))
    }
}

/// Two bytes for each number in the keys and values of every layer that attends to the whole window.
fn bytes_per_token(numbers: &Numbers) -> Option<u64> {
    let one = |key: &str| numbers.get(key)?.first().copied();
    let of_layer = |key: &str, layer: u64| numbers.get(key)?.get(layer as usize).copied().or(one(key));
    let usual_width = || one("embedding_length")?.checked_div(one("attention.head_count")?);
    let [key, value] = ["attention.key_length", "attention.value_length"].map(|key| one(key).or_else(usual_width));
    let width = key?.saturating_add(value?);
    let interval = one("full_attention_interval").unwrap_or(1).max(1);
    let sliding = numbers.get("attention.sliding_window_pattern").filter(|pattern| pattern.len() > 1);
    let is_full = |layer: &u64| {
        (layer + 1).is_multiple_of(interval) && sliding.is_none_or(|pattern| pattern.get(*layer as usize) != Some(&1))
    };
    let mut layers = (0..one("block_count")?.min(MOST_LAYERS)).filter(is_full);
    let heads = layers.try_fold(0u64, |sum, layer| {
        sum.checked_add(of_layer("attention.head_count_kv", layer).or(of_layer("attention.head_count", layer))?)
    })?;
    heads.checked_mul(width)?.checked_mul(2)
}

/// The numbers under the model's own architecture, without that prefix.
fn read_header(file: &mut BufReader<impl Read + Seek>) -> io::Result<Numbers> {
    if whole(file, 4)? != u64::from(u32::from_le_bytes(*b"GGUF")) {
        return Err(io::Error::other("it is not a GGUF file"));
    }
    if !matches!(whole(file, 4)?, 2 | 3) {
        return Err(io::Error::other("its version of the GGUF format is not known"));
    }
    let (_tensors, entries) = (whole(file, 8)?, whole(file, 8)?);
    let (mut numbers, mut prefix) = (Numbers::new(), String::new());
    for _ in 0..entries {
        let (key, kind) = (text(file)?, whole(file, 4)? as u32);
        if key == "general.architecture" && kind == STRING {
            prefix = text(file)? + ".";
            continue;
        }
        let (kind, count) = if kind == ARRAY { (whole(file, 4)? as u32, whole(file, 8)?) } else { (kind, 1) };
        let width = match kind {
            0 | 1 | 7 => 1,
            2 | 3 => 2,
            4..=6 => 4,
            10..=12 => 8,
            STRING => 0,
            _ => return Err(damaged()),
        };
        if kind == STRING {
            (0..count).try_for_each(|_| whole(file, 8).and_then(|length| skip(file, length)))?;
        } else if count > MOST_LAYERS {
            skip(file, count.saturating_mul(width as u64))?;
        } else {
            numbers.insert(key, (0..count).map(|_| whole(file, width)).collect::<io::Result<_>>()?);
        }
    }
    Ok(numbers.into_iter().filter_map(|(key, list)| Some((key.strip_prefix(&prefix)?.to_owned(), list))).collect())
}

fn damaged() -> io::Error {
    io::Error::other("its header is damaged")
}

fn whole(file: &mut impl Read, width: usize) -> io::Result<u64> {
    let mut bytes = [0; 8];
    file.read_exact(&mut bytes[..width])?;
    Ok(u64::from_le_bytes(bytes))
}

fn text(file: &mut impl Read) -> io::Result<String> {
    let length = Some(whole(file, 8)?).filter(|length| (1..=LONGEST_KEY).contains(length)).ok_or_else(damaged)?;
    let mut bytes = vec![0; length as usize];
    file.read_exact(&mut bytes)?;
    String::from_utf8(bytes).map_err(|_| damaged())
}

fn skip(file: &mut BufReader<impl Read + Seek>, bytes: u64) -> io::Result<()> {
    file.seek_relative(u32::try_from(bytes).map_err(|_| damaged())?.into())
}

#[cfg(test)]
mod tests {
    use cxagent_testkit::hub::gguf;

    use super::*;

    const DENSE: &[(&str, &[u32])] = &[
        ("block_count", &[32]),
        ("embedding_length", &[4096]),
        ("attention.head_count", &[32]),
        ("attention.head_count_kv", &[8]),
    ];

    fn cost(bytes: &[u8]) -> io::Result<Option<u64>> {
        Ok(bytes_per_token(&read_header(&mut BufReader::new(io::Cursor::new(bytes)))?))
    }

    #[test]
    fn only_layers_that_see_the_whole_window_count() {
        let with = |more: &[(&str, &[u32])]| cost(&gguf(&[DENSE, more].concat())).unwrap();
        assert_eq!(with(&[]), Some(131_072));
        assert_eq!(with(&[("full_attention_interval", &[4])]), Some(32_768));
        assert_eq!(with(&[("attention.key_length", &[256]), ("attention.value_length", &[256])]), Some(262_144));
        assert_eq!(with(&[("block_count", &[3]), ("attention.head_count_kv", &[0, 8, 0])]), Some(4096));
        assert_eq!(with(&[("block_count", &[3]), ("attention.sliding_window_pattern", &[1, 1, 0])]), Some(4096));
        assert_eq!(with(&[("attention.head_count", &[0])]), None);
    }

    #[test]
    fn a_cut_header_is_an_error_and_no_damage_is_a_panic() {
        let header = gguf(DENSE);
        assert!((0..header.len()).all(|end| cost(&header[..end]).is_err()));
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let mut damaged = header.clone();
            (0..3).for_each(|_| damaged[random.usize(8..header.len())] = random.u8(..));
            let _ = cost(&damaged);
        }
    }

    #[test]
    fn the_window_grows_with_the_memory_up_to_what_is_useful() {
        let shape = MemoryNeeds { weights: 5 << 30, bytes_per_token: 100_000, trained_window: Some(262_144) };
        let window = |tokens, slots| shape.window_in(shape.memory_for(tokens), slots);
        assert_eq!(
            [0, 9000, 20_000, 70_000, 900_000].map(|room| window(room, 1)),
            [4096, 8192, 16_384, 34_816, 65_536]
        );
        assert_eq!(window(20_000, 2), 9216);
        assert_eq!(MemoryNeeds { trained_window: Some(2048), ..shape }.window_in(u64::MAX, 1), 2048);
    }
}
