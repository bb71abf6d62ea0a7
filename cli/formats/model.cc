#include "cli/formats/model.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "cli/formats/diagnostic.h"
#include "cli/formats/format.h"
#include "cli/formats/model_folder.h"

namespace blasd::formats {
namespace {

std::vector<std::string> RelativeTo(const std::string& folder, std::vector<std::string> paths) {
  for (std::string& path : paths) path = std::filesystem::path(path).lexically_relative(folder);
  return paths;
}

}  // namespace

void LeftOut::Append(const LeftOut& more) {
  names.insert(names.end(), more.names.begin(), more.names.end());
  notes.insert(notes.end(), more.notes.begin(), more.notes.end());
}

void FileSet::Add(const std::string& path) {
  if (std::error_code ignored; !std::filesystem::is_directory(path, ignored)) return AddFile(path);
  absl::StatusOr<ModelFolder> folder = ModelFolder::Find(path);
  if (!folder.ok()) return failures.push_back({path, folder.status()});
  for (const std::string& file : folder->chosen) AddFile(file);
  std::erase_if(folder->others,
                [&](const std::string& file) { return places_.contains(PlaceOf(file)); });
  if (folder->others.empty()) return;
  left_out.Append({folder->others,
                   {absl::StrCat(path, ": read ", FirstFew(RelativeTo(path, folder->chosen)),
                                 "; left out ", FirstFew(RelativeTo(path, folder->others)))}});
}

void FileSet::AddFile(const std::string& path) {
  const std::string place = PlaceOf(path);
  if (places_.contains(place)) return;
  absl::StatusOr<TensorFile> file = TensorFile::OpenPartly(path);
  if (file.ok()) {
    Contents& contents = file->contents;
    for (Failure& failure : std::exchange(contents.failures, {})) {
      // A shard that was read all the same is noted below.
      const bool was_read = std::ranges::count(contents.paths, failure.path) > 0;
      if (was_read || places_.insert(PlaceOf(failure.path)).second)
        failures.push_back(std::move(failure));
    }
    std::vector<bool> is_new;
    for (const std::string& shard : contents.paths)
      is_new.push_back(places_.insert(PlaceOf(shard)).second);
    std::erase_if(contents.tensors, [&](const Tensor& tensor) { return !is_new[tensor.shard]; });
    if (const int64_t bytes = contents.unread_bytes; bytes > 0) {
      left_out.Append({{absl::StrCat("the last ", bytes, " bytes of ", path)},
                       {absl::StrCat(path, ": ", bytes,
                                     " more bytes follow its data, perhaps from a "
                                     "second save to the open file; they are not read")}});
    }
    files.push_back(*std::move(file));
  } else {
    failures.push_back({path, file.status()});
  }
  places_.insert(place);
}

absl::StatusOr<Model> Model::Open(const std::string& path) {
  FileSet set;
  set.Add(path);
  if (!set.failures.empty()) return set.failures.front().status;
  if (set.files.size() == 1) return Model{std::move(set.files.front()), std::move(set.left_out)};

  Contents whole{.metadata = {}};
  std::vector<std::string> prefixes;  // By shard.
  for (TensorFile& file : set.files) {
    const std::filesystem::path stem =
        std::filesystem::path(file.path).lexically_relative(path).replace_extension();
    whole.Append(std::move(file.contents));
    prefixes.resize(whole.metadata.size(), stem.string() + "/");
  }
  if (!ExpectDistinctNames(whole.tensors).ok()) {
    for (Tensor& tensor : whole.tensors) tensor.name.insert(0, prefixes[tensor.shard]);
    BLASD_RETURN_IF_ERROR(WithContext(path, ExpectDistinctNames(whole.tensors)));
  }
  return Model{{path, std::move(whole)}, std::move(set.left_out)};
}

}  // namespace blasd::formats
