//! Jinja with Python's data model, Salt's filters and data functions, and renderer pipelines.
