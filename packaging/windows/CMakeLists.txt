# package.sh packs what this builds.
add_custom_target(product ALL)
add_dependencies(product program library modules)

foreach(name promises stand_in)
    add_executable(${name} ../../tests/e2e/windows/${name}.c)
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
    target_link_libraries(${name} PRIVATE base)
endforeach()
