#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "bson/appender.h"
#include "formats/event_fields.h"
#include "formats/message.h"

namespace leafcutter::formats {

/// Two numbers as hex of a fixed width, so that the text sorts as they do.
class HexPair {
 public:
  HexPair(std::uint64_t high, std::uint64_t low);
  [[nodiscard]] std::string_view view() const { return {text_.data(), text_.size()}; }

 private:
  std::array<char, 33> text_{};
};

/// What may leave of one change, in the pieces that each format puts together. A thread has one at
/// a time, since they share their buffers. A `write` function adds nothing where there is nothing
/// to say.
class RuledChange {
 public:
  RuledChange(const LogChange& change, const Route& route, const LogConfig& log);

  [[nodiscard]] const LogChange& change() const { return change_; }
  [[nodiscard]] const Route& route() const { return route_; }
  [[nodiscard]] const LogConfig& log() const { return log_; }
  /// Before the rules, so only for the fields that hold nothing of a document.
  [[nodiscard]] const EventFields& event() const { return event_; }

  [[nodiscard]] Result<> check_images() const;
  [[nodiscard]] bool carries_document() const { return change_.kind <= Kind::replace; }
  [[nodiscard]] bool is_copy() const { return change_.provenance == Provenance::copy; }
  /// Whether the documentKey that leaves may hold more than `_id`.
  [[nodiscard]] bool shows_shard_key() const;
  /// Whether the log asks for the document before this change, and there was one.
  [[nodiscard]] bool wants_before() const { return log_.images != Images::none && has_images(); }
  [[nodiscard]] WallTime wall_time() const;

  // After the rules.
  [[nodiscard]] const std::optional<bson::Document>& document() const { return document_; }
  [[nodiscard]] std::optional<bson::Document> before() const;
  [[nodiscard]] std::optional<bson::Document> description() const;

  [[nodiscard]] std::string_view operation() const;
  [[nodiscard]] std::string_view provenance() const;
  [[nodiscard]] std::string_view stamp() const { return stamp_.view(); }

  void write_id(bson::Appender& message) const;
  void write_operation(bson::Appender& message) const;
  void write_wall_time(bson::Appender& message) const;
  void write_name(bson::Appender& message) const;
  void write_new_name(bson::Appender& message) const;
  void write_key(std::string_view name, bson::Appender& message) const;
  void write_reason(bson::Appender& message) const;
  /// Which keys a drop, a rename or a resync is about, unless that is all.
  void write_share(bson::Appender& message) const;
  /// The stamp, and where the document comes from.
  void write_ours(bson::Appender& message) const;

 private:
  /// Whether the event behind it replaced a version of the document.
  [[nodiscard]] bool has_images() const {
    return is_events_own_ && change_.kind >= Kind::update && change_.kind <= Kind::remove;
  }
  [[nodiscard]] bool is_about_share() const { return !change_.id && !route_.share.is_whole(); }
  [[nodiscard]] bson::Document later() const { return change_.document.value_or(bson::Document()); }
  [[nodiscard]] Failure missing_image(std::string_view which) const;
  [[nodiscard]] HexPair subject_digest() const;

  const LogChange& change_;
  const Route& route_;
  const LogConfig& log_;
  EventFields event_;
  bool is_events_own_;  ///< The message says what its event does.
  HexPair stamp_;
  std::optional<bson::Document> document_;
};

}  // namespace leafcutter::formats
