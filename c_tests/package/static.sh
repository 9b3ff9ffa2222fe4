#!/usr/bin/env bash
# A static package serves C and C++ projects, through CMake and through pkg-config.
# shellcheck source=c_tests/package/common.bash
source "$SOURCE_DIR/c_tests/package/common.bash"

cmake -S "$SOURCE_DIR" -B build "${SAME_RUST[@]}" -DMPI_C_COMPILER="$MPICC" -DBUILD_SHARED_LIBS=OFF \
  -DPOSTILLION_{COMMAND,EXAMPLES,TESTS}=OFF
cmake --build build
install_and_move build
[[ -z $(find "$PREFIX" -name '*.so*') ]] || fail "a static build installed a shared library"

consume c -DCMAKE_PREFIX_PATH="$PREFIX" -DLANGUAGE=C
consume cxx -DCMAKE_PREFIX_PATH="$PREFIX" -DLANGUAGE=CXX
consume_with_pkg_config
