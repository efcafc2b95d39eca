find_path(NVML_INCLUDE_FOLDER nvml.h PATHS ${cuda_downloads}/nvml-13/include NO_DEFAULT_PATH)
if(NVML_INCLUDE_FOLDER)
  # Each has the real library's name, so it lives in a folder of its own. The old one lacks the newer functions.
  foreach(age new old)
    add_library(nvml_fake_${age} SHARED fake_nvml.c abi_check.c)
    target_include_directories(nvml_fake_${age} SYSTEM PRIVATE ${NVML_INCLUDE_FOLDER})
    target_compile_definitions(nvml_fake_${age} PRIVATE $<$<STREQUAL:${age},old>:OLD_DRIVER>)
    target_link_libraries(nvml_fake_${age} PRIVATE ${CMAKE_DL_LIBS})
    set_target_properties(nvml_fake_${age} PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1 C_VISIBILITY_PRESET default
                          LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/telemetry/${age})
  endforeach()
endif()

if(TARGET cuda_fake_runtime)
  add_executable(telemetry_cuda cuda_steps.c)
  target_link_libraries(telemetry_cuda PRIVATE cuda_fake_runtime)
endif()

add_executable(telemetry_latest latest.c)
target_link_libraries(telemetry_latest PRIVATE gpuline-core)
