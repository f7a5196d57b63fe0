//! A byte pipe to a shell on a host, escalation, and starting the runner.
