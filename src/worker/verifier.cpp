#include "worker/verifier.h"

#include <algorithm>
#include <unordered_set>

#include "bson/identity.h"
#include "worker/catalog.h"
#include "worker/decoder.h"
#include "worker/part_state.h"
#include "worker/requests.h"

namespace leafcutter::worker {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t most_suspects = 10'000;

/// Compares one topic with its target.
class TopicVerifier {
 public:
  TopicVerifier(const Wiring& wiring, Group& group, TargetReader& target, Channel channel,
                const ReportDifferences& report)
      : wiring_(wiring),
        persist_{wiring.scheduler, wiring.patience},
        group_(group),
        target_(target),
        settings_(wiring.config.sinks[channel.binding->sink]),
        channels_{{channel.topic.name, channel}},
        channel_(channels_.begin()->second),
        report_(report),
        verdict_{settings_.name, channel_.collection()} {}

  Result<Verdict> run(const ShowProgress& show_progress) {
    LC_TRY(await_delivery());
    LC_ASSIGN(index_, wiring_.topics.index(channel_.topic));
    LC_TRY(catch_up());
    LC_TRY(pass_over_topic(show_progress));
    if (channel_.binding->removes) LC_TRY(pass_over_target());
    LC_TRY(confirm_suspects());
    return verdict_;
  }

 private:
  template <class Attempt>
  auto ask(Attempt attempt) {
    return persist_(subject_of(settings_), attempt);
  }

  Result<> catch_up() {
    for (bool is_done = false; !is_done;) {
      LC_ASSIGN(is_done, ask([&] { return index_->catch_up(1s); }));
    }
    return {};
  }

  /// Until the running workers, if there are any, have delivered all that the topic holds now.
  Result<> await_delivery() {
    LC_ASSIGN(const Offsets ends, ask([&] { return wiring_.topics.ends({&channel_.topic, 1}); }));
    LC_ASSIGN(const Requests requests, Requests::load(wiring_.store, settings_));
    const auto is_begun = [&](const auto& entry) {
      return entry.second.request >= requests.latest_for(channel_.collection());
    };
    Clock& clock = wiring_.scheduler;
    Bookmarks last;
    for (Instant moved = clock.now(); clock.now() - moved < 1min; clock.sleep(50ms)) {
      LC_ASSIGN(const bool is_running, ask([&] { return group_.has_members(); }));
      LC_ASSIGN(const auto paused, wiring_.store.paused_sinks());
      if (!is_running || paused.contains(settings_.name)) return {};
      LC_ASSIGN(const Bookmarks bookmarks, ask([&] { return group_.committed(parts_of(ends)); }));
      LC_ASSIGN(const PartStates states, states_of(bookmarks));
      if (are_caught_up(states, ends) && std::ranges::all_of(states, is_begun)) return {};
      if (std::exchange(last, bookmarks) != bookmarks) moved = clock.now();
    }
    return stuck_group(settings_);
  }

  /// Compares the documents of `changes`, which have distinct keys.
  Result<std::vector<Difference>> compare_with(std::span<const Change> changes) {
    std::vector<bson::Value> ids;
    std::vector<Answer> expected;
    for (const Change& change : changes) {
      ids.push_back(change.id);
      expected.push_back(
          {.presence = change.action == Action::refuse ? Presence::refused : Presence::missing});
      if (change.action == Action::put) expected.back() = {Presence::found, *change.document};
    }
    return ask([&]() -> Result<std::vector<Difference>> {
      std::vector<Difference> differences;
      LC_TRY(compare(target_, channel_.binding, ids, expected, differences));
      return differences;
    });
  }

  Result<> check_records(std::span<const Message> messages) {
    const auto decoded = Decoder(settings_, channels_).decode(messages);
    std::vector<bson::Value> ids;
    std::vector<std::size_t> places;
    for (std::size_t at = 0; at < messages.size(); ++at) {
      const Change& change = decoded->changes[at];
      if (change.action != Action::put && change.action != Action::refuse) continue;
      ids.push_back(change.id);
      places.push_back(at);
    }
    LC_ASSIGN(const auto latest, ask([&] { return index_->find(ids); }));
    std::vector<Change> current;
    for (std::size_t at = 0; at < ids.size(); ++at) {
      const Message& message = messages[places[at]];
      if (latest[at] != Place{message.part->number, message.offset, true}) continue;
      current.push_back(decoded->changes[places[at]]);
    }
    verdict_.documents += std::ssize(current);
    LC_ASSIGN(std::vector<Difference> found, compare_with(current));
    for (Difference& difference : found) LC_TRY(suspect(std::move(difference.id)));
    return {};
  }

  Result<> pass_over_topic(const ShowProgress& show_progress) {
    LC_ASSIGN(Offsets unread, ask([&] { return wiring_.topics.ends({&channel_.topic, 1}); }));
    Progress progress{"verifying sink " + settings_.name};
    Offsets starts;
    for (const auto& [part, end] : unread) {
      starts[part] = 0;
      progress.estimate += end;
    }
    LC_ASSIGN(const auto cursor, wiring_.topics.open(starts));
    const auto reach = [&](const Part& part, std::int64_t offset) {
      const auto end = unread.find(part);
      if (end != unread.end() && offset >= end->second) unread.erase(end);
    };
    while (!unread.empty()) {
      LC_ASSIGN(const Fetched fetched,
                ask([&] { return cursor->read(wiring_.config.memory / 16, 100ms); }));
      LC_TRY(check_records(fetched.messages));
      for (const Message& message : fetched.messages) reach(*message.part, message.offset + 1);
      for (const auto& [part, offset] : fetched.ends) reach(part, offset);
      progress.documents += std::ssize(fetched.messages);
      show_progress(progress);
    }
    show_progress(std::nullopt);
    return {};
  }

