// blasd's main job from start to finish: scal + nrm2 + iamax over the rows of a matrix, as one
// pass. kUsage says how to run it.

#include <algorithm>
#include <complex>
#include <cstdint>
#include <random>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "blasd/client.h"
#include "blasd/text.h"
#include "cli/formats/conversions.h"
#include "cli/formats/tensor_file.h"
#include "conformance/reference.h"

namespace blasd {
namespace {

constexpr const char* kUsage = R"(usage: blasd_demo [FILE]

Runs scal, nrm2 and iamax over the rows of a matrix as one job, and checks every
answer on the host. FILE is a .npy or .fvecs file of f32, f64, c64, c128 or
integers; without one, the matrix is generated. The daemon is $BLASD_SERVER, or
the one on the default socket.
)";

constexpr float kAlpha = 2.5;
constexpr int kRuns = 2;  // The second finds what the first left in the daemon's caches.
constexpr int64_t kRowsShown = 3;

template <typename T>
struct Matrix {
  std::string source;
  int64_t row_length = 0;
  std::vector<T> elements;

  int64_t rows() const { return std::ssize(elements) / row_length; }
  std::span<const T> Row(int64_t row) const {
    return std::span(elements).subspan(row * row_length, row_length);
  }
};

// What the daemon said.
struct Answers {
  std::vector<double> norms;
  std::vector<int64_t> positions;
};

// Checks against blasd's host reference.

template <typename T>
absl::Status CheckAnswers(const Matrix<T>& matrix, const Answers& answers) {
  constexpr DType kType = kDTypeOf<T>;
  std::vector<conformance::Number> elements;
  for (int64_t row = 0; row < matrix.rows(); ++row) {
    elements.assign(matrix.Row(row).begin(), matrix.Row(row).end());
    const conformance::Estimate norm = conformance::Reduce(Op::kNrm2, kType, elements);
    const auto position =
        static_cast<int64_t>(conformance::Reduce(Op::kIamax, kType, elements).exact.real());
    if (!norm.Allows(conformance::WorkingType(kType), answers.norms[row]) ||
        answers.positions[row] != position) {
      return absl::InternalError(
          absl::StrFormat("row %d: got nrm2 %.17g and iamax %d, but the host has %.17g and %d", row,
                          answers.norms[row], answers.positions[row], norm.exact.real(), position));
    }
  }
  return absl::OkStatus();
}

template <typename T>
absl::Status CheckElements(const Matrix<T>& matrix, const Buffer& buffer) {
  BLASD_ASSIGN_OR_RETURN(const std::vector<T> scaled, buffer.Download<T>());
  const auto same = [](T a, T b) {
    return a == b || (conformance::IsNan(a) && conformance::IsNan(b));
  };
  const auto wrong = std::ranges::mismatch(scaled, matrix.elements, same).in1;
  if (wrong == scaled.end()) return absl::OkStatus();
  return absl::InternalError(
      absl::StrCat("element ", wrong - scaled.begin(), " is scaled wrongly"));
}

// What the user sees.

std::string Size(int64_t bytes) {
  if (bytes < 1000) return absl::StrCat(bytes, " B");
  if (bytes < 1000000) return absl::StrFormat("%.1f kB", static_cast<double>(bytes) / 1e3);
  return absl::StrFormat("%.1f MB", static_cast<double>(bytes) / 1e6);
}

void ShowRun(int run, const DaemonInfo& daemon, const JobStats& stats, const Answers& answers) {
  absl::PrintF("\nRun %d\n", run);
  for (int64_t row = 0; row < std::min(kRowsShown, std::ssize(answers.norms)); ++row) {
    absl::PrintF("  row %d      nrm2 %.9g, iamax %d\n", row, answers.norms[row],
                 answers.positions[row]);
  }
  absl::PrintF("  passes     %d, reading %s and writing %s\n", stats.passes, Size(stats.bytes_read),
               Size(stats.bytes_written));
  absl::PrintF("  plan       cache %s\n", stats.plan_cache_hit ? "hit" : "miss");
  if (daemon.backend == "gpu") {
    absl::PrintF("  HIP graph  cache %s\n", stats.graph_cache_hit ? "hit" : "miss");
  } else {
    absl::PrintF("  HIP graph  none on the CPU\n");
  }
  const auto bytes = static_cast<double>(stats.bytes_read + stats.bytes_written);
  absl::PrintF("  speed      %.1f GB/s, in %.0f us on the device\n",
               bytes / stats.device_seconds / 1e9, stats.device_seconds * 1e6);
}

template <typename T>
absl::Status Demonstrate(const Client& client, Matrix<T> matrix) {
  BLASD_ASSIGN_OR_RETURN(const DaemonInfo daemon, client.Info());
  BLASD_ASSIGN_OR_RETURN(const Buffer x, client.Upload(matrix.elements));
  absl::PrintF("Daemon  blasd %s on the %s: %s\n", daemon.version, daemon.backend, daemon.device);
  absl::PrintF("Data    %s: %d %s of %d %s, %s\n", Printable(matrix.source), matrix.rows(),
               matrix.rows() == 1 ? "row" : "rows", matrix.row_length, Name(x.type()),
               Size(x.length() * SizeOf(x.type())));
  absl::PrintF("Job     for each row: scal by %g, then nrm2 and iamax (1-based)\n", kAlpha);

  const Piece rows = x.Rows(matrix.row_length);
  Graph graph;
  graph.Scal(rows, kAlpha);
  graph.Output("norm", graph.Nrm2(rows));
  graph.Output("position", graph.Iamax(rows));

  for (int run = 1; run <= kRuns; ++run) {
    const Outcome outcome = client.Run(graph.spec());
    Answers answers;
    BLASD_ASSIGN_OR_RETURN(answers.norms, outcome.Reals("norm"));
    BLASD_ASSIGN_OR_RETURN(answers.positions, outcome.Integers("position"));
    ShowRun(run, daemon, outcome.stats, answers);

    for (T& element : matrix.elements) element *= kAlpha;
    BLASD_RETURN_IF_ERROR(CheckAnswers(matrix, answers));
  }
  BLASD_RETURN_IF_ERROR(CheckElements(matrix, x));
  absl::PrintF("\nEvery norm, position and scaled element matches the host's reference.\n");
  return absl::OkStatus();
}

// 201 MB: several times any GPU's cache, so that the speed is the memory's.
Matrix<float> Generate() {
  constexpr int64_t kRows = 65536;
  constexpr int64_t kRowLength = 768;
  Matrix<float> matrix{"generated", kRowLength, std::vector<float>(kRows * kRowLength)};
  std::minstd_rand random;
  std::uniform_real_distribution<float> uniform(-1, 1);
  std::ranges::generate(matrix.elements, [&] { return uniform(random); });
  return matrix;
}

template <typename T>
absl::Status DemonstrateAs(const Client& client, const formats::TensorFile& file) {
  const formats::Tensor& tensor = file.tensors().front();
  Matrix<T> matrix{file.path, tensor.shape.empty() ? 1 : tensor.shape.back(),
                   std::vector<T>(tensor.length())};
  BLASD_RETURN_IF_ERROR(formats::AsNumbers(tensor.open(), tensor.type)
                            ->Read(0, std::as_writable_bytes(std::span(matrix.elements))));
  return Demonstrate(client, std::move(matrix));
}

absl::Status Run(std::span<char*> arguments) {
  if (arguments.size() > 1) return Fail(Error::kInvalidValue, "usage: blasd_demo [FILE]");
  if (!arguments.empty() && std::string_view(arguments[0]).starts_with('-')) {
    const std::string flag = arguments[0];
    if (flag != "--help" && flag != "-h") {
      return Fail(Error::kInvalidValue, "unknown flag ", flag, "; see --help");
    }
    absl::PrintF("%s", kUsage);
    return absl::OkStatus();
  }
  BLASD_ASSIGN_OR_RETURN(const Client client, Client::Connect());
  if (arguments.empty()) return Demonstrate(client, Generate());

  BLASD_ASSIGN_OR_RETURN(const formats::TensorFile file, formats::TensorFile::Open(arguments[0]));
  if (file.tensors().size() != 1) {
    return Fail(Error::kInvalidValue, file.path, ": it holds ", file.tensors().size(),
                " tensors; the demo takes one");
  }
  if (file.tensors().front().length() == 0) {
    return Fail(Error::kInvalidValue, file.path, ": its array is empty");
  }
  const formats::ElementType& type = file.tensors().front().type;
  if (type.name == "f32") return DemonstrateAs<float>(client, file);
  if (type.name == "f64" || type.is_integer()) return DemonstrateAs<double>(client, file);
  if (type.name == "c64") return DemonstrateAs<std::complex<float>>(client, file);
  if (type.name == "c128") return DemonstrateAs<std::complex<double>>(client, file);
  return Fail(Error::kInvalidValue, file.path, ": it holds ", type.name,
              "; the demo takes f32, f64, c64, c128 or integers");
}

}  // namespace
}  // namespace blasd

int main(int argc, char** argv) {
  const absl::Status status = blasd::Run(std::span(argv, argc).subspan(1));
  if (status.ok()) return 0;
  absl::FPrintF(stderr, "blasd_demo: %s\n", blasd::Printable(std::string(status.message())));
  return 1;
}
