"""One reader for usage logs, activity logs, labels and groups, however they were saved."""
