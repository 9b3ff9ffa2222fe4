//! MPI's point-to-point protocols between simulated ranks, on virtual time.
//!
//! It takes the liberties that an MPI may take. A rank's MPI acts only inside that rank's tests.
//! A message is *eager*, and copied when it leaves, or a *rendezvous*, which is read only once its
//! receiver has matched it and its sender has heard so. Either may be held back at its sender.

use std::collections::{BTreeMap, VecDeque};
use std::ffi::c_int;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use super::heap::off_the_books;
use super::{LATENCY, Weather};
use crate::error::{Result, bail};
use crate::ids::Rank;
use crate::mpi::{Envelope, Fate, Finished, Network, Request};

/// Every MPI sends this much without asking the receiver.
const ALWAYS_EAGER: usize = 2048;

/// A communicator and a tag.
type Mailbox = (u32, c_int);

struct Datagram {
    source: Rank,
    mailbox: Mailbox,
    size: usize,
    /// An eager message's bytes.
    data: Option<Vec<u8>>,
    /// The send, if it waits to hear of the match.
    send: Option<u32>,
}

enum Stimulus {
    /// The sends held back for this rank may leave.
    Release(Rank),
    Datagram(Datagram),
    /// A send has been matched; for a rendezvous, by this receive.
    Matched(u32, Option<u32>),
    Data(u32, Vec<u8>),
}

struct InProgress {
    owner: Rank,
    peer: Option<Rank>,
    mailbox: Mailbox,
    address: usize,
    size: usize,
    synchronous: bool,
    /// What a send's memory held at its start.
    bytes: Vec<u8>,
    matched: Option<Envelope>,
    outcome: Option<Fate>,
}

#[derive(Default)]
struct Station {
    events: BTreeMap<(Duration, u64), Stimulus>,
    posted: VecDeque<u32>,
    unexpected: VecDeque<Datagram>,
    held_back: BTreeMap<Rank, Vec<u32>>,
    /// When the last message to each rank arrives, so that the next does not overtake it.
    last_arrival: BTreeMap<Rank, Duration>,
    /// Whether an operation has ended that no test has found yet.
    stirred: bool,
    traffic: WireCounts,
}

/// What a rank has sent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WireCounts {
    pub messages: u64,
    pub bytes: u64,
    /// Messages that came to this rank before their receive was posted.
    pub unexpected: u64,
}

struct Wires {
    weather: Weather,
    random: fastrand::Rng,
    eager_limit: usize,
    now: Duration,
    serial: u64,
    stations: Vec<Station>,
    operations: BTreeMap<u32, InProgress>,
    /// The ranks that have new events, and when those are due.
    alerts: Vec<(Rank, Duration)>,
}

/// The network between all ranks of a job.
#[derive(Clone)]
pub struct Fabric(Arc<Mutex<Wires>>);

impl Fabric {
    pub fn new(size: usize, weather: Weather) -> Self {
        let mut random = fastrand::Rng::with_seed(!weather.seed);
        let eager_limit = if weather.rough { ALWAYS_EAGER << random.u32(..5) } else { usize::MAX };
        let stations = Rank::all(size).map(|_| Station::default()).collect();
        let (now, serial, operations, alerts) = Default::default();
        let state =
            Wires { weather, random, eager_limit, now, serial, stations, operations, alerts };
        Self(Arc::new(Mutex::new(state)))
    }

    /// `rank`'s end of the communicator with this number.
    pub fn network(&self, rank: Rank, communicator: u32) -> SimulatedComm {
        SimulatedComm { fabric: self.clone(), rank, communicator }
    }

    pub fn now(&self) -> Duration {
        self.with(|state| state.now)
    }

    /// Lets time pass.
    pub fn advance(&self, time: Duration) {
        self.with(|state| state.now += time);
    }

    /// Does what `rank`'s MPI does while its host blocks in an MPI call of its own.
    pub fn progress(&self, rank: Rank) {
        self.with(|state| state.progress(rank));
    }

    pub fn traffic(&self, rank: Rank) -> WireCounts {
        self.with(|state| state.stations[rank.index()].traffic)
    }

