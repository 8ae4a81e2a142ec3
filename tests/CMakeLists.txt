pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(support STATIC ${support_sources})
target_include_directories(support PUBLIC .)
target_compile_definitions(support PUBLIC TESTS_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}"
                                          BUILD_FOLDER="${PROJECT_BINARY_DIR}"
                                          SANITIZED=$<BOOL:${VOICEFIT_SANITIZE}>)
target_link_libraries(support PUBLIC voicefit PkgConfig::cmocka)

# Loaded into the program, to stage what a machine may do to it.
add_library(mishaps MODULE preload/mishaps.c)
set_target_properties(mishaps PROPERTIES C_VISIBILITY_PRESET default)
target_link_libraries(mishaps PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(support mishaps)

file(GLOB test_sources CONFIGURE_DEPENDS test_*.c)
if(NOT TARGET voicefit-opencl)
    list(FILTER test_sources EXCLUDE REGEX test_devices)
endif()
if(NOT TARGET voicefit-mpi)
    list(FILTER test_sources EXCLUDE REGEX test_ranks)
endif()
foreach(source ${test_sources})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    if(name STREQUAL "test_library") # a guest, as in a user's program
        target_link_libraries(${name} PRIVATE library)
    endif()
    target_link_libraries(${name} PRIVATE support)
    add_dependencies(${name} program)
    if(name MATCHES "^test_ranks")
        add_dependencies(${name} voicefit-mpi)
    endif()
    # The usual build runs those long cases, and they reach no code that the small ones do not.
    if(name MATCHES "_(budget|reference)$" AND VOICEFIT_SANITIZE)
        add_test(NAME ${name} COMMAND ${name} large_*)
    elseif(name STREQUAL "test_budget") # `make test-slow` runs them all
        add_test(NAME ${name} COMMAND ${name} large_and_slow_*)
    else()
        add_test(NAME ${name} COMMAND ${name})
    endif()
endforeach()

# The two files that allocate and write, again, with their calls to the system sent to the test.
add_library(failing OBJECT ../src/base/memory.c ../src/base/file.c)
foreach(call calloc free mmap munmap pwrite fsync ftruncate rename)
    target_compile_definitions(failing PRIVATE ${call}=failing_${call})
endforeach()
set_target_properties(failing PROPERTIES EXPORT_COMPILE_COMMANDS OFF) # so that they are linted once
target_link_libraries(test_failures PRIVATE failing)

# The same objects, linked with the tiles of other processors, for `ctest -C cblas`.
pkg_check_modules(blas QUIET IMPORTED_TARGET openblas)
if(blas_FOUND)
    add_library(cblas_tiles OBJECT EXCLUDE_FROM_ALL ../src/backend/cpu/tile_cblas.c)
    target_link_libraries(cblas_tiles PUBLIC PkgConfig::blas)
    voicefit_strict(cblas_tiles)
    add_executable(program_cblas EXCLUDE_FROM_ALL $<TARGET_OBJECTS:program>)
    target_link_libraries(program_cblas PRIVATE cblas_tiles usage voicefit)
    add_custom_target(cblas_tests)
    foreach(name test_ops test_reference test_budget)
        add_executable(${name}_cblas EXCLUDE_FROM_ALL $<TARGET_OBJECTS:${name}>)
        target_link_libraries(${name}_cblas PRIVATE cblas_tiles support)
        add_dependencies(cblas_tests ${name}_cblas program_cblas)
        add_test(NAME ${name}_cblas COMMAND ${name}_cblas large_* CONFIGURATIONS cblas)
        set_tests_properties(${name}_cblas PROPERTIES ENVIRONMENT VOICEFIT_PROGRAM=$<TARGET_FILE:program_cblas>)
    endforeach()
endif()

add_library(example OBJECT ../examples/train.c) # so that it is compiled and linted

add_custom_target(fuzzers)
file(GLOB fuzz_sources CONFIGURE_DEPENDS fuzz/fuzz_*.c)
foreach(source ${fuzz_sources})
    get_filename_component(name ${source} NAME_WE)
    if(VOICEFIT_FUZZ)
        add_executable(${name} ${source})
        target_link_options(${name} PRIVATE -fsanitize=fuzzer)
    else()
        add_library(${name} OBJECT ${source}) # so that it is compiled and linted
    endif()
    target_link_libraries(${name} PRIVATE voicefit)
    add_dependencies(fuzzers ${name})
endforeach()

# With Debian's PyTorch unless this names another's Python. The sanitizers see that code in test_exchange.
set(VOICEFIT_PYTHON /usr/bin/python3 CACHE FILEPATH "A Python that has PyTorch, for one test")
if(NOT VOICEFIT_SANITIZE AND EXISTS ${VOICEFIT_PYTHON})
    add_test(NAME test_pytorch COMMAND ${VOICEFIT_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/pytorch/test_exchange.py
                                       $<TARGET_FILE:program>)
    set_tests_properties(test_pytorch PROPERTIES SKIP_RETURN_CODE 77)
endif()

# Reads a run with TensorBoard, and its page with Chromium.
set(watch_python ${PROJECT_SOURCE_DIR}/build/python-watch/bin/python)
if(NOT VOICEFIT_SANITIZE AND EXISTS ${watch_python})
    add_test(NAME test_viewers COMMAND ${watch_python} -B ${CMAKE_CURRENT_SOURCE_DIR}/watch/test_viewers.py
                                       $<TARGET_FILE:program>)
endif()

# The same cases on other kernels. Finite differences test only the reference code.
foreach(isa avx2 baseline)
    add_test(NAME test_ops_${isa} COMMAND test_ops *_finite_differences)
    set_tests_properties(test_ops_${isa} PROPERTIES ENVIRONMENT VOICEFIT_ISA=${isa})
endforeach()

if(TARGET voicefit-opencl)
    # Its stand-ins for OpenCL's functions must be visible to the module.
    set_target_properties(test_devices PROPERTIES ENABLE_EXPORTS ON C_VISIBILITY_PRESET default)
    target_link_libraries(test_devices PRIVATE OpenCL::OpenCL)

    add_test(NAME test_ops_opencl COMMAND test_ops *_finite_differences)
    add_test(NAME test_reference_opencl COMMAND test_reference large_*)
    add_test(NAME test_skips_opencl COMMAND test_skips)
    add_test(NAME test_spill_opencl COMMAND test_spill *_vocoder)
    # PoCL alone, whatever else the machine has, and caches that stay under build/. All builds share
    # PoCL's, since compiling takes it minutes under the sanitizers.
    set(on_pocl OCL_ICD_VENDORS=pocl.icd XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/cache
                POCL_CACHE_DIR=${PROJECT_SOURCE_DIR}/build/cache/pocl
                LSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/support/leaks.txt)
    # One compilation of each kernel, and not one for each size of launch.
    list(APPEND on_pocl POCL_WORK_GROUP_SPECIALIZATION=0)
    # The sanitizer guesses the size of a loaded library's thread-local data, and at times crashes on its guess.
    list(APPEND on_pocl ASAN_OPTIONS=intercept_tls_get_addr=0)
    set_tests_properties(test_devices PROPERTIES ENVIRONMENT "${on_pocl}")
    set_tests_properties(test_ops_opencl test_reference_opencl test_skips_opencl test_spill_opencl PROPERTIES ENVIRONMENT
                         "${on_pocl};VOICEFIT_DEVICE=opencl")
    # One after another, so that the kernels are compiled once.
    set_tests_properties(test_devices test_ops_opencl test_reference_opencl test_skips_opencl test_spill_opencl
                         PROPERTIES RESOURCE_LOCK pocl COST 90)
endif()

# Tests share the machine, so OpenMP's threads must not spin while they wait.
get_directory_property(all TESTS)
set_property(TEST ${all} APPEND PROPERTY ENVIRONMENT OMP_WAIT_POLICY=passive)
# The longest go first.
set_tests_properties(test_budget test_index test_reference PROPERTIES COST 60)
