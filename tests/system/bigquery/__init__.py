"""The BigQuery sink, its view and the dbt project, on an emulator."""
