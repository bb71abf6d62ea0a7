// What paths stand for: each is a file, or a folder that means its model.
#pragma once

#include <deque>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/formats/tensor_file.h"

namespace blasd::formats {

// What was there to be read, and was passed over.
struct LeftOut {
  void Append(const LeftOut& more);

  std::vector<std::string> names;  // "m/pytorch_model.bin", "the last 136 bytes of x.npy".
  std::vector<std::string> notes;  // The same, as sentences for a person.
};

// All the files of some paths. One that cannot be read does not stop the others.
class FileSet {
 public:
  // A file that is already here, under any spelling or as a shard, is not added again.
  void Add(const std::string& path);

  std::deque<TensorFile> files;
  std::vector<Failure> failures;
  LeftOut left_out;

 private:
  void AddFile(const std::string& path);

  std::set<std::string> places_;
};

struct Model {
  // Fails if any of the files does. If two of a folder's files have a tensor of one name, every
  // name begins with its file's stem, as in "vae/model/conv.weight".
  static absl::StatusOr<Model> Open(const std::string& path);

  TensorFile file;
  LeftOut left_out;
};

}  // namespace blasd::formats
