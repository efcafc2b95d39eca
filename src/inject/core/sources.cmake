file(GLOB recorder_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.c)
target_sources(gpuline-inject PRIVATE ${recorder_sources} src/spool/address.c src/spool/notice.c src/dialect/calls.c)