  Result<> pass_over_target() {
    for (std::optional<std::string> from = ""; from;) {
      LC_ASSIGN(KeyPage page, ask([&] {
                  return target_.keys(channel_.binding->route, *from, most_suspects, Listing::live);
                }));
      LC_ASSIGN(const auto places, ask([&] { return index_->find(views_of(page.ids)); }));
      for (std::size_t at = 0; at < places.size(); ++at) {
        if (!places[at] || !places[at]->is_live) LC_TRY(suspect(std::move(page.ids[at])));
      }
      from = std::move(page.next);
    }
    return {};
  }

  Result<> suspect(bson::OwnedValue id) {
    suspects_.push_back(std::move(id));
    return suspects_.size() < most_suspects ? Result<>() : confirm_suspects();
  }

  Result<std::vector<Difference>> compare_again(bson::Value id, const std::optional<Place>& place) {
    const Change removal{.id = id, .action = Action::remove};
    if (!place || !place->is_live) return compare_with({&removal, 1});
    LC_ASSIGN(const auto message, ask([&] { return index_->fetch(*place); }));
    if (!message) return {};
    const auto decoded = Decoder(settings_, channels_).decode({&*message, 1});
    if (decoded->changes.front().action == Action::skip) return {};
    return compare_with(decoded->changes);
  }

  /// Tells differences from lag: a key counts if it differs once its last record is delivered, and
  /// has no later one by then.
  Result<> confirm_suspects() {
    if (suspects_.empty()) return {};
    const std::vector<bson::OwnedValue> suspects = std::exchange(suspects_, {});
    const std::vector<bson::Value> ids = views_of(suspects);
    LC_TRY(catch_up());
    LC_ASSIGN(const auto before, ask([&] { return index_->find(ids); }));
    LC_TRY(await_delivery());
    std::vector<std::vector<Difference>> found;
    std::unordered_set<bson::Value, bson::IdHash, bson::SameId> seen;
    for (std::size_t at = 0; at < ids.size(); ++at) {
      found.emplace_back();
      if (!seen.insert(ids[at]).second) continue;
      LC_ASSIGN(found.back(), compare_again(ids[at], before[at]));
    }
    LC_TRY(catch_up());
    LC_ASSIGN(const auto after, ask([&] { return index_->find(ids); }));
    std::vector<Difference> differences;
    for (std::size_t at = 0; at < ids.size(); ++at) {
      if (found[at].empty() || before[at] != after[at]) continue;
      verdict_.count(found[at].front().kind);
      differences.push_back(std::move(found[at].front()));
    }
    return differences.empty() ? Result<>() : report_(differences);
  }

  const Wiring& wiring_;
  const Persistence persist_;
  Group& group_;
  TargetReader& target_;
  const SinkConfig& settings_;
  const Channels channels_;
  const Channel& channel_;
  const ReportDifferences& report_;
  Verdict verdict_;
  std::unique_ptr<TopicIndex> index_;
  std::vector<bson::OwnedValue> suspects_;
};

}  // namespace

Result<std::vector<Verdict>> verify(const Wiring& wiring, const ReportDifferences& report,
                                    const ShowProgress& show_progress) {
  const Config& config = wiring.config;
  const Persistence persist{wiring.scheduler, wiring.patience};
  LC_ASSIGN(const Catalog catalog,
            persist(source_subject, [&] { return read_catalog(wiring, nullptr); }));
  LC_TRY(check_first_catalog(config, catalog, true));
  std::vector<Verdict> verdicts;
  for (std::size_t index = 0; index < config.sinks.size(); ++index) {
    const SinkConfig& settings = config.sinks[index];
    const std::vector<Topic>& topics = catalog.taken[index];
    if (const std::string reason = reason_to_skip(config, settings);
        !reason.empty() || topics.empty()) {
      for (const Topic& topic : topics) {
        verdicts.push_back({settings.name, topic.mark->collection});
        verdicts.back().skipped = reason;
      }
      continue;
    }
    LC_ASSIGN(const auto sink,
              persist(subject_of(settings), [&] { return wiring.open_sink(index); }));
    LC_TRY(persist(subject_of(settings), [&] { return sink->connect(owner_of(config, topics)); }));
    LC_ASSIGN(const auto group, wiring.open_group(index));
    for (const Topic& topic : topics) {
      LC_ASSIGN(Channel channel, make_channel(config, index, topic, {}));
      TopicVerifier verifier(wiring, *group, *sink->reader(), std::move(channel), report);
      LC_ASSIGN(Verdict verdict, verifier.run(show_progress));
      verdicts.push_back(std::move(verdict));
    }
  }
  return verdicts;
}

}  // namespace leafcutter::worker
