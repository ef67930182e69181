#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "bson/view.h"
#include "rules/rewriter.h"

namespace leafcutter::rules {

/// What is known of the way to read a dotted path, since a name may hold dots or be a number.
enum class Reading : std::uint8_t {
  usual,    ///< Dots separate, and numbers after the first step are positions.
  names,    ///< Dots separate, and there are no arrays.
  unknown,  ///< Taken as usual, but nothing may leave that another reading would keep in.
};

/// Takes the dotted paths of one event through the rules, one at a time, and keeps its buffers.
class RuledPath {
 public:
  struct Step {
    std::string_view name;
    bool is_position = false;
  };

  /// `later` is as for FieldRules::apply_to_description.
  void begin_event(bson::Document later);

  void read(std::string_view path, Reading reading);
  /// By its entry in `disambiguatedPaths`. False if that does not spell the path.
  [[nodiscard]] bool read(std::string_view path, bson::Document listed);

  /// Follows the path that was read, and renames its steps.
  [[nodiscard]] Place follow(Rewriter& rewriter);

  /// Whether what happened at the path happened at text() in the document after the rules.
  [[nodiscard]] bool is_faithful() const { return is_faithful_; }
  [[nodiscard]] std::string_view text() const { return text_; }
  [[nodiscard]] std::span<const Step> steps() const { return steps_; }
  /// The other name that the first step may bear after the rules. Mostly empty.
  [[nodiscard]] std::string_view first_alias() const { return first_alias_; }

 private:
  struct Use {
    const PathTree* rename;
    bool by_old_name;
    bool operator==(const Use&) const = default;
  };

  void rename(Step& step, const Place& parent, bson::Value fields, Rewriter& rewriter);

  bson::Document later_;
  std::vector<Use> uses_;  ///< In this event.
  std::vector<Step> steps_;
  std::string text_;
  std::string_view first_alias_;
  bool is_certain_ = false;
  bool is_faithful_ = false;
};

}  // namespace leafcutter::rules
