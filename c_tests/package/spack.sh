#!/usr/bin/env bash
# The Spack package's own CMake arguments give an install that passes its stand-alone test.
# LABEL: once
# shellcheck source=c_tests/package/common.bash
source "$SOURCE_DIR/c_tests/package/common.bash"

recipe=(python3 -B "$SOURCE_DIR/c_tests/package/spack_recipe.py")

for variants in +shared+mpi+compat+command ~shared+mpi~compat~command; do
  rm -rf build prefix
  "${recipe[@]}" arguments "$variants" >list
  mapfile -t arguments <list
  # The first five are those that Spack gives every CMake package.
  cmake -S "$SOURCE_DIR" -B build -G 'Unix Makefiles' -DCMAKE_INSTALL_PREFIX="$PWD/prefix" \
    -DCMAKE_INSTALL_RPATH_USE_LINK_PATH=ON -DCMAKE_INSTALL_RPATH="$PWD/prefix/lib;$PWD/prefix/lib64" \
    -DCMAKE_BUILD_TYPE=Release "${arguments[@]}" "${SAME_RUST[@]}" -Werror=dev
  make -C build install

  installed=$(find prefix \( -name 'libpostillion*.so' -o -name '*.a' -o -path '*/bin/*' \) -printf '%f\n' |
    LC_ALL=C sort | paste -sd' ')
  expected='libpostillion.so libpostillion_compat.so postillion'
  [[ $variants == +* ]] || expected=libpostillion.a
  [[ $installed == "$expected" ]] || fail "$variants installed $installed"
  "${recipe[@]}" test "$variants" "$PWD/prefix"
done
