cmake_minimum_required(VERSION 3.18)
project(article_upsert LANGUAGES CXX)

set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()

find_package(Boost 1.74 CONFIG REQUIRED)
find_program(PG_CONFIG pg_config REQUIRED)
foreach(item bindir includedir includedir-server pkglibdir sharedir version)
    execute_process(COMMAND ${PG_CONFIG} --${item}
                    OUTPUT_VARIABLE pg_${item} OUTPUT_STRIP_TRAILING_WHITESPACE)
endforeach()

file(GLOB sources CONFIGURE_DEPENDS src/*/*.cpp)
add_library(article_upsert MODULE ${sources})
set_target_properties(article_upsert PROPERTIES PREFIX "" CXX_STANDARD 20 CXX_EXTENSIONS OFF)
target_include_directories(article_upsert PRIVATE src)

# With -DCMAKE_UNITY_BUILD=ON a folder is compiled as one file, which reads the headers only once.
# Clang's analyzer looks into the files that it includes only if it has "UnifiedSource" in its name.
set_target_properties(article_upsert PROPERTIES UNITY_BUILD_MODE GROUP)
foreach(source ${sources})
    get_filename_component(folder ${source} DIRECTORY)
    get_filename_component(folder ${folder} NAME)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP UnifiedSource_${folder})
endforeach()

target_include_directories(article_upsert SYSTEM PRIVATE ${pg_includedir-server} ${pg_includedir})
target_link_libraries(article_upsert PRIVATE Boost::headers)
# The server's headers assume the last two.
target_compile_options(article_upsert PRIVATE
                       -Wall -fno-exceptions -fno-rtti -fno-strict-aliasing -fwrapv)

if(APPLE)
    target_link_options(article_upsert PRIVATE "SHELL:-bundle_loader ${pg_bindir}/postgres"
                        "LINKER:-unexported_symbol,__Z*")
    string(REGEX MATCH "[0-9]+" pg_major "${pg_version}")
    if(pg_major GREATER_EQUAL 16)
        set_target_properties(article_upsert PROPERTIES SUFFIX .dylib)
    endif()
else()
    # Only the entry points are exported, so the compiler may inline any other function.
    set(exports ${PROJECT_SOURCE_DIR}/src/exports.map)
    target_link_options(article_upsert PRIVATE "LINKER:--version-script=${exports}")
    set_target_properties(article_upsert PROPERTIES LINK_DEPENDS ${exports})
    target_compile_options(article_upsert PRIVATE
                           -fno-semantic-interposition -fvisibility-inlines-hidden)
endif()

file(GLOB install_scripts CONFIGURE_DEPENDS sql/article_upsert--*.sql)
install(TARGETS article_upsert LIBRARY DESTINATION ${pg_pkglibdir})
install(FILES article_upsert.control ${install_scripts} DESTINATION ${pg_sharedir}/extension)

enable_testing()
foreach(suite regress isolation)
    add_test(NAME ${suite}
             COMMAND ${PROJECT_SOURCE_DIR}/scripts/with-server
                     --install "'${CMAKE_COMMAND}' --install '${PROJECT_BINARY_DIR}'"
                     /usr/bin/python3 -m support.runner ${suite})
    set_tests_properties(${suite} PROPERTIES ENVIRONMENT PG_CONFIG=${PG_CONFIG})
endforeach()
