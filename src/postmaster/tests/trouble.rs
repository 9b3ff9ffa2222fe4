//! Ranks that are late, gone, or in the wrong call.

use std::time::Duration;

use super::{ALGORITHMS, Member, job};
use crate::error::{ErrorKind, Result};
use crate::ids::Rank;
use crate::postmaster::{Address, Message, Operand, Recipient};
use crate::reduce::Operation;
use crate::sys::clock::Clock;
use crate::transport::sim::Weather;

/// Runs `body` under every algorithm on 11 ranks of 3 hosts, with each in turn as the odd one out.
fn with_each_odd_rank(settings: &str, body: impl Fn(&Member, Rank) + Copy + 'static) {
    for (seed, odd) in (0..).zip(Rank::all(11)) {
        for algorithm in ALGORITHMS {
            let weather = Weather { seed, rough: true, ..Weather::default() };
            let hosts = (0..11).map(|rank| rank % 3).collect();
            job(hosts, &format!("exchange={algorithm} {settings}"), weather, move |member| {
                body(&member, odd)
            });
        }
    }
}

fn expect(outcome: Result<()>, kind: ErrorKind) -> String {
    let error = outcome.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    error.to_string()
}

#[test]
fn every_timeout_names_the_late_rank_and_the_call_can_be_resumed() {
    with_each_odd_rank("timeout=2", |member, late| {
        let calls: [&dyn Fn() -> Result<()>; 2] =
            [&|| member.postmaster.exchange(), &|| member.postmaster.fence()];
        for call in calls {
            if member.context.rank() == late {
                member.endpoint.sleep(Duration::from_secs(3));
            } else {
                let text = expect(call(), ErrorKind::Timeout);
                assert!(text.ends_with(&format!("for rank {late}")), "{text}");
            }
            call().unwrap();
        }
    });
}

#[test]
fn ranks_in_different_collectives_are_all_told_so() {
    with_each_odd_rank("", |member, odd| {
        let postmaster = &member.postmaster;
        let outcome =
            if member.context.rank() == odd { postmaster.fence() } else { postmaster.exchange() };
        let text = expect(outcome, ErrorKind::Mismatch);
        assert!(text.contains("pst_fence") && text.contains("pst_exchange"), "{text}");
        postmaster.destroy().unwrap().unwrap();
        // The notice must get out, as it would through MPI's own progress.
        member.context.serve_for(Duration::from_secs(1)).unwrap();
    });
}

#[test]
fn a_reduction_on_one_rank_alone_is_a_mismatch_on_all() {
    with_each_odd_rank("", |member, odd| {
        if member.context.rank() == odd {
            member.postmaster.reduce(0, Operation::Max, Operand::Integer(1)).unwrap();
        }
        assert!(expect(member.postmaster.exchange(), ErrorKind::Mismatch).contains("reductions"));
        member.context.serve_for(Duration::from_secs(1)).unwrap();
    });
}

#[test]
fn ranks_that_wait_for_one_that_has_left_are_told_so() {
    for algorithm in ALGORITHMS {
        job(vec![0, 0, 1, 1, 2], &format!("exchange={algorithm}"), Weather::default(), |member| {
            member.postmaster.exchange().unwrap();
            if member.context.rank() == Rank(3) {
                member.context.abandon();
            }
            assert!(expect(member.postmaster.exchange(), ErrorKind::State).contains("abandoned"));
            member.postmaster.destroy().unwrap().unwrap();
        });
    }
}

const TO_ONE: Recipient = Recipient::One(Rank(1));

fn send(member: &Member, to: Recipient) -> Result<()> {
    member.postmaster.lanes().first().send(to, Address::default(), &[0; 8])
}

#[test]
fn a_declaration_also_binds_the_queues_that_were_in_use_before_it() {
    for to in [Recipient::One(Rank(2)), Recipient::All] {
        job(vec![0; 3], "", Weather::default(), move |member| {
            member.postmaster.on_default_message(Some(&|_: &Message| 0)).unwrap();
            send(&member, to).unwrap();
            member.postmaster.exchange().unwrap();
            member.postmaster.declare_neighbors(Ok(&[1])).unwrap();
            for _ in 0..3 {
                if member.context.rank() == Rank(0) {
                    expect(send(&member, to), ErrorKind::Argument);
                }
                member.postmaster.exchange().unwrap();
            }
        });
    }
}

#[test]
fn a_worker_that_serves_or_tests_a_get_learns_that_its_master_has_left() {
    job(vec![0; 2], "", Weather::default(), |member| {
        if member.context.rank() == Rank(1) {
            return member.context.abandon();
        }
        let ticket = member.postmaster.get_begin(1, Address::default(), &[]).unwrap();
        expect(member.context.serve_for(Duration::from_secs(9)).map(drop), ErrorKind::State);
        expect(member.postmaster.get_test(ticket).map(drop), ErrorKind::State);
    });
}

#[test]
fn a_resumed_fence_does_not_vouch_for_a_set_made_after_its_timeout() {
    job(vec![0; 2], "timeout=2", Weather::default(), |member| {
        let postmaster = &member.postmaster;
        if member.context.rank() == Rank(1) {
            member.endpoint.sleep(Duration::from_secs(3));
            postmaster.fence().unwrap();
            member.endpoint.sleep(Duration::from_secs(1));
        } else {
            expect(postmaster.fence(), ErrorKind::Timeout);
            member.endpoint.sleep(Duration::from_millis(1500));
            postmaster.set(TO_ONE, Address::default(), &[]).unwrap();
            postmaster.fence().unwrap();
            assert!(
                expect(postmaster.flush(TO_ONE), ErrorKind::Handler).contains("not registered")
            );
        }
        postmaster.destroy().unwrap().unwrap();
    });
}

#[test]
fn a_quiesce_that_times_out_still_reports_an_earlier_failure() {
    job(vec![0; 2], "timeout=2", Weather::default(), |member| {
        let endpoint = member.endpoint.clone();
        let slow = move |_: &Message| {
            endpoint.sleep(Duration::from_secs(3));
            0
        };
        send(&member, Recipient::Others).unwrap();
        if member.context.rank() == Rank(1) {
            member.postmaster.on_default_message(Some(Box::leak(Box::new(slow)))).unwrap();
            return member.postmaster.quiesce().unwrap().1.unwrap();
        }
        expect(member.postmaster.quiesce().map(drop), ErrorKind::Timeout);
        expect(member.postmaster.quiesce().unwrap().1, ErrorKind::Handler);
    });
}
