# shellcheck shell=bash
# What the tests of the package share. Each starts in an empty directory of its own.
set -euo pipefail
unset LD_LIBRARY_PATH CMAKE_PREFIX_PATH PKG_CONFIG_PATH DESTDIR

CONSUMER=$SOURCE_DIR/c_tests/package/consumer

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

skip() {
  echo "Skipped: $*"
  exit 77
}

# cached NAME: a variable of the build under test.
cached() { sed -n "s/^$1:[A-Z]*=//p" "$BUILD_DIR/CMakeCache.txt"; }

# Arguments for another build of Postillion, which spare it from compiling the same Rust again.
# shellcheck disable=SC2034
SAME_RUST=(-DPOSTILLION_CARGO_DIR="$(cached POSTILLION_CARGO_DIR)"
  -DPOSTILLION_CARGO_PROFILE="$(cached POSTILLION_CARGO_PROFILE)")

# prints TEXT COMMAND...: the command succeeds, and says so.
prints() {
  local output
  output=$("${@:2}" 2>&1) || fail "${*:2}: $output"
  [[ $output == *"$1"* ]] || fail "${*:2} did not print \"$1\": $output"
}

# refuses TEXT COMMAND...: the command fails, and says so, perhaps over several lines.
refuses() {
  local output
  ! output=$("${@:2}" 2>&1) || fail "${*:2} succeeded: $output"
  [[ $(tr -s ' \n' ' ' <<<"$output") == *"$1"* ]] || fail "${*:2} did not print \"$1\": $output"
}

runs() { prints 'ring of 2: ok' "$LAUNCH" 2 "$@"; }

# install_and_move BUILD [NAME]: installs through DESTDIR, then moves the result to PREFIX.
install_and_move() {
  DESTDIR=$PWD/staging cmake --install "$1" --prefix /nowhere/postillion >/dev/null
  PREFIX=$PWD/${2:-moved prefix}
  mv staging/nowhere/postillion "$PREFIX"
  [[ -z $(find staging -type f) ]] || fail "files were installed outside the prefix"
  LIBDIR=$(dirname "$(find "$PREFIX" -name pkgconfig)")
}

# consume DIRECTORY CMAKE_ARGUMENT...: builds and runs the consumer project.
consume() {
  cmake -S "$CONSUMER" -B "$@"
  cmake --build "$1"
  runs "$1/consumer"
  [[ ! -e $1/partitioned ]] || runs "$1/partitioned"
}

# pkg_flags MODULE: sets FLAGS to all that pkg-config gives for it.
pkg_flags() {
  # Without -r, read undoes pkg-config's escapes, as the shell of a Makefile does.
  # shellcheck disable=SC2162
  read -a FLAGS < <(PKG_CONFIG_PATH=$LIBDIR/pkgconfig pkg-config --cflags --libs "$1")
}

# pkg_build COMPILER SOURCE MODULE: compiles a consumer's source with pkg-config, as ./program.
pkg_build() {
  pkg_flags "$3"
  "$1" -Wall -Wextra -Werror "$CONSUMER/$2" "${FLAGS[@]}" -o program
}

consume_with_pkg_config() {
  pkg_build "$CC" consumer.c postillion
  runs ./program
  pkg_build "$CXX" consumer.cpp postillion
  runs ./program
  [[ -e $LIBDIR/pkgconfig/postillion-compat.pc ]] || return 0
  pkg_build "$CC" partitioned.c postillion-compat
  runs ./program
}

# build_afresh CMAKE_ARGUMENT...: builds in ./build, with Rust code of its own that compiles fast.
build_afresh() {
  cmake -S "$SOURCE_DIR" -B build -DPOSTILLION_CARGO_PROFILE=dev -DPOSTILLION_{EXAMPLES,TESTS}=OFF "$@"
  export CARGO_PROFILE_DEV_DEBUG=0 CARGO_INCREMENTAL=0
  cmake --build build --parallel "$(nproc)"
}

# Sets OTHER_MPICC to the wrapper of an MPI with another ABI, or skips the test.
find_other_mpi() {
  local other=openmpi
  [[ $MPI_FLAVOR != openmpi ]] || other=mpich
  # shellcheck disable=SC2034
  OTHER_MPICC=$(command -v mpicc.$other) || skip "mpicc.$other is not installed"
}

# Builds Postillion in SOURCE as its documentation says, then builds the simulator against the
# installed package, with the source gone, and runs it.
install_and_simulate() {
  cmake -S "$1" -B build -DCMAKE_INSTALL_PREFIX="$PWD/prefix" -DMPI_C_COMPILER="$MPICC" \
    -DPOSTILLION_{EXAMPLES,TESTS}=OFF
  cmake --build build --parallel "$(nproc)"
  cmake --install build
  mkdir simulator
  cp -r "$1"/examples/{brunel,common} simulator
  rm -rf "$1" build
  cat >simulator/CMakeLists.txt <<'EOF'
cmake_minimum_required(VERSION 3.16)
project(Simulator LANGUAGES CXX)
find_package(Postillion REQUIRED)
file(GLOB sources brunel/*.cpp)
add_executable(brunel ${sources})
target_compile_features(brunel PRIVATE cxx_std_17)
target_link_libraries(brunel PRIVATE Postillion::postillion)
EOF
  cmake -S simulator -B build -DCMAKE_PREFIX_PATH="$PWD/prefix" -DCMAKE_BUILD_TYPE=Release
  cmake --build build
  prints 'mean rate: ' "$LAUNCH" 2 build/brunel --time 100 --raster none
  prints transport "$LAUNCH" 2 prefix/bin/postillion info
}
