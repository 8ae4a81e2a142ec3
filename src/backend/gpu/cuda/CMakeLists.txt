# The CUDA module. NVRTC compiles its kernels at build time: unlike nvcc it needs no C++ compiler, and
# version 12.9 knows every card from Pascal to Blackwell. `scripts/install.sh cuda` installs it.

file(GLOB nvidia ${PROJECT_SOURCE_DIR}/build/python-cuda/lib/python*/site-packages/nvidia/*)
if(SKBUILD AND NOT nvidia) # pip has it then, if $VOICEFIT_CUDA asks for it
    execute_process(COMMAND ${Python_EXECUTABLE} -c "import nvidia; print(end=list(nvidia.__path__)[0])"
                    OUTPUT_VARIABLE installed ERROR_QUIET)
    set(nvidia ${installed}/cuda_nvrtc ${installed}/cuda_runtime)
endif()
find_path(VOICEFIT_CUDA_HEADERS cuda.h PATHS ${nvidia} PATH_SUFFIXES include NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH)
find_path(VOICEFIT_NVRTC_HEADERS nvrtc.h PATHS ${nvidia} PATH_SUFFIXES include NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH)
find_file(VOICEFIT_NVRTC libnvrtc.so.12 PATHS ${nvidia} PATH_SUFFIXES lib NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH)
if(NOT VOICEFIT_CUDA_HEADERS OR NOT VOICEFIT_NVRTC_HEADERS OR NOT VOICEFIT_NVRTC)
    return()
endif()

# Machine code runs on the later cards of its major version, and compute_90 is PTX for all after those.
set(VOICEFIT_CUDA_ARCHITECTURES "sm_60 sm_61 sm_70 sm_75 sm_80 sm_86 sm_90 sm_100 sm_120 compute_90"
    CACHE STRING "What the CUDA kernels are compiled for")
set(VOICEFIT_CUDA_CACHE ${PROJECT_SOURCE_DIR}/build/cache/cuda CACHE PATH "Where builds share compiled kernels")

set(compiler_source ${PROJECT_SOURCE_DIR}/packaging/compile_kernels.c)
if(NOT TARGET compile_kernels) # a cross-build takes the build machine's
    add_executable(compile_kernels ${compiler_source})
    target_include_directories(compile_kernels SYSTEM PRIVATE ${VOICEFIT_NVRTC_HEADERS})
    target_link_libraries(compile_kernels PRIVATE ${VOICEFIT_NVRTC} PkgConfig::zlib)
    voicefit_strict(compile_kernels)
endif()

get_filename_component(kernels ../kernels ABSOLUTE)
file(GLOB inputs CONFIGURE_DEPENDS ${kernels}/*)
list(APPEND inputs ${compiler_source} ${VOICEFIT_NVRTC_HEADERS}/nvrtc.h)

# Each architecture leaves its .cubin or .ptx in cuda-kernels/, beside an element of vf_cuda_images.
set(folder ${PROJECT_BINARY_DIR}/cuda-kernels)
string(REGEX MATCHALL "[a-z0-9_]+" architectures "${VOICEFIT_CUDA_ARCHITECTURES}")
foreach(architecture ${architectures})
    add_custom_command(OUTPUT ${folder}/${architecture}.inc
                       COMMAND ${CMAKE_COMMAND} -Dcompiler=$<TARGET_FILE:compile_kernels> -Dsource=${kernels}/all.cl
                               -Darchitecture=${architecture} "-Dinputs=${inputs}" -Dcache=${VOICEFIT_CUDA_CACHE}
                               -Dfolder=${folder} -Dstrict=${VOICEFIT_WERROR}
                               -P ${CMAKE_CURRENT_SOURCE_DIR}/compile.cmake
                       DEPENDS compile_kernels compile.cmake ${inputs}
                       COMMENT "Compiling the CUDA kernels for ${architecture}" VERBATIM)
    list(APPEND elements ${folder}/${architecture}.inc)
    string(APPEND includes "#include \"${architecture}.inc\"\n")
endforeach()
list(LENGTH architectures count)
file(GENERATE OUTPUT ${folder}/table.c CONTENT "#include \"backend/gpu/cuda/images.h\"
const vf_cuda_image vf_cuda_images[] = {\n${includes}};\nconst int vf_cuda_image_count = ${count};\n")
set_source_files_properties(${folder}/table.c PROPERTIES COMPILE_OPTIONS -Wno-overlength-strings)

file(GLOB sources CONFIGURE_DEPENDS *.c)
set_source_files_properties(driver.c PROPERTIES COMPILE_DEFINITIONS VF_GPU_BUILD="${gpu_build}")
voicefit_module(cuda ${sources} ../nvidia_memory.c ${folder}/table.c ${elements})
target_include_directories(voicefit-cuda SYSTEM PRIVATE ${VOICEFIT_CUDA_HEADERS})
target_link_libraries(voicefit-cuda PRIVATE PkgConfig::zlib)
