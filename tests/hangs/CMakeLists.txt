find_package(OpenCL REQUIRED)
find_package(MPI COMPONENTS C)
if(MPI_C_FOUND)
  add_executable(mpi_job mpi_job.c)
  # Open MPI leaks, and its threads are not made for TSan.
  target_compile_options(mpi_job PRIVATE -O2 -g -fno-optimize-sibling-calls -fno-sanitize=all)
  target_link_options(mpi_job PRIVATE -fno-sanitize=all)
  target_link_libraries(mpi_job PRIVATE OpenCL::OpenCL MPI::MPI_C)
endif()
