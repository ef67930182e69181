#include "sinks/sqlite/sqlite_sink.h"

#include <fmt/format.h>

#include <mutex>
#include <unordered_map>

#include "sinks/sqlite/ledger.h"
#include "sinks/sqlite/row_writer.h"
#include "sinks/sqlite/sqlite_reader.h"
#include "sinks/sqlite/table.h"
#include "sinks/sqlite/turn.h"

namespace leafcutter::sqlite {
namespace {

constexpr std::size_t cache_bytes = 6 * mebibyte;
// A page that is written many times within this much log reaches the file once.
constexpr std::size_t log_bytes = 128 * mebibyte;

std::filesystem::path real_path(const std::filesystem::path& path) {
  std::error_code error;
  auto real = std::filesystem::weakly_canonical(std::filesystem::absolute(path, error), error);
  return error ? path : real;
}

class SqliteSink final : public Sink {
 public:
  SqliteSink(const SinkConfig& sink, std::filesystem::path path)
      : sink_(sink),
        path_(std::move(path)),
        real_path_(real_path(path_)),
        reader_(path_, sink.deletes) {}

  // The connection that writes must be the last to close, or the log is not folded into the file.
  ~SqliteSink() override { reader_.close(); }

  Result<SinkFacts> connect(const Owner& owner) override {
    const std::scoped_lock guard(mutex_);
    tenant_ = {.pipeline = owner.pipeline,
               .sink = sink_.name,
               .deployment = owner.deployment,
               .book = owner.book,
               .holding = {owner.holder}};
    has_own_book_ = has_own_book(owner);
    SinkFacts facts{.checkpoint = std::vector<Record>()};
    const auto load = [&](Database& database) -> Result<> {
      LC_ASSIGN(const bool is_known, has_ledger(database));
      if (!is_known) return {};
      LC_ASSIGN(facts.checkpoint, load_checkpoint(database, tenant_));
      LC_ASSIGN(facts.epoch, highest_epoch(database, tenant_));
      return {};
    };
    LC_TRY(reader_.read(load));
    return facts;
  }

  [[nodiscard]] std::string address(const Route& route) const override {
    return fmt::format("sqlite:{} {}", real_path(path_).string(),
                       quote_name(fold_name(route.target)));
  }

  Result<std::vector<MarkedSource>> marked() override {
    const std::scoped_lock guard(mutex_);
    std::vector<MarkedSource> sources;
    const auto load = [&](Database& database) -> Result<> {
      LC_ASSIGN(const bool is_known, has_ledger(database));
      if (!is_known) return {};
      LC_ASSIGN(const auto names, marked_collections(database, tenant_));
      for (const std::string& name : names) sources.push_back({Namespace::parse(name)});
      return {};
    };
    LC_TRY(reader_.read(load));
    return sources;
  }

  Result<TargetState> inspect(const Route& route) override {
    LC_TRY(check_names(route));
    const std::scoped_lock guard(mutex_);
    TargetState state = Roster().state(Tenancy::vacant, route.share);
    const auto look = [&](Database& database) -> Result<> {
      LC_ASSIGN(const Table table, look_at(database, route.target));
      LC_ASSIGN(const Tenancy tenancy, judge(database, table, route, tenant_, sink_.adopt));
      state = table.mark.value_or(Mark()).roster.state(tenancy, route.share);
      return {};
    };
    // The reader's connection would parse the whole schema again after each claim.
    LC_TRY(database_ ? transact(Access::read, [&] { return look(*database_); })
                     : reader_.read(look));
    inspections_.note(route, state);
    return state;
  }

  Result<> begin_epoch(std::uint64_t epoch) override {
    const std::scoped_lock guard(mutex_);
    if (!database_) {
      LC_ASSIGN(Database opened, Database::open(path_, Role::sink, Access::write, cache_bytes));
      LC_TRY(opened.use_write_ahead_log(log_bytes));
      const Turn turn(real_path_);
      LC_TRY(opened.transaction(Access::write, [&] { return create_ledger(opened); }));
      database_ = std::move(opened);
    }
    tenant_.holding.epoch = epoch;
    // A worker's waits for its first claim: only a roster can tell others that it is to be removed.
    if (!has_own_book_) return {};
    LC_TRY(transact(Access::write, [&] { return raise_fence(*database_, tenant_); }));
    return {};
  }

  Result<> claim(const Route& route, std::optional<bson::Document> /*collation*/) override {
    LC_TRY(check_names(route));
    const std::scoped_lock guard(mutex_);
    Table table;
    const auto take = [&]() -> Result<> {
      LC_TRY(is_fenced() ? check_fence() : raise_fence(*database_, tenant_));
      LC_ASSIGN(table, claim_table(*database_, route, tenant_, sink_, inspections_));
      return {};
    };
    LC_TRY(transact(Access::write, take));
    claimed_[fold_name(route.target)] = {route.source.text(), route.share, table.has_deleted_at};
    return {};
  }

  std::unique_ptr<Writer> writer(std::size_t /*lane*/) override {
    return std::make_unique<Lane>(*this);
  }

  TargetReader* reader() override { return &reader_; }

 private:
  struct Claim {
    std::string source;
    Share share;
    bool has_deleted_at = false;
  };

  class Lane final : public Writer {
   public:
    explicit Lane(SqliteSink& sink) : sink_(sink) {}
    Result<std::vector<Reject>> write(const Batch& batch) override { return sink_.write(batch); }

   private:
    SqliteSink& sink_;
  };

