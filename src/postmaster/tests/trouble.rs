//! Ranks that are late, gone, or in the wrong call.

use std::time::Duration;

use super::{ALGORITHMS, Member, job};
use crate::error::{ErrorKind, Result};
use crate::ids::Rank;
use crate::postmaster::{Operand, Operation};
use crate::transport::Clock;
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
