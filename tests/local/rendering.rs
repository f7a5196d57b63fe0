//! Templates: limits, encodings and errors.
