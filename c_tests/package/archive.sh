#!/usr/bin/env bash
# The source archive builds with no network and no crates at hand, and runs the simulator.
# LABEL: slow
# shellcheck source=c_tests/package/common.bash
source "$SOURCE_DIR/c_tests/package/common.bash"

git -C "$SOURCE_DIR" ls-files --error-unmatch Cargo.toml || skip "this is not a git checkout"
tar -xzf "$("$SOURCE_DIR/scripts/archive")"
rm postillion-*.tar.gz

export CARGO_HOME=$PWD/empty CARGO_NET_OFFLINE=true
if unshare --net --map-root-user true; then
  cmake() { unshare --net --map-root-user cmake "$@"; }
fi
install_and_simulate postillion-*
