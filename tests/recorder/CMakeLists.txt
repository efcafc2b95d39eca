add_executable(scenario scenario.c endings.c families.c hardships.c)
target_link_libraries(scenario PRIVATE Threads::Threads)

add_executable(opener opener.c)
target_link_libraries(opener PRIVATE ${CMAKE_DL_LIBS})
add_library(empty MODULE empty_library.c)
add_library(empty-driver MODULE empty_library.c)
target_compile_definitions(empty-driver PRIVATE AS_VULKAN_DRIVER)
