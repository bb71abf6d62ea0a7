#include "conformance/trial.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <string>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "conformance/interpreter.h"

namespace blasd::conformance {
namespace {

// After a batch's last element: more than a 16-byte packet of any type.
constexpr int64_t kGuardElements = 9;
constexpr size_t kMaxPiecesShown = 4;

template <typename... Parts>
absl::Status Mismatch(const Parts&... parts) {
  return absl::InternalError(absl::StrCat(parts...));
}

// Handles are long and random, so a buffer is shown by its type and its place among the others.
std::string NameOf(BufferId id, const Arrays& arrays) {
  const auto found = arrays.find(id);
  if (found == arrays.end()) return "unknown";
  return absl::StrCat(Name(found->second.type()), "#", std::distance(arrays.begin(), found));
}

std::string Show(const Batch& batch, const Arrays& arrays) {
  std::string text;
  for (const Piece& p : std::span(batch).first(std::min(batch.size(), kMaxPiecesShown))) {
    absl::StrAppend(&text, "{", NameOf(p.buffer, arrays), " offset=", p.offset, " n=", p.n,
                    " inc=", p.inc, p.stride ? absl::StrCat(" stride=", *p.stride) : "",
                    " count=", p.count, "}");
  }
  if (batch.size() > kMaxPiecesShown) absl::StrAppend(&text, "... ", batch.size(), " pieces");
  return text;
}

std::string Show(const Operand& operand) {
  if (const auto* ref = std::get_if<NodeRef>(&operand)) return absl::StrCat("%", ref->index);
  return std::visit([](auto value) { return ToString(value); }, std::get<Constant>(operand).value);
}

std::string Show(const GraphSpec& graph, const Arrays& arrays) {
  std::string text;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const NodeSpec& node = graph.nodes[i];
    absl::StrAppend(&text, "\n    %", i, " = ", Name(node.op));
    if (!node.x.empty()) {
      const bool repeated = i > 0 && node.x == graph.nodes[i - 1].x;
      absl::StrAppend(&text, " x=", repeated ? "the same" : Show(node.x, arrays));
    }
    if (!node.y.empty()) absl::StrAppend(&text, " y=", Show(node.y, arrays));
    for (const Operand& operand : node.operands) absl::StrAppend(&text, " ", Show(operand));
    for (const OutputSpec& output : graph.outputs) {
      if (output.node != i) continue;
      absl::StrAppend(&text, " -> ", output.name);
      if (const auto& to = output.destination) {
        absl::StrAppend(&text, " in {", NameOf(to->buffer, arrays), " offset=", to->offset,
                        " stride=", to->stride, "}");
      }
    }
  }
  return text;
}

std::string Show(const std::vector<Finding>& report) {
  std::string text;
  for (const Finding& finding : report) absl::StrAppend(&text, "\n      ", Describe(finding));
  return text;
}

bool SameBytes(std::span<const std::byte> a, std::span<const std::byte> b) {
  return a.size() == b.size() && (a.empty() || std::memcmp(a.data(), b.data(), a.size()) == 0);
}

bool PartMatches(double want, double tolerance, double got) {
  if (std::isnan(want)) return std::isnan(got);
  if (tolerance > 0 && std::isfinite(want)) return std::abs(got - want) <= tolerance;
  return got == want && std::signbit(got) == std::signbit(want);
}

bool UsesPartials(const GraphSpec& graph, const Arrays& arrays) {
  const auto reads = [](const NodeSpec& node) { return node.partials_of.has_value(); };
  const auto gives = [&](const OutputSpec& output) {
    const auto to = arrays.find(output.destination.value_or(Destination()).buffer);
    return (to != arrays.end() ? to->second.type() : output.type) == DType::kPartial;
  };
  return std::ranges::any_of(graph.nodes, reads) || std::ranges::any_of(graph.outputs, gives);
}

// A report is in program order, with outputs last.
std::tuple<bool, uint32_t, Side> PlaceOf(const Finding& finding) {
  return {finding.side == Side::kOutput, finding.node, finding.side};
}

// Compares all that a job did with what was expected of it.
class Comparison {
 public:
  Comparison(const GraphSpec& graph, CheckMode check, const Arrays& before, const Arrays& after,
             const Outcome& outcome)
      : graph_(graph),
        check_(check),
        before_(before),
        after_(after),
        outcome_(outcome),
        want_(Interpret(graph, check, before, outcome, after)) {}

