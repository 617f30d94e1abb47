"""Arrays, errors, threads, batches of jobs and progress: what any computation needs."""
