// gRPC passes a slice from one thread to another by means that ThreadSanitizer cannot see. These
// tell it that all before `NoteSent` comes before all after `NoteReceived` of the same address.
#pragma once

#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#endif

namespace blasd::wire {

#ifdef __SANITIZE_THREAD__
inline void NoteSent(const void* address) { __tsan_release(const_cast<void*>(address)); }
inline void NoteReceived(const void* address) { __tsan_acquire(const_cast<void*>(address)); }
#else
inline void NoteSent(const void* /*address*/) {}
inline void NoteReceived(const void* /*address*/) {}
#endif

}  // namespace blasd::wire
