#include "sinks/redis/redis_reader.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/bytes.h"
#include "bson/json_diff.h"
#include "sinks/redis/keys.h"
#include "sinks/redis/marks.h"
#include "sinks/redis/stored_form.h"

namespace leafcutter::redis {
namespace {

constexpr std::size_t page_bytes = mebibyte;
// A small target in a large database gives pages with few keys, so that progress is saved.
constexpr int steps_per_page = 200;
constexpr std::size_t keys_per_fetch = 5000;

/// Where a page starts: `RUN_ID CURSOR`, since a cursor means nothing to another server process.
std::string cursor_in(std::string_view from, const ServerFacts& server) {
  const std::string prefix = server.run_id + ' ';
  return from.starts_with(prefix) ? std::string(from.substr(prefix.size())) : "0";
}

}  // namespace

Result<KeyPage> Reader::keys(const Route& route, const std::string& from, std::size_t limit,
                             Listing listing) {
  const std::scoped_lock guard(mutex_);
  LC_ASSIGN(const ServerFacts facts, server_.facts());
  ScanStep step{.cursor = cursor_in(from, facts)};
  std::vector<std::string> names;
  std::size_t bytes = 0;
  for (int steps = 0; steps < steps_per_page && bytes < page_bytes; ++steps) {
    LC_ASSIGN(step, server_.scan(route.target, step.cursor));
    // Once deletes are no longer soft, marked values must show, so that a resync removes them.
    if (deletes_ == Deletes::soft && listing == Listing::live) {
      LC_ASSIGN(step.found, unmarked(std::move(step.found)));
    }
    for (Reply& key : step.found) bytes += names.emplace_back(std::move(key.text)).size();
    // A step cannot be cut short, so stop while there is room for one.
    if (step.is_last() || names.size() >= limit / 2) break;
  }
  // SCAN may give a key twice.
  std::ranges::sort(names);
  names.erase(std::ranges::unique(names).begin(), names.end());

  // Only now, since the first document brings its key type with it.
  LC_ASSIGN(const bson::KeyType bare, key_type_of(route));
  KeyPage page;
  for (const std::string& name : names) page.ids.push_back(id_of_key(route.target, name, bare));
  if (!step.is_last()) page.next = fmt::format("{} {}", facts.run_id, step.cursor);
  return page;
}

Result<StoredDocuments> Reader::fetch(const Route& route, std::span<const bson::Value> ids) {
  if (ids.empty()) return StoredDocuments();
  const std::scoped_lock guard(mutex_);
  LC_TRY(server_.connection.run({}));
  LC_ASSIGN(const bson::KeyType bare, key_type_of(route));
  std::vector<std::string> names(std::min(ids.size(), keys_per_fetch));
  std::vector<bool> has_key(names.size());
  for (std::size_t at = 0; at < names.size(); ++at) {
    has_key[at] = name_key(route.target, ids[at], bare, names[at]);
  }
  const auto values = std::make_shared<Values>();
  LC_ASSIGN(*values, server_.values(names));
  StoredDocuments stored{.owner = values};
  stored.documents.resize(values->size());
  for (std::size_t at = 0; at < values->size(); ++at) {
    const std::optional<std::string>& value = (*values)[at];
    if (!has_key[at] || !value || (deletes_ == Deletes::soft && is_marked(*value))) continue;
    stored.documents[at] = *value;
  }
  return stored;
}

void Reader::render(bson::Document document, std::string& out) const {
  append_value(document, deletes_, out);
}

std::vector<std::string> Reader::differing_paths(std::string_view expected,
                                                 std::string_view stored) const {
  return bson::differing_json_paths(expected, stored);
}

void Reader::set_up(const Owner& owner, bool may_lack_documents) {
  const std::scoped_lock guard(mutex_);
  owner_ = owner;
  may_lack_documents_ = may_lack_documents;
}

Result<bool> Reader::holds_keys(std::string_view target) {
  const std::scoped_lock guard(mutex_);
  LC_TRY(server_.connection.run({}));
  ScanStep step;
  do {
    LC_ASSIGN(step, server_.scan(target, step.cursor));
  } while (step.found.empty() && !step.is_last());
  return !step.found.empty();
}

Result<bson::KeyType> Reader::key_type_of(const Route& route) {
  LC_ASSIGN(const std::optional<Mark> mark, load_mark(server_, route.target));
  if (mark) return mark->key_type;
  if (!may_lack_documents_) return bson::KeyType::none;
  LC_ASSIGN(const auto type, find_receipt(server_, route.target, Mark::of(owner_, route)));
  return type.value_or(bson::KeyType::none);
}

Result<std::vector<Reply>> Reader::unmarked(std::vector<Reply> keys) {
  const std::string start = fmt::format("-{}", marking_bytes);
  Commands commands;
  for (const Reply& key : keys) commands.add({"GETRANGE", key.text, start, "-1"});
  LC_ASSIGN(const auto ends, server_.connection.proceed(commands, OtherTypes::give_nil));
  std::vector<Reply> live;
  for (std::size_t at = 0; at < keys.size(); ++at) {
    if (!is_marked(ends[at].text)) live.push_back(std::move(keys[at]));
  }
  return live;
}

}  // namespace leafcutter::redis
