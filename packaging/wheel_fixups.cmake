# Included into each interface package when it is built against the ROS wheels.

# The wheels export include folders of the container that built them.
function(_drop_foreign_includes)
  get_property(targets DIRECTORY PROPERTY IMPORTED_TARGETS)
  list(FILTER targets INCLUDE REGEX "__rosidl_generator_py$")
  foreach(target IN LISTS targets)
    set_property(TARGET ${target} PROPERTY INTERFACE_INCLUDE_DIRECTORIES "")
  endforeach()
endfunction()
cmake_language(DEFER CALL _drop_foreign_includes)

# Only Python uses this build, and the C++ generators would take most of its time.
function(_drop_cpp_generators variable access value)
  list(FILTER value EXCLUDE REGEX "_cpp:")
  set(${variable} "${value}" PARENT_SCOPE)
endfunction()
variable_watch(AMENT_EXTENSIONS_rosidl_generate_idl_interfaces _drop_cpp_generators)

# Each serialiser would parse the same headers again.
function(_precompile_headers)
  target_precompile_headers(${PROJECT_NAME}__rosidl_typesupport_fastrtps_c PRIVATE <fastcdr/Cdr.h> <limits> <string>)
  target_precompile_headers(${PROJECT_NAME}__rosidl_generator_py PRIVATE <Python.h>)
endfunction()
cmake_language(DEFER CALL _precompile_headers)
