//! Matching with `*`, for words, hosts and file names.

/// Whether `items` fit `pattern`, in which each star stands for any number of items.
pub(crate) fn fits<P, T>(
    pattern: &[P],
    items: &[T],
    is_star: impl Fn(&P) -> bool,
    same: impl Fn(&P, &T) -> bool,
) -> bool {
    let (mut at, mut item) = (0, 0);
    // Only the latest star ever needs to take more, which keeps the time quadratic at worst.
    let mut retry = None;
    while item < items.len() {
        match (pattern.get(at), retry) {
            (Some(star), _) if is_star(star) => {
                at += 1;
                retry = Some((at, item + 1));
            }
            (Some(expected), _) if same(expected, &items[item]) => (at, item) = (at + 1, item + 1),
            (_, Some((after_star, next))) => {
                (at, item) = (after_star, next);
                retry = Some((after_star, next + 1));
            }
            (_, None) => return false,
        }
    }
    pattern[at..].iter().all(is_star)
}

/// Whether `text` fits `pattern`, in which only `*` is special. It takes linear time.
pub(crate) fn text_fits(pattern: &str, text: &str) -> bool {
    let Some((first, starred)) = pattern.split_once('*') else { return pattern == text };
    let (middle, last) = starred.rsplit_once('*').unwrap_or(("", starred));
    let Some(between) = text.strip_prefix(first).and_then(|rest| rest.strip_suffix(last)) else { return false };
    middle.split('*').try_fold(between, |rest, run| Some(rest.split_once(run)?.1)).is_some()
}

#[cfg(test)]
mod tests {
    use cxagent_testkit::fuzz::Fuzz;

    use super::text_fits;

    #[test]
    fn stars_take_any_run_and_the_rest_is_exact() {
        for (pattern, text) in [("*", ""), ("a*", "a"), ("*.rs", "a.b.rs"), ("a*b*c", "abxbxc"), ("**a", "ba")] {
            assert!(text_fits(pattern, text), "{pattern} {text}");
        }
        for (pattern, text) in [("", "a"), ("a", "ab"), ("*.rs", "a.rs.x"), ("a*b*c", "acb"), ("a*a", "a")] {
            assert!(!text_fits(pattern, text), "{pattern} {text}");
        }
    }

    #[test]
    fn it_agrees_with_trying_every_split() {
        fn by_trying(pattern: &[u8], text: &[u8]) -> bool {
            match pattern {
                [] => text.is_empty(),
                [b'*', rest @ ..] => (0..=text.len()).any(|taken| by_trying(rest, &text[taken..])),
                [first, rest @ ..] => text.first() == Some(first) && by_trying(rest, &text[1..]),
            }
        }
        let mut compared = 0;
        Fuzz::new(["a*b*a=abba", "*ab=aab", "*=é"]).tokens(&["*", "a", "b"]).rounds(5_000).text(|input| {
            if let Some((pattern, text)) = input.split_once('=').filter(|_| input.len() < 24) {
                assert_eq!(text_fits(pattern, text), by_trying(pattern.as_bytes(), text.as_bytes()));
                compared += 1;
            }
        });
        assert!(compared > 1_000, "{compared}");
    }
}
