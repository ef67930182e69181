#include <malloc.h>

#include <CLI/CLI.hpp>
#include <csignal>

#include "cli/commands.h"
#include "cli/output.h"
#include "cli/partitions.h"
#include "clients/google_key.h"
#include "config/load.h"

namespace leafcutter::cli {
namespace {

using Command = std::function<Result<Exit>(const Config&)>;

struct Options {
  std::string file = "leafcutter.yaml";
  std::string partition = "1/1";
  bool once = false;
  bool repair = false;
  bool json = false;
  Selection selection;
  std::string folder;
};

void define_commands(CLI::App& app, Options& options, Command& chosen) {
  const auto add = [&](CLI::App& parent, const char* name, const char* purpose, Command command) {
    CLI::App* added = parent.add_subcommand(name, purpose);
    added->add_option("-c,--config", options.file, "The configuration file")->capture_default_str();
    added->add_option("--partition", options.partition, "Only the k-th of N shares of the _ids")
        ->type_name("k/N");
    added->callback([&chosen, action = std::move(command)] { chosen = action; });
    return added;
  };
  const char* json_help = "Print JSON instead of a table";

  add(app, "run", "Copy what exists, then follow changes until stopped", [&](const Config& config) {
    return run(config, options.once);
  })->add_flag("--once", options.once, "Exit when every change made so far is delivered");

  CLI::App* verifying =
      add(app, "verify", "Compare each sink with the source, document by document",
          [&](const Config& config) { return verify(config, options.repair, options.json); });
  verifying->add_flag("--repair", options.repair, "Mend the documents that differ");
  verifying->add_flag("--json", options.json, json_help);

  CLI::App* resyncing =
      add(app, "resync", "Rebuild from the source while readers keep reading",
          [&](const Config& config) { return resync(config, options.selection); });
  resyncing->add_option("SINK", options.selection.sink, "Default: every sink");
  resyncing->add_option("COLLECTION", options.selection.collection,
                        "As database.collection; default: all");

  add(app, "pause", "Stop delivering to a sink, also through restarts", [&](const Config& config) {
    return pause(config, options.selection);
  })->add_option("SINK", options.selection.sink, "Default: every sink");
  add(app, "resume", "Deliver to a paused sink again", [&](const Config& config) {
    return resume(config, options.selection);
  })->add_option("SINK", options.selection.sink, "Default: every sink");

  CLI::App* rejects =
      app.add_subcommand("rejects", "Documents that a sink refused")->require_subcommand(1);
  add(*rejects, "list", "List them, with the reasons", [&](const Config& config) {
    return list_rejects(config, options.json);
  })->add_flag("--json", options.json, json_help);
  add(*rejects, "retry", "Send them again, as the source has them now", retry_rejects);

  CLI::App* modelling =
      add(app, "dbt", "Write a dbt project over a BigQuery sink", [&](const Config& config) {
        return write_dbt_project(config, options.selection, options.folder);
      });
  modelling->add_option("DIR", options.folder, "Its folder; files that you edited are kept")
      ->required();
  modelling->add_option("--sink", options.selection.sink, "Needed if there are several");
}

struct InitOptions {
  std::string uri;
  std::string connector_file;
};

CLI::App* define_init(CLI::App& app, InitOptions& options) {
  CLI::App* added = app.add_subcommand("init", "Print a configuration file");
  added->add_option("--import", options.connector_file,
                    "The JSON configuration of a MongoDB Kafka connector or of Debezium; - is "
                    "standard input");
  // Taken so that the parser's complaint does not repeat a password.
  added->add_option("URI", options.uri)->group("");
  return added;
}

Result<Config> load(const Options& options) {
  LC_ASSIGN(const Partition partition, parse_partition(options.partition));
  LC_ASSIGN(Config config, load_config(options.file));
  if (config.source.kafka && !partition.is_whole()) {
    return bad_input("--partition is for a MongoDB source, and this file is a worker's",
                     "start more workers, which share the topics' partitions by themselves");
  }
  return in_partition(std::move(config), partition);
}

/// Replies of megabytes are allocated on one thread and freed on another. An arena for each thread
/// would hoard them beyond the budget, and fresh pages for each would double the program's CPU
/// time.
void keep_freed_memory_in_one_place() {
  // NOLINTBEGIN(concurrency-mt-unsafe): no other thread exists yet.
  mallopt(M_ARENA_MAX, 1);
  mallopt(M_MMAP_THRESHOLD, 6 * mebibyte);
  mallopt(M_TRIM_THRESHOLD, 16 * mebibyte);
  // NOLINTEND(concurrency-mt-unsafe)
}

Exit run_program(int argc, char** argv) {
  CLI::App app("Keeps other systems in step with MongoDB.", "leafcutter");
  app.set_version_flag("--version", "leafcutter " LEAFCUTTER_VERSION);
  Options options;
  Command command;
  app.add_option("-c,--config", options.file, "The configuration file")->capture_default_str();
  define_commands(*app.require_subcommand(1)->fallthrough(), options, command);
  InitOptions init_options;
  const CLI::App* initializing = define_init(app, init_options);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? Exit::done : Exit::bad_input;
  }
  if (initializing->parsed()) {
    const Result<Exit> printed = init(init_options.uri, init_options.connector_file);
    return printed ? *printed : report(printed.error());
  }
  const Result<Exit> outcome = load(options).and_then(command);
  return outcome ? *outcome : report(outcome.error());
}

}  // namespace
}  // namespace leafcutter::cli

int main(int argc, char** argv) {
  leafcutter::cli::keep_freed_memory_in_one_place();
  leafcutter::google_cloud::ask_for_oauth_tokens();
  // A connection that the server has closed is an error to retry, not a reason to die.
  std::signal(SIGPIPE, SIG_IGN);
  leafcutter::cli::Exit exit = leafcutter::cli::run_program(argc, argv);
  if (std::fflush(stdout) != 0) exit = leafcutter::cli::Exit::failed;
  // Threads may still be closing connections, so no library may be torn down under them.
  std::_Exit(static_cast<int>(exit));
}
