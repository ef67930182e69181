#include "rules/field_rules.h"

#include "rules/description.h"
#include "rules/path_tree.h"
#include "rules/rewriter.h"

namespace leafcutter {

struct FieldRules::Compiled {
  PathTree root;
  std::string hash_key;
};

FieldRules::FieldRules(const MergedRules& rules, std::string hash_key) {
  PathTree root = PathTree::of(rules);
  if (root.included && root.children.empty()) return;
  compiled_ = std::make_shared<const Compiled>(std::move(root), std::move(hash_key));
}

void FieldRules::apply(bson::Document document, std::string& out) const {
  if (!compiled_) {
    out += document.bytes();
    return;
  }
  rules::Rewriter rewriter(compiled_->root, compiled_->hash_key, out);
  rewriter.write_document(document, rewriter.start(), true);
}

void FieldRules::apply_to_description(bson::Document description, bson::Document later,
                                      std::string& out) const {
  if (!compiled_) {
    out += description.bytes();
    return;
  }
  rules::Rewriter rewriter(compiled_->root, compiled_->hash_key, out);
  rules::write_description(description, later, rewriter, out);
}

void FieldRules::apply_to_key(bson::Document key, bson::Document later, std::string& out) const {
  if (!compiled_) {
    out += key.bytes();
    return;
  }
  rules::Rewriter rewriter(compiled_->root, compiled_->hash_key, out);
  rules::write_key(key, later, rewriter, out);
}

}  // namespace leafcutter
