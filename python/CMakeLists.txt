# The Python package. The target `python` leaves it in build/python, for $PYTHONPATH, and the
# component `python` is what a wheel adds to the sources in voicefit/.

set(package ${CMAKE_CURRENT_BINARY_DIR}/voicefit)
set(written ${package}/_api.py ${package}/_table.py)
add_custom_command(OUTPUT ${written}
                   COMMAND describe python > ${package}/_api.py
                   COMMAND describe python-table > ${package}/_table.py
                   DEPENDS describe VERBATIM)
add_custom_target(python DEPENDS ${written})
add_dependencies(python program library modules)
add_dependencies(product python)

file(MAKE_DIRECTORY ${package}/native)
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/voicefit voicefit/*.py voicefit/py.typed)
foreach(name ${sources})
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/voicefit/${name} ${package}/${name} SYMBOLIC)
endforeach()
set(library_name libvoicefit${CMAKE_SHARED_LIBRARY_SUFFIX})
foreach(name voicefit${CMAKE_EXECUTABLE_SUFFIX} ${library_name})
    file(CREATE_LINK ${PROJECT_BINARY_DIR}/${name} ${package}/native/${name} SYMBOLIC)
endforeach()

set(component COMPONENT python EXCLUDE_FROM_ALL)
install(FILES ${written} DESTINATION voicefit ${component})
install(TARGETS program DESTINATION voicefit/native ${component})
# Under one name, since a wheel holds no links.
install(PROGRAMS $<TARGET_FILE:library> RENAME ${library_name} DESTINATION voicefit/native ${component})
set(VOICEFIT_BUNDLE "" CACHE PATH "A folder whose contents a wheel carries beside the program")
if(VOICEFIT_BUNDLE)
    install(DIRECTORY ${VOICEFIT_BUNDLE}/ DESTINATION voicefit/native USE_SOURCE_PERMISSIONS ${component})
endif()
foreach(module curl cuda mpi opencl)
    if(TARGET voicefit-${module})
        install(TARGETS voicefit-${module} DESTINATION voicefit/native ${component})
    endif()
endforeach()
