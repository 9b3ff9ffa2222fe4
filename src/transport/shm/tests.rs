//! Two ends of the shared-memory transport in one thread, with a queue for the network.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use super::*;
use crate::buffer::{Need, Place, Scratch};
use crate::transport::{Arrivals, Router, Transport};

type Wire = VecDeque<(Head, Vec<u8>)>;

/// Carries detours from rank 0 to rank 1, one for each poll.
struct Detour {
    wire: Rc<RefCell<Wire>>,

    scratch: Scratch,
}

impl Transport for Detour {
    fn send(&mut self, _: Rank, head: &Head, body: Body<'_>) -> Result<Receipt> {
        self.wire.borrow_mut().push_back((*head, body.bytes().to_vec()));
        Ok(Receipt(head.words[0] + 1))
    }

    fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    fn poll(&mut self, arrived: &mut Arrivals, _: bool) -> Result<bool> {
        let Some((head, bytes)) = self.wire.borrow_mut().pop_front() else { return Ok(false) };
        let body = self.scratch.copy(&bytes, Need::Essential)?;
        arrived.add_frame(Frame { source: Rank(0), head, body });
        Ok(true)
    }

    fn has_sent(&self, _: Rank, _: Receipt) -> bool {
        self.wire.borrow().is_empty()
    }

    fn is_busy(&self) -> bool {
        false
    }

    fn balance(&self) -> i64 {
        0
    }
}

fn pair(arena: usize) -> [(Router, Arc<Pool>); 2] {
    let made = SharedFile::create().unwrap();
    let (opened, wire) = (SharedFile::open(made.key()).unwrap(), Rc::default());
    [(0, made), (1, opened)].map(|(rank, file)| {
        let pool = Pool::new();
        let near = Shm::join(file.into(), Rank(rank), &[Rank(0), Rank(1)], 2, &pool).unwrap();
        let near = near.limited_to(arena);
        let far = Detour { wire: Rc::clone(&wire), scratch: Scratch::new(&pool) };
        (Router::new(Rank(rank), &pool, near, Box::new(far)), pool)
    })
}

/// Frame `number`. Its bytes look like the control words of entries soon to come.
fn frame(number: u64) -> (Head, Vec<u8>) {
    let mut random = fastrand::Rng::with_seed(number);
    let size = random.usize(..if number.is_multiple_of(64) { 60_000 } else { 200 });
    let body =
        ((number + random.u64(..900)) as u16).to_ne_bytes().repeat(size / 2 + 1)[..size].to_vec();
    (Head { port: Port(random.u16(..)), kind: random.u8(..), words: [number, !number, 3] }, body)
}

/// Returns how many frames took a detour, and how many followed one through shared memory.
fn stream(arena: usize, frames: u64) -> (u64, u64) {
    let [(mut sender, pool), (mut receiver, _)] = pair(arena);
    let (mut random, mut kept) = (fastrand::Rng::with_seed(frames), VecDeque::new());
    let (mut sent, mut received, mut detours, mut returns) = (0, 0, 0, 0);
    while received < frames {
        for _ in 0..random.u64(..400).min(frames - sent) {
            let (head, body) = frame(sent);
            let mut draft = pool.draft(body.len(), Place::PreferShared, Need::Refusable).unwrap();
            draft.copy_from_slice(&body);
            let piece = draft.finish();
            let body = if random.bool() { Body::Bytes(&body) } else { Body::Piece(&piece) };
            let detoured = sender.send(Rank(1), &head, body).unwrap() == Receipt(sent + 1);
            (detours, returns) =
                (detours + u64::from(detoured), returns + u64::from(detours > 0 && !detoured));
            sent += 1;
        }
        pool.trim();
        for _ in 0..random.u32(..800) {
            if random.bool() {
                receiver.poll().unwrap();
            }
            if let Some(arrived) = receiver.receive() {
                assert_eq!(arrived.head, frame(received).0);
                received += 1;
                kept.push_back(arrived);
            }
            // Bodies are read late and let go out of order, so early reuse would show.
            if kept.len() > 70 || (received == frames && !kept.is_empty()) {
                let old = kept.swap_remove_back(random.usize(..kept.len())).unwrap();
                assert!(*old.body == frame(old.head.words[0]).1);
            }
        }
    }
    assert!(receiver.receive().is_none());
    (detours, returns)
}

#[test]
fn frames_arrive_whole_and_in_order_across_the_wrap_around_of_stamps() {
    assert_eq!(stream(64 << 20, 140_000), (0, 0));
}

#[test]
fn frames_stay_in_order_while_shared_memory_runs_out_and_comes_back() {
    let (detours, returns) = stream(192 << 10, 30_000);
    assert!(detours > 100 && returns > 100, "{detours} detours, {returns} returns");
    assert_eq!(stream(0, 1000), (1000, 0));
}
