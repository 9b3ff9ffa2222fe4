#!/usr/bin/env bash
# C-only and C++-only projects find a moved package, and get its MPI without asking for it.
# shellcheck source=c_tests/package/common.bash
source "$SOURCE_DIR/c_tests/package/common.bash"

install_and_move "$BUILD_DIR"
consume c -DCMAKE_PREFIX_PATH="$PREFIX" -DLANGUAGE=C -DFIND_MPI=after
consume cxx -DCMAKE_PREFIX_PATH="$PREFIX" -DLANGUAGE=CXX
