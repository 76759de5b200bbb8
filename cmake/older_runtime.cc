// Code from GCC 13 and later calls three functions that GCC 12's C++ library lacks. With a copy of
// them in each of our binaries, those run on Debian 12 and Ubuntu 22.04, on the host's own library.
#include <cxxabi.h>

#include <exception>
#include <ios>
#include <string>

#if defined(_GLIBCXX_RELEASE) && _GLIBCXX_RELEASE >= 13 && !defined(__clang__)

// Part of std::string::replace, whose source is in the header.
template void std::string::_M_replace_cold(pointer, size_type, const char*, size_type, size_type);

// <iostream> names this function, to require a library that starts the standard streams itself.
// Here the object starts them.
namespace std {
void ios_base_library_init() {}
}  // namespace std
const std::ios_base::Init kStreams;

// Called when an exception leaves a noexcept function.
extern "C" [[noreturn]] void __cxa_call_terminate(void* exception) noexcept {
  if (exception != nullptr) __cxxabiv1::__cxa_begin_catch(exception);
  std::terminate();
}

#endif
