#pragma once

#include <list>
#include <memory>
#include <optional>

#include "simulation/fake_scheduler.h"
#include "simulation/fake_store.h"
#include "simulation/workers/fake_group.h"
#include "simulation/workers/shared_sink.h"
#include "worker/worker.h"

namespace leafcutter::simulation {

/// Real workers over fake ports, that come and go while the topics are written.
class Fleet {
 public:
  explicit Fleet(std::uint64_t seed);

  /// Writes, and workers that start and stop in good order.
  void cruise(std::size_t steps);
  /// Also crashes, freezes, lost replies, compaction, outages and changes of rules and targets.
  void storm(std::size_t steps);
  /// Lets one more worker run once, and judges the copy.
  void conclude();

  World world;

 private:
  struct Process {
    Process(Fleet& fleet, Patience patience);

    Link link;
    const Config config;
    FakeTopics topics;
    FakeStore store;
    std::optional<FakeScheduler> scheduler;
    worker::Wiring wiring;
    std::optional<worker::Worker> worker;
    bool is_running = false;  ///< Its step is on the stack.
  };

  [[nodiscard]] Config config() const;
  Process* start(bool once);
  void step();
  void write();
  void strike();
  void freeze(Process& process);
  void stop_all();
  void bury_the_dead();
  void judge(Name name, Key key);
  void judge_by_verify();

  Broker broker_{world};
  Coordinator coordinator_{world, broker_};
  SharedServer server_;
  std::optional<SharedServer::Contents> backup_;
  State state_;
  std::size_t memory_;
  std::size_t batch_documents_;
  bool hides_note_ = false;
  bool has_bad_documents_ = false;
  std::size_t started_ = 0;
  std::list<Process> processes_;
  std::vector<Process*> stack_;
};

}  // namespace leafcutter::simulation
