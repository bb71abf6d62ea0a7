// A checkpoint in shards, as Hugging Face saves it: .safetensors files, and beside them a JSON
// index whose "weight_map" says which of them holds each tensor.

#include <algorithm>
#include <filesystem>
#include <map>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "cli/formats/diagnostic.h"
#include "cli/formats/disk_file.h"
#include "cli/formats/format.h"
#include "cli/formats/json_text.h"
#include "cli/formats/tensor_file.h"

namespace blasd::formats {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

constexpr const char* kWeightMap = "weight_map";

struct Index {
  std::map<std::string, std::vector<std::string>> shards;  // The tensors that each is said to hold.
  json other_fields;
};

// An index that was downloaded must not reach the user's other files.
bool StaysInFolder(const std::string& shard) {
  const fs::path path(shard);
  return !shard.empty() && shard.find('\0') == std::string::npos && path.is_relative() &&
         std::ranges::count(path, fs::path("..")) == 0;
}

absl::StatusOr<Index> ReadIndex(Store& file) {
  BLASD_ASSIGN_OR_RETURN(const std::string text, ReadJsonText(file));
  BLASD_ASSIGN_OR_RETURN(json root, ParseJson(text));
  if (!root.contains(kWeightMap) || !root[kWeightMap].is_object()) {
    return Fail(Error::kInvalidValue, "not an index of shards: it has no object \"weight_map\"");
  }
  Index index;
  for (const auto& [name, shard] : root[kWeightMap].items()) {
    if (!shard.is_string() || !StaysInFolder(shard) ||
        !absl::EndsWithIgnoreCase(shard.get_ref<const std::string&>(), ".safetensors")) {
      const std::string field = absl::StrCat(kWeightMap, ".", name);
      return Fail(Error::kInvalidValue, Locate(text, field), ": ", field, ": got ", DumpJson(shard),
                  "; expected a .safetensors file in the index's folder (pickles are never read)");
    }
    index.shards[fs::path(shard.get<std::string>()).lexically_normal()].push_back(name);
  }
  root.erase(kWeightMap);
  index.other_fields = std::move(root);
  return index;
}

Contents ShardOf(const Contents& contents, size_t shard) {
  Contents part{.metadata = {contents.metadata[shard]}};
  const auto in_shard = std::ranges::equal_range(contents.tensors, shard, {}, &Tensor::shard);
  part.tensors.assign(in_shard.begin(), in_shard.end());
  return part;
}

// Shards are named after their index, so a copy in the same folder does not replace the original's.
std::string ShardName(const std::string& index_path, size_t shard, size_t shards) {
  std::string stem = fs::path(index_path).filename();
  stem.resize(stem.size() - kIndexExtension.size());
  return absl::StrFormat("%s-%05d-of-%05d.safetensors", stem, shard + 1, shards);
}

// The shards of the index that is at `path` now, if there is one.
absl::StatusOr<Index> IndexToReplace(const std::string& path) {
  BLASD_ASSIGN_OR_RETURN(const StorePtr file, DiskFile::Open(path));
  return ReadIndex(*file);
}

class ShardsFormat final : public Format {
 public:
  absl::StatusOr<Contents> Read(const std::string& path, StorePtr file) const override {
    BLASD_ASSIGN_OR_RETURN(const Index index, ReadIndex(*file));
    Contents contents{.metadata = {}, .index_fields = DumpJson(index.other_fields)};
    std::map<std::string, std::string> holders;  // By tensor.
    for (const auto& [name, listed] : index.shards) {
      BLASD_ASSIGN_OR_RETURN(TensorFile shard,
                             TensorFile::Open(fs::path(path).replace_filename(name)));
      // A tensor that the index forgot is read all the same, as Hugging Face's loader does.
      for (Tensor& tensor : shard.contents.tensors) {
        if (const auto [holder, is_new] = holders.emplace(tensor.name, name); !is_new) {
          return Fail(Error::kInvalidValue, "tensor '", tensor.name, "' is in both ",
                      holder->second, " and ", name);
        }
        tensor.shard = contents.metadata.size();
        contents.tensors.push_back(std::move(tensor));
      }
      for (const std::string& tensor : listed) {
        if (holders[tensor] == name) continue;
        return Fail(Error::kInvalidValue, "it puts tensor '", tensor, "' in ", name,
                    ", which does not hold it");
      }
      contents.metadata.push_back(std::move(shard.contents.metadata.front()));
    }
    return contents;
  }

  absl::Status CanHold(const Contents& contents) const override {
    for (size_t i = 0; i < contents.metadata.size(); ++i) {
      BLASD_RETURN_IF_ERROR(Safetensors().CanHold(ShardOf(contents, i)));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Draft> Create(const std::string& path, const Contents& contents) const override {
    const Index replaced = IndexToReplace(path).value_or(Index());
    json index = json::parse(contents.index_fields);
    index[kWeightMap] = json::object();
    int64_t total_size = 0;
    Draft draft;
    for (size_t i = 0; i < contents.metadata.size(); ++i) {
      const std::string name = ShardName(path, i, contents.metadata.size());
      const std::string target = fs::path(path).replace_filename(name);
      if (std::error_code ignored;
          fs::exists(fs::symlink_status(target, ignored)) && !replaced.shards.contains(name)) {
        return Fail(Error::kInvalidValue, path, ": its shard ", target,
                    " would replace a file that is no part of it");
      }
      const Contents shard = ShardOf(contents, i);
      BLASD_ASSIGN_OR_RETURN(Draft part, Safetensors().Create(target, shard));
      draft.tensors.insert(draft.tensors.end(), part.tensors.begin(), part.tensors.end());
      draft.files.push_back(std::move(part.files.front()));
      for (const Tensor& tensor : shard.tensors) {
        index[kWeightMap][tensor.name] = name;
        total_size += tensor.bytes;
      }
    }
    if (!index.contains("metadata")) index["metadata"] = {{"total_size", total_size}};
    BLASD_ASSIGN_OR_RETURN(draft.files.emplace_back(),
                           PendingFile::Create(path, DumpJson(index, 2) + "\n", 0));
    return draft;
  }
};

}  // namespace

const Format& Shards() {
  static const ShardsFormat kFormat;
  return kFormat;
}

}  // namespace blasd::formats
