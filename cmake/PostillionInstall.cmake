# The installed package. It names its own files by relative paths, so that the prefix can be moved.

include(CMakePackageConfigHelpers)

# Sets `result` to the items as pkg-config flags, each after `prefix`.
function(postillion_pc_flags result prefix)
  list(TRANSFORM ARGN REPLACE " " "\\\\ " OUTPUT_VARIABLE flags)
  list(TRANSFORM flags PREPEND "${prefix}")
  list(JOIN flags " " flags)
  set(${result} "${flags}" PARENT_SCOPE)
endfunction()

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/Postillion")
set(pc_dir "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
set(pc_modules postillion)

install(TARGETS postillion postillion_mpi EXPORT PostillionTargets)
install(DIRECTORY include/ TYPE INCLUDE PATTERN config.h EXCLUDE)
set(config_dir include/postillion)
if(NOT POSTILLION_MPI)
  set(config_dir "${PROJECT_BINARY_DIR}/package")
endif()
install(FILES "${config_dir}/config.h" DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/postillion")
if(NOT BUILD_SHARED_LIBS)
  install(FILES "${POSTILLION_ARCHIVE}" TYPE LIB)
endif()
if(TARGET postillion_command)
  install(PROGRAMS "${PROJECT_BINARY_DIR}/bin/postillion" TYPE BIN)
endif()
if(TARGET postillion_compat)
  set_target_properties(postillion_compat PROPERTIES
    EXPORT_NAME compat VERSION ${PROJECT_VERSION} SOVERSION ${POSTILLION_SOVERSION})
  install(TARGETS postillion_compat EXPORT PostillionTargets)
  install(DIRECTORY compat/include/ DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/postillion/compat")
  list(APPEND pc_modules postillion-compat)
endif()

install(EXPORT PostillionTargets NAMESPACE Postillion:: DESTINATION "${package_dir}")
configure_package_config_file(cmake/PostillionConfig.cmake.in package/PostillionConfig.cmake
  INSTALL_DESTINATION "${package_dir}" NO_SET_AND_CHECK_MACRO)
write_basic_package_version_file(package/PostillionConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/PostillionProbeMpi.cmake "${PROJECT_BINARY_DIR}/package/PostillionConfig.cmake"
  "${PROJECT_BINARY_DIR}/package/PostillionConfigVersion.cmake" DESTINATION "${package_dir}")

file(RELATIVE_PATH pc_prefix "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_PREFIX}")
string(REGEX REPLACE "^(.*[^/])/?$" "\${pcfiledir}/\\1" pc_prefix "${pc_prefix}")
cmake_path(APPEND pc_libdir "\${prefix}" "${CMAKE_INSTALL_LIBDIR}")
cmake_path(APPEND pc_includedir "\${prefix}" "${CMAKE_INSTALL_INCLUDEDIR}")
# -isystem lets another MPI's wrapper put its own mpi.h first, and so fail to link. With -I it
# would build for this MPI without a word.
set(directories "${POSTILLION_MPI_INCLUDE_DIRS}")
list(REMOVE_ITEM directories /usr/include)
postillion_pc_flags(pc_mpi_cflags -isystem ${directories})
postillion_pc_flags(pc_definitions -D ${POSTILLION_MPI_DEFINITIONS})
postillion_pc_flags(pc_options "" ${POSTILLION_MPI_OPTIONS})
postillion_pc_flags(pc_mpi_libs "" ${POSTILLION_MPI_LINK_FLAGS} ${POSTILLION_MPI_LINK_WORDS})
if(NOT CMAKE_SKIP_RPATH AND NOT CMAKE_SKIP_INSTALL_RPATH)
  # One flag, because pkgconf joins neighbouring -Wl flags and then loses their escapes.
  string(JOIN : directories "\${libdir}" ${POSTILLION_MPI_RPATH})
  postillion_pc_flags(pc_rpath -Wl,-rpath, "${directories}")
endif()
if(NOT BUILD_SHARED_LIBS)
  postillion_pc_flags(pc_system_libs -l ${POSTILLION_SYSTEM_LIBRARIES})
endif()
foreach(module IN LISTS pc_modules)
  configure_file(cmake/${module}.pc.in package/${module}.pc @ONLY)
  install(FILES "${PROJECT_BINARY_DIR}/package/${module}.pc" DESTINATION "${pc_dir}")
endforeach()
