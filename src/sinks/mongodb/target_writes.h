#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "sinks/mongodb/transaction.h"

namespace leafcutter::mongo_sink {

/// Ways to put documents, from the cheapest to the one that always works.
enum class Method : std::uint8_t {
  by_guess,  ///< Insert or replace, as the engine guesses. Fails if an insert's key exists.
  by_probe,  ///< Read what is there, then insert, replace or leave it.
  /// Delete, then insert. Also gets past swapped unique values, a changed shard key, an `_id` that
  /// is equal but not identical, and top-level names with `$`.
  rewrite,
};

struct Put {
  bson::Value id;
  bson::Document document;  ///< As it is stored.
  Guess guess;
};

/// The part of a batch that goes to one target, sent inside the current transaction.
class TargetWrites {
 public:
  TargetWrites(const Destination& destination, Transactions& transactions,
               std::span<const Write> writes);

  [[nodiscard]] const Claimed& target() const { return target_; }

  /// Says whether a key that was guessed to be absent was there.
  [[nodiscard]] Result<bool> send(Method method);
  /// Removes the keys' present versions.
  [[nodiscard]] Result<> withdraw();

 private:
  struct Plan {
    std::vector<bson::Value> displaced;
    std::vector<const Put*> inserts;
    std::vector<const Put*> replacements;
    bool met_surprise = false;

    void rewrite(const Put& put);
    void replace(const Put& put);
  };

  [[nodiscard]] Result<> probe(std::span<const Put* const> puts, Plan& plan);
  [[nodiscard]] Result<> delete_ids(std::span<const bson::Value> ids);
  [[nodiscard]] Result<> remove();
  [[nodiscard]] Result<> redact(Method method);
  [[nodiscard]] Result<> carry_out(const Plan& plan);
  [[nodiscard]] Result<> restore_empty_timestamps(std::span<const Put* const> puts);

  /// Sends `verb` with one statement for each item, in as many commands as their size needs.
  template <class Items, class Append>
  [[nodiscard]] Result<> send_statements(std::string_view verb, std::string_view list,
                                         const Items& items, Append append);

  Transactions& transactions_;
  Claimed target_;
  bool deletes_softly_;
  std::deque<bson::OwnedDocument> stored_forms_;
  std::vector<Put> puts_;
  std::vector<const Write*> removals_;
  std::vector<const Write*> redactions_;
};

}  // namespace leafcutter::mongo_sink
