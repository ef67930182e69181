"""The shared tests that need more than every sink has. Each is ready for a Kind's `not_for`."""

REFUSALS = {
    "it cannot be made to refuse a document": [
        "test_rejects.py",
        "test_a_refused_document_is_parked_by_key_until_it_is_corrected",
        "test_on_reject_stop_halts_at_the_document_and_loses_nothing",
        "test_repair_that_the_sink_refuses_is_not_called_a_success",
    ]
}

# Even a log with marks and a sweep lacks these.
SWEPT_LOGS = {
    "a later event of its key does not clear a log's reject": [
        "test_a_document_on_which_the_pipeline_fails_is_parked"
    ],
    "a log's readers are told of a gap, so it gets a resync and not just a copy": [
        "test_added_collection_alone_is_copied",
        "test_removed_target_alone_is_copied_again",
    ],
    "a log keeps its past": ["test_newly_excluded_field_leaves_every_document"],
}

# A log is judged by folding it into its latest state, which leaves these without meaning.
MIRROR = {
    "a log has no targets, and so no marks": [
        "test_marks.py",
        "test_removed_target_alone_is_copied_again",
        "test_destination_that_is_wiped_under_a_running_process_is_filled_again",
        "test_lost_state_resyncs_the_marked_targets",
        "test_start_other_than_copy_is_refused_once_the_state_is_gone",
        "test_exclusions_hold_under_a_new_name_after_the_state_is_lost",
    ],
    "a log is not read back, by verify or by a sweep": [
        "test_verify.py",
        "test_verify_passes_an_equal_copy_and_names_each_difference",
        "test_resync_covers_only_what_is_named",
        "test_resync_goes_on_after_a_kill",
        "test_sweep_obeys_deletes",
        "test_dropped_database_spares_one_whose_name_begins_alike",
    ],
    "a log keeps its past, and marks nothing as deleted": [
        "test_newly_excluded_field_leaves_every_document",
        "test_readers_see_every_document_throughout_a_resync",
        "test_a_soft_delete_marks_the_last_version_until_the_key_returns",
        "test_a_field_named_deleted_at_is_not_taken_for_a_soft_delete",
        "test_a_soft_delete_before_the_lookup_leaves_no_empty_row",
        "test_each_removal_obeys_the_policy_and_a_return_is_followed",
        "test_removal_and_return_while_stopped_obey_the_policy",
        "test_return_of_a_kept_collection_warns_that_a_resync_removes_the_old_documents",
        "test_scratch_collection_under_a_pattern_gets_no_target_and_leaks_nothing",
    ],
    "a log has no fence": ["test_a_frozen_process_changes_nothing_once_another_has_taken_over"],
}
