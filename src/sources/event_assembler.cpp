#include "sources/event_assembler.h"

#include <fmt/format.h>

#include "sources/events.h"

namespace leafcutter {

void EventAssembler::unpack(bson::Document raw_events, ClusterTime time, EventBatch& batch) {
  const auto tokens = std::make_shared<std::string>();
  std::vector<std::size_t> token_ends;
  Event last;
  for (const bson::Element& raw : raw_events) {
    ParsedEvent parsed = parse_event(raw.value.as_document());
    if (parsed.fragments_to_come) {
      const auto whole = join(parsed.event.raw, parsed.fragments_to_come == 0, batch.buffers);
      if (!whole) continue;
      parsed = parse_event(*whole);
    }
    if (read_through_.is_past(parsed.event.time, parsed.event.token)) continue;
    last = parsed.event;
    if (!parsed.matters) continue;
    append_token(last.token, *tokens);
    token_ends.push_back(tokens->size());
    batch.events.push_back(last);
  }
  std::size_t begin = 0;
  for (std::size_t at = 0; at < token_ends.size(); begin = token_ends[at++]) {
    batch.events[at].token = std::string_view(*tokens).substr(begin, token_ends[at] - begin);
  }
  batch.buffers.take({{tokens}, tokens->capacity()});

  read_through_.advance_to({last.time, std::string(last.token)});
  read_through_.advance_to({time});
  if (!batch.events.empty()) {
    end_.advance_to({batch.events.back().time, std::string(batch.events.back().token)});
  }
  end_.advance_to({time});
  batch.end = end_;
}

std::optional<bson::Document> EventAssembler::join(bson::Document fragment, bool is_last,
                                                   Buffers& buffers) {
  const bool is_first = !fragments_;
  if (is_first) fragments_.emplace();
  for (const auto& [name, value, bytes] : fragment) {
    if (name != "splitEvent" && (is_first || name != "_id")) fragments_->value(name, value);
  }
  if (!is_last) return std::nullopt;
  const auto whole = std::make_shared<const bson::OwnedDocument>(fragments_->finish());
  fragments_.reset();
  buffers.take({{whole}, whole->view().bytes().size()});
  return whole->view();
}

/// Only events of several shards share a stem, and the server gives those in a fixed order.
void EventAssembler::append_token(std::string_view resume_token, std::string& tokens) {
  const std::string_view stem = token_stem(resume_token);
  with_this_stem_ = stem == stem_ ? with_this_stem_ + 1 : 0;
  stem_ = stem;
  tokens += stem;
  if (with_this_stem_ > 0) tokens += fmt::format("{:08X}", with_this_stem_);
}

}  // namespace leafcutter
