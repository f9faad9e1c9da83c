# Everything but the two transports, which cannot share a process: libsimgrid exports MPI's symbols.
file(GLOB_RECURSE lab_sources CONFIGURE_DEPENDS *.c)
list(FILTER lab_sources EXCLUDE REGEX "/sim/(simgrid/|mpi/|cli/(entry|main)\\.c$)")
add_library(lab STATIC ${lab_sources})
target_include_directories(lab PUBLIC .)
target_link_libraries(lab PUBLIC core ${CMAKE_DL_LIBS})

file(RELATIVE_PATH share_from_library ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_DATADIR}/gradlab)
file(RELATIVE_PATH library_from_program ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_source_files_properties(lab/store/shipped.c PROPERTIES COMPILE_DEFINITIONS
    "SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";SHARE_FROM_LIBRARY=\"${share_from_library}\"")
set_source_files_properties(lab/sweep/restart.c cli/cli.c cli/help.c PROPERTIES COMPILE_DEFINITIONS
    "GRADLAB_VERSION=\"${PROJECT_VERSION}\";SIMGRID_RELEASE=\"${SIMGRID_VERSION}\"")

# The release that last broke programs linked against the libraries.
set(abi_version 0.1)

# The shared library libNAME, which holds the core, the laboratory and one transport, and the program NAME.
add_custom_target(programs)
function(add_program name transport)
    add_library(lib${name} SHARED cli/entry.c)
    set_target_properties(lib${name} PROPERTIES OUTPUT_NAME ${name} EXPORT_NAME ${name}
                          VERSION ${PROJECT_VERSION} SOVERSION ${abi_version})
    target_include_directories(lib${name} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/core/include>
                               $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
    # Whole, because only users' programs call much of the public API.
    target_link_libraries(lib${name} PRIVATE ${transport})
    target_link_options(lib${name} PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map
                        "LINKER:--whole-archive,$<TARGET_FILE:core>,$<TARGET_FILE:lab>,--no-whole-archive")
    add_executable(${name} cli/main.c)
    set_target_properties(${name} PROPERTIES INSTALL_RPATH $ORIGIN/${library_from_program})
    target_link_libraries(${name} PRIVATE lib${name})
    add_dependencies(programs ${name})
    install(TARGETS ${name})
    install(TARGETS lib${name} EXPORT gradlab)
endfunction()

file(GLOB simulator_sources CONFIGURE_DEPENDS simgrid/*.c simgrid/*.cpp)
add_library(simulator STATIC ${simulator_sources})
target_link_libraries(simulator PUBLIC lab PkgConfig::SIMGRID)
add_program(gradlab simulator)

if(MPI_C_FOUND)
    file(GLOB real_sources CONFIGURE_DEPENDS mpi/*.c)
    add_library(real_cluster STATIC ${real_sources})
    target_link_libraries(real_cluster PUBLIC lab MPI::MPI_C)
    add_program(gradlab-mpi real_cluster)
    target_compile_definitions(libgradlab-mpi PRIVATE ON_REAL_CLUSTER)
endif()
