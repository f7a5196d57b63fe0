//! Getting in: SSH, host keys, escalation and awkward hosts.
