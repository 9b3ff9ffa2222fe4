#!/usr/bin/env bash
# With no libclang, and a CC of two words that is the MPI's wrapper, the package serves plain compilers.
# LABEL: once
# shellcheck source=c_tests/package/common.bash
source "$SOURCE_DIR/c_tests/package/common.bash"

mkdir empty
LIBCLANG_PATH=$PWD/empty CC="env $MPICC" build_afresh -DPOSTILLION_COMMAND=OFF
install_and_move build
consume c -DCMAKE_PREFIX_PATH="$PREFIX"
consume_with_pkg_config
