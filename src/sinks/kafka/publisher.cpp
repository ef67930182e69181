#include "sinks/kafka/publisher.h"

#include <xxhash.h>

#include "clients/kafka_errors.h"

namespace leafcutter::kafka {
namespace {

/// Equal for a batch and its repeat. Each message holds a stamp of its own.
std::uint64_t fingerprint_of(const Batch& batch) {
  std::uint64_t hash = XXH3_64bits_withSeed(&batch.stamp, sizeof batch.stamp, batch.writes.size());
  for (const Write* write : {&batch.writes.front(), &batch.writes.back()}) {
    const std::string_view bytes = write->document.value_or(bson::Document()).bytes();
    hash = XXH3_64bits_withSeed(bytes.data(), bytes.size(), hash);
  }
  return hash;
}

}  // namespace

Publisher::Publisher(const Context& context, Keeper& keeper, Book& book,
                     std::unique_ptr<Producer> producer, std::string transactional_id)
    : book_(book),
      producer_(std::move(producer)),
      transactional_id_(std::move(transactional_id)),
      sender_(context, keeper, *producer_) {}

Result<std::vector<Reject>> Publisher::write(const Batch& batch) {
  if (const Result<> done = attempt(batch); !done) return Failure(diagnose(done.error()));
  return batch.writes.empty() || !progress_ ? std::vector<Reject>() : progress_->rejects;
}

Result<> Publisher::attempt(const Batch& batch) {
  if (const auto& breakage = producer_->breakage()) return Failure(*breakage);
  if (producer_->is_committing()) LC_TRY(producer_->commit());
  if (!batch.writes.empty()) {
    const std::uint64_t fingerprint = fingerprint_of(batch);
    if (!progress_ || progress_->fingerprint != fingerprint) progress_ = Progress{fingerprint};
    LC_TRY(sender_.send(batch.writes, progress_->next, progress_->rejects));
    if (!progress_->rejects.empty() && batch.checkpoint != nullptr) return producer_->flush();
  }
  if (batch.checkpoint != nullptr) {
    LC_TRY(book_.send(*batch.checkpoint, *producer_, transactional_id_));
  }
  return producer_->commit();
}

Error Publisher::diagnose(Error error) {
  const bool is_broken = producer_->breakage().has_value();
  const bool has_no_answer = is_silence(static_cast<rd_kafka_resp_err_t>(error.code));
  if (!is_broken && (error.remedy != Remedy::retry || has_no_answer)) return error;
  // Until the brokers say that no later run has taken over, starting over could fence that one.
  const Result<bool> has_other_limit = sender_.review();
  if (!has_other_limit) return has_other_limit.error();
  if (!is_broken || error.remedy == Remedy::halt) return error;
  const bool is_too_large = error.code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE ||
                            error.code == RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE;
  if (is_too_large && !*has_other_limit) {
    return {.message = error.message,
            .hint =
                "the brokers take less than the topic's max.message.bytes; set "
                "message.max.bytes in properties to what they take"};
  }
  return Context::start_over(error.message).error();
}

}  // namespace leafcutter::kafka
