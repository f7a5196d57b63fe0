//! Roster back ends and their errors.
