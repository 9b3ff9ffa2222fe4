#!/usr/bin/env bash
# MPI 5's standard ABI, as MPICH 5 has it.
# LABEL: slow
# shellcheck source=c_tests/toolchains/common.bash
source "$SOURCE_DIR/c_tests/toolchains/common.bash"

from_conda mpich5 'mpich=5.*=h*'
export MPICH_CC=$CC MPICH_CXX=$CXX
MPICC=$TOOLS_DIR/mpich5/bin/mpicc_abi LAUNCH=$PWD/build/launch
build_with_tests -DMPI_C_COMPILER="$MPICC" -DPOSTILLION_COMMAND=OFF
install_and_move build prefix
consume c -DCMAKE_PREFIX_PATH="$PREFIX" -DFIND_MPI=after
consume_with_pkg_config
pkg_build "$MPICC" consumer.c postillion
runs ./program
refuses 'uses a different MPI' cmake -S "$CONSUMER" -B native -DCMAKE_PREFIX_PATH="$PREFIX" \
  -DFIND_MPI=before -DMPI_C_COMPILER="${MPICC%_abi}"
passes_tests --label-exclude 'slow|script' --tests-regex '\.n[12]$'
