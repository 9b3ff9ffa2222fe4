#!/usr/bin/env bash
# Hosts whose clocks are hours apart share one timeline.
# LABEL: alone
# shellcheck source=c_tests/trace/common.bash
source "$SOURCE_DIR/c_tests/trace/common.bash"
unshare --time --monotonic 1 true 2>/dev/null || exit 77

# shellcheck disable=SC2016 # Each host expands it.
LATE=1 "$SOURCE_DIR/scripts/test-hosts" --hosts 3 \
  bash -c 'exec unshare --time --fork --monotonic $((${HOSTNAME#host} % 3 * 7200)) "$0" steps 30' "$job" \
  >out 2>err || exit
explain run.json
holds '.hosts == 3 and .seconds < 60 and .slowest_rank == 1 and .slowest_host == "host2"'
holds '.cross_node_share == 1 and .time.waiting_for_late_rank > 0.3'
# No rank ends a step before the last has arrived, give or take 200 microseconds.
holds '[.traceEvents[] | select(.name == "step")] | group_by(.args.step)
  | length == 30 and all((map(.ts + .dur) | min) > (map(.args.arrival) | max) - 200)' run.json
