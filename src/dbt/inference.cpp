#include "dbt/inference.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <memory>
#include <optional>

namespace leafcutter::dbt {
namespace {

ColumnType type_of(bson::Type type) {
  using enum bson::Type;
  switch (type) {
    case int32:
    case int64:
      return ColumnType::integer;
    case float64:
    case decimal128:
      return ColumnType::number;
    case boolean:
      return ColumnType::boolean;
    case date:
      return ColumnType::timestamp;
    case string:
    case symbol:
    case code:
    case object_id:
    case binary:
    case regex:
      return ColumnType::string;
    default:
      return ColumnType::json;
  }
}

/// An address, a number, a date or an id.
bool seems_data(std::string_view name) {
  const auto digits =
      std::ranges::count_if(name, [](unsigned char c) { return std::isdigit(c) != 0; });
  const bool is_number = name.find_first_not_of("0123456789+-.:/ ") == std::string_view::npos;
  return name.find('@', 1) != std::string_view::npos || digits >= 6 || (digits > 0 && is_number);
}

/// All the values that were seen at one path.
struct Shape {
  std::string_view name;
  std::size_t mentions = 0;
  std::size_t values = 0;  ///< Other than null.
  std::size_t documents = 0;
  std::optional<ColumnType> scalar;
  std::vector<Shape> fields;  ///< In the order of their first sight.
  std::map<std::string_view, std::size_t> places;
  bool has_unnamed_fields = false;
  std::unique_ptr<Shape> element;

  void observe(bson::Value value) {
    ++mentions;
    if (value.type == bson::Type::null || value.type == bson::Type::undefined) return;
    ++values;
    if (value.type == bson::Type::document) {
      ++documents;
      for (const bson::Element& field : value.as_document()) observe_field(field);
    } else if (value.type == bson::Type::array) {
      if (!element) element = std::make_unique<Shape>();
      for (const bson::Element& each : value.as_document()) element->observe(each.value);
    } else {
      scalar = wider(scalar.value_or(type_of(value.type)), type_of(value.type));
    }
  }

  void observe_field(const bson::Element& field) {
    constexpr std::size_t most_fields = 10 * most_columns;
    auto place = places.find(field.name);
    if (place == places.end()) {
      if (fields.size() == most_fields || seems_data(field.name)) {
        has_unnamed_fields = true;
        return;
      }
      place = places.emplace(field.name, fields.size()).first;
      fields.emplace_back().name = field.name;
    }
    fields[place->second].observe(field.value);
  }

  /// Whether its documents have too few names in common for those to be a schema.
  [[nodiscard]] bool is_sparse() const {
    std::size_t filled = 0;
    for (const Shape& field : fields) filled += field.mentions;
    const bool none_recurs = filled == fields.size() && std::min(documents, fields.size()) >= 3;
    return none_recurs || (fields.size() > 20 && 4 * filled < fields.size() * documents);
  }

  [[nodiscard]] bool is_map() const { return is_sparse() || fields.size() > most_columns; }
};

template <class Item>
struct Counted {
  Item item;
  std::size_t count = 0;
};

/// They keep their order.
template <class Item>
std::vector<Item> commonest(std::vector<Counted<Item>> all, std::size_t most) {
  std::vector<Counted<Item>*> ranked;
  ranked.reserve(all.size());
  for (Counted<Item>& each : all) ranked.push_back(&each);
  std::ranges::stable_sort(ranked, std::greater(), &Counted<Item>::count);
  ranked.resize(std::min(ranked.size(), most));
  std::ranges::sort(ranked);
  std::vector<Item> kept;
  kept.reserve(ranked.size());
  for (Counted<Item>* each : ranked) kept.push_back(std::move(each->item));
  return kept;
}

/// Gathers the layout of one model, which lies within `depth` arrays.
class Gatherer {
 public:
  explicit Gatherer(std::size_t depth) : depth_(depth) {}

  void add(const Shape& shape, const Path& path) {
    const bool opens_documents =
        shape.documents > 0 && path.size() < longest_path && !shape.is_map();
    const bool opens_arrays = shape.element && depth_ < deepest_array;
    const bool needs_json =
        (shape.documents > 0 && (!opens_documents || shape.has_unnamed_fields)) ||
        (shape.element && !opens_arrays);
    if (needs_json || shape.scalar) {
      columns_.push_back({{path, needs_json ? ColumnType::json : *shape.scalar}, shape.values});
    }
    if (opens_documents) {
      for (const Shape& field : shape.fields) add_field(field, path);
    }
    if (opens_arrays) {
      Gatherer below(depth_ + 1);
      below.add(*shape.element, {});
      arrays_.push_back({std::move(below).finish(path), shape.values});
    }
  }

  void add_field(const Shape& field, Path path) {
    path.push_back(warehouse::plain_name(field.name));
    add(field, path);
  }

  Layout finish(Path path) && {
    return {std::move(path), commonest(std::move(columns_), most_columns),
            commonest(std::move(arrays_), most_arrays)};
  }

 private:
  std::size_t depth_;
  std::vector<Counted<TypedPath>> columns_;
  std::vector<Counted<Layout>> arrays_;
};

}  // namespace

Layout infer_layout(std::span<const bson::OwnedDocument> sample) {
  Shape root;
  for (const bson::OwnedDocument& document : sample) root.observe(document.view().as_value());
  // The document itself cannot be left as a map, so it keeps the names that recur.
  const std::size_t fewest = root.is_sparse() ? std::max<std::size_t>(2, sample.size() / 100) : 0;
  Gatherer gatherer(0);
  for (const Shape& field : root.fields) {
    const bool is_shown_as_key = field.name == "_id" && field.documents == 0;
    if (field.mentions >= fewest && !is_shown_as_key) gatherer.add_field(field, {});
  }
  return std::move(gatherer).finish({});
}

}  // namespace leafcutter::dbt
