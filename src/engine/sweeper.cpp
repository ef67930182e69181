#include "engine/sweeper.h"

#include "engine/lookup.h"
#include "rules/redaction.h"

namespace leafcutter {

using namespace std::chrono_literals;

constexpr std::size_t keys_per_page = 10'000;

Result<KeyPage> find_strays(Source& source, TargetReader& target, const Binding& binding,
                            ClusterTime not_before, const std::string& from) {
  LC_ASSIGN(KeyPage page, target.keys(binding.route, from, keys_per_page, Listing::live));
  LC_ASSIGN(page.ids, lacking(source, {binding.route.source, binding.uuid, not_before},
                              binding.route.stages.view(), std::move(page.ids)));
  return page;
}

Sweeper::Sweeper(const Wiring& wiring, Outlet& outlet)
    : wiring_(wiring),
      outlet_(outlet),
      sweeping_(wiring.scheduler, wiring.patience, subject_of(outlet.settings), outlet.halter()) {}

void Sweeper::pump() {
  // A document that was on its way when the sweep was called for must land before its key is due.
  if (seen_triggers_ != outlet_.ledger.sweep_triggers()) {
    seen_triggers_ = outlet_.ledger.sweep_triggers();
    awaited_step_ = outlet_.sequencer->last_step();
  }
  if (is_stopped_ || outlet_.halted() || !sweeping_.is_ready() || !outlet_.targets.are_claimed()) {
    return;
  }
  if (!is_current()) {
    if (outlet_.delivery.durable_step() < awaited_step_) return;
    begin_next();
  }
  if (!sweep_ || !outlet_.sequencer->budget().admits_stream() ||
      wiring_.scheduler.now() < paused_until_)
    return;
  sweeping_.start(
      [&source = wiring_.source, &target = *outlet_.sink->reader(), sweep = *sweep_,
       floor = outlet_.sequencer->floor()]() -> Result<std::optional<KeyPage>> {
        if (sweep.redaction) {
          // Every key: one that the source has now may have been away when the copy passed it.
          return target.keys(sweep.binding->route, sweep.from, keys_per_page, Listing::with_marked);
        }
        return unless_replaced(find_strays(source, target, *sweep.binding, floor, sweep.from));
      },
      [this](std::optional<KeyPage> strays) {
        if (is_stopped_ || !is_current()) return;
        if (strays) return admit_page(*std::move(strays));
        paused_until_ = wiring_.scheduler.now() + 200ms;
        outlet_.targets.suspect(sweep_->binding, false);
      });
}

bool Sweeper::is_current() const {
  return sweep_ && outlet_.ledger.generation(sweep_->binding->route.source) == sweep_->generation;
}

void Sweeper::begin_next() {
  sweep_.reset();
  for (const Namespace& name : outlet_.ledger.to_sweep()) {
    const std::uint64_t generation = outlet_.ledger.generation(name);
    const auto [begun, is_first] = begun_.try_emplace(name, generation);
    if (!is_first && std::exchange(begun->second, generation) == generation) continue;
    const CollectionState& state = outlet_.ledger.state(name);
    sweep_ = {outlet_.targets.find(name), generation, *state.to_sweep};
    if (state.to_redact) {
      sweep_->redaction = std::make_shared<const FieldRules>(
          make_redaction(sweep_->binding->route.rules, state.history));
    }
    return;
  }
}

void Sweeper::admit_page(KeyPage strays) {
  const auto ids = std::make_shared<const std::vector<bson::OwnedValue>>(std::move(strays.ids));
  Step step{.owners = {ids, sweep_->redaction}};
  const WallTime now = wiring_.scheduler.wall_time();
  for (const bson::OwnedValue& id : *ids) {
    step.changes.push_back(make_refresh(sweep_->binding, id.view(), now));
    step.changes.back().redaction = sweep_->redaction.get();
    step.bytes += sizeof id + id.view().bytes.size();
  }
  step.marks.emplace_back(
      outlet_.index, SweepMark{sweep_->binding->route.source, sweep_->generation, strays.next});
  outlet_.sequencer->admit(std::move(step));
  if (strays.next) {
    sweep_->from = *std::move(strays.next);
  } else {
    sweep_.reset();
  }
}

}  // namespace leafcutter
