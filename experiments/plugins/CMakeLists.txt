# The example plug-ins, each built from the public headers alone.
file(GLOB sources CONFIGURE_DEPENDS *.c)
foreach(source ${sources})
    cmake_path(GET source STEM name)
    add_library(plugin_${name} MODULE ${source})
    set_target_properties(plugin_${name} PROPERTIES PREFIX "" OUTPUT_NAME ${name}
                          LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/plugins)
    target_include_directories(plugin_${name} PRIVATE ${PROJECT_SOURCE_DIR}/core/include)
    add_dependencies(programs plugin_${name})
endforeach()
