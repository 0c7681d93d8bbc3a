# One program holds every test, since linking under the sanitizers is slow. ctest runs it once for each file.
set(subjects count_map device_packing insertion local_search pair_swap pricing rules search_state selection shift swap)

add_executable(core_tests main.cpp)
target_link_libraries(core_tests PRIVATE fleetplan_search)
fleetplan_configure(core_tests)
foreach(subject IN LISTS subjects)
  target_sources(core_tests PRIVATE test_${subject}.cpp)
  add_test(NAME ${subject} COMMAND core_tests test_${subject}.cpp)
endforeach()
