//! What `salina diff` has found, as text, Markdown or data.
