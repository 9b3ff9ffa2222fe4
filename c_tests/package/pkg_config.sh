#!/usr/bin/env bash
# C and C++ programs build from a moved package with the plain compilers and pkg-config.
# shellcheck source=c_tests/package/common.bash
source "$SOURCE_DIR/c_tests/package/common.bash"

install_and_move "$BUILD_DIR"
consume_with_pkg_config
