file(GLOB counter_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.c)
target_sources(gpuline-inject PRIVATE ${counter_sources})

# The demangler is linked in, so it too needs libc alone.
add_library(gpuline-match MODULE src/matcher/matcher.c)
target_link_libraries(gpuline-match PRIVATE gpuline-core)
target_link_options(gpuline-match PRIVATE LINKER:--as-needed LINKER:--exclude-libs,ALL)
add_dependencies(gpuline-inject gpuline-match)
install(TARGETS gpuline-match LIBRARY DESTINATION lib/gpuline)
