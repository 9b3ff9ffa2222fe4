#!/usr/bin/env bash
# An install from a git URL runs the simulator.
# LABEL: slow
# shellcheck source=c_tests/package/common.bash
source "$SOURCE_DIR/c_tests/package/common.bash"

git -C "$SOURCE_DIR" ls-files --error-unmatch Cargo.toml || skip "this is not a git checkout"
git clone --quiet "file://$SOURCE_DIR" clone
install_and_simulate clone
