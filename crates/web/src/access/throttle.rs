//! Makes an address wait after a failed login: 1, 2, 4 and up to 30 seconds.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr};
use std::time::{Duration, Instant};

const LONGEST_WAIT: Duration = Duration::from_secs(30);
const FORGOTTEN_AFTER: Duration = Duration::from_secs(15 * 60);
const MOST_ADDRESSES: usize = 10_000;

#[derive(Default)]
pub(super) struct Throttle(HashMap<IpAddr, Failures>);

struct Failures {
    wait: Duration,
    until: Instant,
}

impl Throttle {
    /// Counts the attempt as failed before it is checked, so that many at once gain nothing. The error is how long the
    /// address must still wait.
    pub(super) fn attempt(&mut self, peer: IpAddr, now: Instant) -> Result<(), Duration> {
        self.0.retain(|_, failures| now < failures.until + FORGOTTEN_AFTER);
        let wait = match self.0.get(&network(peer)) {
            Some(failures) if now < failures.until => return Err(failures.until - now),
            Some(failures) => (failures.wait * 2).min(LONGEST_WAIT),
            None if self.0.len() >= MOST_ADDRESSES => return Err(LONGEST_WAIT),
            None => Duration::from_secs(1),
        };
        self.0.insert(network(peer), Failures { wait, until: now + wait });
        Ok(())
    }

    /// The wait begins when the answer goes out, however long the check took.
    pub(super) fn settle(&mut self, peer: IpAddr, has_passed: bool, now: Instant) {
        if has_passed {
            self.0.remove(&network(peer));
        } else if let Some(failures) = self.0.get_mut(&network(peer)) {
            failures.until = now + failures.wait;
        }
    }
}

/// One machine usually has a whole /64 of IPv6.
fn network(peer: IpAddr) -> IpAddr {
    match peer {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_doubles_up_to_thirty_seconds_for_one_network_alone() {
        let [peer, neighbour, stranger] = ["2001:db8::1", "2001:db8::2", "192.0.2.1"].map(|it| it.parse().unwrap());
        let mut throttle = Throttle::default();
        let mut now = Instant::now();
        for seconds in [1, 2, 4, 8, 16, 30, 30] {
            throttle.attempt(peer, now).unwrap();
            assert_eq!(throttle.attempt(neighbour, now), Err(Duration::from_secs(seconds)));
            now += Duration::from_secs(seconds);
        }
        throttle.attempt(stranger, now).unwrap();
        throttle.attempt(peer, now).unwrap();
        throttle.settle(peer, true, now);
        assert_eq!(throttle.attempt(peer, now), Ok(()));
    }
}
