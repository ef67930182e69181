find_package(GTest REQUIRED)
include(GoogleTest)

function(add_test_program name folder library)
  sources_under(files ${folder})
  add_executable(${name} ${files})
  target_include_directories(${name} PRIVATE .)
  target_link_libraries(${name} PRIVATE ${library} GTest::gmock GTest::gtest_main)
endfunction()

function(add_tests name folder library)
  add_test_program(${name} ${folder} ${library})
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST)
endfunction()

add_tests(unit_tests unit leafcutter_adapters)
# Optimising test bodies costs more time than it saves.
target_compile_options(unit_tests PRIVATE -O0)
add_tests(simulation_tests simulation leafcutter_core)

# These need a server, so the system tests run them.
add_test_program(store_tests stores leafcutter_adapters)
target_compile_options(store_tests PRIVATE -O0)
add_test_program(topic_tests topics leafcutter_adapters)
target_compile_options(topic_tests PRIVATE -O0)
