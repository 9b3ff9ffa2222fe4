//! A host's use of one end.

use std::ops::Range;

use fastrand::Rng;

use super::RankPair;
use crate::error::Result;
use crate::ids::Rank;
use crate::mpi::datatype::{HostBuffer, Layout};
use crate::partitioned::end::End;
use crate::partitioned::{Endpoint, Key};

/// What a host writes all over a buffer that it has got back.
const POISON: u8 = 0xee;
/// A buffer with gaps has a gap of this size after every so many bytes.
const STRETCH: usize = 200;

#[derive(Clone, Copy)]
pub struct Cut {
    pub sends: bool,
    pub partitions: usize,
    /// A multiple of `STRETCH` and of the partitions.
    pub total: usize,
    pub has_gaps: bool,
}

pub struct HostEnd {
    pub end: Option<End>,
    pub cut: Cut,
    /// It is reached only through this pointer.
    data: *mut [u8],
    channel: usize,
    pub round: usize,
    /// The rounds that have ended well.
    pub finished: usize,
    /// The runs that it marks in a round, the first last, and how many are still to mark.
    pub habit: Vec<Range<usize>>,
    pub unmarked: usize,
}

impl HostEnd {
    pub fn new(pair: &RankPair, rank: usize, channel: usize, cut: Cut) -> Self {
        let Cut { sends, partitions, total, has_gaps } = cut;
        let data = Box::into_raw(vec![0_u8; total << u8::from(has_gaps)].into_boxed_slice());
        let stride = (STRETCH << u8::from(has_gaps)) as i64;
        let layout = Layout::solid(STRETCH).repeated((total / STRETCH) as i64, stride).unwrap();
        // SAFETY: the buffer is freed only after the end, and is left alone while it is the channel's.
        let buffer = Some(unsafe { HostBuffer::new(data.cast(), layout) });
        let (peer, key) = (Some(Rank(1 - rank as u32)), Key { scope: 0, tag: channel as u32 % 2 });
        let endpoint = Endpoint {
            buffer,
            partitions,
            partition_bytes: total / partitions,
            peer,
            key,
            is_paced: false,
        };
        let make = if sends { End::sender } else { End::receiver };
        let end = Some(make(&pair.engines[rank], endpoint).unwrap());
        let habit = std::iter::once(0..partitions).collect();
        Self { end, cut, data, channel, round: 0, finished: 0, habit, unmarked: 0 }
    }

    pub fn end(&self) -> &End {
        self.end.as_ref().unwrap()
    }

    pub fn bytes_of(&self, partitions: Range<usize>) -> Range<usize> {
        let each = self.cut.total / self.cut.partitions;
        partitions.start * each..partitions.end * each
    }

    /// Some bytes of `partitions`, each with the value that it should have in this round.
    fn samples(&self, partitions: Range<usize>) -> impl Iterator<Item = (*mut u8, u8)> {
        let (bytes, salt) = (self.bytes_of(partitions), self.round * 7 + self.channel * 50);
        (bytes.start.next_multiple_of(97)..bytes.end).step_by(97).map(move |at| {
            let gaps = if self.cut.has_gaps { at / STRETCH * STRETCH } else { 0 };
            (self.data.cast::<u8>().wrapping_add(at + gaps), ((at + salt) % 199) as u8 + 1)
        })
    }

    pub fn verify(&self, partitions: Range<usize>) {
        // SAFETY: the bytes are in the buffer, and have arrived.
        assert!(self.samples(partitions).all(|(at, value)| unsafe { *at } == value), "wrong data");
    }

    /// Whether it has started `round`, and marked all that it must.
    pub fn has_done_its_part(&self, round: usize) -> bool {
        self.round > round || (self.round == round && self.unmarked == 0)
    }

    pub fn change_habit(&mut self, dice: &mut Rng) {
        let (count, mut first) = (self.cut.partitions, 0);
        let longest = [1, 3, count][dice.usize(..3)];
        self.habit.clear();
        while first < count {
            self.habit
                .insert(0, first..count.min(first + dice.usize(longest / 2..=longest).max(1)));
            first = self.habit[0].end;
        }
        if dice.bool() {
            dice.shuffle(&mut self.habit);
        }
    }

    pub fn start(&mut self) {
        self.end().start().unwrap();
        self.round += 1;
        self.unmarked = if self.cut.sends { self.habit.len() } else { 0 };
    }

    /// Fills the next `count` runs, and gives what marks them.
    pub fn fill(&mut self, count: usize, as_list: bool) -> impl FnOnce() -> Result<()> + Send {
        self.unmarked -= count;
        let runs = self.habit[self.unmarked..][..count].iter().rev();
        for (at, value) in runs.clone().flat_map(|run| self.samples(run.clone())) {
            // SAFETY: the byte is in the buffer, and not yet the channel's.
            unsafe { *at = value };
        }
        let (end, mut runs) = (self.end(), runs.map(|run| run.start as i32..run.end as i32));
        move || match as_list {
            true => end.ready_list(&runs.flatten().collect::<Vec<_>>()),
            false => runs.try_for_each(|run| match run.len() {
                1 if end.try_ready(end.sends_on_line(), run.start) => Ok(()),
                1 => end.ready(run.start),
                _ => end.ready_range(run.start..=run.end - 1),
            }),
        }
    }

    /// Whether the round has ended. The host then writes over the buffer, as it may.
    pub fn test(&mut self) -> Result<bool> {
        let was_active = self.end().is_active();
        let is_done = End::test_all(std::iter::once(self.end()), "test")?;
        if is_done && was_active {
            assert_eq!(self.unmarked, 0, "done before it was marked");
            if !self.cut.sends {
                self.verify(0..self.cut.partitions);
            }
            self.finished += 1;
            // SAFETY: the bytes are in the buffer, which is the host's again.
            self.samples(0..self.cut.partitions).for_each(|(at, _)| unsafe { *at = POISON });
        }
        Ok(is_done)
    }

    /// The simulated network notices if it is still to read the buffer, and `check_left_alone` if it writes.
    pub fn destroy(&mut self) {
        self.end = None;
        // SAFETY: the buffer is the host's again.
        unsafe { (*self.data).fill(POISON) };
    }

    pub fn check_left_alone(&self) {
        // SAFETY: as in `destroy`.
        let data = unsafe { &*self.data };
        assert!(
            data == vec![POISON; data.len()],
            "a buffer was written after its channel was gone"
        );
    }
}

impl Drop for HostEnd {
    fn drop(&mut self) {
        if std::thread::panicking() {
            // Destroying an active end could wait for ever, and hide the failure.
            return std::mem::forget(self.end.take());
        }
        self.end = None;
        // SAFETY: `new` made this box, and nothing uses it now.
        drop(unsafe { Box::from_raw(self.data) });
    }
}
