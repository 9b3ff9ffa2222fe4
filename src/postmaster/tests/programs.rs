//! A random program, which tells the model all that it does and sees.

use std::cell::{Cell, RefCell, RefMut};
use std::rc::{Rc, Weak};
use std::time::Duration;

use fastrand::Rng;

use super::model::{Item, Model, RankState, bytes};
use super::{ALGORITHMS, Member, job, payload};
use crate::context::Scope;
use crate::error::{ErrorKind, Result};
use crate::ids::{LaneId, Rank};
use crate::postmaster::{Address, Kind, Message, Operand, Recipient, Reply};
use crate::reduce::Operation;
use crate::sys::clock::Clock;
use crate::transport::sim::Weather;

const ITEM_SIZE: usize = 12;
/// The handler of the set in which workers run their part of a program.
const COMMAND: u32 = 7777;

struct Actor {
    member: Member,
    own: Rank,
    size: usize,
    model: Rc<RefCell<Model>>,
    /// This rank's own dice, and those that fall alike on all ranks.
    random: RefCell<Rng>,
    script: RefCell<Rng>,
    /// If handlers make gets, the host may block only after a fence.
    handlers_get: bool,
    /// Whether it keeps to lane 0 and to messages, as most programs do.
    is_plain: bool,
    /// The set that all ranks but 0 are inside, and whether this rank has run it.
    command: Rc<Cell<Option<u64>>>,
    commanded: Cell<bool>,
    failed_messages: Cell<u64>,
    /// The step and the count of collectives when the quiesce in progress began.
    quiescing: Cell<Option<(u64, u64)>>,
}

/// How many failures an outcome reports.
fn failures(outcome: Result<()>) -> u64 {
    let Err(error) = outcome else { return 0 };
    assert_eq!(error.kind(), ErrorKind::Handler, "{error}");
    let text = error.to_string();
    let more = text.strip_suffix(" more failed too").and_then(|text| text.rsplit(' ').next());
    1 + more.map_or(0, |count| count.parse().unwrap())
}

/// What the getter on `rank` answers to get `id`.
fn answer(id: u64, rank: Rank) -> Vec<Vec<u8>> {
    let mut random = Rng::with_seed(id * 100 + u64::from(rank.0));
    let same = random.bool().then(|| random.usize(..20));
    (0..random.u64(..5))
        .map(|item| {
            bytes(id + item, same.unwrap_or_else(|| random.usize(..3000) >> random.u32(..10)))
        })
        .collect()
}

