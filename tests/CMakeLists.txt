pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(support STATIC ${support_sources})
target_include_directories(support PUBLIC .)
target_compile_definitions(support PUBLIC TESTS_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}"
                                          PROGRAM="$<TARGET_FILE:program>"
                                          SANITIZED=$<BOOL:${VOICEFIT_SANITIZE}>)
target_link_libraries(support PUBLIC voicefit PkgConfig::cmocka)

file(GLOB test_sources CONFIGURE_DEPENDS test_*.c)
foreach(source ${test_sources})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE support)
    add_dependencies(${name} program)
    add_test(NAME ${name} COMMAND ${name})
endforeach()

foreach(isa avx2 baseline)
    add_test(NAME test_ops_${isa} COMMAND test_ops)
    set_tests_properties(test_ops_${isa} PROPERTIES ENVIRONMENT VOICEFIT_ISA=${isa})
endforeach()