  absl::Status Run() {
    const bool failed = ErrorOf(outcome_.status) == Error::kCheckNumericsFail;
    if (!failed) BLASD_RETURN_IF_ERROR(outcome_.status);
    if (!want_.stopped) {
      for (const OutputSpec& output : graph_.outputs) BLASD_RETURN_IF_ERROR(CompareOutput(output));
    }
    std::ranges::stable_sort(want_.report, {}, PlaceOf);
    const bool must_fail = check_ == CheckMode::kFail && std::ranges::any_of(want_.report, IsBad);
    if (failed != must_fail) {
      return Mismatch("the status is ", outcome_.status.ToString(), ", but the checks should find",
                      Show(want_.report));
    }
    for (const auto& [id, array] : after_) BLASD_RETURN_IF_ERROR(CompareBuffer(id, array));
    if (failed) return CompareFailure();
    if (outcome_.report != want_.report) return WrongReport();
    if (outcome_.quick_returns == want_.quick_returns) return absl::OkStatus();
    return Mismatch("the quick returns are [", absl::StrJoin(outcome_.quick_returns, " "),
                    "], not [", absl::StrJoin(want_.quick_returns, " "), "]");
  }

 private:
  static bool IsBad(const Finding& finding) { return finding.first_nonfinite.has_value(); }

  absl::Status WrongReport() const {
    return Mismatch("the report is", Show(outcome_.report), "\n    and should be",
                    Show(want_.report));
  }

  // A failed job has no outputs, so they are taken to be the expected ones.
  absl::StatusOr<HostArray> Fetch(const OutputSpec& spec, const ExpectedValue& value) const {
    const auto& to = spec.destination;
    const DType type = to ? after_.at(to->buffer).type() : spec.type.value_or(value.type);
    HostArray numbers(type, std::ssize(value.items));
    if (!outcome_.status.ok()) {
      for (int64_t b = 0; b < numbers.length(); ++b) numbers.Set(b, value.items[b].Rounded(type));
      return numbers;
    }
    if (to) {
      for (int64_t b = 0; b < numbers.length(); ++b) {
        std::ranges::copy(after_.at(to->buffer).bytes(to->offset + b * to->stride),
                          numbers.bytes(b).begin());
      }
      return numbers;
    }
    const auto output = std::ranges::find(outcome_.outputs, spec.name, &Output::name);
    if (output == outcome_.outputs.end()) return Mismatch("there is no output ", spec.name);
    if (output->type != type || output->count != numbers.length() ||
        output->data.size() != numbers.bytes().size()) {
      return Mismatch(spec.name, " is ", output->count, " of ", Name(output->type), " in ",
                      output->data.size(), " bytes, not ", numbers.length(), " of ", Name(type));
    }
    return ToArray(*output);
  }

  // Also adds the output to the expected report and buffers.
  absl::Status CompareOutput(const OutputSpec& spec) {
    const ExpectedValue& value = want_.values[spec.node];
    BLASD_ASSIGN_OR_RETURN(const HostArray got, Fetch(spec, value));
    Finding finding{spec.node, spec.name, Side::kOutput};
    for (int64_t b = 0; b < got.length(); ++b) {
      const Estimate& want = value.items[b];
      if (!want.Allows(got.type(), got.Get(b))) {
        return Mismatch(spec.name, "[", b, "] is ", ToString(got.Get(b)), ", not ",
                        ToString(want.Rounded(DType::kF64)), " within ",
                        static_cast<double>(want.tolerance));
      }
      Count(got.type(), got.Get(b), {b, 0}, finding);
      if (const auto& to = spec.destination) {
        const int64_t at = to->offset + b * to->stride;
        std::ranges::copy(after_.at(to->buffer).bytes(at),
                          want_.buffers.at(to->buffer).elements.bytes(at).begin());
        want_.written.insert(to->buffer);
      }
    }
    if (check_ != CheckMode::kOff && !IsInteger(got.type()) && got.length() > 0) {
      want_.report.push_back(finding);
    }
    return absl::OkStatus();
  }

  absl::Status CompareBuffer(BufferId id, const HostArray& got) const {
    const ExpectedArray& want = want_.buffers.at(id);
    if (SameBytes(got.bytes(), want.elements.bytes())) return absl::OkStatus();
    for (int64_t i = 0; i < got.length(); ++i) {
      if (SameBytes(got.bytes(i), want.elements.bytes(i))) continue;
      const double tolerance = want.tolerance.empty() ? kSameBits : want.tolerance[i];
      const Number expected = want.elements.Get(i);
      if (tolerance != kSameBits && PartMatches(expected.real(), tolerance, got.Get(i).real()) &&
          PartMatches(expected.imag(), tolerance, got.Get(i).imag())) {
        continue;
      }
      return Mismatch(NameOf(id, after_), "[", i, "] went from ", ToString(before_.at(id).Get(i)),
                      " to ", ToString(got.Get(i)), ", not to ", ToString(expected),
                      tolerance == kSameBits ? " bit for bit" : "");
    }
    return absl::OkStatus();
  }

