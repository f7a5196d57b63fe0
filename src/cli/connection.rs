//! The flags that say how to reach a host.
