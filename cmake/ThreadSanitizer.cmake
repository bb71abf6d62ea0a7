# The system's Abseil is not built for ThreadSanitizer, which so cannot see its locks and would
# report a race on all that they guard. Given the source of that same Abseil, this puts instrumented
# copies of its locks into every program, where they also take the place of the library's for gRPC.

set(BLASD_ABSEIL_SOURCE "" CACHE PATH "The source of the system's Abseil, for ThreadSanitizer")
if(NOT BLASD_ABSEIL_SOURCE)
  return()
endif()

set(locks synchronization/mutex.cc synchronization/notification.cc)
list(TRANSFORM locks PREPEND ${BLASD_ABSEIL_SOURCE}/absl/)
add_library(blasd_visible_locks OBJECT ${locks} tests/sanitizers/visible_unref.cc)
target_compile_options(blasd_visible_locks PRIVATE -w)
link_libraries($<TARGET_OBJECTS:blasd_visible_locks> absl::synchronization)

set(unref _ZN4absl7debian36Status15UnrefNonInlinedEm)  # absl::Status::UnrefNonInlined
set_source_files_properties(tests/sanitizers/visible_unref.cc
  PROPERTIES COMPILE_DEFINITIONS BLASD_UNREF="${unref}")
link_libraries(-Wl,--wrap=${unref} absl::status)
