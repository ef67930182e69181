#include "base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <array>
#include <mutex>
#include <string>

#include "base/text.h"

namespace leafcutter::log {
namespace {

struct Output {
  Output() { logger.set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l %v", spdlog::pattern_time_type::utc); }

  void erase_footer() const {
    if (!footer.empty()) std::fputs("\r\x1b[K", stderr);
  }
  void draw_footer() const { std::fputs(footer.c_str(), stderr); }

  std::mutex mutex;
  spdlog::logger logger{"", std::make_shared<spdlog::sinks::stderr_sink_st>()};
  std::string footer;
};

Output& output() {
  static Output instance;
  return instance;
}

spdlog::level::level_enum to_spdlog(Level level) {
  constexpr std::array levels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                              spdlog::level::err, spdlog::level::off};
  return levels.at(static_cast<std::size_t>(level));
}

}  // namespace

void set_level(Level level) { output().logger.set_level(to_spdlog(level)); }

void write(Level level, fmt::string_view format, fmt::format_args arguments) {
  Output& out = output();
  if (!out.logger.should_log(to_spdlog(level))) return;
  const std::string line = printable(fmt::vformat(format, arguments));
  const std::scoped_lock lock(out.mutex);
  out.erase_footer();
  out.logger.log(to_spdlog(level), line);
  out.draw_footer();
}

void set_footer(std::string_view line) {
  Output& out = output();
  const std::scoped_lock lock(out.mutex);
  out.erase_footer();
  out.footer = printable(line);
  out.draw_footer();
}

}  // namespace leafcutter::log
