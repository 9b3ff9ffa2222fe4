#!/usr/bin/env bash
# Ring timing on test hosts, one of which has a link of 100 Mbit/s.
# LABEL: alone
# shellcheck source=c_tests/tools/common.bash
source "$SOURCE_DIR/c_tests/tools/common.bash"

# 2 x 8 x 1,048,576 bits take 168 ms. Headers add 5%, and the limiter's burst takes 3% off. A busy
# machine adds more, so the upper bound only rules out a circuit that is counted twice.
across --hosts 2 --throttle 2:100mbit -- ring --sizes 1M --tests 17 --format json
holds '.hosts == ["host1", "host2"]'
holds '.results[0].min_us | 160000 < . and . < 330000'
holds 'all(.hops[]; .bytes_per_second < 13.5e6 and (.within_node or .slow | not))'
grep -q 'circuits, [0-9]* s to go' err || fail "a run of several seconds should show progress"

across --hosts 3 --throttle 2:100mbit -- ring --tests 10 --plot ring.svg
count 2 '^Slow hop' out
count 1 '^Slow hop: rank 0 on host1 -> rank 1 on host2 .* between nodes$' out
count 1 '^Slow hop: rank 1 on host2 -> rank 2 on host3 .* between nodes$' out
count 1 '^Slow host' out
count 1 '^Slow host: host2 ' out
count 1 'slow host: host2' ring.svg
