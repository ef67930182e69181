#include "rules/description.h"

#include <algorithm>
#include <charconv>
#include <vector>

#include "bson/appender.h"
#include "config/field_path.h"
#include "rules/ruled_path.h"

namespace leafcutter::rules {
namespace {

using bson::Appender;
using bson::Document;
using bson::Element;
using bson::Type;
using bson::Value;

/// An entry of `disambiguatedPaths`.
struct Listed {
  std::string_view path;
  Document steps;
  int uses = 0;
};

struct Buffers {
  RuledPath path;
  std::vector<Listed> listed;  ///< Sorted.
  std::vector<std::string_view> withheld;
  std::string removed;
  std::string disambiguated;
};

Buffers& clean_buffers(Document later) {
  thread_local Buffers buffers;
  buffers.path.begin_event(later);
  buffers.listed.clear();
  buffers.withheld.clear();
  buffers.removed.clear();
  buffers.disambiguated.clear();
  return buffers;
}

class DescriptionWriter {
 public:
  DescriptionWriter(Document description, Buffers& buffers, Rewriter& rewriter)
      : updated_(description["updatedFields"].as_document()),
        removed_(description["removedFields"].as_document()),
        truncated_(description["truncatedArrays"].as_document()),
        disambiguated_(description["disambiguatedPaths"]),
        withheld_before_(description["withheldFields"].as_document()),
        rewriter_(rewriter),
        path_(buffers.path),
        listed_(buffers.listed),
        withheld_(buffers.withheld),
        removed_out_(buffers.removed),
        disambiguated_out_(buffers.disambiguated) {}

  void write(Appender out) {
    index_listed();
    write_updated(out.open("updatedFields"));
    for (const Element& item : removed_) {
      if (!follow(item.value.as_string()).drops_all() && admit()) add_removed();
    }
    out.value("removedFields", removed_out_.close().as_array());
    write_truncated(out.open("truncatedArrays", Type::array));
    if (disambiguated_) out.value("disambiguatedPaths", disambiguated_out_.close().as_value());
    for (const Element& item : withheld_before_) {
      if (follow(item.value.as_string()).drops_all()) continue;
      withhold(item.value.as_string());
      if (!path_.first_alias().empty()) withhold(path_.first_alias());
    }
    if (!withheld_.empty()) {
      Appender names = out.open("withheldFields", Type::array);
      for (const std::string_view name : withheld_) names.text(names.next_index().view(), name);
      names.close();
    }
    out.close();
  }

 private:
  void index_listed() {
    for (const Element& entry : disambiguated_.as_document()) {
      listed_.push_back({entry.name, entry.value.as_document()});
    }
    if (listed_.empty()) return;
    std::ranges::sort(listed_, {}, &Listed::path);
    const auto count = [&](std::string_view path) {
      if (Listed* const entry = find_listed(path)) ++entry->uses;
    };
    for (const Element& field : updated_) count(field.name);
    for (const Element& item : removed_) count(item.value.as_string());
    for (const Element& item : truncated_) count(item.value["field"].as_string());
  }

  Listed* find_listed(std::string_view path) {
    const auto found = std::ranges::lower_bound(listed_, path, {}, &Listed::path);
    return found != listed_.end() && found->path == path ? &*found : nullptr;
  }

  Place follow(std::string_view path) {
    const Listed* const entry = find_listed(path);
    // Two different paths can be spelt alike, and then nothing tells which entry is whose.
    is_listed_ = entry != nullptr && entry->uses == 1 && path_.read(path, entry->steps);
    if (!is_listed_) {
      path_.read(path, disambiguated_ && entry == nullptr ? Reading::usual : Reading::unknown);
    }
    return path_.follow(rewriter_);
  }

  /// Whether the change at the path that was followed can be told. If not, its field is named.
  bool admit(bool moves_elements = false) {
    if (path_.is_faithful() && !moves_elements) {
      if (is_listed_) add_disambiguated();
      return true;
    }
    withhold(path_.steps().front().name);
    if (!path_.first_alias().empty()) withhold(path_.first_alias());
    return false;
  }

  void withhold(std::string_view name) {
    if (!std::ranges::contains(withheld_, name)) withheld_.push_back(name);
  }

  void add_removed() { removed_out_.text(removed_out_.next_index().view(), path_.text()); }

  void add_disambiguated() {
    Appender steps = disambiguated_out_.open(path_.text(), Type::array);
    for (const auto& [name, is_position] : path_.steps()) {
      if (is_position) {
        std::int32_t position = 0;
        std::from_chars(name.begin(), name.end(), position);
        steps.number(Type::int32, steps.next_index().view(), position);
      } else {
        steps.text(steps.next_index().view(), name);
      }
    }
    steps.close();
  }

  void write_updated(Appender out) {
    for (const Element& field : updated_) {
      const Place place = follow(field.name);
      if (place.drops_all()) continue;
      // A scalar does not leave where `include` names only paths below it.
      const bool vanishes = place.drops(field.value);
      if (!admit(vanishes && path_.steps().back().is_position)) continue;
      if (vanishes) {
        add_removed();
      } else {
        rewriter_.write_element(path_.text(), field.value, place);
      }
    }
    out.close();
  }

  void write_truncated(Appender out) {
    for (const Element& item : truncated_) {
      const Place place = follow(item.value["field"].as_string());
      if (place.drops_all() || !admit(rewriter_.excludes_position(place))) continue;
      Appender entry = out.open(out.next_index().view());
      entry.text("field", path_.text());
      entry.value("newSize", item.value["newSize"]);
      entry.close();
    }
    out.close();
  }

  Document updated_;
  Document removed_;
  Document truncated_;
  Value disambiguated_;       ///< Missing before MongoDB 6.1, and there otherwise, if only empty.
  Document withheld_before_;  ///< By the pipeline that wrote the topic that a worker reads.
  Rewriter& rewriter_;
  RuledPath& path_;
  std::vector<Listed>& listed_;
  std::vector<std::string_view>& withheld_;
  Appender removed_out_;
  Appender disambiguated_out_;
  bool is_listed_ = false;
};

}  // namespace

void write_description(Document description, Document later, Rewriter& rewriter, std::string& out) {
  DescriptionWriter(description, clean_buffers(later), rewriter).write(Appender(out));
}

void write_key(Document key, Document later, Rewriter& rewriter, std::string& out) {
  RuledPath& path = clean_buffers(later).path;
  Appender written(out);
  for (const Element& field : key) {
    if (field_path::is_within(field.name, "_id")) {
      out += field.bytes;
      continue;
    }
    path.read(field.name, Reading::names);
    if (const Place place = path.follow(rewriter);
        path.is_faithful() && !place.drops(field.value)) {
      rewriter.write_element(path.text(), field.value, place);
    }
  }
  written.close();
}

}  // namespace leafcutter::rules
