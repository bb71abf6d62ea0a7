// The only file that includes CLI11, which is slow to compile.

#include "cli/command_line.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <iostream>
#include <memory>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "cli/bench/bench.h"
#include "cli/check.h"
#include "cli/daemon_commands.h"
#include "cli/reduce.h"
#include "cli/rewrite.h"
#include "cli/run.h"

namespace blasd::cli {
namespace {

using CLI::App;

// CLI11's own conversions read 010 as octal, and round a decimal twice.
template <typename Number, typename Target>
CLI::Option* AddNumber(App& app, const std::string& names, Target& target, const char* help) {
  constexpr bool kIsReal = std::is_floating_point_v<Number>;
  const auto parse = [&target, names](const std::string& text) {
    Number number{};
    if constexpr (kIsReal) {
      if (!absl::SimpleAtod(text, &number)) throw CLI::ConversionError(text, names);
    } else {
      if (!absl::SimpleAtoi(text, &number)) throw CLI::ConversionError(text, names);
    }
    target = number;
  };
  return app.add_option_function<std::string>(names, parse, help)->type_name(kIsReal ? "X" : "N");
}

template <typename Choice, typename Target>
void AddChoice(App& app, const std::string& name, Target& target,
               const std::vector<std::pair<std::string, Choice>>& choices, const char* help) {
  const std::string listed =
      absl::StrJoin(choices, "|", [](std::string* out, const auto& pair) { *out += pair.first; });
  const auto parse = [=, &target](const std::string& text) {
    const auto found = std::ranges::find(choices, text, &std::pair<std::string, Choice>::first);
    if (found == choices.end()) throw CLI::ValidationError(name, text + " is not one of " + listed);
    target = found->second;
  };
  app.add_option_function<std::string>(name, parse, help)->type_name(listed);
}

// Each occurrence takes one value, so that the flag can come before FILE.
CLI::Option* AddRepeated(App& app, const char* name, std::vector<std::string>& target,
                         const char* type, const char* help) {
  return app.add_option(name, target, help)->type_name(type)->allow_extra_args(false);
}

void AddBackend(App& app, server::BackendChoice& choice, const char* help) {
  using enum server::BackendChoice;
  AddChoice<server::BackendChoice>(app, "--backend", choice,
                                   {{"auto", kAuto}, {"gpu", kGpu}, {"cpu", kCpu}}, help);
}

void AddServer(App& app, std::string& server) {
  app.add_option("--server", server, "The daemon; else $BLASD_SERVER, else a default socket")
      ->type_name("ADDRESS");
}

void AddSession(App& app, SessionOptions& session) {
  AddServer(app, session.server);
  AddBackend(app, session.backend, "Where to compute if no daemon is running");
}

void AddJson(App& app, bool& json) { app.add_flag("--json", json, "Print one JSON object"); }

void AddCheckMode(App& app, std::optional<CheckMode>& check) {
  using enum CheckMode;
  AddChoice<CheckMode>(app, "--check", check, {{"off", kOff}, {"report", kReport}, {"fail", kFail}},
                       "Ignore NaN and Inf, report them, or fail on them");
}

// The flags of every command that has a FILE.
template <typename Options>
void AddFileFlags(App& app, Options& options) {
  InputOptions& input = options.input;
  app.add_option("FILE", input.path, "A .npy, .fvecs or .safetensors file")
      ->type_name("")
      ->required();
  AddRepeated(app, "--tensor", input.patterns, "NAME", "Only these tensors; repeats, takes globs");
  app.add_flag("--allow-skipped", input.allow_skipped, "Skip tensors of types that blasd lacks");
  AddJson(app, options.json);
  AddSession(app, options.session);

  Layout& layout = input.layout;
  for (CLI::Option* option :
       {AddNumber<int64_t>(app, "-n", layout.n, "Elements in each vector; else all that fit"),
        AddNumber<int64_t>(app, "--incx", layout.incx, "Step between elements; else 1"),
        AddNumber<int64_t>(app, "--offset", layout.offset, "The first element; else 0"),
        AddNumber<int64_t>(app, "--stride", layout.stride, "Step between vectors; else n * incx"),
        AddNumber<int64_t>(app, "--batch-count,--batch_count", layout.batch_count,
                           "Vectors; else 1")}) {
    option->group("A BLAS batch over each tensor's elements, in C order");
  }
}

void AddAxis(App& app, InputOptions& input, const char* help) {
  AddNumber<int64_t>(app, "--axis", input.layout.axis, help);
}

void AddRewriteFlags(App& app, RewriteOptions& options) {
  app.add_option("-o,--output", options.output, "The file to write, which may be FILE")
      ->type_name("OUT")
      ->required();
  AddCheckMode(app, options.input.check);
  AddFileFlags(app, options);
}

// The arguments, last first as CLI11 takes them. A bench line may come quoted, as one argument.
std::vector<std::string> Arguments(int argc, const char* const* argv) {
  std::vector<std::string> words;
  for (int i = 1; i < argc; ++i) {
    const std::string word = argv[i];
    if (i == 2 && std::string_view(argv[1]) == "bench" && !word.starts_with("--server=")) {
      const std::vector<std::string> line =
          absl::StrSplit(word, absl::ByAnyChar(" \t\r\n"), absl::SkipEmpty());
      words.insert(words.end(), line.begin(), line.end());
    } else {
      words.push_back(word);
    }
  }
  std::ranges::reverse(words);
  return words;
}

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "blasd " BLASD_VERSION);
    app_.require_subcommand(0, 1);
    app_.footer("`blasd COMMAND --help` gives a command's flags and an example.");
    app_.get_formatter()->column_width(32);
    AddReduction(Op::kNrm2, "Print the Euclidean norm of each tensor or vector");
    AddReduction(Op::kAsum, "Print the sum of magnitudes");
    AddReduction(Op::kIamax, "Print the 1-based position of the largest magnitude");
    AddReduction(Op::kIamin, "Print the 1-based position of the smallest magnitude");
    AddCheck();
    AddScal();
    AddNormalize();
    AddClip();
    AddRun();
    AddServe();
    AddInquiries();
    AddBench();
  }

  absl::StatusOr<Command> Parse(int argc, const char* const* argv) {
    try {
      app_.parse(Arguments(argc, argv));
    } catch (const CLI::Success& request) {
      std::ostringstream text;
      app_.exit(request, text);
      return Command([text = text.str()] {
        std::cout << text;
        return absl::OkStatus();
      });
    } catch (const CLI::ParseError& error) {
      if (argc > 1 && argv[1][0] != '-' && app_.get_subcommands().empty()) {
        return Fail(Error::kInvalidValue, "unknown command '", argv[1], "'; see --help");
      }
      return Fail(Error::kInvalidValue, error.what(), "; see --help");
    }
    if (!command_) return Fail(Error::kInvalidValue, "a command is needed; see --help");
    return command_;
  }

 private:
  // `run` gets the options that the caller goes on to bind its flags to.
  template <typename Options, typename Run>
  std::pair<App&, Options&> Add(const char* name, const char* summary, const std::string& example,
                                Run run) {
    const auto options = std::make_shared<Options>();
    App& app = *app_.add_subcommand(name, summary);
    app.footer(absl::StrCat("Example:\n  blasd ", name, example.empty() ? "" : " ", example));
    app.callback([this, options, run] { command_ = [options, run] { return run(*options); }; });
    return {app, *options};
  }

  void AddReduction(Op op, const char* summary) {
    auto [app, options] =
        Add<ReduceOptions>(Name(op), summary, "embeddings.npy --axis -1",
                           [op](const ReduceOptions& o) { return Reduce(op, o); });
    AddAxis(app, options.input, "One number for each vector along this axis");
    if (op == Op::kNrm2 || op == Op::kAsum) {
      app.add_flag("--f64", options.f64, "Give f64 results for 16- and 32-bit data too");
    }
    AddCheckMode(app, options.input.check);
    AddFileFlags(app, options);
  }

  void AddCheck() {
    auto [app, options] =
        Add<CheckOptions>("check", "Look for NaN and Inf, and print each tensor's figures",
                          "model.safetensors", Check);
    AddFileFlags(app, options);
  }

  void AddScal() {
    struct Options : RewriteOptions {
      double alpha = 1;
      std::optional<double> alphai;
    };
    auto [app, options] =
        Add<Options>("scal", "Multiply by a number", "x.npy --alpha 0.5 -o half.npy",
                     [](const Options& o) { return Scal(o, o.alpha, o.alphai); });
    AddNumber<double>(app, "--alpha", options.alpha, "The factor")->required();
    AddNumber<double>(app, "--alphai", options.alphai, "Its imaginary part, for complex data");
    AddAxis(app, options.input, "Count items along this axis in the numerics report");
    AddRewriteFlags(app, options);
  }

  void AddNormalize() {
    struct Options : RewriteOptions {
      bool all = false;
    };
    auto [app, options] =
        Add<Options>("normalize", "Scale each row to norm 1", "embeddings.npy -o unit.npy",
                     [](const Options& o) { return Normalize(o, o.all); });
    AddAxis(app, options.input, "Normalise the vectors along this axis; else -1");
    app.add_flag("--all", options.all, "Every tensor of a file that has several");
    AddRewriteFlags(app, options);
  }

  void AddClip() {
    struct Options : RewriteOptions {
      double max_norm = 0;
    };
    auto [app, options] = Add<Options>("clip", "Scale down to a global norm",
                                       "gradients.safetensors --max-norm 1 -o clipped.safetensors",
                                       [](const Options& o) { return Clip(o, o.max_norm); });
    AddNumber<double>(app, "--max-norm", options.max_norm, "The most that it may be")->required();
    AddRewriteFlags(app, options);
  }

  void AddRun() {
    auto [app, options] = Add<RunOptions>("run", "Run a graph of operations as one job",
                                          R"(graph.json --in x=table.npy --out x=unit.npy
where graph.json holds
  {"nodes": [{"name": "norm", "op": "nrm2", "x": "x.rows"},
             {"name": "inverse", "op": "divide", "operands": [1, "norm"]},
             {"op": "scal", "x": "x.rows", "alpha": "inverse"}],
   "outputs": ["norm"]})",
                                          RunGraph);
    app.add_option("GRAPH", options.graph, "A JSON file")->type_name("")->required();
    app.add_option("--in", options.inputs, "Files for the graph's inputs")->type_name("NAME=FILE");
    app.add_option("--out", options.outputs, "Save an input as the graph leaves it, or a value")
        ->type_name("NAME=FILE");
    app.add_flag("--explain", options.explain, "Print the plan instead of running it");
    AddJson(app, options.json);
    app.add_flag("--graphviz", options.graphviz, "Explain, as Graphviz")->excludes("--json");
    AddCheckMode(app, options.check);
    AddSession(app, options.session);
  }

  void AddServe() {
    auto [app, options] = Add<ServeOptions>("serve", "Run the daemon until SIGINT or SIGTERM",
                                            "--backend gpu --memory 8GiB", Serve);
    server::DaemonOptions& daemon = options.daemon;
    AddRepeated(app, "--listen", daemon.listen, "unix:PATH", "Repeats; else the default socket");
    AddBackend(app, daemon.backend.choice, "auto takes the CPU only when there is no GPU");
    AddNumber<int64_t>(app, "--memory", daemon.memory_limit, "The pool; else most of the device")
        ->transform(CLI::AsSizeValue(/*kb_is_1000=*/false).description(""))
        ->type_name("SIZE");
    AddNumber<double>(app, "--lease-timeout", options.lease_seconds,
                      "Free a silent client's buffers after this; else 300")
        ->type_name("SECONDS");
    app.add_flag("--plain-launches", daemon.backend.plain_launches, "Do not use HIP graphs");
    AddNumber<int>(app, "--log-layer", daemon.log_layer,
                   "Sum of 1 trace, 2 bench, 4 profile; else $ROCBLAS_LAYER");
    AddNumber<int>(app, "--check-numerics", daemon.check_numerics,
                   "Sum of 1 log all, 2 log bad, 4 fail; else $ROCBLAS_CHECK_NUMERICS");
  }

  void AddInquiries() {
    auto [health, health_options] =
        Add<InquiryOptions>("health", "Exit 0 if the daemon is SERVING", "", Health);
    AddServer(health, health_options.session.server);
    AddJson(health, health_options.json);

    auto [info, info_options] =
        Add<InquiryOptions>("info", "Print the device, memory and counters", "--json", Info);
    AddSession(info, info_options.session);
    AddJson(info, info_options.json);

    auto [selftest, session] = Add<SessionOptions>(
        "selftest", "Check a device's answers against known ones", "--backend gpu", SelfTest);
    AddSession(selftest, session);
  }

  void AddBench() {
    auto [app, options] = Add<BenchOptions>(
        "bench", "Time a line of a rocBLAS bench log",
        "-f nrm2_strided_batched -r f32_r -n 768 --batch_count 100000 -v 1", Bench);
    BenchLine& line = options.line;
    app.add_option("PROGRAM", "The line's ./rocblas-bench, which may be left in")
        ->type_name("")
        ->check([](const std::string& word) {
          return word.ends_with("rocblas-bench") ? "" : "expected ./rocblas-bench, not " + word;
        });
    app.add_option("-f,--function", line.function, "As in scal, dot_batched, nrm2_strided_batched")
        ->required();
    app.add_option("-r,--precision", line.precision, "f16_r bf16_r f32_r f64_r f32_c f64_c");
    app.add_option("--a_type", line.a_type, "The precision of x");
    app.add_option("--b_type", line.b_type, "The precision of scal's alpha");
    AddNumber<int64_t>(app, "-n,--sizen", line.n, "Elements in each vector");
    AddNumber<int64_t>(app, "--incx", line.incx, "Step between elements of x");
    AddNumber<int64_t>(app, "--incy", line.incy, "Step between elements of y");
    AddNumber<int64_t>(app, "--stride_x,--stridex", line.stride_x, "Step between vectors of x");
    AddNumber<int64_t>(app, "--stride_y,--stridey", line.stride_y, "Step between vectors of y");
    AddNumber<int64_t>(app, "--batch_count,--batch-count,--batch", line.batch_count, "Vectors");
    AddNumber<double>(app, "--alpha", line.alpha, "The factor; else 2");
    AddNumber<double>(app, "--alphai", line.alphai, "Its imaginary part");
    AddNumber<int64_t>(app, "-i,--iters", options.iterations, "Timed runs; else 10");
    AddNumber<int64_t>(app, "-j,--cold_iters", options.cold_iterations, "Runs before; else 2");
    AddNumber<int>(app, "-v,--verify", options.verify, "1 checks the answers on the host");
    AddSession(app, options.session);
    // Sizes are always 64-bit here, sums never use atomics, and x's type fixes the others.
    for (CLI::Option* ignored :
         {app.add_option("--api"), app.add_option("--c_type"), app.add_option("--compute_type"),
          app.add_flag("--atomics_allowed"), app.add_flag("--atomics_not_allowed")}) {
      ignored->group("Accepted, with no effect");
    }
  }

  App app_{"Fused level-1 BLAS on a GPU or CPU, for files and as a daemon.", "blasd"};
  Command command_;
};

}  // namespace

absl::StatusOr<Command> ParseCommandLine(int argc, const char* const* argv) {
  return CommandLine().Parse(argc, argv);
}

}  // namespace blasd::cli
