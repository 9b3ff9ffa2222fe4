#!/usr/bin/env bash
# The throttled host is named by every way, among hops of both kinds, and only if it is throttled.
# LABEL: slow
# shellcheck source=c_tests/tools/common.bash
source "$SOURCE_DIR/c_tests/tools/common.bash"

for via in mpi postmaster partitioned; do
  across --hosts 4 --ranks-per-host 2 --throttle 1:100mbit -- ring --via $via --tests 10 --format json
  holds '.slow_hosts == ["host1"] and [.hops[] | select(.slow) | .from] == [1, 7]'
  holds 'all(.hops[]; .within_node == (.from % 2 == 0))'
done

across --hosts 3 -- ring --tests 10 --format json
holds '.slow_hosts == [] and all(.hops[]; .slow | not)'
