#!/usr/bin/env bash
# The oldest Rust that Cargo.toml names compiles the library and the command.
# LABEL: slow
# shellcheck source=c_tests/toolchains/common.bash
source "$SOURCE_DIR/c_tests/toolchains/common.bash"

use_rust "$(sed -n 's/^rust-version = "\(.*\)"/\1/p' "$SOURCE_DIR/Cargo.toml")"
cargo check --locked --manifest-path "$SOURCE_DIR/Cargo.toml" --target-dir target --features cli
