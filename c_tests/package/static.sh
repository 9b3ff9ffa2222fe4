#!/usr/bin/env bash
# A static package serves C and C++ projects, through CMake and through pkg-config. It exports only
# our symbols, so it links beside another Rust library, and a plugin that holds it can be unloaded.
# LABEL: once
# shellcheck source=c_tests/package/common.bash
source "$SOURCE_DIR/c_tests/package/common.bash"

cmake -S "$SOURCE_DIR" -B build "${SAME_RUST[@]}" -DMPI_C_COMPILER="$MPICC" -DBUILD_SHARED_LIBS=OFF \
  -DPOSTILLION_{COMMAND,EXAMPLES,TESTS}=OFF
cmake --build build
install_and_move build
[[ -z $(find "$PREFIX" -name '*.so*') ]] || fail "a static build installed a shared library"

consume c -DCMAKE_PREFIX_PATH="$PREFIX" -DLANGUAGE=C
consume cxx -DCMAKE_PREFIX_PATH="$PREFIX" -DLANGUAGE=CXX
consume_with_pkg_config

! nm -g --defined-only "$LIBDIR/libpostillion.a" | grep ' ' | grep -v ' pst_' || fail "it exports more"

cat >other.rs <<'END'
#[unsafe(no_mangle)]
pub extern "C" fn catches() -> bool {
    std::panic::catch_unwind(|| std::panic::resume_unwind(Box::new(()))).is_err()
}
END
cat >other.c <<'END'
#include <stdlib.h>
_Bool catches(void);
__attribute__((constructor)) static void check(void) { if (!catches()) abort(); }
END
rustc --crate-type staticlib other.rs
pkg_flags postillion
"$CC" "$CONSUMER/consumer.c" other.c libother.a "${FLAGS[@]}" -o first
"$CC" "$CONSUMER/consumer.c" other.c "${FLAGS[@]}" libother.a -o second
runs ./first
runs ./second

"$CC" -DPLUGIN -shared -fPIC "$CONSUMER/plugin.c" "${FLAGS[@]}" -o plugin.so
"$MPICC" "$CONSUMER/plugin.c" -ldl -o host
prints unloaded "$LAUNCH" 2 ./host
prints unloaded "$LAUNCH" 2 ./host at_exit
