# shellcheck shell=bash
# Builds in which a sanitizer watches the Rust code as well as the C and C++.

# build_sanitized address|thread: after use_mpi, builds the tests, and sets BUILD_DIR. Call it in a
# subshell, as it changes the environment.
build_sanitized() {
  local flags="-fsanitize=$1 -fno-omit-frame-pointer"
  # The C compiler's runtime serves both languages. Rust's sanitizers are not stable yet.
  export RUSTC_BOOTSTRAP=1 RUSTFLAGS="-Zsanitizer=$1 -Zexternal-clangrt -Cforce-frame-pointers=yes"
  if [[ $1 == thread ]]; then
    use_rust_with_source
    # Locks and Arc would look like races unless the standard library is instrumented too.
    export CARGO_UNSTABLE_BUILD_STD=std
    # GCC's runtime lacks LLVM's entry points for these, and intercepts the plain calls anyway.
    RUSTFLAGS+=' -Cllvm-args=-tsan-instrument-memintrinsics=0'
  fi
  # With a target named, cargo leaves the build scripts alone.
  BUILD_SUFFIX=-$1 configure quick -DCMAKE_{C,CXX}_FLAGS="$flags" -DPOSTILLION_{BENCHES,COMMAND}=OFF \
    -DPOSTILLION_CARGO="$(command -v cargo)" -DPOSTILLION_RUST_TARGET="$(rustc --print host-tuple)" &&
    build all
}

use_rust_with_source() {
  [[ ! -d $(rustc --print sysroot)/lib/rustlib/src/rust/library ]] || return 0
  from_conda rust-with-source rust{,-src}=1.94.0
  export RUSTC=$TOOLS_DIR/rust-with-source/bin/rustc
  PATH=$TOOLS_DIR/rust-with-source/bin:$PATH
}
