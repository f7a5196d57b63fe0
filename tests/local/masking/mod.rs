//! Secrets stay out of what salina shows and stores.
