use super::*;
use crate::error::ErrorKind;

#[test]
fn a_copy_of_any_short_length_is_exact() {
    let from: Vec<u8> = (1..=140).collect();
    for len in 0..140 {
        let mut to = [0; 141];
        copy(&mut to, &from[..len]);
        assert_eq!(to[..len], from[..len]);
        assert!(to[len..].iter().all(|&byte| byte == 0));
    }
}

#[test]
fn pieces_keep_their_bytes_while_the_scratch_is_reused() {
    let pool = Pool::new();
    let mut scratch = Scratch::new(&pool);
    let mut random = fastrand::Rng::with_seed(1);
    let mut kept: Vec<(Piece, Vec<u8>)> = Vec::new();
    for round in 0..if cfg!(miri) { 200 } else { 20_000 } {
        let longest = if round % 50 == 0 { 40_000 } else { 300 };
        let bytes = vec![random.u8(..); random.usize(..longest)];
        let piece = scratch.copy(&bytes, Need::Essential).unwrap();
        assert_eq!(piece.as_ptr().addr() % 8, 0);
        kept.push((piece, bytes));
        if kept.len() > 30 {
            let (piece, bytes) = kept.swap_remove(random.usize(..kept.len()));
            assert_eq!(*piece, *bytes);
        }
    }
    assert!(pool.memory().1 < 2 << 20);
}

#[test]
fn a_writer_rewinds_only_when_its_pieces_are_gone() {
    let mut writer = Writer::default();
    writer.move_to(&Pool::new(), 64, Place::Private, Need::Refusable).unwrap();
    assert!(writer.claim(1).is_none());
    writer.allow(usize::MAX);
    writer.claim(3).unwrap().copy_from_slice(b"abc");
    let piece = writer.seal();
    assert!(!writer.rewind());
    assert_eq!((&*piece, writer.spare()), (&b"abc"[..], 56));
    drop(piece);
    assert!(writer.rewind());
    assert_eq!(writer.spare(), 64);
}

#[test]
fn a_run_survives_growth_and_a_refused_growth() {
    let (pool, mut writer) = (Pool::new(), Writer::default());
    for byte in 0..=255 {
        writer.grow(&pool, 5, Place::PreferShared, Need::Refusable).unwrap();
        writer.allow(5);
        writer.claim(5).unwrap().fill(byte);
    }
    let refused = writer.grow(&pool, usize::MAX - 9, Place::Private, Need::Refusable);
    assert_eq!(refused.unwrap_err().kind(), ErrorKind::Limit);
    assert_eq!(*writer.seal(), *(0..=255).flat_map(|byte| [byte; 5]).collect::<Vec<u8>>());
}

#[test]
fn a_block_in_steady_use_stays_and_an_idle_one_goes() {
    let pool = Pool::new();
    let take = |size| pool.draft(size, Place::Private, Need::Refusable).unwrap().address();
    take(8 << 20);
    let steady = take(1 << 20);
    for _ in 0..3 {
        pool.trim();
        assert_eq!(take(1 << 20), steady);
    }
    assert_eq!(pool.memory(), (1 << 20, 9 << 20));
}

#[test]
fn a_leaked_piece_stays_readable_and_does_not_keep_its_pool() {
    let pool = Pool::new();
    let mut draft = pool.draft(100, Place::Private, Need::Essential).unwrap();
    draft.fill(7);
    let (piece, weak) = (draft.finish(), std::sync::Arc::downgrade(&pool));
    let second = piece.clone();
    piece.leak();
    drop(pool);
    assert!(weak.upgrade().is_none() && second[..] == [7; 100]);
}
