#include "simulation/scenario.h"

#include "bson/builder.h"

namespace leafcutter::simulation {
namespace {

bson::OwnedDocument rank_from(std::size_t least) {
  return bson::Builder().open("rank").int32("$gte", static_cast<std::int32_t>(least)).finish();
}

SinkPlan draw_sink(Dice& dice, std::size_t number) {
  SinkPlan sink{.name = "s" + std::to_string(number),
                .kind = dice.pick({SinkKind::fenced, SinkKind::committing, SinkKind::unfenced,
                                   SinkKind::rebuilding, SinkKind::file, SinkKind::webhook,
                                   SinkKind::topic, SinkKind::warehouse}),
                .deletes = dice.pick(
                    {Deletes::hard, Deletes::hard, Deletes::hard, Deletes::soft, Deletes::ignore}),
                .on_drop = dice.one_in(5) ? OnDrop::keep : OnDrop::mirror,
                .batch = {.documents = dice.pick<std::size_t>({1, 2, 5, 5000}),
                          .bytes = dice.pick<std::size_t>({300, mebibyte, mebibyte}),
                          .linger = Duration(dice.one_in(5) ? 200 : 0)},
                .filters_users = dice.one_in(6)};
  if (!sink.shows_documents() || sink.kind == SinkKind::rebuilding) {
    sink.deletes = Deletes::hard;
    sink.on_drop = OnDrop::mirror;
  } else {
    sink.has_unique_index = !sink.retains() && sink.is_fenced() && dice.one_in(3);
  }
  return sink;
}

}  // namespace

Scenario Scenario::plain(Dice& dice) {
  Scenario scenario{.memory = dice.pick({32 * kibibyte, 128 * kibibyte, mebibyte, 64 * mebibyte}),
                    .events_per_batch = dice.pick({2, 10, 5000}),
                    .least_rank = dice.below(3),
                    .is_sharded = dice.one_in(4),
                    .odds = {.error = dice.pick<std::size_t>({0, 8, 30}),
                             .crash = dice.pick<std::size_t>({0, 60, 200})},
                    .write_odds = dice.pick<std::size_t>({3, 8, 25}),
                    .late_arrival_odds = dice.pick<std::size_t>({20, 300}),
                    .bad_document_odds = dice.pick<std::size_t>({0, 0, 12}),
                    .most_padding = dice.pick<std::size_t>({0, 400})};
  for (std::size_t left = dice.pick({1, 1, 2, 3}); left > 0; --left) {
    scenario.sinks.push_back(draw_sink(dice, scenario.sinks.size()));
  }
  return scenario;
}

Scenario Scenario::turbulent(Dice& dice) {
  Scenario scenario = plain(dice);
  while (scenario.is_plain()) {
    scenario.reshapes = dice.one_in(2);
    scenario.forgets = dice.one_in(4);
    scenario.reconfigures = dice.one_in(4);
    scenario.meddles = dice.one_in(4);
  }
  if (scenario.reconfigures) {
    scenario.sinks.push_back(draw_sink(dice, scenario.sinks.size()));
    scenario.sinks.back().is_in_file = false;
  }
  return scenario;
}

Config Scenario::config() const {
  std::vector<CollectionRules> patterns{{.pattern = {names[users]}, .optional = true},
                                        {.pattern = {names[orders]}, .optional = true},
                                        {.pattern = {{"shop", "logs_*"}}}};
  if (watches_extra) patterns.push_back({.pattern = {names[extra]}});

  Config config{.name = "shop",
                .source = {.batch = events_per_batch},
                .collections = patterns,
                .memory = memory};
  config.collections[users].exclude.push_back({"secret"});
  if (hides_note) config.collections[users].exclude.push_back({"note"});
  if (least_rank > 0) config.collections[orders].where = rank_from(least_rank);
  for (const SinkPlan& plan : sinks) {
    if (!plan.is_in_file) continue;
    SinkConfig sink{.name = plan.name,
                    .role = plan.is_log() ? Role::log : Role::mirror,
                    .target = "{db}.{collection}",
                    .deletes = plan.deletes,
                    .on_drop = plan.on_drop,
                    .batch = plan.batch};
    sink.log.is_keyed = sink.log.tombstones = plan.kind == SinkKind::topic;
    if (plan.kind == SinkKind::warehouse) sink.log.format = LogFormat::row;
    if (plan.filters_users) {
      sink.collections = patterns;
      sink.collections[users].where = rank_from(1);
    }
    config.sinks.push_back(std::move(sink));
  }
  return config;
}

}  // namespace leafcutter::simulation
