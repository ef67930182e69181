#include "dbt/macros.h"

#include <fmt/format.h>

#include "dbt/layout.h"
#include "warehouse/view.h"

namespace leafcutter::dbt {
namespace {

// A watermark from a subquery would not let BigQuery skip partitions. One from a clock that ran
// ahead would hide the rows that follow, hence LEAST.
constexpr std::string_view latest_rows = R"(
{# The rows of `changes` that decide the latest state: each key's last document, and its deletes.
   A late document may belong before, between or after those, so all of them are kept. #}
{% macro latest_rows(changes) -%}
WITH arrived AS (
  SELECT
    CONCAT(IF(operation = 'delete', stamp, 'document'), ' ', _id) AS row_key,
    _id, operation, source_time, stamp, provenance, document,
    LEAST(loaded_at, CURRENT_TIMESTAMP()) AS loaded_at
  FROM {{ changes }}
  WHERE _id IS NOT NULL AND (provenance IS NOT NULL OR operation = 'delete')
  {%- if is_incremental() %}
    AND loaded_at >= TIMESTAMP '{{ watermark() }}'
  {%- endif %}
)
SELECT arrived.*
FROM arrived
{%- if is_incremental() %}
LEFT JOIN {{ this }} AS kept ON kept.row_key = arrived.row_key
WHERE kept.stamp IS NULL OR arrived.stamp > kept.stamp
{%- endif %}
QUALIFY ROW_NUMBER() OVER (PARTITION BY arrived.row_key ORDER BY arrived.stamp DESC) = 1
{%- endmacro %}

{# Where an incremental run begins to read. It is fetched first, since BigQuery skips partitions
   only for a constant. #}
{% macro watermark() -%}
  {%- set query -%}
    SELECT CAST(TIMESTAMP_SUB(
      COALESCE(MAX(loaded_at), TIMESTAMP '2000-01-01'),
      INTERVAL {{ var('lookback_hours', 3) }} HOUR
    ) AS STRING) AS watermark
    FROM {{ this }}
  {%- endset -%}
  {{ run_query(query).rows[0][0] }}
{%- endmacro %}
)";

// The last stamp, because a change may have overtaken an earlier one that a crash then lost.
constexpr std::string_view each_change_once = R"(
{# A change may have been sent again, and a large one is spread over several rows. #}
{% macro each_change_once(changes) -%}
SELECT
  _id,
  operation AS _operation,
  source_time AS _changed_at,
  stamp AS _stamp,
  change_id AS _change_id
  {%- for part in ['provenance', 'document', 'update_description', 'document_before', 'details'] %},
  FIRST_VALUE({{ part }} IGNORE NULLS) OVER (
    PARTITION BY _id, change_id ORDER BY stamp DESC
    ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING
  ) AS _{{ part }}
  {%- endfor %}
FROM {{ changes }}
QUALIFY ROW_NUMBER() OVER (PARTITION BY _id, change_id ORDER BY stamp DESC) = 1
{%- endmacro %}
)";

std::string macro(std::string_view signature, std::string_view body) {
  return fmt::format("{{% macro {} -%}}\n{}\n{{%- endmacro %}}\n", signature, body);
}

std::string type_macros() {
  constexpr std::string_view value = "{{ value }}";
  std::string text = "\n{# Each takes SQL for a JSON value, and gives NULL for another type. #}\n";
  for (const ColumnType type : column_types) {
    text += '\n' + macro(fmt::format("json_as_{}(value)", name_of(type)),
                         warehouse::shown_as(type, value));
  }
  return text + '\n' + macro("json_as_array(value)", warehouse::elements_of(value));
}

}  // namespace

Files macro_files() {
  const std::string latest_state =
      "\n{# A row for each key that has had a document, as in the sink's view. #}\n" +
      macro("latest_state(changes)", warehouse::latest_state("{{ changes }}"));
  return {{"macros/json_types.sql", type_macros()},
          {"macros/latest_rows.sql", std::string(latest_rows)},
          {"macros/latest_state.sql", latest_state},
          {"macros/each_change_once.sql", std::string(each_change_once)}};
}

}  // namespace leafcutter::dbt
