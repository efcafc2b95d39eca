find_path(OPENCL_INCLUDE_DIR CL/cl_icd.h)
if(NOT OPENCL_INCLUDE_DIR)
  message(FATAL_ERROR "The OpenCL headers are missing. Install opencl-c-headers (Debian) or opencl-headers (Fedora).")
endif()

file(GLOB opencl_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.c ${CMAKE_CURRENT_LIST_DIR}/counters/*.c)
target_sources(gpuline-inject PRIVATE ${opencl_sources})
target_include_directories(gpuline-inject SYSTEM PRIVATE ${OPENCL_INCLUDE_DIR})
target_include_directories(gpuline SYSTEM PRIVATE ${OPENCL_INCLUDE_DIR})