    /// The sources of the receives that `rank` has posted, and their sizes.
    pub fn posted(&self, rank: Rank) -> Vec<(Option<Rank>, usize)> {
        let state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let posted = state.stations[rank.index()].posted.iter().map(|id| &state.operations[id]);
        posted.map(|receive| (receive.peer, receive.size)).collect()
    }

    /// When a test by `rank` will next find something to do.
    pub(super) fn next_event(&self, rank: Rank) -> Option<Duration> {
        self.with(|state| {
            let station = &mut state.stations[rank.index()];
            let next = station.events.first_key_value().map(|((time, _), _)| state.now.max(*time));
            if std::mem::take(&mut station.stirred) { Some(state.now) } else { next }
        })
    }

    pub(super) fn take_alerts(&self, mut alert: impl FnMut(Rank, Duration)) {
        self.with(|state| state.alerts.drain(..).for_each(|(rank, time)| alert(rank, time)));
    }

    fn with<T>(&self, work: impl FnOnce(&mut Wires) -> T) -> T {
        off_the_books(|| work(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner)))
    }
}

impl Wires {
    fn after_a_delay(&mut self) -> Duration {
        let rough = self.weather.rough;
        self.now + if rough { LATENCY * (1 << self.random.u32(..10)) / 3 } else { LATENCY }
    }

    fn plan(&mut self, rank: Rank, time: Duration, event: Stimulus) {
        self.serial += 1;
        self.stations[rank.index()].events.insert((time, self.serial), event);
        self.alerts.push((rank, time));
    }

    fn plan_soon(&mut self, rank: Rank, event: Stimulus) {
        let time = self.after_a_delay();
        self.plan(rank, time, event);
    }

    fn add(&mut self, operation: InProgress) -> u32 {
        self.serial += 1;
        self.operations.insert(self.serial as u32, operation);
        self.serial as u32
    }

    fn operation(&mut self, id: u32) -> &mut InProgress {
        self.operations.get_mut(&id).expect("a request was used after its end")
    }

    fn end(&mut self, id: u32, fate: Fate) {
        let operation = self.operation(id);
        operation.outcome = Some(fate);
        let owner = operation.owner;
        self.stations[owner.index()].stirred = true;
    }

    /// Ends a send, whose memory must be as it was, and gives its bytes.
    fn end_send(&mut self, id: u32) -> Vec<u8> {
        let planted = self.weather.false_receipts;
        let send = self.operation(id);
        // SAFETY: the sender keeps the memory until it has seen the send end, which is only after
        // this, unless a fault is planted.
        let now = || unsafe { std::slice::from_raw_parts(send.address as *const u8, send.size) };
        assert!(planted || send.size == 0 || now() == send.bytes, "a send's memory has changed");
        let (source, bytes) = (send.owner, std::mem::take(&mut send.bytes));
        self.end(id, Fate::Arrived(Envelope { source, size: bytes.len() }));
        bytes
    }

    fn start_send(&mut self, send: InProgress, to: Rank) -> u32 {
        let (from, size) = (send.owner, send.size);
        let (id, hold) = (self.add(send), self.weather.rough && self.random.u8(..8) == 0);
        let station = &mut self.stations[from.index()];
        station.traffic.messages += 1;
        station.traffic.bytes += size as u64;
        match station.held_back.get_mut(&to) {
            Some(sends) => sends.push(id),
            None if hold => {
                station.held_back.insert(to, vec![id]);
                self.plan_soon(from, Stimulus::Release(to));
            }
            None => self.depart(id, to),
        }
        id
    }

    fn depart(&mut self, id: u32, to: Rank) {
        let &mut InProgress { owner: source, mailbox, size, synchronous, .. } = self.operation(id);
        let (data, send) = match (size <= self.eager_limit, synchronous) {
            (true, false) => (Some(self.end_send(id)), None),
            (true, true) => (Some(self.operation(id).bytes.clone()), Some(id)),
            (false, _) => (None, Some(id)),
        };
        let earliest = self.after_a_delay();
        let last = self.stations[source.index()].last_arrival.entry(to).or_default();
        *last = earliest.max(*last);
        let time = *last;
        self.plan(to, time, Stimulus::Datagram(Datagram { source, mailbox, size, data, send }));
    }

