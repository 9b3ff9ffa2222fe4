#!/usr/bin/env bash
# postillion.hpp has every call, and refuses what cannot work.
# LABEL: once
set -euo pipefail
# shellcheck source=c_tests/cxx/expect.bash
source "$SOURCE_DIR/c_tests/cxx/expect.bash"

compile=("$MPICXX" -fsyntax-only "-I$SOURCE_DIR/include" -DOMPI_SKIP_MPICXX -DMPICH_SKIP_MPICXX)

# This is also the build of the examples without OpenMP.
"${compile[@]}" -std=c++17 -Wall -Wextra -Wshadow -Wconversion -Werror "$SOURCE_DIR/examples/brunel/main.cpp"

# Each C call has a C++ form. Those left out are shorthands for calls that have one.
shorthands='pst_(print|[fv]*printf|hostinfo|p(send|recv)_init|context_create_with_this_mpi|inline_.*)'
names() { grep -hv '^ *//' "${@:2}" | grep -oP "$1" | sort -u; }
names '\bpst_\w+(?=\()' "$SOURCE_DIR/include/postillion.h" | grep -vxE "$shorthands" >calls
missing=$(names '\bpst_\w+' "$SOURCE_DIR"/include/postillion/*.hpp | comm -13 - calls)
[[ -z $missing ]] || fail "postillion.hpp has nothing for: $missing"

cat >wrong.cpp <<'END'
#include <postillion.hpp>
struct alignas(32) Wide { double lanes[4]; };
struct Matrix { double *data() const; std::size_t size() const; };
void wrong(pst::Context &context, pst::Postmaster &postmaster, const double *pointer) {
    postmaster.send(0, 1, 0, std::vector<std::string>());
    postmaster.send(0, 1, 0, pointer);
    postmaster.reserve<Wide>(0, 1, 0, 1);
    postmaster.on_message(1, [] { return 1; });
    postmaster.on_message(1, [](int, int) {});
    postmaster.on_message(1, [](pst::Reply &) {});
    postmaster.get<std::string_view>(0, 1, 0);
    pst::Channel::send(context, std::vector<int>(4), 1, 0, 0);
    char flags[4] = {};
    postmaster.send(0, 1, 0, flags);
    postmaster.on_message(1, [](const pst::Message &message) { message.split<std::string, char>(); });
    postmaster.reduce(0, pst::Op::sum, 1.0L);
    Matrix matrix;
    pst::Channel::send(context, matrix, 1, 0, 0);
}
END
errors=$("${compile[@]}" -std=c++17 wrong.cpp 2>&1 | grep error:) && fail "wrong.cpp compiles"
for reason in "sends trivially copyable types" "an address means nothing" "aligned to 8 bytes" \
  "a handler returns nothing" "a message has one payload" "only a getter can reply" \
  "a view would outlive" "a temporary buffer" "text or bytes" "must have a fixed size" \
  "wider number" "layout cannot be known"; do
  holds "$errors" "$reason"
done
