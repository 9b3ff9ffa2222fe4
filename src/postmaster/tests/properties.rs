//! Random programs on the rough network keep the promises, and planted faults do not go unseen.
//!
//! A failure prints its seed. `SEED=n cargo test random_programs` runs that one alone, and
//! `SEEDS=n` runs more of them.

use std::panic::catch_unwind;

use super::programs::run_program;
use crate::transport::sim::{Tamper, Weather};

#[test]
fn random_programs_keep_every_promise() {
    let number = |name| std::env::var(name).ok().map(|text: String| text.parse::<u64>().unwrap());
    for seed in number("SEED").map_or(0..number("SEEDS").unwrap_or(400), |seed| seed..seed + 1) {
        let shared_memory = seed / 8 % 2 == 1;
        let weather = Weather { seed, rough: true, shared_memory, ..Weather::default() };
        let outcome = catch_unwind(|| run_program(weather));
        assert!(outcome.is_ok(), "the program fails with SEED={seed}");
    }
}

/// Checks that some program fails in this weather, and with one of these `complaints`.
fn is_caught(tamper: Option<Tamper>, complaints: &[&str]) {
    let caught = (0..100).any(|seed| {
        let weather = Weather {
            seed,
            rough: true,
            tamper,
            false_receipts: tamper.is_none(),
            ..Weather::default()
        };
        catch_unwind(|| run_program(weather)).is_err_and(|panic| {
            let text = panic
                .downcast_ref::<String>()
                .map(String::as_str)
                .or(panic.downcast_ref::<&str>().copied());
            complaints.iter().any(|complaint| text.unwrap_or_default().contains(complaint))
        })
    });
    assert!(caught, "no program complained of {complaints:?}");
}

/// The kinds of frame that the planted faults change.
const PARCEL: u8 = 0;
const SET: u8 = 16;
const FAILED: u8 = 21;

#[test]
fn a_planted_loss_of_messages_is_caught() {
    let empty: Tamper = |frames| {
        frames
            .iter_mut()
            .filter(|(head, body)| head.port.0 > 0 && head.kind == PARCEL && body.len() == 16)
            .for_each(|(_, body)| body.clear())
    };
    is_caught(Some(empty), &["a message was not delivered", "a message is out of order"]);
}

#[test]
fn a_planted_disorder_of_lanes_is_caught() {
    let reverse: Tamper = |frames| {
        frames
            .iter_mut()
            .filter(|(head, _)| head.port.0 > 0 && head.kind == PARCEL)
            .for_each(|(head, _)| head.words[0] ^= 0xffff)
    };
    is_caught(Some(reverse), &["a message is out of order"]);
}

#[test]
fn a_planted_second_copy_of_a_set_is_caught() {
    is_caught(
        Some(|frames| frames.extend(frames.iter().find(|(head, _)| head.kind == SET).cloned())),
        &["out of order or doubled"],
    );
}

#[test]
fn a_planted_loss_of_stamps_is_caught() {
    let unstamp: Tamper = |frames| {
        frames
            .iter_mut()
            .filter(|(head, _)| head.kind == SET)
            .for_each(|(head, _)| head.words[1] &= 0xffff_ffff)
    };
    is_caught(Some(unstamp), &["a request overtook a collective"]);
}

#[test]
fn a_planted_silence_about_failed_sets_is_caught() {
    let silence: Tamper = |frames| {
        frames
            .iter_mut()
            .filter(|(head, _)| head.kind == FAILED)
            .for_each(|(head, _)| head.kind += 1)
    };
    is_caught(Some(silence), &["a flush hid a failure", "not each reported once"]);
}

#[test]
fn a_planted_return_while_a_peer_needs_help_is_caught() {
    is_caught(None, &["hangs", "has waited 100 s"]);
}
