cmake_minimum_required(VERSION 3.25)
project(leafcutter VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

option(LEAFCUTTER_BIGQUERY "Build the module that the BigQuery sink needs" ON)
option(LEAFCUTTER_TESTS "Build the unit and simulation tests" ON)

find_package(CLI11 REQUIRED)
find_package(CURL REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(simdjson REQUIRED)
find_package(spdlog REQUIRED)
find_package(Threads REQUIRED)
find_package(yaml-cpp REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_search_module(bson REQUIRED IMPORTED_TARGET bson2 libbson-1.0)
pkg_search_module(mongoc REQUIRED IMPORTED_TARGET mongoc2 libmongoc-1.0)
pkg_check_modules(hiredis REQUIRED IMPORTED_TARGET hiredis)
pkg_check_modules(rdkafka REQUIRED IMPORTED_TARGET rdkafka)
pkg_check_modules(sqlite REQUIRED IMPORTED_TARGET sqlite3)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)

# Designated initializers leave out the members that have defaults.
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion
                    -Wno-missing-field-initializers)

function(sources_under result)
  list(TRANSFORM ARGN APPEND "/*.cpp")
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${ARGN})
  set(${result} ${files} PARENT_SCOPE)
endfunction()

# Everything that decides; it reaches servers only through src/ports.
sources_under(files src/base src/bson src/change src/config src/rules src/formats src/engine
              src/worker src/import src/warehouse src/dbt)
add_library(leafcutter_core STATIC ${files})
target_include_directories(leafcutter_core PUBLIC src)
target_link_libraries(
  leafcutter_core PUBLIC fmt::fmt nlohmann_json::nlohmann_json OpenSSL::Crypto PkgConfig::bson
                         PkgConfig::xxhash simdjson::simdjson spdlog::spdlog Threads::Threads
                         yaml-cpp::yaml-cpp)
# The file's reader has librdkafka check `properties`.
target_link_libraries(leafcutter_core PRIVATE PkgConfig::rdkafka)

sources_under(files src/clients src/state src/sources src/sinks)
add_library(leafcutter_adapters STATIC ${files})
target_link_libraries(
  leafcutter_adapters PUBLIC leafcutter_core CURL::libcurl PkgConfig::hiredis PkgConfig::mongoc
                             PkgConfig::rdkafka PkgConfig::sqlite ${CMAKE_DL_LIBS})

sources_under(files src/cli)
add_executable(leafcutter ${files})
target_compile_definitions(leafcutter PRIVATE LEAFCUTTER_VERSION="${PROJECT_VERSION}")
target_link_libraries(leafcutter PRIVATE leafcutter_adapters CLI11::CLI11)
set_property(TARGET leafcutter APPEND PROPERTY BUILD_RPATH "$ORIGIN")
set_property(TARGET leafcutter APPEND PROPERTY INSTALL_RPATH "$ORIGIN/../lib/leafcutter")
install(TARGETS leafcutter)

# Google's libraries take 22 MiB and 30 ms to load, which only a BigQuery sink should pay for.
if(LEAFCUTTER_BIGQUERY)
  find_package(google_cloud_cpp_bigquery REQUIRED)
  find_package(google_cloud_cpp_oauth2 REQUIRED)
  sources_under(files src/google)
  add_library(leafcutter-google MODULE ${files})
  target_include_directories(leafcutter-google PRIVATE src)
  target_link_libraries(leafcutter-google PRIVATE google-cloud-cpp::bigquery
                                                  google-cloud-cpp::oauth2)
  add_dependencies(leafcutter leafcutter-google)
  install(TARGETS leafcutter-google LIBRARY DESTINATION lib/leafcutter)
endif()

if(LEAFCUTTER_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
