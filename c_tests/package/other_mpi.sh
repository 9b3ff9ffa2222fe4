#!/usr/bin/env bash
# A program for another MPI is refused when it is configured, linked or loaded. It never crashes.
# shellcheck source=c_tests/package/common.bash
source "$SOURCE_DIR/c_tests/package/common.bash"

find_other_mpi
# MPICH's wrapper splits arguments that hold spaces.
install_and_move "$BUILD_DIR" prefix

for when in before after never; do
  refuses 'uses a different MPI' cmake -S "$CONSUMER" -B $when -DCMAKE_PREFIX_PATH="$PREFIX" \
    -DFIND_MPI=$when -DMPI_C_COMPILER="$OTHER_MPICC"
done

refuses pst_library_built_for_ pkg_build "$OTHER_MPICC" consumer.c postillion
CC=$OTHER_MPICC cmake -S "$CONSUMER" -B wrapper -DCMAKE_PREFIX_PATH="$PREFIX"
refuses pst_library_built_for_ cmake --build wrapper --target consumer

# As if the program had been linked elsewhere, against a Postillion for its own MPI.
[[ -e $LIBDIR/libpostillion.so ]] || exit 0
"$OTHER_MPICC" -fPIC -shared -I"$PREFIX/include" "$CONSUMER/consumer.c" -L"$LIBDIR" -lpostillion \
  -Wl,-rpath,"$LIBDIR" -o libhost.so
"$OTHER_MPICC" ./libhost.so -Wl,--allow-shlib-undefined -o program
# An MPI from outside the system brings libraries of its own, which may clash even sooner.
[[ $MPICC == /usr/* ]] && missing=pst_library_built_for_ || missing=''
refuses "undefined symbol: $missing" timeout 60 ./program
