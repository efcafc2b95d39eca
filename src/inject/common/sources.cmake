file(GLOB common_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.c)
target_sources(gpuline-inject PRIVATE ${common_sources} src/base/array.c)
