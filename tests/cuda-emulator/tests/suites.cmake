# The suites that run on the emulator. `make test-slow` runs those of the configuration `slow`.
if(VOICEFIT_SANITIZE)
    return()
endif()

set(need_emulator "the CUDA module, x86-64 and GCC (make cuda-emulator)" "test $<TARGET_EXISTS:cuda-emulator> = 1")
set(need_stand_ins "the CUDA emulator, and the headers of NVIDIA's cuBLAS, cuDNN and NCCL"
                   "test $<TARGET_EXISTS:emulated_cudnn> = 1")

if(TARGET cuda-emulator)
    target_link_libraries(test_emulator PRIVATE emulator planted)
    add_dependencies(test_cuda cuda-emulator voicefit-cuda)
endif()

# `settings` are the emulator's: the card, the libraries and the mode. The rest is as for add_test.
function(add_emulated_test name settings program)
    list(POP_FRONT settings card libraries mode)
    if(libraries STREQUAL "absent")
        add_test_needing(emulator ${name} ${program} ${ARGN})
    else()
        add_test_needing(stand_ins ${name} ${program} ${ARGN})
    endif()
    set(environment LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/cuda-emulator VOICEFIT_DEVICE=cuda
                    XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/cache/emulator-${libraries} CUDA_EMULATOR_CARD=${card}
                    CUDA_EMULATOR_LIBRARIES=${libraries} CUDA_EMULATOR_MODE=${mode})
    set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}" COST 50)
endfunction()

add_test_needing(emulator test_emulator test_emulator)
add_emulated_test(test_cuda "sm_86;absent;compute" test_cuda --skip *libraries* --skip *_self_test_* --skip failing_each_call_of_the_driver_*)
add_emulated_test(test_cuda_libraries "sm_86;faster;compute" test_cuda *libraries* --skip failing_each_*)

# Each model once, each card once, with and without the libraries.
add_emulated_test(test_reference_sm_61 "sm_61;absent;compute" test_reference glowtts_small_* deepvoice3_small_*)
add_emulated_test(test_reference_sm_75 "sm_75;faster;compute" test_reference hifigan_small_* tortoise_small_*)
add_emulated_test(test_reference_sm_86 "sm_86;absent;compute" test_reference tacotron2_small_matches_* vits_small_*)

set(slow CONFIGURATIONS slow)
foreach(card sm_61 sm_75 sm_86)
    foreach(libraries absent faster)
        add_emulated_test(slow_reference_${card}_${libraries} "${card};${libraries};compute" test_reference
                          *_matches_* --skip large_* ${slow})
    endforeach()
endforeach()
# sm_75 runs the same source as sm_61.
foreach(card sm_61 sm_86)
    add_emulated_test(slow_ops_${card} "${card};absent;check" test_ops --skip *_finite_differences ${slow})
endforeach()
add_emulated_test(slow_candidates "sm_86;absent;check" test_tortoise_synthesis a_replay_* ${slow})
add_emulated_test(slow_self_test "sm_86;absent;compute" test_cuda *_self_test_* ${slow})
add_emulated_test(slow_failures "sm_86;faster;compute" test_cuda failing_each_* ${slow})
set_property(TEST slow_failures APPEND PROPERTY ENVIRONMENT VOICEFIT_EVERY_FAILURE=1)
