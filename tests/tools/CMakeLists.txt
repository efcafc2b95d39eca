add_executable(make_trace make_trace.c)
target_link_libraries(make_trace PRIVATE gpuline-core)

add_library(faulty_library MODULE faulty_library.c)

add_executable(compare_classifiers compare_classifiers.c)
target_link_libraries(compare_classifiers PRIVATE gpuline-core)

add_executable(filter_call filter_call.c)

add_executable(standstill standstill.c)
target_link_libraries(standstill PRIVATE gpuline-core)
