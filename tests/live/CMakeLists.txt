find_package(OpenCL REQUIRED)

add_executable(live_job job.c)
target_compile_options(live_job PRIVATE -g -O0)
target_link_libraries(live_job PRIVATE OpenCL::OpenCL Threads::Threads ${CMAKE_DL_LIBS})

add_executable(live_parts parts.c)
target_link_libraries(live_parts PRIVATE gpuline-core)
