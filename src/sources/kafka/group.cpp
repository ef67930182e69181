#include <condition_variable>
#include <future>
#include <mutex>
#include <thread>

#include "clients/kafka_groups.h"
#include "clients/kafka_member.h"
#include "sources/kafka_source.h"

namespace leafcutter {
namespace {

using namespace std::chrono_literals;
using kafka::Member;

constexpr Duration longest_release = 20s;
/// A rebalance waits for releases, and for the sessions of dead members to end.
constexpr Duration longest_join = 45s;
constexpr Duration longest_leave = 2s;
constexpr Duration poll_interval = 200ms;
constexpr Duration pause_after_fatal_error = 1s;

/// What a group's callers share with the thread that keeps it a member.
class Membership {
 public:
  Membership(KafkaAccess access, std::string name)
      : access_(std::move(access)), name_(std::move(name)) {}

  void subscribe(const std::vector<std::string>& topics) {
    const std::scoped_lock lock(mutex_);
    if (topics == topics_) return;
    topics_ = topics;
    joining_since_ = kafka::now();
    wake();
  }

  Result<Assignment> assignment() {
    const std::scoped_lock lock(mutex_);
    if (assignment_.number != 0 || topics_.empty()) return assignment_;
    if (trouble_) return Failure(*trouble_);
    if (member_ && kafka::now() > joining_since_ + longest_join) {
      return member_->failure_to_join(RD_KAFKA_RESP_ERR__TIMED_OUT);
    }
    return assignment_;
  }

  void release(std::uint64_t number) {
    const std::scoped_lock lock(mutex_);
    if (number != assignment_.number || !assignment_.is_revoked) return;
    assignment_ = {};
    generation_.reset();
    joining_since_ = kafka::now();
    wake();
  }

  Result<> commit(std::uint64_t number, const Bookmarks& bookmarks) {
    // Held until the commit is on its way, so that the member cannot let go and rejoin before.
    std::unique_lock lock(mutex_);
    if (!owns(number)) return lose(number);
    if (bookmarks.empty()) return {};
    const std::shared_ptr<const Member> member = member_;
    const Result<kafka::OwnedQueue> answer = member->send_commit(bookmarks);
    lock.unlock();
    Result<> outcome = answer ? member->await_commit(*answer) : Failure(answer.error());
    lock.lock();
    // Once more, since the library sends a commit again with whatever standing it has by then.
    if (!owns(number) || (!outcome && outcome.error().cause == Cause::superseded)) {
      return lose(number);
    }
    if (outcome) trouble_.reset();
    return outcome;
  }

  void stop() {
    const std::scoped_lock lock(mutex_);
    is_stopping_ = true;
    wake();
  }

  /// Returns after stop(), once it has left the group.
  void serve() {
    std::unique_lock lock(mutex_);
    while (true) {
      changed_.wait(lock, [&] { return is_stopping_ || !topics_.empty(); });
      if (is_stopping_) return;
      trouble_ = be_member(lock);
      revoke();
      std::shared_ptr<Member> leaving = std::move(member_);
      lock.unlock();
      leaving.reset();
      lock.lock();
      changed_.wait_for(lock, pause_after_fatal_error, [&] { return is_stopping_; });
      changed_.wait(lock, [&] { return is_stopping_ || trouble_->remedy == Remedy::retry; });
    }
  }

 private:
  /// Returns why this member cannot go on.
  Error be_member(std::unique_lock<std::mutex>& lock) {
    auto opened = Member::open(access_, name_);
    if (!opened) return std::move(opened).error();
    member_ = *std::move(opened);
    Member& member = *member_;
    std::vector<std::string> subscribed;
    while (!is_stopping_) {
      if (subscribed != topics_) {
        subscribed = topics_;
        if (Result<> done = member.subscribe(subscribed); !done) return std::move(done).error();
      }
      if (release_by_ && (!generation_ || kafka::now() > *release_by_)) {
        revoke();
        member.let_go();
      }
      lock.unlock();
      Member::News news = member.poll(poll_interval);
      lock.lock();
      if (auto* trouble = std::get_if<Member::Trouble>(&news)) {
        if (trouble->is_fatal) return std::move(trouble->error);
        trouble_ = std::move(trouble->error);
      } else if (auto* assigned = std::get_if<Member::Assigned>(&news)) {
        assignment_ = {.number = ++assignments_, .parts = std::move(assigned->parts)};
        generation_ = assigned->generation;
        release_by_.reset();
        trouble_.reset();
      } else if (const auto* revoked = std::get_if<Member::Revoked>(&news)) {
        note(*revoked);
      }
    }
    return {};
  }

