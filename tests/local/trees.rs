//! File servers, pillar and targeting.
