# Sources are found by folder, so that a new algorithm needs no line here.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
find_library(CONTEXT_LIBRARY boost_context REQUIRED)
add_library(core STATIC ${sources})
target_include_directories(core PUBLIC . include)
target_link_libraries(core PUBLIC PkgConfig::CORE ${CSV_LIBRARY} ${CONTEXT_LIBRARY} ${DNNL_LIBRARY} gomp Threads::Threads m)
