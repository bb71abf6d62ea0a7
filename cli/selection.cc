#include "cli/selection.h"

#include <fnmatch.h>

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "blasd/error.h"
#include "cli/console.h"

namespace blasd::cli {
namespace {

using formats::Tensor;

enum class Match : uint8_t { kNone, kAmongOthers, kByName };

bool ComesBefore(const std::string& a, const std::string& b) {
  const int order = strverscmp(a.c_str(), b.c_str());
  return order != 0 ? order < 0 : a < b;  // They may differ after a NUL.
}

std::string FirstNames(const std::vector<Tensor>& tensors) {
  constexpr size_t kShown = 5;
  std::vector<std::string> names;
  for (const Tensor& tensor : tensors) names.push_back(tensor.name);
  std::ranges::sort(names, ComesBefore);
  names.resize(std::min(names.size(), kShown));
  if (tensors.size() > kShown) names.push_back(absl::StrCat(tensors.size() - kShown, " more"));
  return names.empty() ? "none" : absl::StrJoin(names, ", ");
}

absl::StatusOr<std::vector<Match>> MatchAll(const formats::TensorFile& file,
                                            const std::vector<std::string>& patterns) {
  const std::vector<Tensor>& tensors = file.tensors();
  std::vector<Match> matches(tensors.size(), patterns.empty() ? Match::kAmongOthers : Match::kNone);
  for (const std::string& pattern : patterns) {
    // A name comes first, since one such as "w[0]" also reads as a glob.
    const auto named = std::ranges::find(tensors, pattern, &Tensor::name);
    if (named != tensors.end()) {
      matches[named - tensors.begin()] = Match::kByName;
      continue;
    }
    bool found = false;
    for (size_t i = 0; i < tensors.size(); ++i) {
      if (fnmatch(pattern.c_str(), tensors[i].name.c_str(), 0) != 0) continue;
      matches[i] = std::max(matches[i], Match::kAmongOthers);
      found = true;
    }
    if (!found) {
      return Fail(Error::kInvalidValue, file.path, ": no tensor matches '", pattern, "'; it holds ",
                  FirstNames(tensors));
    }
  }
  return matches;
}

}  // namespace

std::vector<std::string> Selection::SkippedNames() const {
  std::vector<std::string> names;
  for (const Tensor* tensor : skipped) names.push_back(tensor->name);
  return names;
}

absl::StatusOr<Selection> Select(const formats::TensorFile& file,
                                 const std::vector<std::string>& patterns, SelectionRules rules) {
  BLASD_ASSIGN_OR_RETURN(const std::vector<Match> matches, MatchAll(file, patterns));
  const bool alone = std::ssize(matches) - std::ranges::count(matches, Match::kNone) == 1;
  Selection selection;
  for (size_t i = 0; i < matches.size(); ++i) {
    if (matches[i] == Match::kNone) continue;
    const Tensor& tensor = file.tensors()[i];
    const bool singled_out = alone || matches[i] == Match::kByName;
    const bool unreadable = !tensor.type.is_readable();
    const bool refuse = rules.unreadable == Unreadable::kRefuse &&
                        tensor.type.kind != formats::ElementType::Kind::kNotNumbers;
    if (unreadable && (refuse || (singled_out && rules.unreadable != Unreadable::kSkip))) {
      return Fail(Error::kNotImplemented, file.Label(tensor), ": blasd cannot read the type ",
                  tensor.type.name, refuse ? "; --allow-skipped goes on without it" : "");
    }
    if (tensor.type.is_integer() && singled_out && rules.writes) {
      return Fail(Error::kInvalidValue, file.Label(tensor), ": its type is ", tensor.type.name,
                  ", and integers are never scaled; convert it to a floating type first");
    }
    const bool skip = unreadable || (tensor.type.is_integer() && !singled_out);
    (skip ? selection.skipped : selection.tensors).push_back(&tensor);
  }
  std::ranges::sort(selection.tensors, ComesBefore, &Tensor::name);
  std::ranges::sort(selection.skipped, ComesBefore, &Tensor::name);
  return selection;
}

void NoteSkipped(const formats::TensorFile& file, const Selection& selection) {
  for (const Tensor* tensor : selection.skipped) {
    Note(absl::StrCat(file.Label(*tensor), ": skipped, since its type is ", tensor->type.name));
  }
}

}  // namespace blasd::cli
