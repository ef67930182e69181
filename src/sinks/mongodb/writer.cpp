#include "sinks/mongodb/writer.h"

#include <algorithm>
#include <set>

#include "clients/mongo_errors.h"
#include "sinks/mongodb/fence.h"
#include "sinks/mongodb/target_writes.h"

namespace leafcutter::mongo_sink {
namespace {

class MongoWriter final : public Writer {
 public:
  MongoWriter(const Destination& destination, Transactions& transactions, std::size_t lane)
      : destination_(destination), transactions_(transactions), lane_(lane) {}

  Result<std::vector<Reject>> write(const Batch& batch) override {
    std::deque<TargetWrites> targets;
    for (auto rest = batch.writes; !rest.empty();) {
      const auto other = std::ranges::find_if(
          rest, [&](const Write& write) { return write.route != rest.front().route; });
      const auto count = static_cast<std::size_t>(other - rest.begin());
      targets.emplace_back(destination_, transactions_, rest.first(count));
      rest = rest.subspan(count);
    }
    if (targets.empty()) return {};

    Result<> written = try_methods(targets, batch.stamp);
    if (written) return {};
    Error& error = written.error();
    if (error.cause == Cause::collection_replaced) error.cause = Cause::target_gone;
    if (batch.writes.size() > 1 || error.code != mongo::code::duplicate_key)
      return Failure(std::move(error));
    // Its outdated version may hold the value that the other document waits for.
    LC_TRY(in_transaction(targets, batch.stamp, &TargetWrites::withdraw));
    error.cause = Cause::conflict;
    return std::vector<Reject>{{0, std::move(error)}};
  }

 private:
  Result<> try_methods(std::deque<TargetWrites>& targets, Stamp stamp) {
    Method method = expects_surprises_ ? Method::by_probe : Method::by_guess;
    // Only the `_id` index of one shard would stand between an insert and a second copy.
    if (destination_.topology.kind == mongo::Topology::Kind::sharded) method = Method::rewrite;
    while (true) {
      bool met_surprise = false;
      Result<> written = in_transaction(targets, stamp, [&](TargetWrites& target) -> Result<> {
        LC_ASSIGN(const bool was_surprised, target.send(method));
        met_surprise = met_surprise || was_surprised;
        return {};
      });
      // A replay, or a copy beside live writes, meets existing keys in batch after batch.
      if (written) expects_surprises_ = met_surprise;
      if (written || written.error().remedy != Remedy::reject || method == Method::rewrite ||
          written.error().code == mongo::code::validation_failed) {
        return written;
      }
      const bool may_be_bad_guess =
          method == Method::by_guess && written.error().code == mongo::code::duplicate_key;
      method = may_be_bad_guess ? Method::by_probe : Method::rewrite;
    }
  }

  template <class Action>
  Result<> in_transaction(std::deque<TargetWrites>& targets, Stamp stamp, Action action) {
    LC_TRY(transactions_.begin());
    std::set<std::string_view> fenced;
    for (TargetWrites& target : targets) {
      const std::string& database = target.target().name.database;
      if (fenced.insert(database).second) {
        bson::Builder command = pass_fence(destination_, lane_, stamp);
        LC_ASSIGN(const auto passed,
                  mongo::halting_on_reject(transactions_.write(database, command)));
        if (passed["n"].as_integer() != 1)
          return Failure(explain_shut_fence(destination_, database));
      }
      LC_TRY(std::invoke(action, target));
    }
    return transactions_.commit();
  }

  const Destination& destination_;
  Transactions& transactions_;
  std::size_t lane_;
  bool expects_surprises_ = false;
};

}  // namespace

std::unique_ptr<Writer> make_writer(const Destination& destination, Transactions& transactions,
                                    std::size_t lane) {
  return std::make_unique<MongoWriter>(destination, transactions, lane);
}

}  // namespace leafcutter::mongo_sink
