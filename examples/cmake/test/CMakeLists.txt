# The same test of the API, as C11 and as C++17.

enable_language(CXX)
set(CMAKE_CXX_STANDARD 17)

add_executable(test_c test.c)
target_link_libraries(test_c platform)

add_executable(test_cpp test.cpp)
target_link_libraries(test_cpp platform)
target_compile_options(test_cpp PRIVATE -fno-exceptions)
# It needs no C++ library.
set_target_properties(test_cpp PROPERTIES LINKER_LANGUAGE C)
