# What is installed, and where. Each module installs itself.

# The manual page, the completions and Python's functions are written from the tables that --help prints.
add_executable(describe describe.c manual.c completion.c python.c)
target_link_libraries(describe PRIVATE usage voicefit)
voicefit_strict(describe)
add_custom_command(OUTPUT voicefit.1 voicefit.bash _voicefit voicefit.fish
                   COMMAND describe manual > voicefit.1
                   COMMAND describe bash > choices.bash
                   COMMAND ${CMAKE_COMMAND} -E cat ${CMAKE_CURRENT_SOURCE_DIR}/completion.bash choices.bash
                           > voicefit.bash
                   COMMAND describe zsh > _voicefit
                   COMMAND describe fish > voicefit.fish
                   DEPENDS describe completion.bash VERBATIM)
add_custom_target(product ALL DEPENDS voicefit.1)
add_dependencies(product program library modules)

file(RELATIVE_PATH prefix_from_pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
string(REGEX REPLACE "/$" "" prefix_from_pkgconfig ${prefix_from_pkgconfig})
file(RELATIVE_PATH library_folder ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH header_folder ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(voicefit.pc.in voicefit.pc @ONLY)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(voicefit-config-version.cmake COMPATIBILITY SameMajorVersion)

set(made ${CMAKE_CURRENT_BINARY_DIR})
set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/voicefit)
install(TARGETS program)
install(TARGETS library EXPORT voicefit)
install(FILES ../include/voicefit.h TYPE INCLUDE)
install(FILES ${made}/voicefit.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(EXPORT voicefit NAMESPACE voicefit:: FILE voicefit-config.cmake DESTINATION ${cmake_folder})
install(FILES ${made}/voicefit-config-version.cmake DESTINATION ${cmake_folder})

install(FILES ${made}/voicefit.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${made}/voicefit.bash RENAME voicefit DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES ${made}/_voicefit DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
install(FILES ${made}/voicefit.fish DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)

install(FILES ../README.md ../CHANGELOG.md ../LICENSE TYPE DOC)
install(DIRECTORY ../docs TYPE DOC)
install(FILES ../examples/CMakeLists.txt ../examples/train.c ../examples/train.py
        DESTINATION ${CMAKE_INSTALL_DOCDIR}/examples)
# LIBXSMM is linked in, and its licence asks for its notice to go along.
if(VOICEFIT_TILES STREQUAL "xsmm")
    install(FILES /usr/share/doc/libxsmm-dev/copyright RENAME LICENSE.libxsmm TYPE DOC OPTIONAL)
endif()