impl Actor {
    fn state(&self) -> RefMut<'_, RankState> {
        RefMut::map(self.model.borrow_mut(), |model| &mut model.ranks[self.own.index()])
    }

    fn roll(&self, sides: usize) -> usize {
        self.random.borrow_mut().usize(..sides)
    }

    fn roll_alike(&self, sides: usize) -> usize {
        self.script.borrow_mut().usize(..sides)
    }

    /// Makes a call that may run handlers.
    fn waiting<T>(&self, is_get: bool, call: impl FnOnce() -> T) -> T {
        let nested = is_get && self.member.context.scope() != Scope::Host;
        self.calling((true, nested), call)
    }

    fn calling<T>(&self, flags: (bool, bool), call: impl FnOnce() -> T) -> T {
        let set = |(may_serve, in_nested_get)| {
            let state = &mut *self.state();
            (
                std::mem::replace(&mut state.may_serve, may_serve),
                std::mem::replace(&mut state.in_nested_get, in_nested_get),
            )
        };
        let outer = set(flags);
        let result = call();
        set(outer);
        result
    }

    fn recipient(&self) -> Recipient {
        match self.roll(12) {
            0 => Recipient::All,
            1 => Recipient::Others,
            _ => Recipient::One(Rank(self.roll(self.size) as u32)),
        }
    }

    fn may_send(&self, to: Recipient) -> bool {
        let allowed = |ranks: &Vec<Rank>| {
            to.ranks(self.own, self.size).all(|rank| rank == self.own || ranks.contains(&rank))
        };
        self.state().neighbors.as_ref().is_none_or(allowed)
    }

    fn make(
        &self,
        kind: Kind,
        lane: u32,
        life: u32,
        to: impl Iterator<Item = Rank>,
    ) -> (Address, Vec<u8>) {
        let size = [8, 0, self.roll(40), self.roll(400), self.roll(40_000)][self.roll(41) / 10];
        self.make_sized(kind, (lane, size), life, to)
    }

    fn make_sized(
        &self,
        kind: Kind,
        (lane, size): (u32, usize),
        life: u32,
        to: impl Iterator<Item = Rank>,
    ) -> (Address, Vec<u8>) {
        let item = Item {
            kind,
            source: self.own,
            lane,
            size,
            life,
            fails: self.roll(25) == 0,
            step: 0,
            returned: 0,
            origin: None,
        };
        let id = self.model.borrow_mut().make(item, to);
        (Address::new([0, 5, 1 << 20][self.roll(3)], id), bytes(id, size))
    }

    fn send(&self, life: u32) {
        let (to, lane) =
            (self.recipient(), [0, 0, 1, 900][self.roll(if self.is_plain { 2 } else { 4 })]);
        let sent = self.member.postmaster.lanes().open(LaneId(lane)).map(|cell| {
            if !self.may_send(to) {
                assert_eq!(
                    cell.send(to, Address::default(), &[]).unwrap_err().kind(),
                    ErrorKind::Argument
                );
                return Ok(());
            }
            match self.roll(6) {
                0 => {
                    let wanted =
                        |&rank: &Rank| self.roll(2) == 0 && self.may_send(Recipient::One(rank));
                    let ranks: Vec<Rank> = Rank::all(self.size).rev().filter(wanted).collect();
                    let (address, data) = self.make(Kind::Send, lane, life, ranks.iter().copied());
                    cell.multicast(
                        &ranks.iter().map(|rank| rank.0 as i32).collect::<Vec<_>>(),
                        address,
                        &data,
                    )
                }
                1 if !self.is_plain => {
                    let (stream, items) = (
                        self.member.postmaster.stream(3, ITEM_SIZE)?,
                        bytes(
                            self.roll(99) as u64,
                            ITEM_SIZE * (1 + self.roll([3, 30, 500][self.roll(3)])),
                        ),
                    );
                    let mut room = cell.outlet(&stream, to)?.reserve(items.len())?;
                    // SAFETY: the room is the caller's until the lane's next call.
                    unsafe { room.as_mut() }.copy_from_slice(&items);
                    let key = (
                        self.state().step,
                        self.own,
                        lane,
                        [Recipient::All, Recipient::Others]
                            .iter()
                            .filter(|&&many| many <= to)
                            .count() as u32,
                    );
                    for rank in to.ranks(self.own, self.size) {
                        self.model.borrow_mut().ranks[rank.index()]
                            .items
                            .entry(key)
                            .or_default()
                            .extend(&items);
                    }
                    Ok(())
                }
                _ => {
                    let (address, data) =
                        self.make(Kind::Send, lane, life, to.ranks(self.own, self.size));
                    match cell.try_reserve(to.code() as i32, address, data.len()) {
                        // SAFETY: as above.
                        Some(mut room) => unsafe { room.as_mut() }.copy_from_slice(&data),
                        None => cell.send(to, address, &data)?,
                    }
                    Ok(())
                }
            }
        });
        sent.unwrap().unwrap();
    }

    fn set(&self, life: u32) {
        let (to, postmaster) = (self.recipient(), &self.member.postmaster);
        let (address, data) = self.make(Kind::Set, 0, life, to.ranks(self.own, self.size));
        if self.roll(5) > 0 || data.is_empty() {
            let rank = to.code() as i32;
            if !postmaster.try_join_set(rank, address, &data)
                && !postmaster.try_set(rank, address, &data)
            {
                postmaster.set(to, address, &data).unwrap();
            }
            return;
        }
        let (prefix, slice) = data.split_at(self.roll(data.len()));
        let sizes: Vec<usize> = Rank::all(self.size)
            .map(|rank| slice.len() * usize::from(to.includes(rank, self.own)))
            .collect();
        postmaster.set_vec(address, prefix, &slice.repeat(to.count(self.size)), &sizes).unwrap();
    }

    /// Begins a few gets, and then ends or cancels each.
    fn get(&self, life: u32) {
        let postmaster = &self.member.postmaster;
        let begin = |_| {
            let from = self.recipient();
            let (address, arguments) =
                self.make(Kind::Get, 0, life, from.ranks(self.own, self.size));
            (
                from,
                address.target,
                postmaster.get_begin(from.code() as i32, address, &arguments).unwrap(),
            )
        };
        for (from, id, ticket) in
            (0..1 + self.roll(5) / 3).map(begin).collect::<Vec<_>>().into_iter().rev()
        {
            if self.roll(10) == 0 {
                postmaster.get_cancel(ticket).unwrap();
                continue;
            }
            let values = self.waiting(true, || postmaster.get_end_vec(ticket));
            if self.model.borrow().items[id as usize].fails && from.count(self.size) > 0 {
                assert_eq!(failures(values.map(drop)), from.count(self.size) as u64);
                continue;
            }
            let (values, ranks) = (values.unwrap(), || from.ranks(self.own, self.size));
            let found: Vec<&[u8]> =
                (0..values.count()).map(|index| values.item(index).unwrap()).collect();
            assert_eq!(found, ranks().flat_map(|rank| answer(id, rank)).collect::<Vec<_>>());
            assert!(
                ranks().all(
                    |rank| values.joined(rank).unwrap_or_default() == answer(id, rank).concat()
                )
            );
        }
    }

    fn flush(&self) {
        let target = (self.roll(2) == 0).then(|| Rank(self.roll(self.size) as u32));
        let made = self.model.borrow().items.len();
        let outcome = self.waiting(false, || {
            self.member.postmaster.flush(target.map_or(Recipient::All, Recipient::One))
        });
        self.state().failures_reported += failures(outcome);
        self.model.borrow().check_flush(self.own, target, made);
    }

    fn poll(&self) {
        let held = self.roll(3) == 0;
        if held {
            self.member.postmaster.hold().unwrap();
        }
        self.state().held = held;
        self.waiting(false, || self.member.context.poll()).unwrap();
        if std::mem::take(&mut self.state().held) {
            self.member.postmaster.release().unwrap();
        }
    }

    /// Does up to `most` things, whose handlers may do more while they have `life`.
    fn act(&self, most: usize, life: u32, may_get: bool) {
        let free = self.member.context.scope() == Scope::Host && self.command.get().is_none();
        for _ in 0..self.roll(most + 1) {
            match self.roll(12) {
                0..5 => self.send(life),
                5..8 => self.set(life),
                8 if may_get => self.get(life),
                9 if free => self.flush(),
                10 if free => self.poll(),
                _ => self.member.endpoint.sleep(Duration::from_micros(1 << self.roll(10))),
            }
        }
    }

    fn handle(&self, message: &Message, reply: Option<&mut Reply>) -> i32 {
        if let Some((first, before)) = self.quiescing.get() {
            // A quiesce's own exchanges begin and return unseen.
            let (mut state, step) = (self.state(), self.member.postmaster.step().0);
            (state.step, state.returned) = (step, before + step - first - 1);
        }
        let item = self.model.borrow_mut().start(self.own, message);
        self.calling((false, false), || match item.life.checked_sub(1) {
            _ if message.handler == COMMAND => self.obey(),
            Some(life) => self.act(2, life, self.handlers_get),
            None => {}
        });
        assert!(payload(message) == bytes(message.target, item.size), "a payload is damaged");
        if let Some(reply) = reply {
            answer(message.target, self.own).iter().for_each(|item| reply.append(item).unwrap());
        }
        match item.kind {
            Kind::Send => self.failed_messages.update(|count| count + u64::from(item.fails)),
            _ => self.model.borrow_mut().finish(self.own),
        }
        item.fails.into()
    }

    /// Checks that the streams hold what was pushed in the steps up to `step`.
    fn check_items(&self, step: u64) {
        let later = self.state().items.split_off(&(step + 1, Rank(0), 0, 0));
        let expected = std::mem::replace(&mut self.state().items, later);
        let streams = self.member.postmaster.streams.borrow();
        let found = streams.read(3).map(|(batch, piece)| {
            (batch.source as u32, batch.lane, batch.count * ITEM_SIZE, piece)
        });
        assert!(
            found.eq(expected.iter().map(|(key, items)| (key.1.0, key.2, items.len(), &items[..]))),
            "the wrong stream items"
        );
    }

    /// Some steps that are alike, so that the receives for them stand, and then one that is not.
    fn break_a_pattern(&self) {
        let (postmaster, is_dense) = (&self.member.postmaster, self.roll_alike(3) == 0);
        let mut recipients = vec![self.recipient()];
        if is_dense || self.roll(2) == 0 {
            recipients = Rank::all(self.size).map(Recipient::One).collect();
        }
        let size = || self.roll(60_000) >> (4 * self.roll(4));
        let send = |size: usize| {
            for &to in recipients.iter().filter(|&&to| size > 0 && self.may_send(to)) {
                let ranks = to.ranks(self.own, self.size);
                let (address, data) = self.make_sized(Kind::Send, (0, size), 0, ranks);
                postmaster.lanes().open(LaneId(0)).unwrap().send(to, address, &data).unwrap();
            }
        };
        let (usual, reduces) =
            (if is_dense { 4096 + self.roll(2000) } else { size() }, self.roll_alike(3) == 0);
        for _ in 0..4 + self.roll_alike(4) {
            send(usual);
            self.exchange_as(false, reduces, None);
        }
        // No handler that could wait for a blocked rank is left after this.
        self.fence();
        send([usual, 0, size(), 3 * usual][self.roll(4)]);
        if self.roll(4) == 0 {
            self.member.endpoint.sleep(Duration::from_millis(5));
        }
        let blocked = Rank(self.roll_alike(2 * self.size) as u32);
        let may_block = matches!(postmaster.exchange_name().to_bytes(), b"direct");
        self.exchange_as(false, false, may_block.then_some(blocked));
        self.fence();
    }

    /// Stands for an MPI call of the host's that ends once all others have ended the step.
    fn block_in_mpi(&self) {
        let (endpoint, returned) = (&self.member.endpoint, self.state().returned);
        let ended = || self.model.borrow().ranks.iter().filter(|it| it.returned > returned).count();
        let mut nap = Duration::from_micros(20);
        while ended() < self.size - 1 {
            endpoint.fabric().progress(self.own);
            endpoint.sleep(nap);
            nap = Duration::from_millis(20).min(nap + nap / 4);
        }
    }

    fn exchange(&self) {
        self.exchange_as(self.roll_alike(2) == 0, self.roll_alike(2) == 0, None);
    }

    fn exchange_as(&self, overlap: bool, reduce: bool, blocked: Option<Rank>) {
        let (postmaster, step) = (&self.member.postmaster, self.state().step);
        let operand = |rank: Rank| {
            (f64::from(rank.0) - 2.0) * 10_f64.powi((rank.0 as i32 + step as i32) % 2 * 15)
        };
        if reduce {
            postmaster
                .reduce(1, Operation::Sum, Operand::Double(operand(self.own) + 0.25))
                .unwrap();
            postmaster
                .reduce(15, Operation::Min, Operand::Integer(operand(self.own) as i64))
                .unwrap();
        }
        self.state().step += 1;
        let outcome = if blocked == Some(self.own) {
            postmaster.exchange_begin().unwrap();
            self.block_in_mpi();
            self.waiting(false, || postmaster.exchange_end())
        } else if overlap {
            postmaster.exchange_begin().unwrap();
            // A get or flush now could wait for a rank that has ended the step, and blocks.
            (0..self.roll(3))
                .for_each(|_| if self.roll(2) == 0 { self.send(1) } else { self.set(1) });
            postmaster.exchange_test().unwrap();
            self.waiting(false, || postmaster.exchange_end())
        } else {
            self.waiting(false, || postmaster.exchange())
        };
        self.state().returned += 1;
        assert_eq!(failures(outcome), self.failed_messages.take());
        self.model.borrow().check_exchange(self.own, step);
        self.check_items(step);
        let quarters: i128 =
            Rank::all(self.size).map(|rank| (4.0 * (operand(rank) + 0.25)) as i128).sum();
        let least = Rank::all(self.size).map(|rank| operand(rank) as i64).min();
        assert_eq!(postmaster.reduced_double(1).ok(), reduce.then_some(quarters as f64 / 4.0));
        assert_eq!(postmaster.reduced_integer(15).ok(), least.filter(|_| reduce));
    }

    fn fence(&self) {
        let outcome = self.waiting(false, || self.member.postmaster.fence());
        self.state().failures_reported += failures(outcome);
        self.model.borrow().check_fence(self.own, self.command.get());
        self.state().returned += 1;
    }

    fn quiesce(&self) {
        let RankState { step: first, returned: before, .. } = *self.state();
        self.quiescing.set(Some((first, before)));
        let (steps, outcome) = self.waiting(false, || self.member.postmaster.quiesce()).unwrap();
        self.quiescing.set(None);
        let mut state = self.state();
        (state.step, state.returned) = (first + steps, before + steps);
        drop(state);
        assert_eq!(failures(outcome) > 0, self.failed_messages.take() > 0);
        self.model.borrow().check_quiet(self.own);
        self.check_items(first + steps - 1);
    }

    fn declare(&self) {
        let ranks: Vec<Rank> = Rank::all(self.size).filter(|_| self.roll(3) > 0).collect();
        let list: Vec<i32> = ranks.iter().map(|rank| rank.0 as i32).collect();
        self.member.postmaster.declare_neighbors(Ok(&list)).unwrap();
        self.state().neighbors = Some(ranks);
        self.state().returned += 1;
        self.model.borrow_mut().peers_only = self.member.postmaster.exchange_name() == c"neighbors";
    }

    /// As in MOOSE: rank 0 has the others run some steps inside a set.
    fn steer(&self) {
        self.fence();
        self.member.block_until_all_do();
        if self.own == Rank(0) {
            let item = Item {
                kind: Kind::Set,
                source: self.own,
                lane: 0,
                size: 0,
                life: 0,
                fails: false,
                step: 0,
                returned: 0,
                origin: None,
            };
            let id = self.model.borrow_mut().make(item, Rank::all(self.size).skip(1));
            self.command.set(Some(id));
            self.member.postmaster.set(Recipient::Others, Address::new(COMMAND, id), &[]).unwrap();
            self.obey();
        }
        while !self.commanded.take() {
            self.waiting(false, || self.member.context.serve_for(Duration::from_millis(1)))
                .unwrap();
        }
        self.fence();
        self.member.block_until_all_do();
        self.command.set(None);
    }

    fn obey(&self) {
        // Once every rank is inside the command, no other set can start beneath it.
        self.fence();
        for _ in 0..2 {
            self.act(4, 2, true);
            self.exchange();
        }
        self.fence();
        self.commanded.set(true);
    }

    fn run(&self) {
        self.member.postmaster.stream(3, ITEM_SIZE).unwrap();
        if self.roll_alike(3) == 0 {
            self.declare();
        }
        for _ in 0..12 {
            self.act(8, 2, true);
            let (choice, blocks) = (self.roll_alike(11), self.roll_alike(2) == 0);
            match choice {
                0..6 => self.exchange(),
                6 | 7 => self.fence(),
                8 => self.quiesce(),
                9 => self.break_a_pattern(),
                _ => self.steer(),
            }
            // Under `neighbors` a rank further off may still be in an earlier step, and get.
            if blocks && (choice >= 6 || !(self.handlers_get || self.model.borrow().peers_only)) {
                self.member.block_until_all_do();
            }
        }
        let outcome = self.waiting(false, || self.member.postmaster.destroy()).unwrap();
        self.state().failures_reported += failures(outcome);
        self.model.borrow().check_fence(self.own, None);
    }
}

