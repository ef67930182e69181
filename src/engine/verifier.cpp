#include "engine/verifier.h"

#include <deque>
#include <map>
#include <set>
#include <variant>

#include "base/budget.h"
#include "engine/recheck.h"
#include "engine/resync.h"
#include "engine/survey.h"
#include "engine/sweeper.h"

namespace leafcutter {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t parallel_passes = 4;
constexpr std::size_t most_suspects = 10'000;

struct Planning {};
struct SourcePass {
  KeyRange range;
  ReplySizer sizer;
};
struct TargetPass {
  std::string from;
};

struct Pass {
  BindingRef binding;
  std::variant<Planning, SourcePass, TargetPass> next;
};

/// What one job adds to the picture.
struct Findings {
  std::vector<Difference> suspects;
  std::size_t documents = 0;
  std::size_t scanned = 0;
  std::int64_t estimate = 0;
  std::vector<Pass> follow_ups;
};

struct Advance {
  Result<Findings> operator()(const Planning& /*start*/) const {
    const Binding& binding = *with.binding;
    LC_ASSIGN(CopyPlan plan, with.source.plan({binding.route.source, binding.uuid, with.not_before},
                                              2 * parallel_passes));
    Findings findings{.estimate = plan.documents};
    for (KeyRange& range : plan.ranges) {
      findings.follow_ups.push_back(
          {with.binding, SourcePass{std::move(range), ReplySizer(chunk_bytes)}});
    }
    return findings;
  }

  Result<Findings> operator()(SourcePass pass) const {
    LC_ASSIGN(auto chunk, with.compare_range(pass.range, pass.sizer.count()));
    Findings findings{std::move(chunk.differences), chunk.documents, chunk.scanned};
    pass.sizer.observe(chunk.bytes, chunk.scanned);
    if (chunk.rest)
      findings.follow_ups.push_back({with.binding, SourcePass{*chunk.rest, pass.sizer}});
    return findings;
  }

  Result<Findings> operator()(const TargetPass& pass) const {
    LC_ASSIGN(KeyPage strays,
              find_strays(with.source, with.target, *with.binding, with.not_before, pass.from));
    Findings findings;
    for (bson::OwnedValue& id : strays.ids) {
      findings.suspects.push_back({with.binding, std::move(id), Mismatch::extra});
    }
    if (strays.next) findings.follow_ups.push_back({with.binding, TargetPass{*strays.next}});
    return findings;
  }

  Comparison with;
  std::size_t chunk_bytes;
};

class SinkVerifier {
 public:
  SinkVerifier(const Wiring& wiring, const Survey& found, std::size_t sink)
      : wiring_(wiring),
        persist_{wiring.scheduler, wiring.patience},
        found_(found),
        sink_(sink),
        settings_(wiring.config.sinks[sink]) {}

  Result<> run(const ReportDifferences& report, const ShowProgress& show_progress) {
    if (!settings_.shows_documents()) return list_passes();
    LC_ASSIGN(destination_,
              persist_(subject_of(settings_), [&] { return wiring_.open_sink(sink_); }));
    LC_ASSIGN(held_, persist_(subject_of(settings_), [&] {
                return survey_sink(wiring_.config, found_, sink_, *destination_);
              }));
    LC_TRY(await_delivery(wiring_, settings_, found_.time));
    LC_TRY(list_passes());
    while (running_ > 0 || (!error_ && !(passes_.empty() && suspects_.empty()))) {
      const bool has_room = !error_ && suspects_.size() < most_suspects;
      if (has_room && !passes_.empty() && running_ < parallel_passes) {
        start_next();
      } else if (running_ > 0) {
        wiring_.scheduler.wait(wiring_.scheduler.now() + 100ms);
        show_progress(progress_);
      } else {
        LC_TRY(confirm_suspects(report));
      }
    }
    show_progress(std::nullopt);
    return error_ ? Result<>(Failure(*error_)) : Result<>();
  }

  std::map<Namespace, Verdict> verdicts;

