// The program's two streams: results go to stdout, and all else to stderr.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/status.h"

namespace blasd::cli {

// One line on stderr, made safe for a terminal.
void Note(const std::string& message);

// The same for an error: its status name and its cause.
void NoteError(const absl::Status& status);

// From now on notes wait, until EndHoldingNotes prints them or drops them.
void HoldNotes();
void EndHoldingNotes(bool print);

// Shows a line of ASCII on a terminal's stderr until the next one, or a note, takes its place.
// Empty erases it. Thread-safe, as Note is.
void ShowStatus(const std::string& line);

// Fails if any of the results so far could not be written.
absl::Status FlushResults();

// Gives up the results that could not be written, so that FlushResults no longer fails for them.
void DiscardResults();

// "1 row", "2 rows".
std::string Counted(int64_t count, const char* noun);

}  // namespace blasd::cli
