#include "clients/google_key.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <cstdlib>

#include "base/bytes.h"
#include "bson/from_json.h"
#include "clients/file.h"

namespace leafcutter::google_cloud {
namespace {

Result<std::string> text_of(const std::filesystem::path& path) {
  constexpr std::size_t longest_key = 64 * kibibyte;
  LC_ASSIGN(const File file, File::open(path, O_RDONLY));
  return file.read_at(0, longest_key);
}

bson::OwnedDocument fields_of(const std::string& text) {
  return bson::from_plain_json(text).value_or(bson::OwnedDocument());
}

Result<> check_default_file(const char* path) {
  const Result<std::string> text = text_of(path);
  if (text && !fields_of(*text)["type"].as_string().empty()) return {};
  // Its value is not shown, since people also put the key itself there.
  return bad_input(fmt::format("{} names no readable file of credentials", default_file_variable),
                   "set it to the path of one, or unset it");
}

}  // namespace

Result<std::string> read_key(const BigQuerySinkConfig& settings, const char* default_file) {
  if (settings.credentials.empty()) {
    if (!settings.endpoint && default_file != nullptr && *default_file != '\0') {
      LC_TRY(check_default_file(default_file));
    }
    return "";
  }
  Result<std::string> text = text_of(settings.credentials);
  if (!text) return settings.credentials_location.refuse(text.error().message);
  const bson::OwnedDocument key = fields_of(*text);
  if (key["type"].as_string() == "service_account" && !key["client_email"].as_string().empty() &&
      key["private_key"].as_string().contains("PRIVATE KEY-----")) {
    return text;
  }
  return settings.credentials_location.refuse(
      settings.credentials.string() + " is not the JSON key of a service account",
      fmt::format(R"(for another kind, remove "credentials" and name it in {})",
                  default_file_variable));
}

void ask_for_oauth_tokens() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe)
  setenv("GOOGLE_CLOUD_CPP_EXPERIMENTAL_DISABLE_SELF_SIGNED_JWT", "1", 0);
}

}  // namespace leafcutter::google_cloud
