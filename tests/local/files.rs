//! File states under hostile names, failures and size.
