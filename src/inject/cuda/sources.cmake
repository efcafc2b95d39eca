include(${PROJECT_SOURCE_DIR}/cmake/cuda.cmake)

if(CUDA_HEADERS)
  file(GLOB cuda_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.c)
  target_sources(gpuline-inject PRIVATE ${cuda_sources} src/vendor/cupti_search.c)
  list(TRANSFORM CUDA_HEADERS PREPEND -isystem OUTPUT_VARIABLE cuda_options)
  set_property(SOURCE ${cuda_sources} ${PROJECT_SOURCE_DIR}/src/backends/cuda.c APPEND PROPERTY COMPILE_OPTIONS
               ${cuda_options} -DHAVE_CUDA)
endif()