    fn takes(&self, receive: u32, message: &Datagram) -> bool {
        let InProgress { peer, mailbox, .. } = &self.operations[&receive];
        *mailbox == message.mailbox && peer.is_none_or(|peer| peer == message.source)
    }

    fn post(&mut self, receive: InProgress) -> u32 {
        let (rank, id) = (receive.owner.index(), self.add(receive));
        let place = self.stations[rank].unexpected.iter().position(|it| self.takes(id, it));
        match place.and_then(|place| self.stations[rank].unexpected.remove(place)) {
            Some(message) => self.join(id, message),
            None => self.stations[rank].posted.push_back(id),
        }
        id
    }

    fn arrive(&mut self, rank: Rank, message: Datagram) {
        let posted = &self.stations[rank.index()].posted;
        let place = posted.iter().position(|&id| self.takes(id, &message));
        let station = &mut self.stations[rank.index()];
        match place.and_then(|place| station.posted.remove(place)) {
            Some(id) => self.join(id, message),
            None => {
                station.traffic.unexpected += 1;
                station.unexpected.push_back(message);
            }
        }
    }

    fn join(&mut self, id: u32, Datagram { source, size, data, send, .. }: Datagram) {
        self.operation(id).matched = Some(Envelope { source, size });
        if let Some(send) = send {
            self.plan_soon(source, Stimulus::Matched(send, data.is_none().then_some(id)));
        }
        match data {
            Some(data) => self.land(id, &data),
            // What is read before the receive has ended must be wrong.
            None => self.write(id, &vec![0xa5; size]),
        }
    }

    fn write(&mut self, id: u32, data: &[u8]) {
        let receive = self.operation(id);
        let (to, size) = (receive.address as *mut u8, data.len().min(receive.size));
        // SAFETY: the receiver leaves this memory to the network until the receive has ended.
        unsafe { std::ptr::copy_nonoverlapping(data.as_ptr(), to, size) };
    }

    fn land(&mut self, id: u32, data: &[u8]) {
        self.write(id, data);
        let envelope = self.operation(id).matched.expect("data follows a match");
        self.end(id, Fate::Arrived(envelope));
    }

    fn progress(&mut self, rank: Rank) {
        while let Some(next) = self.stations[rank.index()].events.first_entry()
            && next.key().0 <= self.now
        {
            match next.remove() {
                Stimulus::Release(to) => {
                    let sends = self.stations[rank.index()].held_back.remove(&to);
                    sends.into_iter().flatten().for_each(|id| self.depart(id, to));
                }
                Stimulus::Datagram(message) => self.arrive(rank, message),
                Stimulus::Matched(send, receive) => {
                    let data = self.end_send(send);
                    if let Some(receive) = receive {
                        let to = self.operation(receive).owner;
                        self.plan_soon(to, Stimulus::Data(receive, data));
                    }
                }
                Stimulus::Data(receive, data) => self.land(receive, &data),
            }
        }
    }

    /// Takes the outcome of an operation that has ended.
    fn collect(&mut self, request: &mut Request) -> Result<Option<Fate>> {
        let id = request.number();
        let Some(fate) = self.operation(id).outcome else { return Ok(None) };
        *request = Request::default();
        let room = self.operations.remove(&id).map_or(0, |operation| operation.size);
        match fate {
            Fate::Arrived(Envelope { size, .. }) if size > room => {
                bail!(Mpi, "MPI_Test failed: a message of {size} bytes was truncated to {room}")
            }
            fate => Ok(Some(fate)),
        }
    }

    /// Like MPI, it makes progress only if the operation has not ended already.
    fn test(&mut self, rank: Rank, request: &mut Request) -> Result<Option<Fate>> {
        if request.is_null() {
            return Ok(Some(Fate::Cancelled));
        }
        if self.operation(request.number()).outcome.is_none() {
            self.progress(rank);
        }
        self.collect(request)
    }

    /// Passes on the receives that have ended, until `found` has enough. If none has, it makes
    /// progress, and leaves what that brings for the next call, as Open MPI does.
    fn test_many(
        &mut self,
        rank: Rank,
        receives: &mut [Request],
        mut found: impl FnMut(usize, Envelope) -> bool,
    ) -> Result<()> {
        let mut any = false;
        for (place, request) in receives.iter_mut().enumerate().filter(|(_, it)| !it.is_null()) {
            if let Some(Fate::Arrived(envelope)) = self.collect(request)? {
                any = true;
                if found(place, envelope) {
                    break;
                }
            }
        }
        if !any {
            self.progress(rank);
        }
        Ok(())
    }
}

