find_package(OpenCL REQUIRED)
include_directories(SYSTEM ${OPENCL_INCLUDE_DIR})
set(cases cases.c cases_device.c cases_exit.c cases_extensions.c cases_fake.c cases_hangs.c)

add_library(opencl_fake_icd MODULE fake_icd.c)
target_link_libraries(opencl_fake_icd PRIVATE Threads::Threads)

# It has the real loader's name, so it lives in a folder of its own.
add_library(opencl_old_loader SHARED old_loader.c)
target_link_libraries(opencl_old_loader PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(opencl_old_loader PROPERTIES OUTPUT_NAME OpenCL SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/old_loader)

add_library(opencl_picky_loader SHARED old_loader.c)
target_compile_definitions(opencl_picky_loader PRIVATE REJECTS_LAYERS)
target_link_libraries(opencl_picky_loader PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(opencl_picky_loader PROPERTIES OUTPUT_NAME OpenCL SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/picky_loader)

add_library(opencl_other_layer MODULE other_layer.c)

# The same program, in each way that one can reach OpenCL.
add_library(opencl_cases_objects OBJECT ${cases})
set_target_properties(opencl_cases_objects PROPERTIES C_VISIBILITY_PRESET default)
add_executable(opencl_cases)
target_link_libraries(opencl_cases PRIVATE opencl_cases_objects OpenCL::OpenCL Threads::Threads)
add_executable(opencl_cases_old)
target_link_libraries(opencl_cases_old PRIVATE opencl_cases_objects opencl_old_loader Threads::Threads)
add_executable(opencl_cases_old_hardened ${cases})
target_link_libraries(opencl_cases_old_hardened PRIVATE opencl_old_loader Threads::Threads)
target_compile_options(opencl_cases_old_hardened PRIVATE -fno-plt)
target_link_options(opencl_cases_old_hardened PRIVATE LINKER:-z,now,-z,relro)
add_executable(opencl_cases_picky)
target_link_libraries(opencl_cases_picky PRIVATE opencl_cases_objects opencl_picky_loader Threads::Threads)
add_executable(opencl_cases_static old_loader.c)
target_link_libraries(opencl_cases_static PRIVATE opencl_cases_objects Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(opencl_cases_static PROPERTIES ENABLE_EXPORTS ON)
add_library(opencl_plugin MODULE)
target_link_libraries(opencl_plugin PRIVATE opencl_cases_objects OpenCL::OpenCL)
add_library(opencl_plugin_old MODULE)
target_link_libraries(opencl_plugin_old PRIVATE opencl_cases_objects opencl_old_loader)

add_executable(opencl_host host.c)
target_link_libraries(opencl_host PRIVATE ${CMAKE_DL_LIBS})

add_executable(opencl_handle_map handle_map_check.c ${PROJECT_SOURCE_DIR}/src/inject/common/handle_map.c)

add_executable(opencl_print_events print_events.c)
target_link_libraries(opencl_print_events PRIVATE gpuline-core)
