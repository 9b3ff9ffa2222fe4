#!/usr/bin/env bash
# cargo alone builds the library, with no libclang, and follows a change of MPI.
# LABEL: slow
# shellcheck source=c_tests/package/common.bash
source "$SOURCE_DIR/c_tests/package/common.bash"

find_other_mpi
export CARGO_TARGET_DIR=$PWD/target
build=(cargo build --locked --manifest-path "$SOURCE_DIR/Cargo.toml")

mkdir empty
export LIBCLANG_PATH=$PWD/empty

"${build[@]}"
"$MPICC" -I"$SOURCE_DIR/include" "$CONSUMER/consumer.c" -Ltarget/debug -lpostillion \
  -Wl,-rpath,"$PWD/target/debug:$(dirname "$MPICC")/../lib" -o program
runs ./program

MPICC=$OTHER_MPICC "${build[@]}"
"$OTHER_MPICC" -I"$SOURCE_DIR/include" "$CONSUMER/consumer.c" -Ltarget/debug -lpostillion \
  -Wl,-rpath,"$PWD/target/debug" -o program
prints 'ring of 1: ok' timeout 60 ./program
