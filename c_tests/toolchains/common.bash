# shellcheck shell=bash
# What the tests of other toolchains share. Each installs its tools once, in the user's cache.
# shellcheck source=c_tests/package/common.bash
source "$SOURCE_DIR/c_tests/package/common.bash"
# shellcheck source=scripts/lib/common.sh
source "$SOURCE_DIR/scripts/lib/common.sh"

# Puts the oldest Rust that Cargo.toml names first on the PATH, with libraries for the Arm targets.
use_oldest_rust() {
  local version
  version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' "$SOURCE_DIR/Cargo.toml")
  from_conda "rust-$version" rust{,-std-aarch64-{unknown-linux-gnu,apple-darwin}}="$version"
  mkdir rust
  ln -s "$TOOLS_DIR/rust-$version"/bin/{cargo,rustc} rust
  PATH=$PWD/rust:$PATH
  prints "rustc $version" rustc --version
  # That build of Rust would link with conda's own compiler.
  export CARGO_TARGET_{X86_64,AARCH64}_UNKNOWN_LINUX_GNU_LINKER=cc
}

# passes_tests CTEST_ARGUMENT...: runs the C and C++ programs of ./build.
passes_tests() {
  ctest --test-dir build --output-on-failure --no-tests=error --parallel "$(nproc)" "$@"
}
