#pragma once

#include <algorithm>
#include <map>

#include "simulation/workers/fake_topics.h"

namespace leafcutter::simulation {

/// A consumer group's coordinator. Its members are known by their links.
class Coordinator {
 public:
  Coordinator(World& world, const Broker& broker) : world_(world), broker_(broker) {}

  void join(const Link* member) {
    members_.try_emplace(number_of(member));
    revoke_all();
  }
  /// Also one that does not know of it.
  void expel(const Link* member) {
    if (members_.erase(number_of(member)) > 0) revoke_all();
  }
  void release(const Link* member) {
    members_[number_of(member)] = {};
    revoke_all();
  }
  /// Null for one that is no member.
  [[nodiscard]] const Assignment* assignment_of(const Link* member) {
    const auto found = members_.find(number_of(member));
    return found == members_.end() ? nullptr : &found->second;
  }
  /// The next link at that address is another member.
  void forget(const Link* member) {
    expel(member);
    numbers_.erase(member);
  }
  [[nodiscard]] bool has_members() const { return !members_.empty(); }

  Bookmarks committed;

 private:
  /// Addresses must not decide any order.
  std::size_t number_of(const Link* member) {
    return numbers_.try_emplace(member, ++last_number_).first->second;
  }

  void revoke_all() {
    bool is_awaited = false;
    for (auto& [member, given] : members_) is_awaited |= given.is_revoked = given.number != 0;
    if (is_awaited || members_.empty()) return;
    ++generation_;
    for (auto& [member, given] : members_) given.number = generation_;
    for (const Topic& topic : broker_.topics) {
      for (Part part{topic.name}; part.number < topic.partitions; ++part.number) {
        const auto chosen = static_cast<std::ptrdiff_t>(world_.dice.below(members_.size()));
        std::next(members_.begin(), chosen)->second.parts.push_back(part);
      }
    }
    log::debug("group: generation {} has {} member(s)", generation_, members_.size());
  }

  World& world_;
  const Broker& broker_;
  std::map<const Link*, std::size_t> numbers_;
  std::map<std::size_t, Assignment> members_;
  std::size_t last_number_ = 0;
  std::uint64_t generation_ = 0;
};

class FakeGroup final : public Group {
 public:
  FakeGroup(Link& link, Coordinator& coordinator) : link_(link), coordinator_(coordinator) {}

  void subscribe(const std::vector<std::string>& topics) override {
    if (topics.empty()) return coordinator_.expel(&link_);
    coordinator_.join(&link_);
  }

  /// One that was expelled takes a while to find out.
  Result<Assignment> assignment() override {
    if (const Assignment* given = coordinator_.assignment_of(&link_)) return known_ = *given;
    if (!link_.world().dice.one_in(20)) return known_;
    known_.is_revoked = known_.number != 0;
    if (!known_.is_revoked) coordinator_.join(&link_);
    return known_;
  }

  void release(std::uint64_t /*number*/) override {
    known_ = {};
    coordinator_.release(&link_);
  }

  Result<> commit(std::uint64_t number, const Bookmarks& bookmarks) override {
    return link_.call([&]() -> Result<> {
      const Assignment* given = coordinator_.assignment_of(&link_);
      if (given == nullptr || given->number != number) {
        known_.is_revoked = known_.number == number;
        return halt("the group has moved on", {}, Cause::superseded);
      }
      for (const auto& [part, bookmark] : bookmarks) {
        if (!std::ranges::contains(given->parts, part)) link_.world().fail("a foreign commit");
        coordinator_.committed[part] = bookmark;
      }
      return {};
    });
  }

  Result<Bookmarks> committed(std::span<const Part> parts) override {
    return link_.call([&]() -> Result<Bookmarks> {
      Bookmarks found = coordinator_.committed;
      std::erase_if(found,
                    [&](const auto& each) { return !std::ranges::contains(parts, each.first); });
      return found;
    });
  }

  Result<bool> has_members() override { return coordinator_.has_members(); }

 private:
  Link& link_;
  Coordinator& coordinator_;
  Assignment known_;
};

}  // namespace leafcutter::simulation
