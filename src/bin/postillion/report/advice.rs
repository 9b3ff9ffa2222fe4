//! What to try, where the figures support it.

use super::findings::{Findings, share};
use super::read::Trace;
use super::text::percent;

/// No advice aims at less than this share of the time.
const WORTHWHILE: f64 = 0.1;
/// Below this many bytes a message costs its latency, and not its size.
const SMALL: f64 = 4096.0;

pub fn of(trace: &Trace, findings: &Findings) -> Vec<String> {
    let Findings { time, ranks, nodes, .. } = *findings;
    let (late, moving) = (time.waiting_for_late_rank, time.moving_data);
    let (steps, exchange) = (findings.steps as f64, findings.exchange.as_deref());
    let peers = trace.totals.iter().map(|it| it.within_node.peers.0 + it.between_nodes.peers.0);
    let peers = peers.fold(0.0, f64::max);
    let mut advice = Vec::new();
    let mut offer = |holds: bool, text: &str| advice.extend(holds.then(|| text.to_owned()));

    offer(
        findings.crowded && findings.slowest_rank.is_none() && late + moving >= WORTHWHILE,
        "Run fewer ranks on each host, or check their binding: they outnumber the cores, so they \
         also wait for one.",
    );
    if let (Some(rank), Some(_)) = (findings.slowest_rank, findings.slowest_seconds) {
        offer(true, &format!("Give rank {rank} less to do, or see what slows its host down."));
    }
    offer(
        findings.moves && !findings.crowded,
        "Do independent work between pst_exchange_begin and pst_exchange_end, which takes up \
         lateness that moves.",
    );

    let is_local = peers > 0.0 && 2.0 * peers <= ranks as f64 && ranks >= 4;
    let could_gain = moving >= WORTHWHILE || findings.moves;
    offer(
        is_local && could_gain && exchange.is_some_and(|name| name != "neighbors"),
        &format!(
            "Declare neighbours with pst_declare_neighbors: no rank hears from more than {peers} of \
             the {ranks}, yet each step waits for all."
        ),
    );

    // Between nodes: the pairs that talk, and what each carries in a step.
    let (far_pairs, far_bytes) = (trace.inflow(|it| it.peers.0).1, trace.inflow(|it| it.bytes.0).1);
    let load = share(far_bytes, far_pairs * steps);
    let is_dense = nodes > 1 && ranks >= 4 * nodes && !is_local && far_pairs > 0.0;
    offer(
        is_dense
            && load < SMALL
            && moving >= WORTHWHILE
            && matches!(exchange, Some("direct" | "sparse")),
        &format!(
            "Try exchange=by_node: most ranks talk to most others across nodes, {load:.0} bytes \
             at a time."
        ),
    );

    let (pieces, piece_bytes) =
        (trace.inflow(|it| it.pieces.0), trace.inflow(|it| it.piece_bytes.0));
    let size = share(piece_bytes.0 + piece_bytes.1, pieces.0 + pieces.1);
    // Each costs its maker and its target about a microsecond between nodes, and a tenth within one.
    let cost = (0.1 * pieces.0 + pieces.1) / (findings.seconds * 1e6 * trace.totals.len() as f64);
    offer(
        size < SMALL && cost >= WORTHWHILE / 2.0 && !trace.totals.iter().all(|it| it.join),
        &format!(
            "Try join=on: {:.0} sets and partitions of {size:.0} bytes on average may each have \
             travelled alone.",
            pieces.0 + pieces.1
        ),
    );

    offer(
        far_pairs > 0.0 && moving >= 2.0 * WORTHWHILE && !findings.crowded,
        &format!(
            "Run postillion ring on the same hosts, to look for a slow link: moving data takes {}.",
            percent(moving)
        ),
    );
    advice
}
