if(NOT CAN_BUILD_VULKAN_PROGRAMS)
  return()
endif()
set(layer ${PROJECT_SOURCE_DIR}/src/inject/vulkan)

add_executable(vulkan_cases setup.c cases.c cases_draws.c cases_hangs.c cases_passes.c cases_transfers.c)
gpuline_vulkan_program(vulkan_cases sized.comp triangle.vert shade.frag)
target_link_libraries(vulkan_cases PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

add_library(vulkan_fake_layer MODULE fake_layer.c fake_performance.c)
target_link_libraries(vulkan_fake_layer PRIVATE vulkan-headers Threads::Threads)
configure_file(fake_layer.json ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/vulkan_layers/fake_layer.json COPYONLY)

add_executable(vulkan_units units.c ${layer}/clock.c ${layer}/formats.c ${layer}/spirv.c)
gpuline_vulkan_program(vulkan_units sized.comp)
target_link_libraries(vulkan_units PRIVATE ${CMOCKA_LIBRARY})
