//! Roster back ends, giving typed targets.
