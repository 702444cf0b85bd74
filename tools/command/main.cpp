#include <fmt/core.h>
#include <millpond/status.h>

#include <CLI/CLI.hpp>

#include "tools/command/info.hpp"
#include "tools/command/perf.hpp"
#include "tools/command/stat.hpp"
#include "tools/measure/figures.hpp"

namespace command {
namespace {

constexpr int kFailed = 1;
constexpr int kMisused = 2;

void add_info(CLI::App& app) {
  CLI::App* info =
      app.add_subcommand("info", "Show the version, topology, transports and settings");
  const auto json = std::make_shared<bool>();
  info->add_flag("--json", *json, "Print one JSON object");
  info->callback([json] { print_info(*json); });
}

void add_perf(CLI::App& app) {
  constexpr uint64_t kLargestSize = uint64_t{8} << 30;
  const auto options = std::make_shared<PerfOptions>();
  CLI::App* perf = app.add_subcommand(
      "perf", "Measure messages between two processes, or the two ranks of a job");
  perf->add_option("test", options->tests, "What to measure; by default all")
      ->check(CLI::IsMember(perf_tests()));
  perf->add_option("--size", "Bytes in a message, such as 8 or 64K; may be repeated")
      ->type_name("SIZE")
      ->take_all()
      ->each([options](const std::string& text) {
        options->sizes.push_back(measure::parse_size(text, kLargestSize));
      });
  perf->add_option_function<std::string>(
          "--seconds",
          [options](const std::string& text) { options->seconds = measure::parse_seconds(text); },
          fmt::format("How long to sample each line (default {})", options->seconds))
      ->type_name("NUMBER");
  perf->add_flag("--plain", options->plain, "Use ordinary memory, not pooled buffers");
  perf->add_flag("--touch", options->touch, "Write and read every byte of every message");
  perf->add_flag("--json", options->json, "Print one JSON object a line");
  perf->callback([options] { run_perf(*options); });
}

void add_stat(CLI::App& app) {
  CLI::App* stat = app.add_subcommand(
      "stat", "Show the pools, queues, traffic and unmatched messages of a process of yours");
  const auto pid = std::make_shared<pid_t>();
  const auto json = std::make_shared<bool>();
  stat->add_option("PID", *pid, "The process, which may be hung or stopped")
      ->required()
      ->check(CLI::Range(1, std::numeric_limits<pid_t>::max()).description(""));
  stat->add_flag("--json", *json, "Print one JSON object");
  stat->callback([pid, json] { print_stat(*pid, *json); });
}

int run(int argc, char** argv) {
  CLI::App app("Inspect and measure millpond. MPND_* variables apply, as in any program.",
               "millpond");
  app.set_version_flag("--version", fmt::format("millpond {}", mpnd_version()));
  app.require_subcommand(0, 1);
  add_info(app);
  add_perf(app);
  add_stat(app);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kMisused;
  }
  if (app.get_subcommands().empty()) {
    fmt::print(stderr, "{}", app.help());
    return kMisused;
  }
  measure::flush_output();
  return 0;
}

}  // namespace
}  // namespace command

int main(int argc, char** argv) {
  try {
    return command::run(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "millpond: %s\n", error.what());
    const bool misused = dynamic_cast<const std::invalid_argument*>(&error) != nullptr;
    return misused ? command::kMisused : command::kFailed;
  }
}
