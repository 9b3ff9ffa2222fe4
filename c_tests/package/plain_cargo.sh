#!/usr/bin/env bash
# cargo alone builds the library, and says what to do when libclang is missing or MPI changes.
# LABEL: slow
# shellcheck source=c_tests/package/common.bash
source "$SOURCE_DIR/c_tests/package/common.bash"

find_other_mpi
export CARGO_TARGET_DIR=$PWD/target
build=(cargo build --locked --manifest-path "$SOURCE_DIR/Cargo.toml")

mkdir empty
refuses 'Install libclang-dev' env LIBCLANG_PATH="$PWD/empty" "${build[@]}"

"${build[@]}"
"$MPICC" -I"$SOURCE_DIR/include" "$CONSUMER/consumer.c" -Ltarget/debug -lpostillion \
  -Wl,-rpath,"$PWD/target/debug:$(dirname "$MPICC")/../lib" -o program
runs ./program

refuses 'built for another MPI' env MPICC="$OTHER_MPICC" "${build[@]}"
