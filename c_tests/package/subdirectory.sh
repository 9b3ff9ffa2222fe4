#!/usr/bin/env bash
# C-only and C++-only projects add the checkout as a subdirectory, shared and static.
# LABEL: once
# shellcheck source=c_tests/package/common.bash
source "$SOURCE_DIR/c_tests/package/common.bash"

arguments=(-DPOSTILLION_SOURCE="$SOURCE_DIR" "${SAME_RUST[@]}")
consume c "${arguments[@]}" -DLANGUAGE=C -DMPI_C_COMPILER="$MPICC"
prints libpostillion.so readelf -d c/consumer
! grep ^BUILD_SHARED_LIBS c/CMakeCache.txt || fail "the parent project's default was changed"

consume cxx "${arguments[@]}" -DLANGUAGE=CXX -DFIND_MPI=before -DMPI_CXX_COMPILER="$MPICXX" \
  -DMPI_CXX_SKIP_MPICXX=ON -DBUILD_SHARED_LIBS=OFF
! readelf -d cxx/consumer | grep libpostillion || fail "the static build needs a shared library"

# A parent that looks for MPI only afterwards gets one MPI, or is stopped.
find_other_mpi
late=("${arguments[@]}" -DLANGUAGE=CXX -DFIND_MPI=after)
cmake -S "$CONSUMER" -B named "${late[@]}" -DMPI_CXX_COMPILER="${OTHER_MPICC/mpicc/mpicxx}"
prints "=$OTHER_MPICC" grep ^MPI_C_COMPILER: named/CMakeCache.txt

mkdir parent
cat >parent/CMakeLists.txt <<END
cmake_minimum_required(VERSION 3.21)
project(Parent LANGUAGES CXX)
add_subdirectory("$SOURCE_DIR" postillion)
set(MPI_CXX_COMPILER "${OTHER_MPICC/mpicc/mpicxx}")
find_package(MPI REQUIRED)
END
mkdir bin
ln -s "$MPICC" bin/mpicc
refuses 'uses a different MPI' cmake -S parent -B unnamed -DMPI_HOME="$PWD"
