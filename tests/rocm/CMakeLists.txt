# The fake has a folder of its own, as ROCM_PATH/lib would be.
add_library(fake_rocm_sdk MODULE fake_sdk.c fake_counters.c)
set_target_properties(fake_rocm_sdk PROPERTIES OUTPUT_NAME rocprofiler-sdk C_VISIBILITY_PRESET default
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests/rocm/lib)
target_link_libraries(fake_rocm_sdk PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

add_library(fake_hip MODULE fake_hip.c)
set_target_properties(fake_hip PROPERTIES OUTPUT_NAME amdhip64 C_VISIBILITY_PRESET default
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests/rocm/lib)
target_link_libraries(fake_hip PRIVATE ${CMAKE_DL_LIBS})

add_executable(rocm_player player.c)
set_target_properties(rocm_player PROPERTIES ENABLE_EXPORTS ON)
target_link_libraries(rocm_player PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

add_library(rocm_other_tool MODULE other_tool.c)

find_library(HIP_LIBRARY NAMES libamdhip64.so.5 libamdhip64.so.6 libamdhip64.so.7)
if(HIP_LIBRARY)
  add_executable(rocm_real_hip real_hip.c)
  target_link_libraries(rocm_real_hip PRIVATE ${HIP_LIBRARY})
endif()
