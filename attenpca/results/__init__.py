"""The records that users keep, and the migration of those that earlier releases stored."""
