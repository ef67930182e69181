#include "engine/comparison.h"

#include "base/budget.h"

namespace leafcutter {

Result<> compare(TargetReader& target, const BindingRef& binding, std::span<const bson::Value> ids,
                 std::span<const Answer> expected, std::vector<Difference>& differences) {
  const Route& route = binding->route;
  std::string ruled;
  std::string rendered;
  for (std::size_t at = 0; at < ids.size();) {
    LC_ASSIGN(const StoredDocuments fetched, target.fetch(route, ids.subspan(at)));
    for (const std::optional<std::string_view>& stored : fetched.documents) {
      const Answer& answer = expected[at];
      const auto report = [&, id = ids[at]](Mismatch kind, std::vector<std::string> paths = {}) {
        differences.push_back({binding, bson::OwnedValue(id), kind, std::move(paths)});
      };
      ++at;
      if (answer.presence == Presence::refused) {
        report(Mismatch::refused);
      } else if (answer.presence == Presence::missing) {
        if (stored && binding->removes) report(Mismatch::extra);
      } else if (!stored) {
        if (!target.may_lack_documents()) report(Mismatch::missing);
      } else {
        ruled.clear();
        rendered.clear();
        route.fields.apply(answer.document, ruled);
        target.render(bson::Document(ruled), rendered);
        if (rendered != *stored) {
          report(Mismatch::different, target.differing_paths(rendered, *stored));
        }
      }
    }
  }
  return {};
}

Result<Comparison::Chunk> Comparison::compare_range(KeyRange range, std::size_t limit) const {
  const bool has_stages = !binding->route.stages.empty();
  const Read read{binding->route.source, binding->uuid, not_before, has_stages};
  LC_ASSIGN(const Documents scanned, source.scan(read, range, limit));
  Chunk chunk{.documents = scanned.documents.size()};
  std::vector<bson::Value> ids;
  std::vector<Answer> expected;
  for (const bson::Document document : scanned.documents) {
    ids.push_back(document["_id"]);
    expected.push_back({Presence::found, document});
  }
  if (has_stages) {
    LC_ASSIGN(chunk, compare_keys(ids));
    // The pass over the target's keys finds these.
    std::erase_if(chunk.differences,
                  [](const Difference& each) { return each.kind == Mismatch::extra; });
  } else {
    LC_TRY(compare(target, binding, ids, expected, chunk.differences));
  }
  chunk.scanned = ids.size();
  chunk.bytes = scanned.buffers.bytes;
  if (!scanned.complete) {
    range.skip_through(ids.back());
    chunk.rest = std::move(range);
  }
  return chunk;
}

Result<Comparison::Chunk> Comparison::compare_keys(std::span<const bson::Value> ids) const {
  const Read read{binding->route.source, binding->uuid, not_before};
  Chunk chunk;
  for (ReplySizer sizer(4 * mebibyte); !ids.empty();) {
    const auto part = ids.first(std::min(ids.size(), sizer.count()));
    Answers answers{.each = std::vector<Answer>(part.size())};
    if (!read.uuid.empty()) {
      LC_ASSIGN(answers, look_up(source, read, binding->route.stages.view(), part));
    }
    sizer.observe(answers.buffers.bytes, part.size());
    if (!answers.complete) {
      sizer.halve(part.size());
      continue;
    }
    LC_TRY(compare(target, binding, part, answers.each, chunk.differences));
    chunk.documents += answers.found;
    ids = ids.subspan(part.size());
  }
  return chunk;
}

}  // namespace leafcutter
