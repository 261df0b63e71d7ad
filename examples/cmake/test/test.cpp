// Checks that the header gives its functions and pools C linkage in C++.

#include "test.c"
