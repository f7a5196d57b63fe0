//! Outputters and progress: the only code that prints.
