# To be sourced, from the root of the checkout.
# Arrow and Thrift are not instrumented, and share containers with code that is.
export ASAN_OPTIONS="detect_container_overflow=0:quarantine_size_mb=32"
export LSAN_OPTIONS="suppressions=$PWD/tools/dev/leaks.txt:print_suppressions=0"
export UBSAN_OPTIONS=print_stacktrace=1
export TSAN_OPTIONS="halt_on_error=1:ignore_noninstrumented_modules=1"
