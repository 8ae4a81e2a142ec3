pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)
add_compile_definitions(_GNU_SOURCE)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
list(FILTER support_sources EXCLUDE REGEX /speech.c$)
add_library(support STATIC ${support_sources})
target_include_directories(support PUBLIC .)
target_compile_definitions(support PUBLIC TESTS_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}"
                                          BUILD_FOLDER="${PROJECT_BINARY_DIR}"
                                          SANITIZED=$<BOOL:${VOICEFIT_SANITIZE}>)
target_link_libraries(support PUBLIC voicefit PkgConfig::cmocka)

# For the tests of models, which watch the graphs that `generate` runs.
add_library(speech OBJECT support/speech.c)
target_link_libraries(speech PUBLIC support)
target_link_options(speech INTERFACE LINKER:--wrap=vf_run)

# Loaded into the program, to stage what a machine may do to it.
add_library(mishaps MODULE support/preload/mishaps.c)
set_target_properties(mishaps PROPERTIES C_VISIBILITY_PRESET default)
target_link_libraries(mishaps PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(support mishaps)

# What a suite may need: its description, and a line of shell that tells whether it is there.
set(VOICEFIT_PYTHON /usr/bin/python3 CACHE FILEPATH "A Python that has PyTorch and NumPy, for two tests")
set(viewers_python ${PROJECT_SOURCE_DIR}/build/python-viewers/bin/python)
set(need_opencl "the OpenCL module and PoCL (scripts/install.sh opencl pocl)"
                "test $<TARGET_EXISTS:voicefit-opencl> = 1 -a -e /etc/OpenCL/vendors/pocl.icd")
set(need_mpi "the MPI module and mpirun (scripts/install.sh mpi)"
             "test $<TARGET_EXISTS:voicefit-mpi> = 1 && command -v mpirun")
set(need_curl "the module for downloads, and Python (scripts/install.sh build test)"
              "test $<TARGET_EXISTS:voicefit-curl> = 1 && command -v python3")
set(need_pytorch "PyTorch in ${VOICEFIT_PYTHON} (scripts/install.sh test)" "'${VOICEFIT_PYTHON}' -c 'import torch'")
set(need_numpy "NumPy in ${VOICEFIT_PYTHON} (scripts/install.sh test)" "'${VOICEFIT_PYTHON}' -c 'import numpy'")
set(need_viewers "TensorBoard, Playwright and Chromium (scripts/install.sh viewers)"
                 "test -x '${viewers_python}' && command -v chromium")
set(need_openblas "OpenBLAS (scripts/install.sh cblas)" "test $<TARGET_EXISTS:cblas_tiles> = 1")
set(need_whisper "Whisper (make whisper)"
                 "cd '${PROJECT_BINARY_DIR}' && test -x whisper/bin/whisper-cli -a -e whisper-tiny/model.safetensors")

# A suite that is registered whether or not its `need` is met, so that ctest reports it as skipped.
# `program` is a path, or a test program that may not have been built.
function(add_test_needing need name program)
    if(TARGET ${program})
        set(program $<TARGET_FILE:${program}>)
    endif()
    add_test(NAME ${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/support/needs.sh ${name} ${need_${need}} ${program} ${ARGN})
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

# ctest does not say why it skips a test, so the reasons are gathered and shown at its end.
set(skipped ${CMAKE_CURRENT_BINARY_DIR}/skipped.txt)
file(WRITE ${PROJECT_BINARY_DIR}/CTestCustom.cmake
     "set(CTEST_CUSTOM_PRE_TEST [[cp /dev/null \"${skipped}\"]])\nset(CTEST_CUSTOM_POST_TEST [[cat \"${skipped}\"]])\n")

# A program for each test_*.c. It takes patterns that select its tests, and --skip PATTERN.
file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS test_*.c)
if(NOT TARGET voicefit-opencl)
    list(FILTER test_sources EXCLUDE REGEX /test_devices.c$) # it includes OpenCL's headers
endif()
if(NOT TARGET cuda-emulator)
    list(FILTER test_sources EXCLUDE REGEX /test_emulator.c$)
endif()
set(test_programs "")
foreach(source ${test_sources})
    get_filename_component(name ${source} NAME_WE)
    list(APPEND test_programs ${name})
    add_executable(${name} ${source})
    if(name STREQUAL "test_library") # a guest, as in a user's program
        target_link_libraries(${name} PRIVATE library)
    endif()
    target_link_libraries(${name} PRIVATE support)
    if(source MATCHES "/models/[^/]*$")
        target_link_libraries(${name} PRIVATE speech)
    endif()
    add_dependencies(${name} program)
endforeach()

set(skip_test_budget large_and_slow_*) # `make test-slow` runs them all
set(skip_test_xtts_speech large_and_slow_*)
set(skip_test_clone hub_*)
set(skip_test_prepare whisper_tiny_*)
set(skip_test_transcribe whisper_tiny_*)
if(VOICEFIT_SANITIZE) # The usual build runs those long cases, which reach no code that the small ones do not.
    set(skip_test_budget large_*)
    set(skip_test_reference large_*)
    set(ranks_cases --skip two_ranks_train_[hvtd]*)
endif()
list(REMOVE_ITEM test_programs test_cuda test_devices test_downloads test_emulator test_hub test_launches
                                test_ranks test_vendor_routines test_windows)
foreach(name ${test_programs})
    if(DEFINED skip_${name})
        add_test(NAME ${name} COMMAND ${name} --skip ${skip_${name}})
    else()
        add_test(NAME ${name} COMMAND ${name})
    endif()
endforeach()

add_test(NAME slow_xtts_speech COMMAND test_xtts_speech large_and_slow_* CONFIGURATIONS slow)

add_test_needing(curl test_hub test_hub)
add_test_needing(curl test_downloads test_downloads)
add_test_needing(curl test_clone_hub test_clone hub_*)
add_custom_target(windows_tests) # which e2e/windows/run.sh runs
add_dependencies(windows_tests test_windows test_reference test_budget test_clone)
add_test_needing(mpi test_ranks test_ranks ${ranks_cases})
if(TARGET voicefit-mpi)
    add_dependencies(test_ranks voicefit-mpi)
endif()

# The files that allocate and write, again, with their calls to the system sent to the test.
add_library(failing OBJECT ../src/base/memory.c ../src/os/posix/pages.c ../src/os/posix/file.c)
foreach(call calloc free mmap munmap pwrite fsync ftruncate rename)
    target_compile_definitions(failing PRIVATE ${call}=failing_${call})
endforeach()
set_target_properties(failing PROPERTIES EXPORT_COMPILE_COMMANDS OFF) # so that they are linted once
target_link_libraries(test_failures PRIVATE failing)

# The same objects, linked with the tiles of other processors, for `ctest -C cblas`.
pkg_check_modules(blas QUIET IMPORTED_TARGET openblas)
add_custom_target(cblas_tests)
set(cblas_suites test_ops test_reference test_budget)
if(blas_FOUND)
    add_library(cblas_tiles OBJECT EXCLUDE_FROM_ALL ../src/backend/cpu/tile_cblas.c)
    target_link_libraries(cblas_tiles PUBLIC PkgConfig::blas)
    voicefit_strict(cblas_tiles)
    add_executable(program_cblas EXCLUDE_FROM_ALL $<TARGET_OBJECTS:program>)
    target_link_libraries(program_cblas PRIVATE cblas_tiles usage voicefit)
    foreach(name ${cblas_suites})
        add_executable(${name}_cblas EXCLUDE_FROM_ALL $<TARGET_OBJECTS:${name}>)
        target_link_libraries(${name}_cblas PRIVATE cblas_tiles support)
        add_dependencies(cblas_tests ${name}_cblas program_cblas)
    endforeach()
endif()
foreach(name ${cblas_suites})
    add_test_needing(openblas ${name}_cblas ${name}_cblas --skip large_* CONFIGURATIONS cblas)
    set_tests_properties(${name}_cblas PROPERTIES ENVIRONMENT VOICEFIT_PROGRAM=${CMAKE_CURRENT_BINARY_DIR}/program_cblas)
endforeach()

# The model of docs/adding-a-model.md: its folder, and the registry with one more line. These objects
# come before the library, so its own registry is not linked.
set(registry_line "MODEL(toy)")
set(registry ${PROJECT_SOURCE_DIR}/src/models/registry.def)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${registry})
file(READ ${registry} registered)
file(CONFIGURE OUTPUT toy/models/registry.def CONTENT "${registered}${registry_line}\n" @ONLY)
file(GLOB toy_sources CONFIGURE_DEPENDS ../examples/models/toy/*.c)
add_library(toy OBJECT ${toy_sources})
voicefit_strict(toy)
add_library(toy_registry OBJECT ../src/models/registry.c)
target_include_directories(toy_registry BEFORE PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/toy)
set_target_properties(toy_registry PROPERTIES EXPORT_COMPILE_COMMANDS OFF) # so that it is linted once
add_executable(voicefit_toy $<TARGET_OBJECTS:program>)
target_link_libraries(voicefit_toy PRIVATE toy toy_registry usage voicefit)
add_executable(test_models_toy $<TARGET_OBJECTS:test_models>)
target_link_libraries(test_models_toy PRIVATE toy toy_registry support)
add_test(NAME test_models_toy COMMAND test_models_toy toy_*)
set_tests_properties(test_models_toy PROPERTIES ENVIRONMENT VOICEFIT_PROGRAM=$<TARGET_FILE:voicefit_toy>)
target_compile_definitions(test_example_model PRIVATE "REGISTRY_LINE=\"${registry_line}\"")
add_dependencies(test_example_model voicefit_toy)
add_dependencies(test_models_toy voicefit_toy)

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

# The sanitizers cannot see into other programs. They see our side in test_upstream and test_monitor.
if(NOT VOICEFIT_SANITIZE)
    set(e2e ${CMAKE_CURRENT_SOURCE_DIR}/e2e)
    add_test_needing(pytorch test_pytorch ${VOICEFIT_PYTHON} -B ${e2e}/pytorch/test_upstream.py $<TARGET_FILE:program>)
    add_test_needing(numpy test_python ${VOICEFIT_PYTHON} -B ${e2e}/python/test_package.py)
    set_tests_properties(test_python PROPERTIES ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python)
    add_test_needing(viewers test_viewers ${viewers_python} -B ${e2e}/viewers/test_viewers.py $<TARGET_FILE:program>)
    add_test_needing(whisper test_prepare_whisper test_prepare whisper_tiny_*)
    add_test_needing(whisper test_transcribe_whisper test_transcribe whisper_tiny_*)
endif()

# The same cases on other kernels. Finite differences test only the reference code.
foreach(isa avx2 baseline)
    add_test(NAME test_ops_${isa} COMMAND test_ops --skip *_finite_differences)
    set_tests_properties(test_ops_${isa} PROPERTIES ENVIRONMENT VOICEFIT_ISA=${isa})
endforeach()

if(TARGET voicefit-opencl)
    # Its stand-ins for OpenCL's functions must be visible to the module.
    set_target_properties(test_devices PROPERTIES ENABLE_EXPORTS ON C_VISIBILITY_PRESET default)
    target_link_libraries(test_devices PRIVATE OpenCL::OpenCL)
endif()
add_test_needing(opencl test_vendor_routines test_vendor_routines)
add_test_needing(opencl test_reference_opencl test_reference glowtts_small_*)
add_test_needing(opencl slow_ops_opencl test_ops --skip *_finite_differences CONFIGURATIONS slow)
add_test_needing(opencl slow_devices test_devices CONFIGURATIONS slow)
add_test_needing(opencl slow_launches test_launches CONFIGURATIONS slow)
add_test_needing(opencl slow_reference_opencl test_reference --skip large_* CONFIGURATIONS slow)
add_test_needing(opencl slow_skips_opencl test_skips CONFIGURATIONS slow)
add_test_needing(opencl slow_spill_opencl test_spill *_vocoder CONFIGURATIONS slow)
add_test_needing(opencl slow_candidates_opencl test_tortoise_synthesis a_replay_* CONFIGURATIONS slow)
# PoCL alone, whatever else the machine has, and caches that stay under build/. All builds share
# PoCL's, since compiling takes it minutes under the sanitizers.
set(on_pocl OCL_ICD_VENDORS=pocl.icd XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/cache
            POCL_CACHE_DIR=${PROJECT_SOURCE_DIR}/build/cache/pocl
            LSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/support/leaks.txt)
# One compilation of each kernel, and not one for each size of launch.
list(APPEND on_pocl POCL_WORK_GROUP_SPECIALIZATION=0)
# The sanitizer guesses the size of a loaded library's thread-local data, and at times crashes on its guess.
list(APPEND on_pocl ASAN_OPTIONS=intercept_tls_get_addr=0)
set(naming_opencl slow_devices slow_launches test_vendor_routines)
set(given_opencl test_reference_opencl slow_ops_opencl slow_reference_opencl slow_skips_opencl slow_spill_opencl
                 slow_candidates_opencl)
set_tests_properties(${naming_opencl} PROPERTIES ENVIRONMENT "${on_pocl}")
set_tests_properties(${given_opencl} PROPERTIES ENVIRONMENT "${on_pocl};VOICEFIT_DEVICE=opencl")
# One after another, so that the kernels are compiled once.
set_tests_properties(${naming_opencl} ${given_opencl} PROPERTIES RESOURCE_LOCK pocl COST 90)

include(cuda-emulator/tests/suites.cmake)

# `make test-fast`: under a minute together, on two cores.
set(fast all_reduce columns data deepvoice3 deepvoice3_speakers example_model faults formats glowtts hifigan
         language_id languages layouts library messages models models_toy monitor multilingual ops outputs plan plan_faults
         prepare_again random_lists speak split subtitles system tacotron2 team text torch tortoise upstream vits_onnx
         vits_text watching whole_audio yaml)
list(TRANSFORM fast PREPEND test_)
set_tests_properties(${fast} PROPERTIES LABELS fast)
add_custom_target(fast_tests)
add_dependencies(fast_tests ${fast})

# Tests share the machine, so PyTorch's and Whisper's threads must not spin while they wait.
get_directory_property(all TESTS)
set_property(TEST ${all} APPEND PROPERTY ENVIRONMENT OMP_WAIT_POLICY=passive)
# The longest go first.
set_tests_properties(test_budget test_index test_reference PROPERTIES COST 60)