 private:
  Result<> list_passes() {
    const std::optional<Checkpoint>& saved = held_.checkpoint;
    const Checkpoint none;
    const auto& recorded = saved ? saved->collections : none.collections;
    std::set<Namespace> names;
    for (const auto& [name, collection] : found_.collections) names.insert(name);
    for (const auto& [name, state] : recorded) names.insert(name);
    for (const Namespace& name : names) {
      if (!takes(wiring_.config, settings_, name)) continue;
      Verdict& verdict = verdicts[name] = {settings_.name, name};
      verdict.skipped = reason_to_skip(wiring_.config, settings_);
      if (!verdict.skipped.empty()) continue;
      LC_ASSIGN(const BindingRef binding,
                make_binding(wiring_.config, sink_, name, found_.uuid_of(name), found_.time,
                             held_.lineage));
      if (!binding->uuid.empty()) passes_.push_back({binding, Planning()});
      const bool keeps_dropped = recorded.contains(name) && recorded.at(name).keeps_dropped;
      if (binding->removes && !keeps_dropped) passes_.push_back({binding, TargetPass()});
    }
    return {};
  }

  void start_next() {
    Pass pass = std::move(passes_.front());
    passes_.pop_front();
    const Namespace name = pass.binding->route.source;
    const Advance advance{{wiring_.source, *destination_->reader(), pass.binding, found_.time},
                          wiring_.config.memory / (8 * parallel_passes)};
    ++running_;
    wiring_.scheduler.run(
        [this, advance, next = std::move(pass.next)] {
          return persist_(subject_of(settings_),
                          [&] { return unless_replaced(std::visit(advance, next)); });
        },
        [this, name](Result<std::optional<Findings>> result) {
          --running_;
          if (!result) {
            error_ = std::move(result).error();
          } else if (*result) {
            add(verdicts.at(name), **std::move(result));
          } else {
            verdicts.at(name).skipped = "it was dropped or renamed meanwhile";
          }
        });
  }

  void add(Verdict& verdict, Findings findings) {
    verdict.documents += static_cast<std::int64_t>(findings.documents);
    progress_.task = "verifying sink " + settings_.name;
    progress_.documents += static_cast<std::int64_t>(findings.scanned);
    progress_.estimate += findings.estimate;
    std::ranges::move(findings.suspects, std::back_inserter(suspects_));
    std::ranges::move(findings.follow_ups, std::back_inserter(passes_));
  }

  Result<> confirm_suspects(const ReportDifferences& report) {
    LC_ASSIGN(auto differences, recheck(wiring_, persist_, settings_, *destination_->reader(),
                                        std::exchange(suspects_, {})));
    for (const Difference& difference : differences) {
      verdicts.at(difference.binding->route.source).count(difference.kind);
    }
    return differences.empty() ? Result<>() : report(differences);
  }

  const Wiring& wiring_;
  const Persistence persist_;
  const Survey& found_;
  std::size_t sink_;
  const SinkConfig& settings_;
  std::unique_ptr<Sink> destination_;
  SinkSurvey held_;
  std::deque<Pass> passes_;
  std::size_t running_ = 0;
  std::vector<Difference> suspects_;
  std::optional<Error> error_;
  Progress progress_;
};

}  // namespace

std::string reason_to_skip(const Config& config, const SinkConfig& sink) {
  if (sink.role == Role::invalidator) return "the sink only invalidates";
  if (!sink.shows_documents()) return "the sink is a log";
  if (!config.source.match.empty()) return "source.match passes only some changes";
  return sink.operations.all() ? "" : "the sink takes only some operations";
}

Result<std::vector<Verdict>> verify(const Wiring& wiring, const ReportDifferences& report,
                                    const ShowProgress& show_progress) {
  const Persistence persist{wiring.scheduler, wiring.patience};
  LC_ASSIGN(const Survey found, survey(wiring, persist));
  LC_TRY(check_file(wiring, persist, found));
  std::vector<Verdict> verdicts;
  for (std::size_t sink = 0; sink < wiring.config.sinks.size(); ++sink) {
    SinkVerifier verifier(wiring, found, sink);
    LC_TRY(verifier.run(report, show_progress));
    for (auto& [name, verdict] : verifier.verdicts) verdicts.push_back(std::move(verdict));
  }
  return verdicts;
}

}  // namespace leafcutter
