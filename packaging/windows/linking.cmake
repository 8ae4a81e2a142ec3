# What CMakeLists.txt needs for Windows 10 and later. Each file that it makes needs only Windows' own DLLs.
set(system_definitions _WIN32_WINNT=0x0A00)
set(system_libraries iconv synchronization winpthread)
link_directories(${windows_libraries}/lib)
add_link_options(-static -s LINKER:--stack,0x800000 LINKER:--no-insert-timestamp
                 LINKER:--export-all-symbols LINKER:--version-script,${CMAKE_CURRENT_LIST_DIR}/exports.map)

# The programs that write a part of the build are those of a build for this machine.
set(VOICEFIT_HOST_BUILD ${PROJECT_SOURCE_DIR}/build CACHE PATH "A build that has describe and compile_kernels")
foreach(path packaging/describe src/backend/gpu/cuda/compile_kernels)
    get_filename_component(name ${path} NAME)
    add_executable(${name} IMPORTED GLOBAL)
    set_target_properties(${name} PROPERTIES IMPORTED_LOCATION ${VOICEFIT_HOST_BUILD}/${path})
endforeach()
