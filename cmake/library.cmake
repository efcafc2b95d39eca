# libgpuline, and the files by which pkg-config and CMake find it. Both find the rest from their own place.
include(CMakePackageConfigHelpers)

file(GLOB library_sources CONFIGURE_DEPENDS src/library/*.c)
set(library_exports ${PROJECT_SOURCE_DIR}/src/library/exports.map)
add_library(gpuline-library SHARED ${library_sources})
target_link_libraries(gpuline-library PRIVATE gpuline-core)
# An idle worker thread outlives the last call for a moment, so dlclose() must leave its code in place.
target_link_options(gpuline-library PRIVATE LINKER:--version-script=${library_exports} LINKER:-z,nodelete)
target_include_directories(gpuline-library INTERFACE $<INSTALL_INTERFACE:include>)
set_target_properties(gpuline-library PROPERTIES
  OUTPUT_NAME gpuline EXPORT_NAME gpuline SOVERSION 0
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib LINK_DEPENDS ${library_exports})

add_library(gpuline-annotate INTERFACE)
target_include_directories(gpuline-annotate INTERFACE $<INSTALL_INTERFACE:include>)
set_target_properties(gpuline-annotate PROPERTIES EXPORT_NAME annotate)

install(TARGETS gpuline-library gpuline-annotate EXPORT gpuline LIBRARY DESTINATION lib)
install(EXPORT gpuline NAMESPACE gpuline:: FILE gpuline-config.cmake DESTINATION lib/cmake/gpuline)
# Every release keeps what earlier ones offered.
write_basic_package_version_file(gpuline-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_BINARY_DIR}/gpuline-config-version.cmake DESTINATION lib/cmake/gpuline)
configure_file(cmake/gpuline.pc.in gpuline.pc @ONLY)
install(FILES ${CMAKE_BINARY_DIR}/gpuline.pc DESTINATION lib/pkgconfig)
