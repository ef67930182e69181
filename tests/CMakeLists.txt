find_package(GTest REQUIRED)
include(GoogleTest)

function(add_tests name folder library)
  sources_under(files ${folder})
  add_executable(${name} ${files})
  target_include_directories(${name} PRIVATE .)
  target_link_libraries(${name} PRIVATE ${library} GTest::gmock GTest::gtest_main)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST)
endfunction()

add_tests(unit_tests unit leafcutter_adapters)
# Optimising test bodies costs more time than it saves.
target_compile_options(unit_tests PRIVATE -O0)
add_tests(simulation_tests simulation leafcutter_core)
