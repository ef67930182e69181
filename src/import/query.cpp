#include "import/query.h"

#include <algorithm>
#include <functional>

namespace leafcutter::importing {
namespace {

bool is_logical(const Node& term) {
  return (term.key == "$and" || term.key == "$or" || term.key == "$nor") && term.is_list() &&
         !term.children.empty() && std::ranges::all_of(term.children, &Node::is_map);
}

/// For `$and` and `$or`: whether the term is sure to hold, given a `holds` that says so of its
/// parts.
bool branches_hold(const Node& term, const std::function<bool(const Node&)>& holds) {
  const auto branch_holds = [&](const Node& branch) {
    return std::ranges::all_of(branch.children, holds);
  };
  return term.key == "$or" ? std::ranges::any_of(term.children, branch_holds)
                           : term.key == "$and" && std::ranges::all_of(term.children, branch_holds);
}

/// The conditions on one path, each as an operator.
std::vector<Node> conditions_of(Node term) {
  if (term.is_map() && !term.children.empty() && term.children.front().key.starts_with('$')) {
    return std::move(term.children);
  }
  term.key = "$eq";
  return {term};
}

std::vector<Node> operands_of(const Node& condition) {
  const bool takes_list = condition.key == "$in" || condition.key == "$nin";
  return takes_list ? condition.children : std::vector{condition};
}

bool is_negation(const Node& condition) {
  return condition.key == "$ne" || condition.key == "$nin";
}
bool is_equality(const Node& condition) { return condition.key == "$eq" || condition.key == "$in"; }

std::optional<Patterns> named_by(const Node& value, NamePart part) {
  if (value.quoted && part != NamePart::whole) return patterns_of_name(value.text, part);
  if (!value.is_map()) return std::nullopt;
  if (part == NamePart::whole) {
    const Node* database = value.find("db");
    const Node* collection = value.find("coll");
    if (database == nullptr || collection == nullptr || value.children.size() != 2 ||
        !database->quoted || !collection->quoted) {
      return std::nullopt;
    }
    return patterns_of_name(database->text + '.' + collection->text, part);
  }
  const Node* regex = value.find("$regex");
  const Node* options = value.find("$options");
  if (regex == nullptr || value.children.size() != (options != nullptr ? 2 : 1) ||
      (options != nullptr && !options->text.empty())) {
    return std::nullopt;
  }
  return regex->quoted ? patterns_of_regex(regex->text, part, false) : named_by(*regex, part);
}

std::optional<Patterns> collections_of_query(const Node& query) {
  std::optional<Patterns> common = Patterns{{"*", "*"}};
  for (const Node& term : terms_of(query)) {
    const std::optional<Patterns> own = collections_of(term);
    common = common && own ? intersect(*common, *own) : std::nullopt;
  }
  return common;
}

std::optional<Patterns> united(const std::vector<Node>& nodes,
                               const std::function<std::optional<Patterns>(const Node&)>& read) {
  Patterns all;
  for (const Node& node : nodes) {
    const std::optional<Patterns> some = read(node);
    if (!some) return std::nullopt;
    std::ranges::copy(*some, std::back_inserter(all));
  }
  return all;
}

}  // namespace

std::vector<Node> terms_of(const Node& query) {
  std::vector<Node> terms;
  for (const Node& term : query.children) {
    if (term.key == "$and" && is_logical(term)) {
      for (const Node& branch : term.children) {
        std::ranges::move(terms_of(branch), std::back_inserter(terms));
      }
    } else if (term.key != "$comment") {
      terms.push_back(term);
    }
  }
  return terms;
}

std::vector<std::string> paths_of(const Node& term) {
  if (!is_logical(term)) return {term.key};
  std::vector<std::string> paths;
  for (const Node& branch : term.children) {
    for (const Node& inner : branch.children) {
      std::ranges::move(paths_of(inner), std::back_inserter(paths));
    }
  }
  return paths;
}

std::optional<bool> passes_operation(const Node& term, std::string_view operation) {
  if (is_logical(term) && term.key != "$nor") {
    const auto is_understood = [&](const Node& branch) {
      return std::ranges::all_of(branch.children, [&](const Node& inner) {
        return passes_operation(inner, operation).has_value();
      });
    };
    if (!std::ranges::all_of(term.children, is_understood)) return std::nullopt;
    return passes_every(term, operation);
  }
  if (term.key != "operationType") return std::nullopt;
  bool passes = true;
  for (const Node& condition : conditions_of(term)) {
    const std::vector<Node> operands = operands_of(condition);
    if (!(is_equality(condition) || is_negation(condition)) || operands.empty() ||
        !std::ranges::all_of(operands, &Node::quoted)) {
      return std::nullopt;
    }
    passes &= std::ranges::contains(operands, operation, &Node::text) == is_equality(condition);
  }
  return passes;
}

bool passes_every(const Node& term, std::string_view operation) {
  if (!is_logical(term)) return passes_operation(term, operation).value_or(false);
  return branches_hold(term, [&](const Node& inner) { return passes_every(inner, operation); });
}

bool passes_without_fields(const Node& term) {
  if (is_logical(term) && term.key == "$nor") {
    return !passes_without_fields(list_node("$or", term.children));
  }
  if (is_logical(term)) return branches_hold(term, passes_without_fields);
  return std::ranges::all_of(conditions_of(term), [](const Node& condition) {
    const std::string& name = condition.key;
    if (name == "$not") return !passes_without_fields(condition);
    if (name == "$exists") {
      return condition.is_null() ||
             (!condition.quoted && (condition.text == "false" || condition.text == "0"));
    }
    if (name == "$gte" || name == "$lte") return condition.is_null();
    if (name == "$all") {
      return !condition.children.empty() && std::ranges::all_of(condition.children, &Node::is_null);
    }
    // No other operator matches a field that is missing.
    const bool names_null = std::ranges::any_of(operands_of(condition), &Node::is_null);
    return names_null ? is_equality(condition) : is_negation(condition);
  });
}

std::optional<Patterns> collections_of(const Node& term) {
  if (term.key == "$or" && is_logical(term)) return united(term.children, collections_of_query);
  if (term.key != "ns" && term.key != "ns.db" && term.key != "ns.coll") return std::nullopt;
  NamePart part = NamePart::whole;
  if (term.key != "ns") part = term.key == "ns.db" ? NamePart::database : NamePart::collection;
  const std::vector<Node> conditions = conditions_of(term);
  if (conditions.size() != 1 || !is_equality(conditions.front())) return named_by(term, part);
  return united(operands_of(conditions.front()),
                [&](const Node& value) { return named_by(value, part); });
}

Node without_first_part(Node term) {
  if (!is_logical(term)) {
    term.key.erase(0, term.key.find('.') + 1);
    return term;
  }
  for (Node& branch : term.children) {
    for (Node& inner : branch.children) inner = without_first_part(inner);
  }
  return term;
}

}  // namespace leafcutter::importing
