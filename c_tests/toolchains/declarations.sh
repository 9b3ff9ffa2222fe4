#!/usr/bin/env bash
# A declaration that differs from mpi.h stops the build.
# LABEL: slow
# shellcheck source=c_tests/toolchains/common.bash
source "$SOURCE_DIR/c_tests/toolchains/common.bash"

cp -r "$SOURCE_DIR"/{Cargo.toml,Cargo.lock,build.rs,benches,bindings,src} .

# after EDIT: checks mpi-sys with the declarations as that sed command leaves them.
after() {
  sed "$1" "$SOURCE_DIR/bindings/declarations.h" >bindings/declarations.h
  cargo check --locked --target-dir target --package mpi-sys
}
after ''
refuses 'MPI_Cancel in bindings/declarations.h differs' after '/MPI_Cancel/s/\*//'
refuses 'MPI_Get_elements_x in bindings/declarations.h differs' after 's/MPI_Count \*/int */'
refuses 'conflicting types' after 's/int RSMPI_ANY_TAG/MPI_Aint RSMPI_ANY_TAG/'
refuses MPI_Invented after 's/MPI_Start(/MPI_Invented(/'
