#!/usr/bin/env bash
# The source archive builds with no network and no crates at hand, and runs the simulator.
# LABEL: slow
# shellcheck source=c_tests/package/common.bash
source "$SOURCE_DIR/c_tests/package/common.bash"

git -C "$SOURCE_DIR" ls-files --error-unmatch Cargo.toml || skip "this is not a git checkout"
tar -xzf "$("$SOURCE_DIR/scripts/archive")"
rm postillion-*.tar.gz

export CARGO_HOME=$PWD/empty CARGO_NET_OFFLINE=true
# Loopback stays, as on a real machine: Open MPI's wrapper complains without it.
offline() { unshare --net --map-root-user sh -c 'ip link set lo up && exec "$@"' offline "$@"; }
if offline true; then
  cmake() { offline cmake "$@"; }
fi
install_and_simulate postillion-*
