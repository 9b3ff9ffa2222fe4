#!/usr/bin/env bash
# Intel MPI, from Intel's own packages on PyPI, passes the quick tests.
# LABEL: slow
# shellcheck source=c_tests/toolchains/common.bash
source "$SOURCE_DIR/c_tests/toolchains/common.bash"

[[ $(uname -m) == x86_64 ]] || skip "Intel MPI runs only on x86-64"
from_pypi intel-mpi impi-{rt,devel}==2021.18.1
export I_MPI_ROOT=$TOOLS_DIR/intel-mpi
export FI_PROVIDER_PATH=$I_MPI_ROOT/lib
build_with_tests -DMPI_C_COMPILER="$I_MPI_ROOT/bin/mpicc"
passes_tests --label-exclude slow
