//! Which redirects a client follows by itself.

use reqwest::redirect::{Attempt, Policy};
use url::Url;

use crate::may_lead_to;

const MOST_WITHIN_AN_ORIGIN: usize = 5;
const MOST_ACROSS_SITES: usize = 10;

/// Which redirects a client follows by itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Redirects {
    /// None. The caller gets the redirect as the response.
    #[default]
    Never,
    /// Those that keep the scheme, host and port, so that credentials go nowhere else. Any other is the response.
    SameOrigin,
    /// As [`SameOrigin`](Self::SameOrigin), and only 307 and 308, which keep the request's body.
    SameOriginWithBody,
    /// Those that [`may_lead_to`] allows. Any other is an error.
    Secure,
}

impl Redirects {
    pub(crate) fn policy(self, start: Url) -> Policy {
        Policy::custom(move |attempt| match self {
            Self::Never => attempt.stop(),
            Self::SameOriginWithBody if !matches!(attempt.status().as_u16(), 307 | 308) => attempt.stop(),
            Self::SameOrigin | Self::SameOriginWithBody if stays(&attempt) => attempt.follow(),
            Self::SameOrigin | Self::SameOriginWithBody => attempt.stop(),
            Self::Secure if attempt.previous().len() >= MOST_ACROSS_SITES => attempt.error("it redirects too often"),
            Self::Secure if may_lead_to(&start, attempt.url()) => attempt.follow(),
            Self::Secure => attempt.error("it redirects to an address that is not https"),
        })
    }
}

fn stays(attempt: &Attempt<'_>) -> bool {
    let earlier = attempt.previous();
    earlier.len() <= MOST_WITHIN_AN_ORIGIN && earlier.iter().all(|from| from.origin() == attempt.url().origin())
}
