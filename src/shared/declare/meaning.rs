//! What an argument means to the stages before the runner.

/// Bundling and `salina check` act on these, and so know no state or function by name. A
/// declaration gives one after `as`. It stands apart from the field's Rust type, since a source may
/// be one text, a list or a mapping.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Meaning {
    /// Only the state or function reads it. A URL in it is text: a host may have chosen it.
    Plain,
    /// The file to fetch, which a [`Self::Language`] renders. Of a list, the first that exists.
    SourceUrl,
    /// The same, where each of a list is used.
    SourceUrls,
    /// The same as [`Self::SourceUrl`], for a folder.
    FolderUrl,
    /// A [`Self::SourceUrl`] and then a script's arguments, unless another argument is the source.
    ScriptLine,
    /// Files to fetch that are never templates.
    FileUrl,
    /// The template language. With a default, sources are templates unless it is turned off.
    Language,
    /// A template's variables. On `**kwargs`, all the arguments are.
    Context,
    /// Variables that the [`Self::Context`] overrides.
    Defaults,
    /// Content that stands in the state, which a [`Self::Language`] renders.
    Content,
    /// Shell text, which a [`Self::Language`] renders.
    Command,
    /// The pillar keys whose values become the [`Self::Content`].
    FromPillar,
    /// The same for grains, which are never rendered.
    FromGrains,
    /// What parts the levels of those keys.
    Delimiter,
    /// Pillar keys of which only the type is sent, in the [`Self::PillarTypes`].
    PillarKeys,
    PillarTypes,
    /// Left out, it is this setting of the pillar or the configuration.
    Setting(&'static str),
    /// A setting too, and a file that holds the login: if it is given, no setting is looked up.
    LoginFile(&'static str),
    /// Members that take the place of the state's name, which may then be null.
    Members,
    /// An account's shell, often `nologin`, and so not one to run guards in.
    LoginShell,
    /// The file whose templates get the [`Self::Accumulated`] text under the state's name.
    AccumulatesFor,
    Accumulated,
    /// The state function to run, which takes the arguments that the call itself does not.
    StateFunction,
    /// The master file's policy under which the controller signs a certificate for the state.
    SigningPolicy,
    /// A plug-in may give it after `name` by position, since Salt's state has it there too.
    Positional,
    /// A state that calls the function with this set does not compile: why, and a hint.
    NotInStates((&'static str, &'static str)),
}
