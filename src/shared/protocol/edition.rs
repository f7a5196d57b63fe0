//! The sizes that the runner comes in.

/// Each holds all that the one before it does. A host is sent the smallest that its job needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Edition {
    /// `test.ping`, commands, and the grains that need no DNS. It runs no state.
    Light,
    /// The engine, and the modules that most trees use.
    Core,
    Full,
}

impl Edition {
    pub const ALL: [Self; 3] = [Self::Light, Self::Core, Self::Full];

    /// As the runner's greeting gives it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Light => "light",
            Self::Core => "core",
            Self::Full => "full",
        }
    }
}
