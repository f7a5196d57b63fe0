//! What a released salina stored still opens.
