#include "sinks/bigquery/appends.h"

#include "warehouse/view.h"

namespace leafcutter::bigquery {

Duration Appends::patience() const {
  // A connection is only sure to carry a megabyte a second.
  return service_.settings.timeout + Duration(sent_bytes_ / 1000);
}

Result<> Appends::send(Request request) {
  const std::string name = service_.write_stream(warehouse::changes_of(request.route->target));
  if (!stream_) {
    LC_ASSIGN(stream_, service_.append_stream(name));
  }
  const std::size_t bytes = request.rows.size();
  sent_bytes_ += bytes;
  is_broken_ |= !stream_->send(name, std::exchange(request.rows, {}), patience());
  sent_.push_back({std::move(request), bytes});
  return {};
}

Answer Appends::answer() {
  auto received = stream_->receive(patience());
  Answer answer{.request = std::move(sent_.front().request)};
  sent_bytes_ -= sent_.front().bytes;
  sent_.pop_front();
  if (received) {
    answer.reply = *std::move(received);
    has_rested_ = false;
  } else {
    answer.reply.status = std::move(received).error();
    answer.is_from_idle_connection = has_rested_;
    is_broken_ = true;
  }
  return answer;
}

void Appends::rest() {
  if (is_broken_) close();
  has_rested_ = stream_ != nullptr;
}

void Appends::close() {
  stream_.reset();
  sent_.clear();
  sent_bytes_ = 0;
  is_broken_ = has_rested_ = false;
}

}  // namespace leafcutter::bigquery
