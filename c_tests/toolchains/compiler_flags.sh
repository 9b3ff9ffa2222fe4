#!/usr/bin/env bash
# A CC of two words, and flags that the shims must get, or must not, reach cargo rightly.
# LABEL: slow
# shellcheck source=c_tests/toolchains/common.bash
source "$SOURCE_DIR/c_tests/toolchains/common.bash"

cat >launcher <<END
#!/bin/sh
echo "\$*" >>"$PWD/commands"
exec "\$@"
END
chmod +x launcher
CC="$PWD/launcher $CC" CFLAGS='-DSITE="a b" -flto -std=c99 -Werror=strict-prototypes' \
  build_afresh -DMPI_C_COMPILER="$MPICC" -DPOSTILLION_COMPAT=OFF
grep -q -- '-DSITE=a b .*datatype\.c' commands || fail "the shims did not get CFLAGS: $(cat commands)"
install_and_move build
prints bytes "$LAUNCH" 2 "$PREFIX/bin/postillion" ring --sizes 8
consume_with_pkg_config
