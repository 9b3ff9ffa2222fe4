cmake_minimum_required(VERSION 3.21...3.31)

file(STRINGS Cargo.toml version REGEX "^version = " LIMIT_COUNT 1)
string(REGEX MATCH "[0-9.]+" version "${version}")
project(Postillion VERSION ${version} LANGUAGES C
  DESCRIPTION "The communication layer for time-stepped parallel simulators")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()
# Shared by default, without changing that default for a project that includes this one.
if(NOT DEFINED BUILD_SHARED_LIBS)
  set(BUILD_SHARED_LIBS ON)
endif()

option(POSTILLION_MPI "Use MPI. Without it there are only serial contexts" ON)
option(POSTILLION_COMPAT "Build the library for MPI 4 and Finepoints programs" ON)
option(POSTILLION_COMMAND "Build the postillion command" ${PROJECT_IS_TOP_LEVEL})
option(POSTILLION_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(POSTILLION_TESTS "Build the tests, and the examples that they run" ${PROJECT_IS_TOP_LEVEL})
option(POSTILLION_BENCHES "Build the benchmarks" OFF)
option(POSTILLION_WERROR "Treat C and C++ warnings as errors" OFF)

list(PREPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
include(GNUInstallDirs)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_LINK_DEPENDS_NO_SHARED ON)
add_compile_options(-Wall -Wextra $<$<BOOL:${POSTILLION_WERROR}>:-Werror>)

if(POSTILLION_MPI)
  include(PostillionMpi)
else()
  include(PostillionNoMpi)
endif()
include(PostillionCargo)
include(PostillionLibrary)
if(POSTILLION_COMPAT)
  add_subdirectory(compat)
endif()
include(PostillionInstall)

if(POSTILLION_EXAMPLES OR POSTILLION_TESTS OR POSTILLION_BENCHES)
  enable_language(CXX)
  include(PostillionPrograms)
endif()
