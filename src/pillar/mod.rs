//! One host's pillar: its top file, merging and external sources.
