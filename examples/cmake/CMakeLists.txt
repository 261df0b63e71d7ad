# Firmware in C that owns `main` and the kernel, and links its pools as a static library.

cmake_minimum_required(VERSION 3.25)
set(CMAKE_TOOLCHAIN_FILE ${CMAKE_CURRENT_LIST_DIR}/board/toolchain.cmake)
project(firmware C)

if(NOT EXISTS "${FREERTOS_KERNEL}/tasks.c")
    message(FATAL_ERROR "set FREERTOS_KERNEL to the directory of the kernel's source")
endif()

set(CMAKE_C_STANDARD 11)
add_compile_options(-Os -g -Wall -Wextra -Werror -ffunction-sections -fdata-sections)

# Cargo builds the pools. The crate's build script copies the header and the shim of the same
# version of staticpool to this directory.
set(RUST_TARGET thumbv7m-none-eabi)
set(STATICPOOL_DIRECTORY ${PROJECT_BINARY_DIR}/staticpool)
set(POOLS_LIBRARY ${STATICPOOL_DIRECTORY}/${RUST_TARGET}/release/libpools.a)
add_custom_target(cargo_build
    COMMAND ${CMAKE_COMMAND} -E env STATICPOOL_DIRECTORY=${STATICPOOL_DIRECTORY}
        cargo build --quiet --release --target ${RUST_TARGET} --target-dir ${STATICPOOL_DIRECTORY}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/pools
    BYPRODUCTS ${POOLS_LIBRARY} ${STATICPOOL_DIRECTORY}/staticpool.h ${STATICPOOL_DIRECTORY}/staticpool.c
    VERBATIM)

set(PORT_DIRECTORY ${FREERTOS_KERNEL}/portable/GCC/ARM_CM3)
add_library(platform OBJECT
    ${FREERTOS_KERNEL}/list.c
    ${FREERTOS_KERNEL}/tasks.c
    ${PORT_DIRECTORY}/port.c
    ${STATICPOOL_DIRECTORY}/staticpool.c
    board/board.c)
add_dependencies(platform cargo_build)
target_include_directories(platform PUBLIC
    board ${FREERTOS_KERNEL}/include ${PORT_DIRECTORY} ${STATICPOOL_DIRECTORY})
target_link_libraries(platform PUBLIC ${POOLS_LIBRARY})
target_link_options(platform PUBLIC
    -nostartfiles -Wl,--gc-sections,-z,noexecstack -T${PROJECT_SOURCE_DIR}/board/link.ld)

add_executable(firmware main.c)
target_link_libraries(firmware platform)

add_subdirectory(test)
