cmake_minimum_required(VERSION 3.20)
project(rgbt_tracker_ros)

# ament would take the Python of a prefix that has its own, such as a conda environment, before the active one.
if(DEFINED ENV{VIRTUAL_ENV})
  set(Python3_EXECUTABLE "$ENV{VIRTUAL_ENV}/bin/python3" CACHE FILEPATH "The Python to build for")
endif()

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(builtin_interfaces REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(std_msgs REQUIRED)

file(GLOB interfaces RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS msg/*.msg srv/*.srv)
rosidl_generate_interfaces(${PROJECT_NAME} ${interfaces}
  DEPENDENCIES builtin_interfaces geometry_msgs std_msgs)

install(DIRECTORY config launch DESTINATION share/${PROJECT_NAME} PATTERN "*.pyc" EXCLUDE)

# Executables stay with the virtual environment that they were built in, so a new terminal need not activate it.
set(interpreter "/usr/bin/env python3")
get_filename_component(python_folder "${Python3_EXECUTABLE}" DIRECTORY)
if(EXISTS "${python_folder}/../pyvenv.cfg" AND NOT Python3_EXECUTABLE MATCHES " ")  # #! cannot take a space
  set(interpreter "${Python3_EXECUTABLE}")
endif()

function(install_executable name module arguments)
  configure_file(resource/executable.py.in "executables/${name}" @ONLY
    FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
  install(PROGRAMS "${CMAKE_CURRENT_BINARY_DIR}/executables/${name}" DESTINATION lib/${PROJECT_NAME})
endfunction()
install_executable(bit_node nodes.main "\"bit\"")
install_executable(dfnet_node nodes.main "\"dfnet\"")
install_executable(ground_station nodes.ground_station "")
install_executable(pan_tilt nodes.pan_tilt "")
install_executable(rgbt-tracker cli.main "")
install(PROGRAMS "${CMAKE_CURRENT_BINARY_DIR}/executables/rgbt-tracker" DESTINATION bin)

if(BUILD_TESTING)
  find_package(ament_cmake_pytest REQUIRED)
  ament_add_pytest_test(pytest test TIMEOUT 1200 WORKING_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
endif()

ament_export_dependencies(rosidl_default_runtime)
ament_package()

# rosidl has claimed the Python package, and from Lyrical on it installs it in ament_package(). So the sources
# join it only now, and replace its empty __init__.py. That file is removed first, since CMake keeps a file
# whose time matches to the second.
set(python_package "${PYTHON_INSTALL_DIR}/${PROJECT_NAME}")
if(NOT AMENT_CMAKE_SYMLINK_INSTALL)
  install(CODE "file(REMOVE \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${python_package}/__init__.py\")")
endif()
file(GLOB_RECURSE sources RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS
  ${PROJECT_NAME}/*.py ${PROJECT_NAME}/*.html ${PROJECT_NAME}/*.json ${PROJECT_NAME}/*.npz
  ${PROJECT_NAME}/*.safetensors)
foreach(source IN LISTS sources)
  get_filename_component(folder "${source}" DIRECTORY)
  install(FILES "${source}" DESTINATION "${PYTHON_INSTALL_DIR}/${folder}")
endforeach()
install(DIRECTORY msg/ DESTINATION "${python_package}/definitions")

# Compile now, or the first start would. A cross-build, or one without Numba, cannot, and goes on.
option(COMPILE_TRACKER "Compile the tracker for this computer while installing it" ON)
if(COMPILE_TRACKER)
  install(CODE "
    set(python \"${Python3_EXECUTABLE}\")
    set(folder \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${PYTHON_INSTALL_DIR}\")"
    CODE [[
    message(STATUS "Compiling the tracker")
    unset(ENV{NUMBA_CACHE_DIR})
    execute_process(COMMAND "${python}" -m compileall -q rgbt_tracker_ros WORKING_DIRECTORY "${folder}")
    execute_process(COMMAND "${python}" -m rgbt_tracker_ros compile WORKING_DIRECTORY "${folder}"
      RESULT_VARIABLE failed OUTPUT_QUIET ERROR_VARIABLE reason)
    if(failed)
      string(REGEX MATCH "[^\n]*\n?$" reason "${reason}")
      message(WARNING "The tracker could not be compiled now, so its first start will be slow: ${reason}")
    endif()]])
endif()