  // Nothing is promised of the checks that come after a failed job's first bad operand.
  absl::Status CompareFailure() const {
    const Finding& first = *std::ranges::find_if(want_.report, IsBad);
    if (std::ranges::count(outcome_.report, first) != 1) return WrongReport();
    if (!outcome_.outputs.empty()) return Mismatch("a failed job has outputs");
    for (const auto& [id, array] : after_) {
      const bool listed = std::ranges::count(outcome_.changed, id) > 0;
      if (listed ? !want_.written.contains(id)
                 : !SameBytes(array.bytes(), before_.at(id).bytes())) {
        return Mismatch(NameOf(id, after_), listed ? " is" : " is not", " listed as changed");
      }
    }
    return absl::OkStatus();
  }

  const GraphSpec& graph_;
  const CheckMode check_;
  const Arrays& before_;
  const Arrays& after_;
  const Outcome& outcome_;
  Expectation want_;
};

}  // namespace

Piece Trial::Add(HostArray array) {
  absl::StatusOr<Buffer> buffer = client_.Upload(array.type(), array.bytes());
  uploads_.Update(buffer.status());
  if (!buffer.ok()) return {.n = array.length()};
  arrays_.emplace(buffer->id(), std::move(array));
  return buffers_.emplace_back(*std::move(buffer)).All();
}

Piece Trial::Add(DType type, const std::vector<Number>& elements) {
  return Add(HostArray(type, elements));
}

Piece Trial::Add(DType type, Piece layout, Data data, Random& random) {
  const int64_t inc = std::abs(layout.inc);
  const int64_t stride = layout.stride.value_or(layout.n * inc);
  HostArray array(type, layout.offset + std::max<int64_t>((layout.count - 1) * stride, 0) +
                            layout.n * inc + kGuardElements);
  for (int64_t b = 0; b < layout.count; ++b) {
    const std::vector<Number> x = Sample(data, type, layout.n, random);
    for (int64_t i = 0; i < layout.n; ++i) array.Set(layout.offset + b * stride + i * inc, x[i]);
  }
  layout.buffer = Add(std::move(array)).buffer;
  return layout;
}

absl::Status Trial::Run(const Graph& graph, CheckMode check) {
  BLASD_RETURN_IF_ERROR(uploads_);
  outcome_ = client_.Run(graph.spec(), {check});
  for (const Buffer& buffer : buffers_) {
    BLASD_RETURN_IF_ERROR(buffer.Read(0, arrays_.at(buffer.id()).bytes()));
  }
  return absl::OkStatus();
}

absl::Status Trial::Check(const Graph& graph, CheckMode check) {
  if (UsesPartials(graph.spec(), arrays_)) {
    return absl::UnimplementedError("the interpreter cannot judge the bytes of a partial");
  }
  const Arrays before = arrays_;
  BLASD_RETURN_IF_ERROR(Run(graph, check));
  absl::Status verdict = Comparison(graph.spec(), check, before, arrays_, outcome_).Run();
  if (verdict.ok()) return verdict;
  constexpr std::array kModes = {"off", "report", "fail"};
  return Mismatch(verdict.message(), "\n    with check=", kModes[static_cast<int>(check)], " in",
                  Show(graph.spec(), arrays_));
}

absl::Status Trial::CheckRefusal(const Graph& graph, Error error) {
  const Arrays before = arrays_;
  BLASD_RETURN_IF_ERROR(Run(graph));
  if (ErrorOf(outcome_.status) != error) {
    return Mismatch("the status is ", outcome_.status.ToString(), ", not ", Name(error), ", in",
                    Show(graph.spec(), arrays_));
  }
  for (const auto& [id, array] : arrays_) {
    if (SameBytes(array.bytes(), before.at(id).bytes())) continue;
    return Mismatch("a refused job changed ", NameOf(id, arrays_), Show(graph.spec(), arrays_));
  }
  return absl::OkStatus();
}

HostArray Trial::output(std::string_view name) const {
  const auto found = std::ranges::find(outcome_.outputs, name, &Output::name);
  return found == outcome_.outputs.end() ? HostArray(DType::kF64, 0) : ToArray(*found);
}

}  // namespace blasd::conformance
