#include "engine/prepared_batch.h"

#include "formats/message.h"

namespace leafcutter {
namespace {

using formats::Kind;
using formats::Provenance;

Kind kind_of(const Change& change) {
  if (change.action == Action::remove) return Kind::remove;
  if (change.event == nullptr) {
    if (change.action == Action::notify) return Kind::resync;
    return change.is_copied ? Kind::insert : Kind::replace;
  }
  switch (change.event->operation) {
    case Operation::insert:
      return Kind::insert;
    case Operation::update:
      return Kind::update;
    case Operation::drop:
      return Kind::drop;
    case Operation::rename:
      return Kind::rename;
    default:
      return Kind::replace;
  }
}

formats::LogChange describe(const Change& change, Stamp stamp) {
  formats::LogChange described{
      .kind = kind_of(change), .id = change.id, .time = change.time, .stamp = stamp};
  if (change.occasion != nullptr) {
    described.order_key = change.occasion->label;
    described.reason = change.occasion->reason;
  }
  if (change.action == Action::put) described.document = change.document;
  if (change.is_looked_up) described.provenance = Provenance::lookup;
  if (change.is_copied) described.provenance = Provenance::copy;
  if (change.event != nullptr) {
    described.event = change.event->raw;
    described.order_key = change.event->token;
  }
  return described;
}

class Preparer {
 public:
  Preparer(const SinkConfig& sink, PreparedBatch& batch) : sink_(sink), batch_(batch) {}

  void add_state(std::size_t at) {
    Entry& entry = batch_.entries[at];
    if (!entry.document && !entry.deleted_at && entry.redaction == nullptr) return;
    if (entry.document) entry.binding->route.fields.apply(*entry.document, batch_.documents);
    Write write{&entry.binding->route, entry.id, entry.document, entry.deleted_at, entry.guess};
    write.is_copied = entry.is_copied;
    if (entry.redaction != nullptr) {
      if (std::exchange(last_redaction_, entry.redaction) != entry.redaction) {
        batch_.redactions.push_back(*entry.redaction);
      }
      entry.redaction = &batch_.redactions.back();
      if (!entry.document) write.redaction = entry.redaction;
    }
    add(write, at);
  }

  Result<> add_messages(std::size_t at, std::uint64_t epoch) {
    const Entry& entry = batch_.entries[at];
    const Change& change = *entry.change;
    if (change.action == Action::settle) return {};
    formats::LogChange described = describe(change, {epoch, entry.counter});
    if (change.is_possible_move()) {
      formats::LogChange removal = described;
      removal.kind = Kind::remove;
      removal.document.reset();
      removal.provenance = Provenance::exact;
      --removal.stamp.counter;
      LC_TRY(add_message(removal, at));
      if (!described.document) return {};
    }
    return entry.is_refused ? Result<>() : add_message(described, at);
  }

  /// Only now, since the buffer moves as it grows.
  void point_at_documents() {
    std::string_view rest = batch_.documents;
    for (Write& write : batch_.writes) {
      if (!write.document) continue;
      write.document.emplace(rest.substr(0, bson::load<std::uint32_t>(&rest.front())));
      rest.remove_prefix(write.document->bytes().size());
    }
  }

 private:
  Result<> add_message(const formats::LogChange& change, std::size_t at) {
    const Route& route = batch_.entries[at].binding->route;
    const std::size_t before = batch_.documents.size();
    LC_TRY(formats::append_message(change, route, sink_.log, batch_.documents));
    if (batch_.documents.size() > before)
      add({&route, batch_.entries[at].id, bson::Document()}, at);
    return {};
  }

  void add(const Write& write, std::size_t at) {
    batch_.writes.push_back(write);
    batch_.entry_of.push_back(at);
  }

  const SinkConfig& sink_;
  PreparedBatch& batch_;
  const FieldRules* last_redaction_ = nullptr;
};

Error refusal_of(const Entry& entry) {
  const bool has_reason = entry.refusal != nullptr && !entry.refusal->reason.empty();
  return {Remedy::reject,
          has_reason ? entry.refusal->reason : "the source cannot apply where or pipeline to it"};
}

void take_keys(std::span<const Entry> entries, PreparedBatch& batch) {
  batch.entries.assign(entries.begin(), entries.end());
  for (const Entry& entry : entries) batch.ids += entry.id.bytes;
  std::string_view rest = batch.ids;
  for (Entry& entry : batch.entries) {
    entry.id.bytes = rest.substr(0, entry.id.bytes.size());
    rest.remove_prefix(entry.id.bytes.size());
    if (batch.bindings.empty() || batch.bindings.back().get() != entry.binding) {
      batch.bindings.push_back(entry.binding->shared_from_this());
    }
  }
}

}  // namespace

Result<std::unique_ptr<const PreparedBatch>> prepare(const SinkConfig& sink,
                                                     std::span<const Entry> entries,
                                                     std::uint64_t epoch) {
  auto batch = std::make_unique<PreparedBatch>();
  take_keys(entries, *batch);
  std::size_t expected_bytes = 0;
  for (const Entry& entry : entries) expected_bytes += entry.bytes();
  batch->documents.reserve(expected_bytes);
  batch->writes.reserve(entries.size());
  Preparer preparer(sink, *batch);
  for (std::size_t at = 0; at < entries.size(); ++at) {
    if (entries[at].is_refused) batch->refused.push_back({at, refusal_of(entries[at])});
    if (sink.role == Role::log) {
      LC_TRY(preparer.add_messages(at, epoch));
    } else {
      preparer.add_state(at);
    }
  }
  preparer.point_at_documents();
  return batch;
}

}  // namespace leafcutter
