#include "state/sqlite_store.h"

#include <csignal>

#include "base/bytes.h"
#include "clients/sqlite.h"
#include "unit/scratch_folder.h"
#include "unit/store_contract.h"

namespace leafcutter {
namespace {

namespace fs = std::filesystem;
using sqlite::Access;
using sqlite::Database;
using sqlite::Role;
using testing::HasSubstr;

struct StateFile {
  [[nodiscard]] std::unique_ptr<Store> open(const std::string& pipeline) const {
    return must(open_sqlite_store(path, pipeline));
  }

  ScratchFolder folder;
  fs::path path = folder.path() / "state.db";
};

class SqliteStore : public testing::Test, public StateFile {
 protected:
  [[nodiscard]] Database connect(Role role = Role::state) const {
    return must(Database::open(path, role, Access::write, mebibyte));
  }

  void expect_refused_and_untouched(const std::string& reason) const {
    const std::string before = contents_of(path);
    const Error error = must_fail(open_sqlite_store(path, "shop"));
    EXPECT_EQ(error.remedy, Remedy::halt);
    EXPECT_THAT(error.message, testing::AllOf(HasSubstr(reason), HasSubstr(path.string())));
    EXPECT_TRUE(contents_of(path) == before);
  }
};

}  // namespace

INSTANTIATE_TYPED_TEST_SUITE_P(Sqlite, StoreContract, StateFile);

namespace {

TEST_F(SqliteStore, CreatesItsFolderAndOnlyPrivateFiles) {
  path = folder.path() / "new" / "state.db";
  const auto store = open("shop");
  ASSERT_TRUE(must(store->try_lock()));
  for (const char* suffix : {"", "-wal", "-shm", "-lock"}) {
    EXPECT_EQ(fs::status(path.string() + suffix).permissions(),
              fs::perms::owner_read | fs::perms::owner_write);
  }
}

TEST_F(SqliteStore, TwoSpellingsOfAPathShareTheLock) {
  const auto store = open("shop");
  ASSERT_TRUE(must(store->try_lock()));
  fs::create_symlink(path, folder.path() / "link.db");
  EXPECT_FALSE(must(must(open_sqlite_store(folder.path() / "." / "link.db", "shop"))->try_lock()));
}

TEST_F(SqliteStore, AKilledProcessLeavesItsRecordsAndNoLock) {
  const auto save_and_die = [&] {
    const auto store = open("shop");
    if (must(store->try_lock())) must(store->save("sink", {{{"k", "v"}}}));
    std::raise(SIGKILL);
  };
  EXPECT_EXIT(save_and_die(), testing::KilledBySignal(SIGKILL), "");
  const auto store = open("shop");
  EXPECT_TRUE(must(store->try_lock()));
  EXPECT_THAT(must(store->load("sink")), testing::ElementsAre(Record{"k", "v"}));
}

TEST_F(SqliteStore, ThreadsMayCreateOneFileAtOnce) {
  {
    std::array<std::jthread, 6> threads;
    for (auto& thread : threads) thread = std::jthread([&] { must(open("shop")->raise_epoch(0)); });
  }
  EXPECT_EQ(must(open("shop")->raise_epoch(0)), 7);
}

TEST_F(SqliteStore, AnotherDatabaseIsRefused) {
  must(connect().execute("CREATE TABLE mine (x)"));
  expect_refused_and_untouched("some other SQLite database");
}

TEST_F(SqliteStore, ANewerFormatIsRefused) {
  must(open("shop")->raise_epoch(0));
  must(connect().execute("PRAGMA user_version = 2"));
  expect_refused_and_untouched("has format 2");
}

TEST_F(SqliteStore, DamageToAnyPageIsRefused) {
  must(open("shop")->raise_epoch(0));
  const std::string intact = contents_of(path);
  constexpr std::size_t page = 4096;
  for (std::size_t offset = 0; offset < intact.size(); offset += page) {
    std::ofstream(path) << std::string(intact).replace(offset, page, page, 'x');
    expect_refused_and_untouched("damaged");
  }
  for (const std::size_t size : {std::size_t{1}, std::size_t{50}, intact.size() / 2}) {
    std::ofstream(path) << intact.substr(0, size);
    expect_refused_and_untouched("damaged");
  }
}

TEST_F(SqliteStore, AFileThatIsDeletedInUseStopsTheRun) {
  const auto store = open("shop");
  fs::remove(path);
  EXPECT_THAT(must_fail(store->raise_epoch(0)).message, HasSubstr("deleted or replaced"));
}

TEST_F(SqliteStore, AFullDiskStopsTheStateButOnlyDelaysASink) {
  const auto overfill = [&](Role role) {
    return must_fail(connect(role).execute(
        "PRAGMA max_page_count = 2; CREATE TABLE t AS SELECT zeroblob(100000)"));
  };
  EXPECT_EQ(overfill(Role::state).remedy, Remedy::halt);
  EXPECT_THAT(overfill(Role::state).hint, HasSubstr("free some space"));
  EXPECT_EQ(overfill(Role::sink).remedy, Remedy::retry);
}

}  // namespace
}  // namespace leafcutter
