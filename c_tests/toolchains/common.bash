# shellcheck shell=bash
# What the tests of other toolchains share. Each installs its tools once, in the user's cache.
# shellcheck source=c_tests/package/common.bash
source "$SOURCE_DIR/c_tests/package/common.bash"
# shellcheck source=scripts/lib/common.sh
source "$SOURCE_DIR/scripts/lib/common.sh"

# use_rust VERSION [TARGET...]: puts that Rust first on the PATH, with those targets' libraries.
use_rust() {
  local targets=("${@:2}")
  targets=("${targets[@]/%/=$1}")
  from_conda "rust-$1" "rust=$1" "${targets[@]/#/rust-std-}"
  mkdir rust
  ln -s "$TOOLS_DIR/rust-$1"/bin/{cargo,rustc} rust
  PATH=$PWD/rust:$PATH
  prints "rustc $1" rustc --version
  # That build of Rust would link with conda's own compiler.
  export CARGO_TARGET_{X86_64,AARCH64}_UNKNOWN_LINUX_GNU_LINKER=cc
}

use_arm_rust() { use_rust 1.94.0 aarch64-{unknown-linux-gnu,apple-darwin}; }

# build_with_tests CMAKE_ARGUMENT...: builds everything in ./build.
build_with_tests() { build_afresh -DPOSTILLION_TESTS=ON -DPOSTILLION_CARGO_PROFILE=quick "$@"; }

# passes_tests CTEST_ARGUMENT...: runs the tests of ./build.
passes_tests() {
  ctest --test-dir build --output-on-failure --no-tests=error --parallel "$(nproc)" "$@"
}
