#!/usr/bin/env bash
# The heat example equals the serial solver bit for bit, on any ranks, threads and transport.
set -euo pipefail
export OMP_WAIT_POLICY=passive

solve() { "$LAUNCH" "$1" "$BUILD_DIR/bin/heat" 60 201 "$2" | grep -A1 '^centre'; }

expected=$(solve 1 1)
[[ $expected == *"equal to the serial result"* ]]
[[ $(solve 3 4) == "$expected" ]]
[[ $(PST_RANKS_PER_NODE=2 solve 4 3) == "$expected" ]]