  /// A transaction that first makes sure that nobody has removed what was claimed.
  Result<> transact(Access access, const std::function<Result<>()>& work) {
    if (!database_) return halt("a SQLite sink was used before its epoch began");
    constexpr std::string_view schema_version = "PRAGMA schema_version";
    const auto checked_work = [&]() -> Result<std::int64_t> {
      LC_ASSIGN(const std::int64_t version, database_->integer(schema_version));
      if (version != checked_schema_) LC_TRY(check_claims());
      LC_TRY(work());
      return database_->integer(schema_version);
    };
    std::optional<Turn> turn;
    if (access == Access::write) turn.emplace(real_path_);
    LC_ASSIGN(checked_schema_, database_->transaction(access, checked_work));
    return {};
  }

  [[nodiscard]] Failure gone(std::string_view table) const {
    return halt(fmt::format("table \"{}\" in {} was dropped or replaced", table, database_->name()),
                {}, Cause::target_gone);
  }

  Result<> check_claims() {
    LC_TRY(database_->refresh_schema());
    LC_ASSIGN(const bool is_known, has_ledger(*database_));
    if (!is_known) return gone(fmt::format("{}*", reserved_prefix));
    for (auto& [target, claim] : claimed_) {
      LC_ASSIGN(const Table table, look_at(*database_, target));
      const bool lacks_column = sink_.deletes == Deletes::soft && !table.has_deleted_at;
      if (!table.is_sealed || lacks_column) return gone(target);
      claim.has_deleted_at = table.has_deleted_at;
    }
    return {};
  }

  [[nodiscard]] bool is_fenced() const { return has_own_book_ || !claimed_.empty(); }

  /// Without its fence a holder writes nothing, not even a checkpoint. The marks tell why it went.
  Result<> check_fence() {
    LC_ASSIGN(const bool stands, has_fence(*database_, tenant_));
    if (stands) return {};
    Failure reason = gone(fmt::format("{}epochs", reserved_prefix));
    for (const auto& [target, claim] : claimed_) {
      Result<Mark> mark = own_mark(target, claim);
      if (mark) continue;
      reason = Failure(std::move(mark).error());
      if (reason.error().cause != Cause::target_gone) break;
    }
    return reason;
  }

  Result<Mark> own_mark(const std::string& target, const Claim& claim) {
    LC_ASSIGN(std::optional<Mark> mark, load_mark(*database_, target));
    if (!mark) return gone(target);
    if (!mark->is_of(tenant_, claim.source)) {
      return halt(fmt::format(R"(pipeline "{}" has adopted table "{}" in {})", mark->pipeline,
                              target, database_->name()),
                  "give each pipeline a `target` of its own");
    }
    if (mark->roster.holds(tenant_.holding, claim.share)) return *std::move(mark);
    return mark->roster.supersedes(tenant_.holding, claim.share) ? superseded(database_->name())
                                                                 : gone(target);
  }

  Result<RowWriter> open_table(const Route& route) {
    const auto claim = claimed_.find(fold_name(route.target));
    if (claim == claimed_.end()) return halt("table \"" + route.target + "\" was not claimed");
    LC_ASSIGN(Mark mark, own_mark(route.target, claim->second));
    return RowWriter(*database_, route.target, std::move(mark), sink_.deletes,
                     claim->second.has_deleted_at);
  }

  Result<> write_rows(const Batch& batch, std::vector<Reject>& rejects) {
    std::unordered_map<std::string_view, RowWriter> tables;
    std::string json;
    for (std::size_t index = 0; index < batch.writes.size(); ++index) {
      const Write& write = batch.writes[index];
      auto table = tables.find(write.route->target);
      if (table == tables.end()) {
        LC_ASSIGN(RowWriter opened, open_table(*write.route));
        table = tables.emplace(write.route->target, std::move(opened)).first;
      }
      Result<> outcome = table->second.apply(write, json);
      if (outcome) continue;
      // A trigger's RAISE(ROLLBACK) takes the earlier writes with it.
      if (outcome.error().remedy != Remedy::reject || !database_->in_transaction()) return outcome;
      rejects.push_back({index, std::move(outcome).error()});
    }
    return {};
  }

  Result<std::vector<Reject>> write(const Batch& batch) {
    const std::scoped_lock guard(mutex_);
    std::vector<Reject> rejects;
    const auto apply = [&]() -> Result<> {
      if (is_fenced()) LC_TRY(check_fence());
      LC_TRY(write_rows(batch, rejects));
      if (batch.checkpoint == nullptr || !rejects.empty()) return {};
      return save_checkpoint(*database_, tenant_, *batch.checkpoint);
    };
    LC_TRY(transact(Access::write, apply));
    return rejects;
  }

  const SinkConfig& sink_;
  std::filesystem::path path_;
  std::filesystem::path real_path_;
  Reader reader_;

  std::mutex mutex_;
  Tenant tenant_;
  Inspections inspections_;
  std::optional<Database> database_;  ///< From begin_epoch on.
  bool has_own_book_ = true;
  std::unordered_map<std::string, Claim> claimed_;  ///< By folded name.
  std::int64_t checked_schema_ = -1;
};

}  // namespace
}  // namespace leafcutter::sqlite

namespace leafcutter {

std::unique_ptr<Sink> make_sqlite_sink(const SinkConfig& sink, const SqliteSinkConfig& settings) {
  return std::make_unique<sqlite::SqliteSink>(sink, settings.path);
}

}  // namespace leafcutter
