#include "blasd/explanation.h"

#include <array>
#include <cstddef>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "blasd/text.h"

namespace blasd {
namespace {

std::string Bytes(int64_t bytes) {
  if (bytes < 1024) return absl::StrCat(bytes, " B");
  constexpr std::array kUnits = {"KiB", "MiB", "GiB", "TiB"};
  double size = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; size >= 1024 && unit + 1 < kUnits.size(); ++unit) size /= 1024;
  return absl::StrFormat("%.1f %s", size, kUnits[unit]);
}

std::string Counted(int64_t count, const char* one, const char* many) {
  return absl::StrCat(count, " ", count == 1 ? one : many);
}

// Steps can quote the names of outputs.
std::string Steps(const PassSummary& pass) { return Printable(absl::StrJoin(pass.steps, ", ")); }

std::string Cost(const PassSummary& pass) {
  std::string text = Counted(pass.items, "item", "items");
  if (pass.reads > 0) absl::StrAppend(&text, ", reads ", Bytes(pass.reads));
  if (pass.writes > 0) absl::StrAppend(&text, ", writes ", Bytes(pass.writes));
  absl::StrAppend(&text, ", ", Counted(pass.launches, "launch", "launches"));
  if (pass.on_chip) absl::StrAppend(&text, ", items stay on chip");
  if (pass.conditional) absl::StrAppend(&text, ", skipped if alpha changes nothing");
  return text;
}

std::string Totals(const Explanation& explanation) {
  return absl::StrCat("reads ", Bytes(explanation.reads), ", writes ", Bytes(explanation.writes),
                      ", scratch ", Bytes(explanation.scratch));
}

std::string Dropped(const Explanation& explanation) {
  return absl::StrCat("dropped, as unused or repeated: #",
                      absl::StrJoin(explanation.dropped, ", #"));
}

// For the inside of a quoted Graphviz string.
std::string Escaped(const std::string& text) {
  return absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"\"", "\\\""}});
}

}  // namespace

std::string ToText(const Explanation& explanation) {
  std::string text;
  for (size_t i = 0; i < explanation.passes.size(); ++i) {
    const PassSummary& pass = explanation.passes[i];
    absl::StrAppend(&text, "pass ", i);
    if (!pass.after.empty())
      absl::StrAppend(&text, " (after ", absl::StrJoin(pass.after, ", "), ")");
    absl::StrAppend(&text, ": ", Steps(pass), "\n  ", Cost(pass), "\n");
  }
  if (!explanation.dropped.empty()) absl::StrAppend(&text, Dropped(explanation), "\n");
  absl::StrAppend(&text, "total: ", Totals(explanation), "\n");
  return text;
}

std::string ToGraphviz(const Explanation& explanation) {
  std::string dot = absl::StrCat("digraph plan {\n  label=\"", Totals(explanation));
  if (!explanation.dropped.empty()) absl::StrAppend(&dot, "\\n", Dropped(explanation));
  absl::StrAppend(&dot, "\";\n  node [shape=box];\n");
  for (size_t i = 0; i < explanation.passes.size(); ++i) {
    const PassSummary& pass = explanation.passes[i];
    absl::StrAppend(&dot, "  pass", i, " [label=\"pass ", i, "\\n", Escaped(Steps(pass)), "\\n",
                    Cost(pass), "\"", pass.conditional ? ", style=dashed" : "", "];\n");
    for (const uint32_t earlier : pass.after) {
      absl::StrAppend(&dot, "  pass", earlier, " -> pass", i, ";\n");
    }
  }
  absl::StrAppend(&dot, "}\n");
  return dot;
}

}  // namespace blasd
