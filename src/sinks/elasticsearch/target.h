#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "bson/builder.h"
#include "sinks/elasticsearch/cluster.h"
#include "sinks/elasticsearch/mark.h"

/// What the server holds for one target.
namespace leafcutter::search {

struct Index {
  std::string name;
  bson::OwnedDocument aliases;
  bson::OwnedDocument settings;  ///< Flat.
  Mark mark;
  bool is_marked = false;  ///< Not by the mark of another target.
};

/// Aliases tell the part that each index plays, since one request changes several at once.
struct Target {
  std::optional<Index> live;  ///< What readers get under the target's name.
  std::optional<Index> next;  ///< What a resync is building.
  std::vector<Index> retired;

  /// The one that must be whole in the end.
  [[nodiscard]] const std::optional<Index>& newest() const { return next && live ? next : live; }
};

/// Adds to the array of a request's actions, until close() is called twice.
bson::Builder& open_action(bson::Builder& actions, std::string_view action, const Index& index);
/// Adds an action that makes the whole request fail if the alias has gone meanwhile.
void remove_or_fail(bson::Builder& actions, const Index& index, std::string_view alias);
/// All or nothing. Fails with outrun() if the index is no longer as it was seen.
[[nodiscard]] Result<> change_aliases(Cluster& cluster, const Index& index, bson::Builder& actions);

/// Replaces the mark that was seen with `index.mark`, or fails with outrun(). With the same request
/// `writers`, unless there are none, become its only write aliases.
[[nodiscard]] Result<> save_mark(Cluster& cluster, const Index& index,
                                 std::span<const std::string> writers = {});

/// Halts on a name that is not, or does not stand for, one whole index.
[[nodiscard]] Result<Target> look_at(Cluster& cluster, const std::string& target);

/// Of `owner`, in every index that the login may see. `pattern` is asked for if it may not see all.
[[nodiscard]] Result<std::vector<Mark>> find_marks(Cluster& cluster, const Owner& owner,
                                                   const std::string& pattern);

/// Makes every write so far visible to searches.
[[nodiscard]] Result<> refresh(Cluster& cluster, const std::string& index);

/// With every write so far.
[[nodiscard]] Result<std::uint64_t> count_documents(Cluster& cluster, const std::string& index);

/// An index's mappings, with only the parts whose names match `parts`.
/// Nothing if they are nested too deeply to be read.
[[nodiscard]] Result<std::optional<bson::OwnedDocument>> mappings_of(Cluster& cluster,
                                                                     const std::string& index,
                                                                     std::string_view parts);

/// Fails if a shard is missing from the reply to a search or a count.
[[nodiscard]] Result<> check_shards(const bson::OwnedDocument& reply, const std::string& index);

}  // namespace leafcutter::search
