#!/usr/bin/env bash
# The ABI check notices each kind of break.
# LABEL: once
# shellcheck source=c_tests/package/common.bash
source "$SOURCE_DIR/c_tests/package/common.bash"

command -v abidiff || skip "abidiff is not installed"

cp -r "$SOURCE_DIR"/{include,scripts} .
scripts/abi --update

# after EDIT: checks the header as that sed command leaves it.
after() {
  sed "$1" "$SOURCE_DIR/include/postillion.h" >include/postillion.h
  scripts/abi
}
after ''
refuses 'has changed' after 's/^uint32_t pst_version/uint64_t pst_version/'
refuses 'has changed' after '/^uint32_t pst_version/d'
refuses 'has changed' after 's/^#define PST_ERROR_STATE .*/#define PST_ERROR_STATE 99/'
refuses 'has changed' after 's/^typedef struct pst_message {/& int first;/'
refuses 'has grown' after 's/^uint32_t pst_version.*/&\nint pst_new(void);/'
