#!/usr/bin/env bash
# Spack's ~mpi builds, installs and links without any MPI, and the same programs run.
# shellcheck source=c_tests/package/common.bash
source "$SOURCE_DIR/c_tests/package/common.bash"

recipe=(python3 -B "$SOURCE_DIR/c_tests/package/spack_recipe.py")
mapfile -t arguments < <("${recipe[@]}" arguments +shared~mpi)
mkdir absent
ln -s /bin/false absent/mpicc
PATH=$PWD/absent:$PATH build_afresh "${arguments[@]}" -DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON \
  -DPOSTILLION_{EXAMPLES,WERROR}=ON --no-warn-unused-cli
small=(--x 11 --y 9 --z 8 --steps 2)
"$LAUNCH" 2 "$BUILD_DIR/bin/stencil" "${small[@]}" >with
timeout 60 build/bin/stencil "${small[@]}" >without
diff with without
install_and_move build prefix
! ldd "$LIBDIR/libpostillion.so" | grep libmpi || fail "the library needs MPI"
"${recipe[@]}" test +shared~mpi "$PREFIX"

# The header alone knows that there is no MPI.
flags=(-Wall -Wextra -Werror -pthread -I"$PREFIX/include" -L"$LIBDIR" -lpostillion "-Wl,-rpath,$LIBDIR")
"$CC" "$SOURCE_DIR/c_tests/context/serial.c" "${flags[@]}" -o serial
prints 'serial: ok' timeout 60 ./serial

pkg_flags postillion
"$CXX" -std=c++17 -Wall -Wextra -Werror "$SOURCE_DIR/c_tests/cxx/serial.cpp" "${FLAGS[@]}" -o serial
prints 'serial: ok' timeout 60 ./serial

refuses pst_library_built_for_ "$MPICC" -I"$SOURCE_DIR/include" "$CONSUMER/serial.c" "${flags[@]}"
