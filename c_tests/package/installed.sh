#!/usr/bin/env bash
# A moved prefix holds the promised files, and its library exports the header and nothing else.
# shellcheck source=c_tests/package/common.bash
source "$SOURCE_DIR/c_tests/package/common.bash"

[[ $(cached BUILD_SHARED_LIBS) != OFF ]] || skip "this is a static build"
install_and_move "$BUILD_DIR"

for file in bin/postillion include/postillion.{h,hpp}; do
  [[ -e $PREFIX/$file ]] || fail "$file is not installed"
done
for file in libpostillion{,_compat}.so cmake/Postillion/PostillionConfig.cmake \
  pkgconfig/postillion{,-compat}.pc; do
  [[ -e $LIBDIR/$file ]] || fail "$file is not installed"
done
! grep -rIF -e "$SOURCE_DIR/" -e "$BUILD_DIR/" -e /nowhere "$PREFIX" || fail "a path would not move"
! readelf -d "$LIBDIR"/*.so "$PREFIX/bin/postillion" | grep -F "$BUILD_DIR/" || fail "a run path stays"

soname=$(readelf -d "$LIBDIR/libpostillion.so" | sed -n 's/.*soname: \[\(.*\)\]/\1/p')
[[ $soname == libpostillion.so.0 && -e $LIBDIR/$soname ]] || fail "the SONAME is \"$soname\""

nm -D --defined-only "$LIBDIR/libpostillion.so" | awk '{ print $3 }' | sort >exported
sed -nE '/^(static|typedef)/d; s/^[a-z].*\b(pst_\w+)\(.*/\1/p' "$PREFIX/include/postillion.h" | sort >declared
grep -v '^pst_library_built_for_' exported | diff declared - || fail "the exports are not the header's"

version=$(PKG_CONFIG_PATH=$LIBDIR/pkgconfig pkg-config --modversion postillion)
prints "$version" "$PREFIX/bin/postillion" --version
prints transport "$LAUNCH" 2 "$PREFIX/bin/postillion" info
prints 'ring of 2: ok' "$LAUNCH" 2 python3 "$SOURCE_DIR/c_tests/package/host.py" \
  "$LIBDIR/$soname" "$MPI_FLAVOR" "$version"
