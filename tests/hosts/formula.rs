//! The example nginx formula on several hosts.
