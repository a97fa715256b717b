//! Notices a model that has fallen into writing one sentence for ever.

/// In bytes. Anything shorter, or of under three words, is more likely a rule, padding or data.
const SHORTEST_SENTENCE: usize = 10;
const LONGEST_SENTENCE: usize = 400;
const REPEATS_IN_PROSE: usize = 1000;
/// Code and data may fairly repeat a line.
const REPEATS_IN_CODE: usize = 4000;

pub(super) fn ends_in_a_loop(text: &str) -> bool {
    let bytes = text.as_bytes();
    let repeats = |length: usize, times: usize| {
        let tail = bytes.len().checked_sub(length * times).map(|start| &bytes[start..]);
        tail.is_some_and(|tail| tail[length..] == tail[..tail.len() - length])
    };
    let Some(length) = (1..=LONGEST_SENTENCE).find(|length| repeats(*length, REPEATS_IN_PROSE)) else { return false };
    // Two periods hold the sentence whole, wherever it begins.
    let twice = String::from_utf8_lossy(&bytes[bytes.len() - 2 * length..]);
    let is_sentence = length >= SHORTEST_SENTENCE && (twice.split_whitespace().count() >= 6 || !twice.is_ascii());
    let is_in_code = || text.matches("```").count() % 2 == 1;
    is_sentence && twice.contains(char::is_alphabetic) && (!is_in_code() || repeats(length, REPEATS_IN_CODE))
}
