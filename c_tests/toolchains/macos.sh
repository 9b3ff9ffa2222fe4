#!/usr/bin/env bash
# The Rust code compiles for macOS on Arm. Nothing is linked or run.
# LABEL: slow
# shellcheck source=c_tests/toolchains/common.bash
source "$SOURCE_DIR/c_tests/toolchains/common.bash"

use_arm_rust
# The C shims are still compiled for this machine, whose mpi.h gives the layouts.
CRATE_CC_NO_DEFAULTS=1 AR=ar cargo check --locked --target aarch64-apple-darwin \
  --manifest-path "$SOURCE_DIR/Cargo.toml" --target-dir target --features cli
