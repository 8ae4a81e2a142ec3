cmake_minimum_required(VERSION 3.18)
file(STRINGS include/voicefit.h version REGEX "^#define VOICEFIT_VERSION ")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(voicefit VERSION ${version} LANGUAGES C
        DESCRIPTION "Trains text-to-speech voices in the memory you have")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS include/voicefit.h)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O2 -g")
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# One compilation serves the program, the shared library and the modules.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)

include(GNUInstallDirs)
set(module_folder ${CMAKE_INSTALL_LIBDIR}/voicefit)
file(RELATIVE_PATH modules_from_program ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/voicefit)
set_source_files_properties(src/os/module.c PROPERTIES
                            COMPILE_DEFINITIONS VF_MODULES_FROM_PROGRAM="${modules_from_program}")

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
    set(x86_64 ON)
    set(usual_tiles xsmm)
else()
    set(usual_tiles cblas)
endif()
set(VOICEFIT_TILES ${usual_tiles} CACHE STRING "Where matrix tiles come from: xsmm or cblas")
option(VOICEFIT_OPENCL "Build the OpenCL module, if its libraries are found" ON)
option(VOICEFIT_CUDA "Build the CUDA module, if NVRTC is found" ON)
option(VOICEFIT_MPI "Build the MPI module, if MPI is found" ON)
option(VOICEFIT_CURL "Build the module for downloads, if libcurl and OpenSSL are found" ON)
option(VOICEFIT_TESTS "Build the tests" OFF)
option(VOICEFIT_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(VOICEFIT_FUZZ "Link the fuzzers with libFuzzer, which needs Clang" OFF)
option(VOICEFIT_WERROR "Treat warnings in the library and the program as errors" OFF)

find_package(PkgConfig REQUIRED)
if(WIN32)
    set(system windows)
    include(packaging/windows/linking.cmake)
else()
    set(system posix)
    find_package(OpenMP REQUIRED)
    find_package(Threads REQUIRED)
    set(system_definitions _GNU_SOURCE)
    set(system_libraries Threads::Threads ${OpenMP_C_LIBRARIES} ${CMAKE_DL_LIBS} m)
    set(digest_package libcrypto)
    set_source_files_properties(src/os/posix/thread.c PROPERTIES COMPILE_OPTIONS ${OpenMP_C_FLAGS})
endif()
find_package(OpenCL QUIET)
pkg_check_modules(libraries REQUIRED IMPORTED_TARGET sndfile flac libmpg123 soxr jansson kissfft-float libzip zlib yaml-0.1 libpng
                  libprotobuf-c)
pkg_check_modules(zlib REQUIRED IMPORTED_TARGET zlib)
pkg_check_modules(unicode REQUIRED IMPORTED_TARGET libutf8proc)
# Only its header: the library is loaded on demand, so that training does not carry it.
find_path(espeak_headers espeak-ng/speak_lib.h REQUIRED)
include_directories(SYSTEM ${espeak_headers})
if(VOICEFIT_TILES STREQUAL "xsmm")
    find_library(xsmm xsmm REQUIRED)
    find_library(xsmm_without_blas NAMES xsmmnoblas xsmm REQUIRED) # our own build needs no stand-ins
    set(tile_libraries ${xsmm} ${xsmm_without_blas} ${CMAKE_DL_LIBS} $<$<BOOL:${WIN32}>:dbghelp> -Wl,--wrap=putenv)
else()
    pkg_check_modules(blas REQUIRED IMPORTED_TARGET openblas)
    set(tile_libraries PkgConfig::blas)
endif()

# Names the GPU code, so that a stale module is refused and cached kernels and verdicts are made anew.
file(GLOB_RECURSE gpu_files CONFIGURE_DEPENDS src/backend/gpu/*.[ch] src/backend/gpu/*.cl)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${gpu_files})
set(gpu_build "")
foreach(path ${gpu_files})
    file(MD5 ${path} sum)
    string(MD5 gpu_build ${gpu_build}${sum})
endforeach()
set_source_files_properties(src/backend/device.c PROPERTIES COMPILE_DEFINITIONS VF_GPU_BUILD="${gpu_build}")

function(voicefit_c_options)
    add_compile_options("$<$<COMPILE_LANGUAGE:C>:${ARGN}>")
endfunction()

voicefit_c_options(-Wall -Wextra -Wpedantic -Wshadow -Wvla -Wformat=2 -Wstrict-prototypes
                   -Wno-missing-field-initializers)
if(NOT x86_64)
    voicefit_c_options(-fsigned-char) # as on x86-64, where the text code is tested
endif()
# Neither changes a result; both let loops with sqrtf or a comparison be vectorised.
voicefit_c_options(-fno-math-errno -fno-trapping-math)
voicefit_c_options(-fopenmp-simd)
if(VOICEFIT_SANITIZE)
    # -g1 has all that their reports use, and compiles faster.
    voicefit_c_options(-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all -g1)
    add_link_options(-fsanitize=address,undefined,float-cast-overflow)
endif()
if(VOICEFIT_FUZZ)
    voicefit_c_options(-fsanitize=fuzzer-no-link -Wno-pass-failed) # such loops cannot be vectorised
    add_link_options(-fsanitize=fuzzer-no-link)
endif()
include_directories(include src)

function(voicefit_strict target)
    set(flags -Wmissing-prototypes $<$<BOOL:${VOICEFIT_WERROR}>:-Werror>)
    target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:C>:${flags}>")
endfunction()

# It finds libraries where the build did, as a cluster's MPI needs. CMake would otherwise pad
# that path with an empty entry in build/, which makes the loader search the working directory.
function(voicefit_installable target)
    set_target_properties(${target} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
endfunction()

# The modules use it too. Only the implementation of os/ sees more of the C library than ISO C has.
file(GLOB base_sources CONFIGURE_DEPENDS src/base/*.c src/os/*.c)
file(GLOB system_sources CONFIGURE_DEPENDS src/os/${system}/*.c)
list(FILTER system_sources EXCLUDE REGEX "/digest\\.c$")
set_property(SOURCE ${system_sources} APPEND PROPERTY COMPILE_DEFINITIONS ${system_definitions})
add_library(base STATIC ${base_sources} ${system_sources})
target_link_libraries(base PUBLIC PkgConfig::unicode ${system_libraries})
voicefit_strict(base)

# ONNX's and TensorBoard's messages. They are generated while configuring, so that the linters find them
# without a build, and copied only if they have changed. The compiler is the build machine's own.
find_program(protoc_c protoc-c REQUIRED NO_CMAKE_FIND_ROOT_PATH)
set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated}/draft)
foreach(schema formats/onnx formats/event)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS src/${schema}.proto)
    execute_process(COMMAND ${protoc_c} --c_out=${generated}/draft ${schema}.proto
                    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/src RESULT_VARIABLE protoc_failed)
    if(protoc_failed)
        message(FATAL_ERROR "${protoc_c} cannot compile src/${schema}.proto")
    endif()
    foreach(name ${schema}.pb-c.c ${schema}.pb-c.h)
        configure_file(${generated}/draft/${name} ${generated}/${name} COPYONLY)
    endforeach()
    list(APPEND message_sources ${generated}/${schema}.pb-c.c)
endforeach()
add_library(messages STATIC ${message_sources})
target_link_libraries(messages PUBLIC PkgConfig::libraries)
set_target_properties(messages PROPERTIES EXPORT_COMPILE_COMMANDS OFF) # so that it is not linted
set_source_files_properties(${message_sources} src/formats/events.c src/formats/onnx.c src/formats/onnx_writer.c
                            PROPERTIES INCLUDE_DIRECTORIES ${generated})

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.c)
list(FILTER library_sources EXCLUDE REGEX "/(base|os|posix|windows|cli|opencl|cuda|mpi|curl)/[a-z_]*\\.c$|/(tile_[a-z]*|simd[a-z_]*|nvidia_memory)\\.c$")
add_library(voicefit STATIC ${library_sources} src/backend/cpu/tile_${VOICEFIT_TILES}.c)
target_link_libraries(voicefit PUBLIC base messages PkgConfig::libraries ${tile_libraries})
voicefit_strict(voicefit)

# The inner loops, once for each instruction set. The program chooses among them when it runs.
function(voicefit_simd isa)
    file(GLOB sources CONFIGURE_DEPENDS src/backend/cpu/simd*.c)
    add_library(simd_${isa} OBJECT ${sources})
    target_compile_definitions(simd_${isa} PRIVATE VF_ISA=${isa})
    target_compile_options(simd_${isa} PRIVATE -O3 -ffp-contract=off ${ARGN})
    voicefit_strict(simd_${isa})
    target_sources(voicefit PRIVATE $<TARGET_OBJECTS:simd_${isa}>)
endfunction()
set_source_files_properties(src/backend/cpu/simd_products.c src/backend/cpu/simd_mixing.c
                            src/backend/cpu/simd_softmax.c
                            PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)
voicefit_simd(baseline)
if(x86_64)
    voicefit_simd(avx2 -mavx2 -mfma)
    voicefit_simd(avx512 -mavx512f -mavx512vl -mavx512dq -mavx512bw -mfma -mprefer-vector-width=512)
endif()

# The manual page and the completions are made from it too.
add_library(usage OBJECT src/cli/usage.c)
voicefit_strict(usage)

file(GLOB program_sources CONFIGURE_DEPENDS src/cli/*.c)
list(FILTER program_sources EXCLUDE REGEX "/usage\\.c$")
add_executable(program ${program_sources})
set_target_properties(program PROPERTIES OUTPUT_NAME voicefit)
# Whole, so that two functions of one name are an error, and not a silent choice of either.
target_link_libraries(program PRIVATE usage -Wl,--whole-archive voicefit -Wl,--no-whole-archive)
voicefit_strict(program)
voicefit_installable(program)

add_library(library SHARED $<TARGET_OBJECTS:voicefit>)
set_target_properties(library PROPERTIES OUTPUT_NAME voicefit EXPORT_NAME voicefit
                      VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
target_include_directories(library INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(library PRIVATE voicefit)
target_link_options(library PRIVATE LINKER:--exclude-libs,ALL)
if(NOT WIN32) # It stays loaded, since its threads and eSpeak NG's outlive a command.
    target_link_options(library PRIVATE LINKER:-z,nodelete)
endif()
voicefit_installable(library)

# What is loaded on demand: libvoicefit-NAME.so, built if its libraries are there. It exports only
# its table of functions.
add_custom_target(modules)
function(voicefit_module name)
    add_library(voicefit-${name} MODULE ${ARGN})
    set_target_properties(voicefit-${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
    voicefit_installable(voicefit-${name})
    target_link_libraries(voicefit-${name} PRIVATE base)
    target_link_options(voicefit-${name} PRIVATE LINKER:--exclude-libs,ALL)
    voicefit_strict(voicefit-${name})
    add_dependencies(modules voicefit-${name})
    install(TARGETS voicefit-${name} DESTINATION ${module_folder})
endfunction()

add_subdirectory(src/backend/gpu)

if(VOICEFIT_MPI)
    find_package(MPI QUIET COMPONENTS C) # by its mpicc, so that a cluster's own is taken
endif()
if(MPI_C_FOUND)
    voicefit_module(mpi src/dist/mpi/transport.c)
    target_link_libraries(voicefit-mpi PRIVATE MPI::MPI_C)
endif()

if(VOICEFIT_CURL)
    pkg_check_modules(curl QUIET IMPORTED_TARGET libcurl ${digest_package})
endif()
if(VOICEFIT_CURL AND curl_FOUND)
    voicefit_module(curl src/hub/curl/transport.c src/os/${system}/digest.c)
    target_link_libraries(voicefit-curl PRIVATE PkgConfig::curl)
    add_dependencies(program voicefit-curl)
endif()

if(WIN32)
    add_subdirectory(packaging/windows)
else()
    add_subdirectory(packaging)
    add_subdirectory(tests/cuda-emulator EXCLUDE_FROM_ALL)
endif()
add_subdirectory(python)

if(VOICEFIT_TESTS)
    enable_testing()
    add_subdirectory(tests)
    add_subdirectory(bench)
endif()
