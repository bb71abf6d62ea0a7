#include "cli/formats/model_folder.h"

#include <algorithm>
#include <climits>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <map>
#include <optional>
#include <set>
#include <tuple>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "cli/formats/format.h"

namespace blasd::formats {
namespace {

// Enough for a pipeline's parts within a cache's snapshot.
constexpr int kMaxFolderDepth = 3;

// Formats in the order that they are preferred.
enum class Rank : uint8_t {
  kSafetensorsIndex,
  kPyTorchIndex,
  kSafetensors,
  kPyTorch,
  kGguf,
  kArrays
};

struct WeightFile {
  static std::optional<WeightFile> At(const std::filesystem::path& path) {
    const std::string name = absl::AsciiStrToLower(path.filename().string());
    const Format* format = FormatOf(name).value_or(nullptr);
    if (format == nullptr) return std::nullopt;
    WeightFile file{
        .path = path, .stem = StemOf(name), .first_word = name.substr(0, name.find_first_of(".-"))};
    if (format == &Safetensors()) file.rank = Rank::kSafetensors;
    if (format == &PyTorch()) file.rank = Rank::kPyTorch;
    if (format == &Gguf()) file.rank = Rank::kGguf;
    if (format != &Shards()) return file;
    const auto has = [&](const char* part) { return absl::StrContains(name, part); };
    if (!has(".index.") || !(has(".safetensors.") || has(".bin.") || has(".pt")))
      return std::nullopt;
    file.rank = has(".safetensors.") ? Rank::kSafetensorsIndex : Rank::kPyTorchIndex;
    return file;
  }

  // An index, or a name such as model.safetensors or pytorch_model.bin.
  bool is_whole_model() const {
    return rank < Rank::kSafetensors || first_word.ends_with("model") ||
           first_word == "consolidated";
  }

  // What Hugging Face's Trainer saves beside a model.
  bool is_training_state() const {
    return rank == Rank::kPyTorch &&
           (first_word == "optimizer" || first_word == "scheduler" || first_word == "scaler" ||
            first_word == "training_args" || first_word.starts_with("rng_state"));
  }

  Rank rank = Rank::kArrays;
  std::string path;
  std::string stem;
  std::string first_word;
};

// Once a format has given the whole model, the later formats are taken for copies of it. So is a
// file that has an earlier format's stem.
void ChooseAmong(std::vector<WeightFile> files, ModelFolder& model) {
  std::ranges::sort(files, {},
                    [](const WeightFile& file) { return std::tie(file.rank, file.path); });
  const auto whole = std::ranges::find_if(files, &WeightFile::is_whole_model);
  std::map<std::string, Rank> ranks;  // By stem.
  for (const WeightFile& file : files) {
    const bool is_copy = ranks.emplace(file.stem, file.rank).first->second != file.rank;
    const bool is_extra =
        whole != files.end() && (file.rank > whole->rank || file.is_training_state());
    (is_copy || is_extra ? model.others : model.chosen).push_back(file.path);
  }
}

// Only a folder with no weights of its own stands for those of the folders in it.
absl::Status SearchFolder(const std::filesystem::path& folder, int depth, bool is_wanted,
                          ModelFolder& model) {
  std::vector<WeightFile> files;
  std::set<std::filesystem::path> folders;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (entry->path().filename().string().starts_with('.')) continue;
    if (std::error_code broken_link; entry->is_directory(broken_link)) {
      folders.insert(entry->path());
    } else if (std::optional<WeightFile> file = WeightFile::At(entry->path())) {
      files.push_back(*std::move(file));
    }
  }
  if (error && is_wanted) {
    return Fail(Error::kInvalidValue, folder.string(), ": cannot list it: ", error.message());
  }
  if (is_wanted) {
    ChooseAmong(files, model);
  } else {
    for (const WeightFile& file : files) model.others.push_back(file.path);
  }
  if (depth == kMaxFolderDepth) return absl::OkStatus();
  for (const std::filesystem::path& inner : folders) {
    BLASD_RETURN_IF_ERROR(SearchFolder(inner, depth + 1, is_wanted && files.empty(), model));
  }
  return absl::OkStatus();
}

// A model's folder in a Hugging Face cache stands for the snapshot of its main branch.
std::filesystem::path SnapshotOr(const std::filesystem::path& folder) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(folder / "refs/main", ignored)) return folder;
  std::string commit;
  std::ifstream(folder / "refs/main") >> std::setw(NAME_MAX) >> commit;
  const std::filesystem::path snapshot = folder / "snapshots" / commit;
  const bool is_commit = std::ranges::all_of(commit, absl::ascii_isalnum);
  return is_commit && std::filesystem::is_directory(snapshot, ignored) ? snapshot : folder;
}

}  // namespace

absl::StatusOr<ModelFolder> ModelFolder::Find(const std::string& folder) {
  ModelFolder model;
  BLASD_RETURN_IF_ERROR(SearchFolder(SnapshotOr(folder), 0, /*is_wanted=*/true, model));
  if (!model.chosen.empty()) return model;
  return Fail(Error::kInvalidValue, folder,
              ": it is a folder with no file of weights that blasd reads");
}

}  // namespace blasd::formats
