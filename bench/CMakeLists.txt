# Counts a step's launches, for `make bench-gpu-counts`.
add_executable(count_launches gpu_counts/count_launches.c gpu_counts/launch_log.c)
target_link_libraries(count_launches PRIVATE voicefit)
set_target_properties(count_launches PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
voicefit_strict(count_launches)

# C's side of `make bench-python`.
add_executable(time_sentences speed/time_sentences.c)
target_link_libraries(time_sentences PRIVATE library)
set_target_properties(time_sentences PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
voicefit_strict(time_sentences)