pub struct SimulatedComm {
    fabric: Fabric,
    rank: Rank,
    communicator: u32,
}

impl SimulatedComm {
    fn operation(
        &self,
        peer: Option<Rank>,
        tag: c_int,
        data: *const u8,
        size: usize,
    ) -> InProgress {
        assert!((0..=self.largest_tag()).contains(&tag) && c_int::try_from(size).is_ok());
        let (owner, mailbox, address) = (self.rank, (self.communicator, tag), data as usize);
        let (synchronous, bytes, matched, outcome) = Default::default();
        InProgress { owner, peer, mailbox, address, size, synchronous, bytes, matched, outcome }
    }
}

impl Network for SimulatedComm {
    fn ranks(&self) -> usize {
        self.fabric.with(|state| state.stations.len())
    }

    unsafe fn send(
        &self,
        to: Rank,
        tag: c_int,
        data: *const u8,
        size: usize,
        synchronous: bool,
    ) -> Result<Request> {
        self.fabric.with(|state| {
            // SAFETY: the caller's promise.
            let bytes = unsafe { std::slice::from_raw_parts(data, size) }.to_vec();
            let send =
                InProgress { synchronous, bytes, ..self.operation(Some(to), tag, data, size) };
            let id = state.start_send(send, to);
            Ok(if state.weather.false_receipts {
                Request::default()
            } else {
                Request::numbered(id)
            })
        })
    }

    unsafe fn receive(
        &self,
        from: Option<Rank>,
        tag: c_int,
        data: *mut u8,
        room: usize,
    ) -> Result<Request> {
        let receive = self.operation(from, tag, data, room);
        Ok(Request::numbered(self.fabric.with(|state| state.post(receive))))
    }

    fn test(&self, request: &mut Request) -> Result<bool> {
        self.test_cancel(request).map(|fate| fate.is_some())
    }

    fn test_receive(&self, request: &mut Request) -> Result<Option<Envelope>> {
        Ok(self.test_cancel(request)?.map(|fate| match fate {
            Fate::Arrived(envelope) => envelope,
            Fate::Cancelled => panic!("a null or cancelled receive has no message"),
        }))
    }

    fn test_any(&self, receives: &mut [Request]) -> Result<Option<(usize, Envelope)>> {
        let mut first = None;
        let found = |place, envelope| first.replace((place, envelope)).is_none();
        self.fabric.with(|state| state.test_many(self.rank, receives, found)).map(|()| first)
    }

    fn test_some(&self, receives: &mut [Request], finished: &mut Finished) -> Result<()> {
        finished.prepare(receives.len())?;
        let found = |place, envelope| {
            finished.receives.push((place, envelope));
            false
        };
        self.fabric.with(|state| state.test_many(self.rank, receives, found))
    }

    fn probe(&self, from: Option<Rank>, tag: c_int) -> Result<Option<Envelope>> {
        self.fabric.with(|state| {
            state.progress(self.rank);
            let found = state.stations[self.rank.index()].unexpected.iter().find(|message| {
                message.mailbox == (self.communicator, tag)
                    && from.is_none_or(|from| from == message.source)
            });
            Ok(found.map(|&Datagram { source, size, .. }| Envelope { source, size }))
        })
    }

    fn cancel(&self, request: &mut Request) -> Result<()> {
        self.fabric.with(|state| {
            let posted = &mut state.stations[self.rank.index()].posted;
            let place = posted.iter().position(|&id| !request.is_null() && id == request.number());
            if let Some(id) = place.and_then(|place| posted.remove(place)) {
                state.end(id, Fate::Cancelled);
            }
        });
        Ok(())
    }

    fn test_cancel(&self, request: &mut Request) -> Result<Option<Fate>> {
        self.fabric.with(|state| state.test(self.rank, request))
    }

    fn detach(&self, request: &mut Request) -> bool {
        let _ = self.test(request);
        !std::mem::take(request).is_null()
    }

    fn largest_tag(&self) -> c_int {
        32767
    }
}
