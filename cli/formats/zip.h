// Zip archives in stores, through libzip.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/formats/store.h"

namespace blasd::formats {

struct ZipMember {
  std::string name;
  bool compressed = false;
  // Gives the unpacked bytes. Unless those of a compressed member are read from first to last, they
  // are all unpacked into scratch space first.
  std::function<StorePtr()> open;
};

// About the members that are not compressed. The others' checksums are always verified.
enum class Checksums : uint8_t { kVerify, kIgnore };

// Safe on any bytes: the members' sizes together are no more than `archive` could unpack to.
// Folders are left out.
absl::StatusOr<std::vector<ZipMember>> ReadZip(StorePtr archive, Checksums checksums);

// `archive` starts empty and grows. There must be a member.
absl::Status WriteZip(std::span<const ZipMember> members, StorePtr archive);

}  // namespace blasd::formats
