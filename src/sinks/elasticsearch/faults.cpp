#include "sinks/elasticsearch/faults.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

namespace leafcutter::search {
namespace {

/// Only from the start of a reason, where no value can stand.
std::string_view field_named_in(std::string_view reason) {
  constexpr std::size_t longest_name = 200;
  // Elasticsearch starts with the place in the document, such as "[1:20] ".
  reason.remove_prefix(std::min(reason.find_first_not_of("[0123456789:] "), reason.size()));
  for (const std::string_view opening :
       {"failed to parse field [", "object mapping for [", "mapper [",
        "mapping set to strict, dynamic introduction of ["}) {
    if (!reason.starts_with(opening)) continue;
    reason.remove_prefix(opening.size());
    return reason.substr(0, std::min(reason.find(']'), longest_name));
  }
  return {};
}

void explain_reject(const ItemFault& fault, Error& error) {
  constexpr std::string_view too_many = "Limit of total fields";
  if (fault.reason.starts_with(too_many) || fault.inner_reason.starts_with(too_many)) {
    error.message += ": the index has all the fields that it may have";
    error.hint =
        "map objects whose names are data with enabled: false, or raise "
        "index.mapping.total_fields.limit under settings";
  } else if (const std::string_view field = field_named_in(fault.reason); !field.empty()) {
    error.message += fmt::format(": field \"{}\" does not fit the mappings", field);
    error.hint = "correct the document, or map or exclude the field";
  }
}

/// The number after the first `=`, or 0.
std::uint64_t assigned_number(std::string_view text) {
  std::uint64_t number = 0;
  if (const std::size_t sign = text.find('='); sign != std::string_view::npos) {
    std::from_chars(text.begin() + sign + 1, text.end(), number);
  }
  return number;
}

/// Both servers end with "..._operation_bytes=N, max_..._bytes=M]". Elasticsearch also has a limit
/// for one document.
bool exceeds_indexing_limit(std::string_view reason) {
  if (reason.starts_with("Request contains an operation of size [")) return true;
  const std::size_t own = reason.rfind("_operation_bytes=");
  const std::size_t most = reason.find("max_", own);
  if (!reason.starts_with("rejected execution of ") || most == std::string_view::npos) return false;
  const std::uint64_t limit = assigned_number(reason.substr(most));
  return limit > 0 && assigned_number(reason.substr(own)) > limit;
}

}  // namespace

void note_excess(std::string_view reason, Error& error) {
  if (!exceeds_indexing_limit(reason)) return;
  error.remedy = Remedy::reject;
  error.message += ": it is too large for the server's limit on indexing pressure";
  error.hint =
      "exclude its large fields, or raise the server's heap or indexing_pressure.memory limits";
}

std::string_view type_name(std::string_view type) {
  const bool is_plain = type.find_first_not_of("abcdefghijklmnopqrstuvwxyz_") == std::string::npos;
  return is_plain && !type.empty() && type.size() < 80 ? type : "unknown error";
}

std::optional<std::string_view> reason_to_wait(std::string_view type) {
  if (type == "cluster_block_exception") {
    return "the index or the cluster is blocked, as when a disk is full";
  }
  if (type == "index_closed_exception") return "open the index";
  // An earlier attempt may have succeeded, or a snapshot holds the index.
  if (type == "resource_already_exists_exception" || type == "snapshot_in_progress_exception") {
    return "";
  }
  return std::nullopt;
}

Error meaning_of(const ItemFault& fault, std::string_view target) {
  Error error{.message = fmt::format("index {} refused it with {} ({})", target, fault.status,
                                     type_name(fault.type)),
              .code = fault.status};
  if (fault.type == "index_not_found_exception" || fault.type == "invalid_index_name_exception") {
    error.cause = Cause::target_gone;
  } else if (const auto wait = reason_to_wait(fault.type)) {
    error.remedy = Remedy::retry;
    error.hint = *wait;
  } else if (fault.status == 401 || fault.status == 403) {
    error.hint = fmt::format("allow the login to read, write and manage {}*", target);
  } else if (fault.status == 409) {
    // Nobody awaits the reply to a write that is late, so this is no newer one of this run.
    error.remedy = Remedy::reject;
    error.cause = Cause::conflict;
    error.message += ": another program has written the document with a higher version";
    error.hint = "stop that program, and resync";
  } else if (fault.status == 400 || fault.status == 413) {
    error.remedy = Remedy::reject;
    explain_reject(fault, error);
  } else {
    error.remedy = Remedy::retry;
    if (fault.status == 429) note_excess(fault.reason, error);
  }
  return error;
}

}  // namespace leafcutter::search
