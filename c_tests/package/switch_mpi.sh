#!/usr/bin/env bash
# After MPI_C_COMPILER changes in a build directory, the new MPI is linked and launched.
# LABEL: once
# shellcheck source=c_tests/package/common.bash
source "$SOURCE_DIR/c_tests/package/common.bash"

find_other_mpi
cmake -S "$SOURCE_DIR" -B build "${SAME_RUST[@]}" -DMPI_C_COMPILER="${OTHER_MPICC##*/}" \
  -DPOSTILLION_{COMMAND,COMPAT}=OFF
prints "${OTHER_MPICC/mpicc/mpiexec}" cat build/launch

cmake -B build -S "$SOURCE_DIR" -DMPI_C_COMPILER="$MPICC"
cmake --build build --target postillion
install_and_move build
LAUNCH=build/launch consume c -DCMAKE_PREFIX_PATH="$PREFIX"
[[ $(ldd c/consumer | grep -cE 'libmpi(ch)?\.so') == 1 ]] || fail "not one MPI: $(ldd c/consumer)"
