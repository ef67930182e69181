#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <set>

#include "bson/from_json.h"
#include "bson/json.h"
#include "config/field_path.h"
#include "rules/field_rules.h"
#include "unit/random_bson.h"

namespace leafcutter {
namespace {

using bson::Builder;
using bson::OwnedDocument;
using bson::RandomBson;
using bson::Type;
using Json = nlohmann::json;

OwnedDocument to_bson(const Json& json) { return bson::from_plain_json(json.dump()).value(); }

Json to_json(std::string_view document) {
  return Json::parse(bson::to_plain_json({Type::document, document}));
}

/// Random rules, a document, and an update of it as a server describes it. No two strings are
/// alike.
class Scene {
 public:
  explicit Scene(std::uint64_t seed) : random_(seed), has_odd_names_(random_.below(2) == 0) {
    rules = {.exclude = paths(), .hash = paths()};
    if (random_.below(3) == 0) rules.include = paths();
    if (random_.below(2) == 0) {
      const std::string parent = random_.pick({"", "a.", "a.b."});
      rules.rename.push_back({parent + random_.pick({"a", "b"}), parent + "c"});
    }
    earlier = later = object(3, false);
    change_object(later, Json::array(), false);
  }

  [[nodiscard]] OwnedDocument description(bool disambiguates) const {
    Builder all;
    all.document("updatedFields", Builder(updated_).finish().view());
    all.array("removedFields", Builder(removed_).finish().view());
    all.array("truncatedArrays", Builder(truncated_).finish().view());
    if (disambiguates) all.document("disambiguatedPaths", Builder(listed_).finish().view());
    return all.finish();
  }

  /// Whether a reader could apply even the server's own description.
  [[nodiscard]] bool is_readable(bool disambiguates) const {
    return disambiguates ? !has_twins_ : !has_odd_names_;
  }

  MergedRules rules;
  Json earlier;
  Json later;

 private:
  std::vector<std::string> paths() {
    std::vector<std::string> all(random_.below(3));
    for (std::string& path : all) {
      path = random_.pick({"a", "b"});
      for (std::size_t more = random_.below(3); more > 0; --more) {
        path += random_.pick({".a", ".a", ".b", ".b", ".0", ".1"});
      }
    }
    return all;
  }

  /// Both names of a rename never meet inside an array, where a description cannot know of it.
  std::string name(bool is_in_array) {
    if (has_odd_names_ && random_.below(3) == 0) return random_.pick({"0", "1", "a.b", "a.0", ""});
    return random_.pick({"a", "a", "b", "b", is_in_array ? "d" : "c"});
  }

  Json object(int depth, bool is_in_array) {
    Json made = Json::object();
    for (std::size_t fields = 1 + random_.below(3); fields > 0; --fields) {
      const std::string field = name(is_in_array);
      made[field] = value(depth, is_in_array);
    }
    return made;
  }

  Json value(int depth, bool is_in_array) {
    if (depth == 0 || random_.below(4) == 0) return "secret " + std::to_string(strings_++);
    if (random_.below(2) == 0) return object(depth - 1, is_in_array);
    Json array = Json::array();
    for (std::size_t items = random_.below(4); items > 0; --items) {
      // Nor can it know of scalars that `include` takes out of an array.
      const Json item = value(depth - 1, true);
      array.push_back(rules.include && item.is_string() ? Json{{"a", item}} : item);
    }
    return array;
  }

  static Json with(Json steps, const Json& step) {
    steps.push_back(step);
    return steps;
  }

  std::string spell(const Json& steps) {
    std::string path;
    bool is_ambiguous = false;
    for (const Json& step : steps) {
      const bool is_first = &step == &steps.front();
      const std::string text = step.is_string() ? step.get<std::string>() : step.dump();
      is_ambiguous |=
          step.is_string() && (text.contains('.') || (!is_first && field_path::is_position(text)));
      path += (is_first ? "" : ".") + text;
    }
    if (is_ambiguous) listed_.value(path, to_bson({{"v", steps}})["v"]);
    has_twins_ |= !spelt_.insert(path).second;
    return path;
  }

  void set(Json& place, const Json& steps, bool is_in_array) {
    place = value(2, is_in_array);
    updated_.value(spell(steps), to_bson({{"v", place}})["v"]);
  }

  void change(Json& place, const Json& steps, bool is_in_array) {
    if (random_.below(4) == 0) return set(place, steps, is_in_array);
    if (place.is_object()) change_object(place, steps, is_in_array);
    if (!place.is_array()) return;
    const bool is_cut = !place.empty() && random_.below(4) == 0;
    if (is_cut) {
      place.erase(place.size() - 1);
      truncated_.open("").text("field", spell(steps));
      truncated_.int32("newSize", static_cast<std::int32_t>(place.size())).close();
    }
    for (std::size_t at = 0; at < place.size(); ++at) change(place[at], with(steps, at), true);
    if (!is_cut && random_.below(3) == 0) {
      const std::size_t end = place.size();
      set(place[end], with(steps, end), true);
    }
  }

