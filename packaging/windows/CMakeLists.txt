# package.sh packs what this builds.
add_custom_target(product ALL)
add_dependencies(product program library modules)

add_executable(promises ../../tests/e2e/windows/promises.c)
set_target_properties(promises PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(promises PRIVATE base)
