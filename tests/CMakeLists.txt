file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC .)
target_compile_definitions(test_support PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}" BINARY_DIR="${PROJECT_BINARY_DIR}")
target_link_libraries(test_support PUBLIC simulator)
add_dependencies(test_support programs)

# Each FOLDER/NAME_test.c is one GLib test program, known to CTest as FOLDER/NAME.
file(GLOB_RECURSE suites CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_test.c)
foreach(suite ${suites})
    string(REPLACE _test.c "" name ${suite})
    string(REPLACE / _ target ${name}_test)
    add_executable(${target} ${suite})
    set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
    target_link_libraries(${target} PRIVATE test_support)
    add_test(NAME ${name} COMMAND ${target})
    set_tests_properties(${name} PROPERTIES TIMEOUT 300 SKIP_RETURN_CODE 77 ENVIRONMENT G_SLICE=always-malloc)
endforeach()

add_subdirectory(fuzz)

if(TARGET real_cluster)
    # It cannot link test_support, which brings SimGrid's own MPI symbols.
    add_executable(mpi_ranks mpi/ranks.c support/concurrent.c support/contract.c)
    target_include_directories(mpi_ranks PRIVATE .)
    set_target_properties(mpi_ranks PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
    target_link_libraries(mpi_ranks PRIVATE real_cluster)
    add_dependencies(mpi_mpi_test mpi_ranks)
endif()

add_executable(plain_peer simgrid/plain_peer.cpp)
set_target_properties(plain_peer PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(plain_peer PRIVATE PkgConfig::SIMGRID)
add_dependencies(simgrid_differential_test plain_peer)

add_executable(probe lab/probe.c)
set_target_properties(probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(probe PRIVATE simulator)
add_dependencies(test_support probe)

add_library(cases MODULE program/cases.c)
set_target_properties(cases PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(cases PRIVATE ${PROJECT_SOURCE_DIR}/core/include)
add_dependencies(test_support cases)
