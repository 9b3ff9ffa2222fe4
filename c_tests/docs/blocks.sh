#!/usr/bin/env bash
# The manual's C and C++ compiles without a warning, and its whole programs run on 2 ranks.
# extract.awk says how a block that is not a whole program is completed.
# LABEL: once
set -euo pipefail
shopt -s nullglob

flags=(-Wall -Wextra -Werror -fopenmp "-I$SOURCE_DIR/include" -DOMPI_SKIP_MPICXX -DMPICH_SKIP_MPICXX)
libraries=("-L$BUILD_DIR/lib" "-Wl,-rpath,$BUILD_DIR/lib:${MPICC%/bin/*}/lib" -lpostillion -lm)

check() {
  local compiler=("$MPICC" -std=gnu11) compat=()
  [[ $1 == *.c ]] || compiler=("$MPICXX" -std=c++17)
  if grep -qE 'MPI_P(send|recv|ready|arrived|artitioned)' "$1"; then
    compiler+=("-I$SOURCE_DIR/compat/include")
    compat=(-lpostillion_compat)
  fi
  if [[ $1 == *.fragment.* ]]; then
    "${compiler[@]}" "${flags[@]}" -Wno-unused -Wno-unused-parameter -fsyntax-only "$1"
  else
    "${compiler[@]}" "${flags[@]}" "$1" -o program "${compat[@]}" "${libraries[@]}" &&
      "$LAUNCH" 2 ./program </dev/null
  fi
}

extract() { awk -v prefix="$(basename "$1" .md)" -f "$SOURCE_DIR/c_tests/docs/extract.awk" "$1"; }

# First, that a wrong block does fail.
cat >wrong.md <<'END'
```c
pst_exchange(context);
```
END
extract wrong.md
if check wrong.1.fragment.c 2>complaint || ! grep -q '^wrong.md:2:' complaint; then
  echo "a wrong block was not caught" >&2
  exit 1
fi
rm wrong.*

for page in "$SOURCE_DIR"/*.md "$SOURCE_DIR"/docs/*.md; do extract "$page"; done
checked=0 failed=()
for block in *.c *.cpp; do
  check "$block" || failed+=("$block")
  checked=$((checked + 1))
done
echo "$checked blocks, ${#failed[@]} failed ${failed[*]}"
((checked > 0 && ${#failed[@]} == 0))
