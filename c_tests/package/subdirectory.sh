#!/usr/bin/env bash
# C-only and C++-only projects add the checkout as a subdirectory, shared and static.
# shellcheck source=c_tests/package/common.bash
source "$SOURCE_DIR/c_tests/package/common.bash"

arguments=(-DPOSTILLION_SOURCE="$SOURCE_DIR" "${SAME_RUST[@]}")
consume c "${arguments[@]}" -DLANGUAGE=C -DMPI_C_COMPILER="$MPICC"
prints libpostillion.so readelf -d c/consumer
! grep ^BUILD_SHARED_LIBS c/CMakeCache.txt || fail "the parent project's default was changed"

consume cxx "${arguments[@]}" -DLANGUAGE=CXX -DFIND_MPI=before -DMPI_CXX_COMPILER="$MPICXX" \
  -DMPI_CXX_SKIP_MPICXX=ON -DBUILD_SHARED_LIBS=OFF
! readelf -d cxx/consumer | grep libpostillion || fail "the static build needs a shared library"
