# It goes into every process, so it carries no instrumentation. Its dlsym must end in a jump in every build type.
file(GLOB preload_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.c src/spool/*.c src/vendor/rocm_choice.c)
add_library(gpuline-preload MODULE ${preload_sources})
target_compile_options(gpuline-preload PRIVATE -O2 -foptimize-sibling-calls -fno-sanitize=all)
target_link_options(gpuline-preload PRIVATE -fno-sanitize=all LINKER:-z,now)
target_link_libraries(gpuline-preload PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
install(TARGETS gpuline-preload LIBRARY DESTINATION lib/gpuline)
