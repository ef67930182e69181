#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cerrno>
#include <fstream>

#include "cli/commands.h"
#include "import/import.h"

namespace leafcutter::cli {
namespace {

/// At most one byte more than can be imported, so that an endless file ends.
Result<std::string> read_input(const std::string& file) {
  std::string text(importing::largest_input + 1, '\0');
  std::ifstream stream(file == "-" ? "/dev/stdin" : file, std::ios::binary);
  stream.read(text.data(), std::ssize(text));
  if (stream.fail() && !stream.eof()) {
    const std::string reason = std::generic_category().message(errno);
    // A URL, or the JSON itself, given in place of the file may hold a password.
    return bad_input(
        fmt::format("cannot read {}: {}", file.contains(':') ? "the file" : file, reason),
        "give --import a file with the connector's JSON configuration");
  }
  text.resize(stream.gcount());
  return text;
}

}  // namespace

Result<Exit> init(const std::string& uri, const std::string& connector_file) {
  if (!uri.empty() || connector_file.empty()) {
    return bad_input(uri.empty() ? "init needs --import FILE"
                                 : "this version cannot write a file by sampling a source",
                     "use init --import FILE, or start from a file in examples/");
  }
  LC_ASSIGN(const std::string json, read_input(connector_file));
  LC_ASSIGN(const importing::Imported imported,
            importing::import_connector(json, connector_file == "-" ? "stdin" : connector_file));
  fmt::print("{}", imported.yaml);
  if (!imported.other_bytes.empty()) {
    fmt::println(stderr, "consumers would see other bytes, because of {}; see the file's comments",
                 fmt::join(imported.other_bytes, ", "));
  }
  if (imported.untranslated.empty()) return Exit::done;
  return bad_input(fmt::format("no equivalent of {}, so more would leave than the connector sent",
                               fmt::join(imported.untranslated, ", ")),
                   "the printed file loads only once you have finished it, as its comments say");
}

}  // namespace leafcutter::cli
