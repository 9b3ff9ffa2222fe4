#!/usr/bin/env bash
# The command's crates stay out of the library.
# LABEL: once
# shellcheck source=c_tests/package/common.bash
source "$SOURCE_DIR/c_tests/package/common.bash"

cargo tree --locked --manifest-path "$SOURCE_DIR/Cargo.toml" --edges normal --depth 1 --prefix none |
  cut -d' ' -f1 | diff <(printf '%s\n' postillion bytemuck corosensei libc mpi-sys nix rustc-hash strsim thiserror) -