  void change_object(Json& place, const Json& steps, bool is_in_array) {
    const Json before = place;
    for (const auto& [field, old] : before.items()) {
      if (random_.below(6) == 0) {
        place.erase(field);
        removed_.text("", spell(with(steps, field)));
      } else {
        change(place[field], with(steps, field), is_in_array);
      }
    }
    if (const std::string field = name(is_in_array); !before.contains(field)) {
      set(place[field], with(steps, field), is_in_array);
    }
  }

  RandomBson random_;
  bool has_odd_names_;
  bool has_twins_ = false;
  int strings_ = 0;
  std::set<std::string> spelt_;
  Builder updated_;
  Builder removed_{Type::array};
  Builder truncated_{Type::array};
  Builder listed_;
};

/// What a reader does with a description.
Json applied(const Json& description, Json document, const Json& later) {
  const Json withheld = description.value("withheldFields", Json::array());
  const auto at_path = [&](const std::string& path, const auto& act) {
    Json steps = description.value("disambiguatedPaths", Json::object()).value(path, Json());
    if (steps.is_null()) {
      for (const std::string_view step : field_path::segments(path)) {
        const bool is_position = !steps.empty() && field_path::is_position(step);
        steps.push_back(is_position ? Json::parse(step) : Json(step));
      }
    }
    if (std::ranges::contains(withheld, steps.front())) return;
    Json* parent = nullptr;
    Json* place = &document;
    for (const Json& step : steps) {
      parent = place;
      place = step.is_string() ? &(*place)[step.get<std::string>()] : &(*place)[step.get<int>()];
    }
    act(*place, *parent, steps.back());
  };
  for (const Json& cut : description.at("truncatedArrays")) {
    at_path(cut.at("field"), [&](Json& array, Json& /*parent*/, const Json& /*step*/) {
      array.get_ref<Json::array_t&>().resize(cut.at("newSize"));
    });
  }
  for (const Json& path : description.at("removedFields")) {
    at_path(path, [](Json& /*place*/, Json& parent, const Json& step) {
      parent.erase(step.get<std::string>());
    });
  }
  for (const auto& field : description.at("updatedFields").items()) {
    at_path(field.key(),
            [&](Json& place, Json& /*parent*/, const Json& /*step*/) { place = field.value(); });
  }
  for (const std::string name : withheld) {
    document.erase(name);
    if (later.contains(name)) document[name] = later[name];
  }
  return document;
}

std::string ruled(const FieldRules& rules, const Json& document) {
  std::string out;
  rules.apply(to_bson(document).view(), out);
  return out;
}

bool shows_only_strings_of(bson::Value value, std::string_view document) {
  for (const bson::Element& field : value.as_document()) {
    if (!shows_only_strings_of(field.value, document)) return false;
  }
  return value.is_container() || document.contains(value.bytes);
}

TEST(Description, ShowsNoValueThatTheLaterDocumentHides) {
  for (std::uint64_t seed = 0; seed < 1500; ++seed) {
    const Scene scene(seed);
    const FieldRules rules(scene.rules, "key");
    const std::string later = ruled(rules, scene.later);
    for (const bool disambiguates : {true, false}) {
      std::string out;
      rules.apply_to_description(scene.description(disambiguates).view(), {}, out);
      ASSERT_TRUE(bson::Document::parse(out)) << seed;
      ASSERT_TRUE(shows_only_strings_of(bson::Document(out)["updatedFields"], later))
          << seed << ": " << to_json(out) << " beside " << to_json(later);
    }
  }
}

TEST(Description, TurnsTheRuledEarlierDocumentIntoTheRuledLaterOne) {
  int told_in_full = 0;
  for (std::uint64_t seed = 0; seed < 1500; ++seed) {
    const Scene scene(seed);
    const bool disambiguates = seed % 4 != 0;
    if (!scene.is_readable(disambiguates)) continue;
    const FieldRules rules(scene.rules, "key");
    std::string out;
    rules.apply_to_description(scene.description(disambiguates).view(), to_bson(scene.later).view(),
                               out);
    const Json description = to_json(out);
    const Json earlier = to_json(ruled(rules, scene.earlier));
    const Json later = to_json(ruled(rules, scene.later));
    ASSERT_EQ(applied(description, earlier, later), later)
        << seed << ": " << description << " on " << earlier;
    told_in_full += description.contains("withheldFields") ? 0 : 1;
  }
  EXPECT_GT(told_in_full, 800);
}

}  // namespace
}  // namespace leafcutter
