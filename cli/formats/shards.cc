// A checkpoint in shards, as Hugging Face saves it: .safetensors or PyTorch files, and beside them
// a JSON index whose "weight_map" says which of them holds each tensor.

#include <algorithm>
#include <climits>
#include <filesystem>
#include <map>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_format.h"
#include "blasd/text.h"
#include "cli/formats/diagnostic.h"
#include "cli/formats/disk_file.h"
#include "cli/formats/format.h"
#include "cli/formats/json_reader.h"
#include "cli/formats/json_text.h"
#include "cli/formats/tensor_file.h"

namespace blasd::formats {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

constexpr const char* kWeightMap = "weight_map";
constexpr size_t kMaxShards = 99'999;
constexpr int64_t kMaxListedTensors = 1 << 20;
constexpr size_t kMaxOtherFieldBytes = 4 << 20;

struct Index {
  std::map<std::string, std::vector<std::string>> shards;  // The tensors that each is said to hold.
  int64_t tensors = 0;
  std::string other_fields;  // As JSON.
};

// An index that was downloaded must not reach the user's other files.
bool StaysInFolder(const std::string& shard) {
  if (shard.size() > PATH_MAX) return false;
  const fs::path path(shard);
  return shard.find('\0') == std::string::npos && path.is_relative() &&
         std::ranges::count(path, fs::path("..")) == 0;
}

// It has over 100,000 tensors in the largest models, so only the other fields become a tree.
absl::StatusOr<Index> ReadIndex(Store& file) {
  BLASD_ASSIGN_OR_RETURN(const std::string text, ReadJsonText(file, kMaxHeaderJsonBytes));
  JsonReader reader(std::string_view(text).substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0));
  Index index;
  std::map<std::string, std::vector<std::string>*> spellings;
  const auto read_entry = [&](std::string name) {
    const std::string shard = reader.ReadString().value_or("");
    std::vector<std::string>*& listed = spellings[shard];
    if (listed == nullptr) {
      const Format* format = FormatOf(shard).value_or(nullptr);
      if (!StaysInFolder(shard) || (format != &Safetensors() && format != &PyTorch())) {
        return reader.Refuse(absl::StrCat(kWeightMap, ".", Shorten(name, PATH_MAX),
                                          ": expected a .safetensors or PyTorch file in the "
                                          "index's folder"));
      }
      listed = &index.shards[fs::path(shard).lexically_normal()];
    }
    listed->push_back(std::move(name));
    if (spellings.size() > kMaxShards || ++index.tensors > kMaxListedTensors) {
      reader.Refuse(absl::StrCat("it lists more than ", kMaxShards, " shards or ",
                                 kMaxListedTensors, " tensors"));
    }
  };
  bool has_map = false;
  std::string others;
  reader.ReadObject([&](const std::string& key) {
    if (key == kWeightMap) {
      has_map = reader.ReadObject(read_entry);
    } else if (const std::string_view value = reader.Skip();
               others.size() + key.size() + value.size() > kMaxOtherFieldBytes) {
      reader.Refuse(
          absl::StrCat("it has more than ", kMaxOtherFieldBytes, " bytes besides ", kWeightMap));
    } else {
      absl::StrAppend(&others, others.empty() ? "" : ",", DumpJson(key), ":", ToAbsl(value));
    }
  });
  if (const absl::Status status = reader.Finish(); !status.ok()) {
    return WithContext(absl::StrCat("line ", reader.line()), status);
  }
  if (!has_map) {
    return Fail(Error::kInvalidValue, "not an index of shards: it has no object \"weight_map\"");
  }
  BLASD_ASSIGN_OR_RETURN(const json fields, ParseJson("{" + others + "}"));
  index.other_fields = DumpJson(fields);
  return index;
}

// Fails if the shard lacks a tensor that the index puts there, or has one of an earlier shard's. A
// tensor that the index forgot is read all the same, as Hugging Face's loader does.
absl::Status CheckShard(const std::string& name, const Contents& shard,
                        const std::vector<std::string>& listed,
                        absl::flat_hash_map<std::string, const std::string*>& holders) {
  absl::Status status;
  for (const Tensor& tensor : shard.tensors) {
    if (const auto [holder, is_new] = holders.emplace(tensor.name, &name); !is_new) {
      status.Update(Fail(Error::kInvalidValue, "tensor ", Quoted(tensor.name), " is in both ",
                         *holder->second, " and ", name));
    }
  }
  BLASD_RETURN_IF_ERROR(status);
  for (const Object& object : shard.objects) holders.insert_or_assign(object.name, &name);
  for (const std::string& tensor : listed) {
    const auto holder = holders.find(tensor);
    if (holder != holders.end() && holder->second == &name) continue;
    return Fail(Error::kInvalidValue, "it puts tensor ", Quoted(tensor), " in ", name,
                ", which does not hold it");
  }
  return absl::OkStatus();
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
    Contents contents{.metadata = {}, .index_path = path, .index_fields = index.other_fields};
    absl::flat_hash_map<std::string, const std::string*> holders;  // By tensor.
    for (const auto& [name, listed] : index.shards) {
      const std::string shard_path = fs::path(path).replace_filename(name);
      absl::StatusOr<TensorFile> shard = TensorFile::Open(shard_path);
      const absl::Status status =
          shard.ok() ? CheckShard(name, shard->contents, listed, holders) : shard.status();
      if (!status.ok()) contents.failures.push_back({shard_path, WithContext(path, status)});
      if (shard.ok()) contents.Append(std::move(shard->contents));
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
    const bool is_in_place = !contents.index_path.empty() &&
                             PlaceOf(contents.index_path) == PlaceOf(path) &&
                             replaced.shards.size() == contents.metadata.size() &&
                             std::ranges::all_of(replaced.shards, [](const auto& shard) {
                               return FormatOf(shard.first).value() == &Safetensors();
                             });
    auto old_shard = replaced.shards.begin();
    json index = json::parse(contents.index_fields);
    index[kWeightMap] = json::object();
    int64_t total_size = 0;
    Draft draft;
    for (size_t i = 0; i < contents.metadata.size(); ++i) {
      const std::string name =
          is_in_place ? (old_shard++)->first : ShardName(path, i, contents.metadata.size());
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
