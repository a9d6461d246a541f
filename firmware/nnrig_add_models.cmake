# Exports models as a part of the build, into the library nnrig_models. See docs/build-systems.md.
#
#   nnrig_add_models(
#       MODEL wake.tflite --name wake --cpu cortex-m4
#       MODEL words.tflite --name words --cpu cortex-m4 --labels words.txt)
#
# Each MODEL is followed by the arguments of `nnrig export`, without -o. Paths start at the current source folder.
#
# A model decides which kernels there are to compile, so it is exported while CMake configures. Every file that the
# export read, nnrig's own included, is then one whose change makes the build configure again.
cmake_policy(PUSH)
cmake_policy(VERSION 3.19)

# A checksum of the contents of the files that `listing` names, and of the names in its folders.
function(_nnrig_checksum listing result)
    file(STRINGS "${listing}" paths ENCODING UTF-8)
    set(sums "")
    foreach(path IN LISTS paths)
        set(sum missing)
        if(IS_DIRECTORY "${path}")
            file(GLOB sum "${path}/*")
        elseif(EXISTS "${path}")
            file(SHA256 "${path}" sum)
        endif()
        string(APPEND sums "${sum}\n")
    endforeach()
    string(SHA256 sums "${sums}")
    set(${result} ${sums} PARENT_SCOPE)
endfunction()

# Whether the export that wrote `listing` would still write the same.
function(_nnrig_is_current listing result)
    set(${result} FALSE PARENT_SCOPE)
    if(EXISTS "${listing}" AND EXISTS "${listing}.sum")
        file(READ "${listing}.sum" before)
        _nnrig_checksum("${listing}" now)
        if(now STREQUAL before)
            set(${result} TRUE PARENT_SCOPE)
        endif()
    endif()
endfunction()

function(_nnrig_export folder listing arguments)
    _nnrig_is_current("${listing}" is_current)
    if(NOT is_current)
        list(JOIN arguments " " shown)
        message(STATUS "nnrig export ${shown}")
        file(REMOVE "${listing}" "${listing}.sum")
        execute_process(
            COMMAND "${NNRIG}" export ${arguments} --output "${folder}" --list-inputs "${listing}"
            WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}" RESULT_VARIABLE status OUTPUT_QUIET)
        if(NOT status EQUAL 0)
            message(FATAL_ERROR "`${NNRIG} export ${shown}` failed: ${status}")
        endif()
        _nnrig_checksum("${listing}" sum)
        file(WRITE "${listing}.sum" ${sum})
    endif()
    file(STRINGS "${listing}" paths ENCODING UTF-8)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${paths})
endfunction()

function(nnrig_add_models)
    if(TARGET nnrig_models)
        message(FATAL_ERROR "nnrig_models exists already. Models share one runtime, so list them all in one call.")
    endif()
    if(ARGC LESS 2 OR NOT "${ARGV0}" STREQUAL "MODEL")
        message(FATAL_ERROR "Write nnrig_add_models(MODEL model.tflite [options of `nnrig export`] [MODEL ...]).")
    endif()
    if("${ARGV};" MATCHES ";(--package|--mlperf|-o|--output)[;=]")
        message(FATAL_ERROR "nnrig_add_models() makes a CMake library. Leave out -o, --package and --mlperf.")
    endif()
    find_program(NNRIG nnrig REQUIRED)

    # With other arguments, models may have gone or changed their names: start afresh.
    set(root "${CMAKE_CURRENT_BINARY_DIR}/nnrig_models")
    set(folder "${root}/export")
    set(call "${NNRIG};${ARGV}")
    set(earlier_call "")
    if(EXISTS "${root}/call" AND EXISTS "${folder}/nnrig-export.json")
        file(READ "${root}/call" earlier_call)
    endif()
    if(NOT call STREQUAL earlier_call)
        file(REMOVE_RECURSE "${folder}" "${root}/inputs")
        file(WRITE "${root}/call" "${call}")
    endif()

    set(count 0)
    math(EXPR last "${ARGC} - 1")
    foreach(index RANGE ${last})
        if("${ARGV${index}}" STREQUAL "MODEL")
            math(EXPR count "${count} + 1")
            set(arguments_${count} "")
        else()
            # Such as --dynamic-dims "48,48;96,96", which must stay one argument.
            string(REPLACE ";" "\\;" argument "${ARGV${index}}")
            list(APPEND arguments_${count} "${argument}")
        endif()
    endforeach()
    foreach(index RANGE 1 ${count})
        _nnrig_export("${folder}" "${root}/inputs/${index}.txt" "${arguments_${index}}")
    endforeach()

    file(READ "${folder}/nnrig-export.json" manifest)
    string(JSON names LENGTH "${manifest}" models)
    if(NOT names EQUAL count)
        message(FATAL_ERROR "Two models have the same name. Give each MODEL a --name of its own.")
    endif()
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${NNRIG}" "${root}/call")
    add_subdirectory("${folder}" "${root}/build")
    if(TARGET zephyr_interface)
        target_link_libraries(nnrig_models PRIVATE zephyr_interface)
        add_dependencies(nnrig_models zephyr_generated_headers)
    endif()

    add_custom_target(nnrig_models_are_current
        COMMAND "${CMAKE_COMMAND}" "-Droot=${root}" -Dcount=${count} -P "${CMAKE_CURRENT_FUNCTION_LIST_FILE}" VERBATIM)
    add_dependencies(nnrig_models nnrig_models_are_current)
endfunction()

# Every build runs this. A build tool goes by dates, and so misses a file that was replaced by an older one.
if(CMAKE_SCRIPT_MODE_FILE STREQUAL CMAKE_CURRENT_LIST_FILE)
    foreach(index RANGE 1 ${count})
        _nnrig_is_current("${root}/inputs/${index}.txt" is_current)
        if(NOT is_current)
            file(TOUCH "${root}/call")
            message(FATAL_ERROR "A file of model ${index} was replaced by an older one. Build again, to export it.")
        endif()
    endforeach()
endif()

cmake_policy(POP)
