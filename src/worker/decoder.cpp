#include "worker/decoder.h"

#include <fmt/format.h>

#include "bson/identity.h"
#include "bson/key.h"
#include "worker/part_state.h"

namespace leafcutter::worker {
namespace {

std::optional<Operation> operation_of(bson::Document event) {
  const std::string_view name = event["operationType"].as_string();
  if (name == "insert") return Operation::insert;
  if (name == "update") return Operation::update;
  if (name == "replace") return Operation::replace;
  if (name == "delete") return Operation::remove;
  return std::nullopt;
}

void refuse(const Message& message, std::string_view reason, Change& change, Decoded& decoded) {
  change.action = Action::refuse;
  change.occasion = &decoded.refusals.emplace_back(
      "", fmt::format("the message at offset {} of partition {} of topic {} cannot be read: {}",
                      message.offset, message.part->number, message.part->topic, reason));
}

}  // namespace

std::size_t Decoded::bytes() const {
  constexpr std::size_t per_record =
      (2 * sizeof(Change)) + sizeof(Event) + sizeof(bson::OwnedValue) + 64;
  std::size_t total = bodies.capacity() + (changes.size() * per_record);
  for (const bson::OwnedValue& id : ids) total += id.view().bytes.size();
  return total;
}

/// Appends the record's event, if it is to have one, to the bodies.
Change Decoder::read(const Channel& channel, const Message& message, Decoded& decoded) {
  Change change{.binding = channel.binding, .time = message.time, .action = Action::skip};
  auto id = formats::id_of_record(message.record, channel.form());
  if (!id) return change;
  change.id = decoded.ids.emplace_back(*std::move(id)).view();
  change.hash = key_hash(channel.collection(), change.id);
  const bool is_garbled = static_cast<bool>(bson::foreign_key_of(change.id));
  if (!message.record.value) {
    change.action = is_garbled ? Action::settle : Action::remove;
    const auto announced = announced_.extract(*message.part);
    if (announced && announced.mapped().id.view() == change.id) {
      decoded.bodies += announced.mapped().event;
    }
    return change;
  }
  const std::size_t start = decoded.bodies.size();
  if (is_garbled) {
    refuse(message, "its key is no _id", change, decoded);
  } else if (const Result<> appended = formats::append_event_of_record(
                 *message.record.value, channel.form(), decoded.bodies);
             !appended) {
    refuse(message, appended.error().message, change, decoded);
  } else if (const std::string_view event = std::string_view(decoded.bodies).substr(start);
             operation_of(bson::Document(event)) == Operation::remove) {
    announced_[*message.part] = {bson::OwnedValue(change.id), std::string(event)};
    decoded.bodies.resize(start);
  } else {
    change.action = Action::put;
  }
  return change;
}

/// Settles a put or a removal, now that its event stays where it is.
void Decoder::judge(const Message& message, Change& change, Decoded& decoded) const {
  Event& event = decoded.events.back();
  if (const bson::Value time = event.raw["wallTime"]) {
    change.time = WallTime(Duration(time.as_integer()));
  }
  if (change.action == Action::remove) {
    event.operation = Operation::remove;
    if (!change.binding->removes) change.action = Action::settle;
    return;
  }
  const std::optional<Operation> operation = operation_of(event.raw);
  if (!operation) return refuse(message, "it is no change to a document", change, decoded);
  event.operation = *operation;
  change.is_copied = message.record.document == "copy";
  change.is_looked_up = message.record.document == "lookup";
  change.guess = operation == Operation::insert ? Guess::absent : Guess::different;
  if (const bson::Value document = event.raw["fullDocument"];
      document.type == bson::Type::document) {
    if (!document["_id"] || !bson::same_id(document["_id"], change.id)) {
      return refuse(message, "its document has another _id than its key", change, decoded);
    }
    change.document = document.as_document();
  }
  const bool is_wanted =
      change.is_copied ? change.binding->copies : takes_operation(sink_.operations, *operation);
  // Without a document it was gone when it was looked up, and its delete follows.
  if (!is_wanted || (sink_.role == Role::mirror && !change.document)) {
    change.action = Action::skip;
  } else if (sink_.role == Role::invalidator) {
    change.action = Action::remove;
  }
}

std::unique_ptr<Decoded> Decoder::decode(std::span<const Message> messages) {
  auto decoded = std::make_unique<Decoded>();
  std::size_t text_bytes = 0;
  for (const Message& message : messages) text_bytes += message.record.value.value_or("").size();
  decoded->bodies.reserve(text_bytes);
  // Changes point into these.
  decoded->ids.reserve(messages.size());
  decoded->events.reserve(messages.size());
  decoded->changes.reserve(messages.size());

  std::vector<std::size_t> body_ends;
  body_ends.reserve(messages.size());
  const Channel* channel = nullptr;
  for (const Message& message : messages) {
    if (channel == nullptr || channel->topic.name != message.part->topic) {
      channel = &channels_.at(message.part->topic);
    }
    decoded->changes.push_back(read(*channel, message, *decoded));
    body_ends.push_back(decoded->bodies.size());
  }

  for (std::size_t at = 0, start = 0; at < messages.size(); start = body_ends[at++]) {
    const Message& message = messages[at];
    Change& change = decoded->changes[at];
    Event& event = decoded->events.emplace_back();
    event.time = {static_cast<std::uint64_t>(message.offset + 1)};
    if (start < body_ends[at]) {
      event.raw =
          bson::Document(std::string_view(decoded->bodies).substr(start, body_ends[at] - start));
    }
    if (sink_.role == Role::log) {
      event.token =
          decoded->tokens.emplace_back(fmt::format("{}/{}", key_of(*message.part), message.offset));
    }
    change.event = &event;
    if (change.action == Action::put || change.action == Action::remove) {
      judge(message, change, *decoded);
    }
  }
  return decoded;
}

}  // namespace leafcutter::worker
