#!/usr/bin/env bash
# The headers compile as a project's own would, under the strictest flags that hosts use. Clang is
# tried where it is installed, or named by $CLANG.
set -euo pipefail

# mpi.h is the MPI's business, so it alone is a system header.
mpi_h=$("$MPICC" -M -x c - <<<'#include <mpi.h>' | grep -om1 '[^ ]*/mpi\.h')
common=(-isystem "${mpi_h%/*}" "-I$SOURCE_DIR/include" "-I$SOURCE_DIR/compat/include"
  -DOMPI_SKIP_MPICXX -DMPICH_SKIP_MPICXX -Werror)
gcc=(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wsign-conversion -Wcast-qual -Wcast-align=strict
  -Wundef -Wformat=2 -Wdouble-promotion -Wfloat-equal -Wnull-dereference -Wlogical-op -Wredundant-decls
  -Wduplicated-cond -Wduplicated-branches -Wmissing-declarations -Wswitch-enum -Wswitch-default -Wvla)
gcc_c=(-Wstrict-prototypes -Wmissing-prototypes -Wold-style-definition -Wbad-function-cast -Wc++-compat
  -Wdeclaration-after-statement -Wjump-misses-init -Wnested-externs -Wwrite-strings)
gcc_cxx=(-Wold-style-cast -Wuseless-cast -Wzero-as-null-pointer-constant -Weffc++ -Wnon-virtual-dtor
  -Woverloaded-virtual -Wsuggest-override -Wextra-semi -Wctor-dtor-privacy -Wsign-promo -Wnoexcept
  -Wstrict-null-sentinel -Wconditionally-supported -Wcatch-value=3)
# Those left out object to the language itself, or to any use of a pointer.
clang=(-Weverything -Wno-c++98-compat -Wno-c++98-compat-pedantic -Wno-padded -Wno-weak-vtables
  -Wno-unsafe-buffer-usage -Wno-unknown-warning-option)

cat >host.c <<'END'
#include <mpiPart.h>
#include <postillion.h>
int host(pst_context *context, pst_postmaster *postmaster, pst_writer *writer, void **room);
int host(pst_context *context, pst_postmaster *postmaster, pst_writer *writer, void **room) {
    const double weight = 0.5;
    const int first = 0;
    return pst_send(postmaster, 0, 1, 2, &weight, sizeof weight) || pst_reserve(postmaster, 0, 1, 2, 8, room) ||
           pst_push(writer, &weight, sizeof weight) || pst_printf(context, &first, 1, 0, "%g", weight);
}
END
cat >host.cpp <<'END'
#include <postillion.hpp>
struct Spike { int cell; };
void host(pst::Context &context, std::vector<double> &numbers);
void host(pst::Context &context, std::vector<double> &numbers) {
    pst::Postmaster post(context);
    post.on_message(0, [](const pst::Message &message) { static_cast<void>(message.split<long, int>()); });
    post.on_get(0, [&](std::string_view, pst::Reply &reply) { reply.append(numbers); });
    post.on_default_get([](Spike spike) noexcept { return spike; });
    post.on_default_message(nullptr);
    post.send(0, 0, 0, "text");
    post.multicast({0, 1}, 0, 0, std::cref(numbers));
    post.set_vec(0, 0, numbers, {1}, 1L);
    post.stream<Spike>(0).writer(post.lane(1), 0).push(post.get<Spike>(0, 0, 0));
    for (pst::Batch<Spike> batch : post.stream<Spike>(0).read()) post.reserve<Spike>(0, 0, 0, 1)[0] = batch[0];
    numbers = post.get<std::vector<double>>(0, 0, 0, post.get_vec<double>(0, 0, 0)[0]);
    post.reduce(0, pst::Op::sum, post.reduced<float>(0));
    post.reduce(1, pst::Op::sum, post.reduced<std::size_t>(1));
    post.reduce(2, pst::Op::sum, post.reduced<short>(2));
    pst::Channel::send(context, numbers, 1, 0, 0).wait();
    pst::Selector<int> selector("host");
    selector.add("one", []() noexcept { return std::nullopt; });
    pst::print(context, selector.select().at(0).name + pst::Ring(context).report());
}
END

# Assembles the inline calls, in the other syntax too where there is one.
assemble() {
  "$@" -O2 -c host.c
  [[ $(uname -m) != x86_64 ]] || "$@" -O2 -masm=intel -c host.c
}

if "$CC" -dM -E -x c /dev/null | grep -q __clang__; then
  CLANG=$CC
else
  assemble "$CC" -std=c99 "${common[@]}" "${gcc[@]}" "${gcc_c[@]}"
  assemble "$CXX" -std=c++11 -fno-exceptions -x c++ "${common[@]}" "${gcc[@]}" "${gcc_cxx[@]}"
  "$CXX" -std=c++17 -fsyntax-only -fno-rtti "${common[@]}" "${gcc[@]}" "${gcc_cxx[@]}" host.cpp
  "$CXX" -std=c++20 -fsyntax-only "${common[@]}" "${gcc[@]}" "${gcc_cxx[@]}" host.cpp
fi
if command -v "${CLANG:=clang}" >/dev/null; then
  assemble "$CLANG" -std=c99 "${common[@]}" "${clang[@]}"
  assemble "$CLANG" -std=c++11 -x c++ "${common[@]}" "${clang[@]}"
  "$CLANG" -std=c++17 -fsyntax-only "${common[@]}" "${clang[@]}" host.cpp
fi