pub fn run_program(weather: Weather) {
    let mut shape = Rng::with_seed(weather.seed);
    let (size, nodes) = (shape.usize(1..10), shape.u64(1..5));
    let hosts = (0..size).map(|_| shape.u64(..nodes)).collect();
    let settings = format!(
        "exchange={} join={} buffer_size={} {} shm_size={}",
        ALGORITHMS[weather.seed as usize % 4],
        ["off", "on"][weather.seed as usize / 4 % 2],
        shape.choice(["0", "64", "4K", "1M"]).unwrap(),
        if shape.u8(..4) == 0 { "max_buffer=1G" } else { "" },
        ["256M", "20K", "256M", "200K"][weather.seed as usize / 16 % 4]
    );
    let mut model = Model::default();
    model.ranks.resize_with(size, RankState::default);
    let (model, command, handlers_get) =
        (Rc::new(RefCell::new(model)), Rc::default(), shape.bool());
    job(hosts, &settings, weather, move |member| {
        let own = member.context.rank();
        let actor = Rc::new(Actor {
            member,
            own,
            size,
            model: Rc::clone(&model),
            random: Rng::with_seed(weather.seed << 8 | u64::from(own.0)).into(),
            script: shape.clone().into(),
            handlers_get,
            is_plain: weather.seed / 64 % 2 == 1,
            command: Rc::clone(&command),
            commanded: Cell::default(),
            failed_messages: Cell::default(),
            quiescing: Cell::default(),
        });
        let weak: &Weak<Actor> = Box::leak(Box::new(Rc::downgrade(&actor)));
        let handler = Box::leak(Box::new(move |message: &Message| {
            weak.upgrade().unwrap().handle(message, None)
        }));
        let getter = Box::leak(Box::new(move |message: &Message, reply: &mut Reply| {
            weak.upgrade().unwrap().handle(message, Some(reply))
        }));
        actor.member.postmaster.on_default_message(Some(handler)).unwrap();
        actor.member.postmaster.on_default_get(Some(getter)).unwrap();
        actor.run();
    });
}
