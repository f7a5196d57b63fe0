//! A job runs on the hosts that were meant, and under its guards.
