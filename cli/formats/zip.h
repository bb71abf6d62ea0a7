// Zip archives in stores, through libzip.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/formats/store.h"

namespace blasd::formats {

struct ZipMember {
  std::string name;
  bool deflated = false;
  // Gives the unpacked bytes. Reading them from first to last needs no room, and checks their
  // checksum; any other order unpacks them all into scratch space first.
  std::function<StorePtr()> open;
};

// Safe on any bytes: the members' sizes together are no more than `archive` could unpack to.
// Folders are left out.
absl::StatusOr<std::vector<ZipMember>> ReadZip(StorePtr archive);

// `archive` starts empty and grows. There must be a member.
absl::Status WriteZip(std::span<const ZipMember> members, StorePtr archive);

}  // namespace blasd::formats
