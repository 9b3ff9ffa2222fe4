// Postillion for C++17: owners, lambdas as handlers, typed payloads and exceptions, in namespace
// pst. Each member does what the C call of the same name does; postillion.h describes those.
#ifndef POSTILLION_HPP
#define POSTILLION_HPP

#if __cplusplus < 201703L
#error "postillion.hpp needs C++17 (-std=c++17); postillion.h works from C++11"
#endif

#include "postillion/channel.hpp"
#include "postillion/context.hpp"
#include "postillion/halo.hpp"
#include "postillion/output.hpp"
#include "postillion/postmaster.hpp"
#include "postillion/ring.hpp"
#include "postillion/selector.hpp"

#endif
