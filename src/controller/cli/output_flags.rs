//! The flags that say how results are shown.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use clap::builder::BoolishValueParser;
use clap::{Args, ValueEnum};

use crate::config::Config;
use crate::diagnostic::Diagnostic;
use crate::outputters::highstate::{self, StateOutput};
use crate::report::{Format, Output, Style, destination, terminal};
use crate::value::{Map, Value};

#[derive(Args)]
pub struct OutputFlags {
    /// How to show results [default: highstate for states, else nested]
    #[arg(long = "out", alias = "output", value_name = "FORMAT")]
    output: Option<Format>,
    /// Show all results at the end, as one document
    #[arg(id = "static", short, long = "static")]
    is_static: bool,
    /// Spaces per level of JSON or YAML; -1 for a single line
    #[arg(
        long = "out-indent",
        alias = "output-indent",
        value_name = "N",
        allow_negative_numbers = true
    )]
    output_indent: Option<i32>,
    /// Write results to this file
    #[arg(long = "out-file", alias = "output-file", value_name = "FILE")]
    output_file: Option<PathBuf>,
    /// Add to that file
    #[arg(long = "out-file-append", alias = "output-file-append")]
    output_file_append: bool,
    /// Which states get one line in place of a block [default: full]
    #[arg(long, alias = "state_output", value_name = "MODE", ignore_case = true)]
    state_output: Option<StateOutput>,
    /// False leaves out the states that changed nothing
    #[arg(long, alias = "state_verbose", value_name = "BOOL", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    state_verbose: Option<bool>,
    /// Use no colour, as NO_COLOR does
    #[arg(long, alias = "no-colour")]
    no_color: bool,
    /// Use colour even without a terminal
    #[arg(long, alias = "force-colour")]
    force_color: bool,
    /// Show commands' output on standard error as it comes
    #[arg(long)]
    pub stream: bool,
    /// Do not mask secrets in the results; reports and the history stay masked
    #[arg(long)]
    show_secrets: bool,
}

impl OutputFlags {
    /// A flag beats the master file. `named` holds the arguments of the job, if there is one.
    pub fn open(&self, config: &Config, named: &Map) -> Result<Output, Diagnostic> {
        fn choice<T: ValueEnum>(config: &Config, name: &str) -> Result<Option<T>, Diagnostic> {
            let word = config.setting::<Option<String>>(name)?;
            let parsed = word.map(|word| T::from_str(&word, true)).transpose();
            parsed.map_err(|why| config.complaint(name, format!("is not valid: {why}")))
        }
        let is_declined = self.no_color
            || std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
            || config.setting::<Option<bool>>("color")? == Some(false);
        let is_on_screen = self.output_file.is_none() && io::stdout().is_terminal();
        let state_verbose = self.state_verbose.or(config.setting("state_verbose")?);
        let state_output = self.state_output.or(choice(config, "state_output")?);
        let results = |name: &str| {
            let given = named
                .get(name)
                .or(config.opts.get(&format!("state_output_{name}")));
            let words =
                |item: &Value| Vec::from_iter(item.to_string().split(',').map(String::from));
            given
                .into_iter()
                .flat_map(|given| given.as_list().unwrap_or(std::slice::from_ref(given)))
                .flat_map(words)
                .collect()
        };
        if self.show_secrets {
            terminal::show_secrets();
        }
        let style = Style {
            shows_secrets: self.show_secrets,
            format: self.output.or(choice(config, "output")?),
            indent: self.output_indent.or(config.setting("output_indent")?),
            is_colored: self.force_color || (is_on_screen && !is_declined),
            is_static: self.is_static,
            states: highstate::Options {
                state_output: state_output.unwrap_or_default(),
                hides_uneventful: state_verbose == Some(false),
                excluded_results: results("exclude"),
                terse_results: results("terse"),
            },
        };
        let file = self.output_file.as_ref();
        let file = file.map(|path| destination::open(path, self.output_file_append));
        Ok(Output::new(style, file.transpose()?))
    }
}
