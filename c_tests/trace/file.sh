#!/usr/bin/env bash
# What a trace holds, and what becomes of the file when the job or the write fails.
# LABEL: alone
# shellcheck source=c_tests/trace/common.bash
source "$SOURCE_DIR/c_tests/trace/common.bash"
only() { [[ $(find . -type f ! -name out ! -name err | LC_ALL=C sort | paste -sd'|') == "$1" ]] || fail "$(ls -A)"; }

mkdir 'My Runs'
PST_TRACE='My Runs/N=3; "a".json' PST_IO_RANK=2 PST_RANKS_PER_NODE=2 traced 3 moved
only './My Runs/N=3; "a".json'
holds '.ranks == 3 and .nodes == 2 and .steps == 5 and .failure == null'
holds '.bytes == 3 * 5 * 108 and .messages == 30 and (.cross_node_share * 3 | round) == 2'
holds '.heaviest_pairs[0] == {from: 0, to: 1, messages: 5, bytes: 500}'
rm -r 'My Runs'

traced 3 everything
for name in step compute wait deliver fence reduction request serve channel 'channel round'; do
  holds "[.traceEvents[] | select(.name == \"$name\" and .ts > 0).pid] | unique == [0, 1, 2]" run.json
done
holds "any(.traceEvents[]; .pid == 2 and .args.name == \"rank 2 on $(hostname)\")" run.json
# The steps, a set, a get and a round one way; the steps and a reply the other.
holds '.heaviest_pairs | .[0].bytes == 500 + 24 + 32 and .[3].bytes == 40 + 8'

cp run.json earlier
$LAUNCH 2 "$job" full >out 2>err || fail "a trace that cannot be written should not fail the job"
count 1 'the trace .*run.json.* could not be written' err
cmp run.json earlier
rm earlier
only ./run.json

# As where a launcher passes the variable to its own host alone.
# shellcheck disable=SC2016 # Each rank expands it.
PST_TRACE='' $LAUNCH 2 bash -c 'mkdir once 2>/dev/null && export PST_TRACE=run.json; exec "$0" steps 9' "$job"
explain run.json
holds '.ranks == 2 and .steps == 9 and .failure == null'

traced 4 contexts
only './run.0-1.json|./run.2-0.json|./run.json'
holds '.ranks == 4 and .steps == 5'
explain run.2-0.json
holds '.ranks == 2 and .steps == 6'

traced 3 abandon 7
holds '.steps == 7 and .slowest_rank == 1 and .failure.rank == 1 and .failure.missing_count == 0'
traced 3 kept
holds '.steps == 5 and .failure == null and .messages == 30'
# Each timeout writes the rank's record again, in place of the last.
PST_TIMEOUT=0.15 traced 2 resumed 4
holds '.steps == 4 and .slowest_rank == 1 and .failure == null'
holds '[.traceEvents[] | select(.name == "postillion_totals")] | length == 2' run.json

PST_TIMEOUT=0.5 $LAUNCH 3 "$job" hang 3 >out 2>err || true
explain run.json
holds '.steps == 3 and .slowest_rank == 1 and .failure.missing_ranks == [1]'
holds '.failure.message | test("has waited 0.5 s in pst_exchange")'
