#!/usr/bin/env bash
# The report blames the rank with a planted delay and no other, also with more ranks than cores.
# LABEL: alone
# shellcheck source=c_tests/trace/common.bash
source "$SOURCE_DIR/c_tests/trace/common.bash"
export PST_RANKS_PER_NODE=3

for exchange in direct sparse neighbors by_node; do
  [[ $exchange != neighbors ]] || export NEIGHBORS=1
  PST_EXCHANGE=$exchange LATE=4 traced 6 steps 40
  unset NEIGHBORS
  holds ".exchange == \"$exchange\" and .slowest_rank == 4 and .other_late_ranks == []"
  holds '.slowest_share > 0.8 and (.moves | not) and .time.waiting_for_late_rank > 0.4'
done

traced 6 steps 60
holds '.slowest_rank == null and .slowest_host == null and .other_late_ranks == []'
traced 3 moving 60
holds '.slowest_rank == null and .moves and .late_share > 0.8'
LATE=0 traced 2 handler 30
holds '.slowest_rank == 0 and .time.handlers > 0.2'
for scenario in sets spin; do
  LATE=1 traced 2 "$scenario" 30
  holds '.slowest_rank == 1 and .time.waiting_for_late_rank > 0.2'
done
LATE=1 traced 2 solver 30
holds '.slowest_rank == 1 and .steps >= 30 and .exchange == null and .slowest_share > 0.8'

# One slow step among many more than the timeline holds.
LATE=1 traced 2 spike 30000
holds '.slowest_rank == 1 and .steps == 30000 and .messages == 120000'
holds '.slowest_step | .step == 10000 and .late_rank == 1 and .seconds >= 0.4'
holds '[.traceEvents[] | select(.name == "step")] | length > 2000 and length < 4400' run.json
