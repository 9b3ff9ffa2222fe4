#!/usr/bin/env bash
# One build directory goes from a finished build to an MPI whose wrapper prints quoted paths.
# LABEL: slow
# shellcheck source=c_tests/package/common.bash
source "$SOURCE_DIR/c_tests/package/common.bash"

find_other_mpi
mpi="$PWD/my mpi"
mkdir -p "$mpi"/{bin,lib}
# Copies, because FindMPI sees through links.
cp -rL "$(cached MPI_C_HEADER_DIR)" "$mpi/include"
name=$(cached MPI_C_LIB_NAMES | cut -d';' -f1)
cp -L "$(cached "MPI_${name}_LIBRARY")" "$mpi/lib"
cat >"$mpi/bin/mpicc" <<EOF
#!/bin/sh
[ "\$1" = -show ] && echo 'cc -I"$mpi/include" -L"$mpi/lib" -l$name'
EOF
chmod +x "$mpi/bin/mpicc"

for wrapper in "$OTHER_MPICC" "$mpi/bin/mpicc"; do
  cmake -S "$SOURCE_DIR" -B "my build" -DMPI_C_COMPILER="$wrapper" -DPOSTILLION_CARGO_PROFILE=dev \
    -DPOSTILLION_{COMMAND,EXAMPLES,TESTS}=OFF
  cmake --build "my build"
done
install_and_move "my build"
prints "$mpi/lib" readelf -d "$LIBDIR/libpostillion.so"
consume c -DCMAKE_PREFIX_PATH="$PREFIX"
consume_with_pkg_config
