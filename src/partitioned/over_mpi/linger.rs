//! How long a sender's round stays open for messages that it has copied aside.
//!
//! Many MPIs move a long message only while its sender calls them, so a host that went off to compute
//! would hold its receiver up. But the receiver may be late, or may start only once this round has ended.

use std::time::{Duration, Instant};

/// It reads the clock once in so many polls.
const UNTIMED_POLLS: u32 = 64;
/// After a late receiver it only looks so many times for a start.
const HASTY_POLLS: u32 = 6;
/// A long message shows no sign of getting on. Once it can, each so many bytes get the time again.
const SLOW_BYTES: usize = 512 << 10;

/// What all of a rank's senders share.
pub struct LingerRule {
    time: Duration,
    /// Whether a round has lingered in vain, and no send has finished since. Then a thousand more
    /// channels need not try.
    pub is_stagnant: bool,
}

impl LingerRule {
    pub fn new(time: Duration) -> Self {
        Self { time, is_stagnant: false }
    }
}

#[derive(Default)]
pub struct Linger {
    /// Polls since a send last finished, and the time at the first of them that was timed.
    polls: u32,
    since: Option<Instant>,
    /// Whether the receiver was too late the last time, and has not been seen on time since.
    is_hasty: bool,
}

impl Linger {
    /// Notes that the sends have got on.
    #[inline]
    pub fn restart(&mut self) {
        (self.polls, self.since) = (0, None);
    }

    /// Notes that the receiver has started a round before this end has finished it.
    pub fn trust_receiver(&mut self) {
        self.is_hasty = false;
    }

    /// Whether a round of so many `bytes` stays open after one more poll in vain.
    pub fn goes_on(&mut self, rule: &mut LingerRule, bytes: usize, has_receiver: bool) -> bool {
        self.polls = self.polls.wrapping_add(1);
        if !has_receiver && (self.is_hasty || rule.is_stagnant) {
            return self.polls < HASTY_POLLS;
        }
        if rule.is_stagnant {
            return false;
        }
        let times = if has_receiver { 1 + bytes / SLOW_BYTES } else { 1 };
        if self.polls.is_multiple_of(UNTIMED_POLLS)
            && self.since.get_or_insert_with(Instant::now).elapsed() >= rule.time * times as u32
        {
            (rule.is_stagnant, self.is_hasty) = (true, !has_receiver);
        }
        !rule.is_stagnant
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_receiver_that_is_always_late_is_waited_for_only_once() {
        let (mut rule, mut linger) = (LingerRule::new(Duration::ZERO), Linger::default());
        let mut polls_of_a_round = |linger: &mut Linger| {
            rule.is_stagnant = false;
            linger.restart();
            (1..).find(|_| !linger.goes_on(&mut rule, 1 << 20, false))
        };
        assert_eq!(polls_of_a_round(&mut linger), Some(UNTIMED_POLLS));
        assert_eq!(polls_of_a_round(&mut linger), Some(HASTY_POLLS));
        linger.trust_receiver();
        assert_eq!(polls_of_a_round(&mut linger), Some(UNTIMED_POLLS));
    }
}
