#include "rules/ruled_path.h"

#include <algorithm>

#include "config/field_path.h"

namespace leafcutter::rules {
namespace {

bool could_be_position(std::string_view name) {
  return field_path::is_position(name) && (name.size() == 1 || name.front() != '0');
}

}  // namespace

void RuledPath::begin_event(bson::Document later) {
  later_ = later;
  uses_.clear();
}

void RuledPath::read(std::string_view path, Reading reading) {
  steps_.clear();
  is_certain_ = reading != Reading::unknown;
  for (std::size_t dot = 0; dot != std::string_view::npos; path.remove_prefix(dot + 1)) {
    dot = path.find('.');
    const std::string_view name = path.substr(0, dot);
    const bool may_be_in_array = reading != Reading::names && !steps_.empty();
    steps_.push_back({name, may_be_in_array && could_be_position(name)});
  }
}

bool RuledPath::read(std::string_view path, bson::Document listed) {
  steps_.clear();
  is_certain_ = true;
  for (const bson::Element& step : listed) {
    if (!steps_.empty()) {
      if (!path.starts_with('.')) return false;
      path.remove_prefix(1);
    }
    const bool is_position = step.value.type != bson::Type::string;
    const std::string_view name =
        is_position ? path.substr(0, path.find('.')) : step.value.as_string();
    if (is_position ? steps_.empty() || !could_be_position(name) : !path.starts_with(name)) {
      return false;
    }
    steps_.push_back({name, is_position});
    path.remove_prefix(name.size());
  }
  return path.empty() && !steps_.empty();
}

Place RuledPath::follow(Rewriter& rewriter) {
  Place place = rewriter.start();
  const bool has_include = !place.included;
  bson::Value fields = later_.as_value();
  is_faithful_ = true;
  first_alias_ = {};
  text_.clear();
  for (Step& step : steps_) {
    const Place parent = place;
    const std::string_view name = step.name;
    const bool is_first = &step == steps_.data();
    // A sub-document is hashed whole, and only an array element by element.
    if (parent.hashing == Hashing::yes && !(step.is_position && is_certain_)) is_faithful_ = false;
    // Including `a` lets no field named `a.b` through, nor does `a.b` let `a: {"0": {b}}`.
    if (!is_certain_ && !is_first && has_include && (parent.included || step.is_position)) {
      is_faithful_ = false;
    }
    if (step.is_position) {
      if (rewriter.excludes_position(parent)) is_faithful_ = false;
      place = rewriter.enter_position(parent, name);
    } else {
      place = rewriter.enter_field(parent, name);
      if (parent.named != nullptr && parent.named->renames_child && !place.drops_all()) {
        rename(step, parent, fields, rewriter);
      }
    }
    // Not into arrays, where a search for each of many paths would take quadratic time.
    const bool needs_fields =
        !step.is_position && place.named != nullptr && place.named->renames_below;
    fields = needs_fields ? fields[name] : bson::Value();
    if (!is_first) text_ += '.';
    text_ += step.name;
  }
  return place;
}

void RuledPath::rename(Step& step, const Place& parent, bson::Value fields, Rewriter& rewriter) {
  for (const PathTree& rule : parent.named->children) {
    const bool by_old_name = step.name == rule.name;
    if (rule.new_name.empty() || (!by_old_name && step.name != rule.new_name)) continue;
    if (const Use use{&rule, by_old_name}; !std::ranges::contains(uses_, use)) uses_.push_back(use);
    // A document with both names keeps both, so its fields may just have changed names.
    const std::string_view other = by_old_name ? rule.new_name : rule.name;
    if (std::ranges::contains(uses_, Use{&rule, !by_old_name}) ||
        rewriter.keeps(parent, other, fields[other])) {
      is_faithful_ = false;
      if (&step == steps_.data()) first_alias_ = rule.name;
    }
    step.name = rule.new_name;
    return;
  }
}

}  // namespace leafcutter::rules