  void note(Member::Revoked revoked) {
    assignment_.is_revoked = assignment_.number != 0;
    release_by_ = kafka::now() + longest_release;
    if (revoked.is_lost) {
      generation_.reset();
    } else {
      trouble_.reset();
    }
  }

  /// For good: nothing more of this assignment can be committed.
  void revoke() {
    assignment_.is_revoked = assignment_.number != 0;
    generation_.reset();
    release_by_.reset();
  }

  /// The library rejoins without waiting for let_go() if a topic changes during a rebalance.
  [[nodiscard]] bool owns(std::uint64_t number) const {
    return number == assignment_.number && generation_ && member_->generation() == generation_;
  }

  Failure lose(std::uint64_t number) {
    if (number != 0 && number == assignment_.number) {
      assignment_.is_revoked = true;
      generation_.reset();
      wake();
    }
    return halt("group " + name_ + " has taken this worker's partitions back", {},
                Cause::superseded);
  }

  void wake() {
    changed_.notify_all();
    if (member_) member_->wake();
  }

  const KafkaAccess access_;
  const std::string name_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::shared_ptr<Member> member_;
  std::vector<std::string> topics_;
  Assignment assignment_;
  std::uint64_t assignments_ = 0;
  std::optional<std::int32_t> generation_;  ///< Of the assignment, while it may commit.
  std::optional<Instant> release_by_;       ///< While a rebalance waits for this member.
  std::optional<Error> trouble_;
  Instant joining_since_;
  bool is_stopping_ = false;
};

class KafkaGroup final : public Group {
 public:
  KafkaGroup(const KafkaAccess& access, const std::string& name,
             std::unique_ptr<kafka::Client> admin)
      : name_(name),
        admin_(std::move(admin)),
        membership_(std::make_shared<Membership>(access, name)) {
    std::packaged_task<void()> serve([membership = membership_] { membership->serve(); });
    has_left_ = serve.get_future();
    thread_ = std::thread(std::move(serve));
  }
  KafkaGroup(const KafkaGroup&) = delete;
  KafkaGroup& operator=(const KafkaGroup&) = delete;

  ~KafkaGroup() override {
    membership_->stop();
    // The library has no way to cut its wait for a coordinator short.
    if (has_left_.wait_for(longest_leave) == std::future_status::ready) {
      thread_.join();
    } else {
      thread_.detach();
    }
  }

  void subscribe(const std::vector<std::string>& topics) override {
    membership_->subscribe(topics);
  }
  Result<Assignment> assignment() override { return membership_->assignment(); }
  void release(std::uint64_t number) override { membership_->release(number); }
  Result<> commit(std::uint64_t number, const Bookmarks& bookmarks) override {
    return membership_->commit(number, bookmarks);
  }
  Result<Bookmarks> committed(std::span<const Part> parts) override {
    return kafka::committed_offsets(*admin_, name_, parts);
  }
  Result<bool> has_members() override { return kafka::has_members(*admin_, name_); }

 private:
  std::string name_;
  /// Not the member's client, whose requests would wait behind a rebalance.
  std::unique_ptr<kafka::Client> admin_;
  std::shared_ptr<Membership> membership_;
  std::future<void> has_left_;
  std::thread thread_;
};

}  // namespace

Result<std::unique_ptr<Group>> open_group(const KafkaAccess& access, const std::string& name) {
  LC_ASSIGN(auto admin, kafka::open_onlooker(access, name));
  return std::make_unique<KafkaGroup>(access, name, std::move(admin));
}

}  // namespace leafcutter
