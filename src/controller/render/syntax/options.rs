//! The settings of Jinja's environment: `jinja_env`, `jinja_sls_env` and `#jinja2:` headers.

use minijinja::syntax::SyntaxConfig;

use crate::render::error::{Error, Result};
use crate::value::{Map, Value, json};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Options {
    block: [String; 2],
    variable: [String; 2],
    comment: [String; 2],
    line_statement: String,
    line_comment: String,
    trim_blocks: bool,
    lstrip_blocks: bool,
    keep_trailing_newline: bool,
    pub(super) newline: String,
}

impl Options {
    /// The options that the setting `name` in `opts` asks for.
    pub fn configured(opts: &Map, name: &str) -> Self {
        let mut options = Self {
            block: ["{%", "%}"].map(String::from),
            variable: ["{{", "}}"].map(String::from),
            comment: ["{#", "#}"].map(String::from),
            line_statement: String::new(),
            line_comment: String::new(),
            trim_blocks: false,
            lstrip_blocks: false,
            keep_trailing_newline: false,
            newline: "\n".into(),
        };
        if let Some(Value::Map(settings)) = opts.get(name) {
            options.apply(settings);
        }
        options.trim_blocks |= opts.is_set("jinja_trim_blocks");
        options.lstrip_blocks |= opts.is_set("jinja_lstrip_blocks");
        options
    }

    /// Obeys a `#jinja2:` line that is first, or follows the pipeline's line. Returns its index.
    pub fn apply_header(&mut self, name: &str, text: &str) -> Option<usize> {
        let index = usize::from(text.starts_with("#!") && !text.starts_with("#!/"));
        let header = text.lines().nth(index)?.strip_prefix("#jinja2:")?;
        let Ok(Value::Map(settings)) = json::load(header) else {
            log::warn!("{name}: the `#jinja2:` line is not a JSON object, so it stays as text");
            return None;
        };
        self.apply(&settings);
        Some(index)
    }

    fn apply(&mut self, settings: &Map) {
        for (name, value) in settings {
            let text = value.as_str().unwrap_or_default().to_owned();
            match name.to_string().to_lowercase().as_str() {
                "block_start_string" => self.block[0] = text,
                "block_end_string" => self.block[1] = text,
                "variable_start_string" => self.variable[0] = text,
                "variable_end_string" => self.variable[1] = text,
                "comment_start_string" => self.comment[0] = text,
                "comment_end_string" => self.comment[1] = text,
                "line_statement_prefix" => self.line_statement = text,
                "line_comment_prefix" => self.line_comment = text,
                "newline_sequence" => self.newline = text,
                "trim_blocks" => self.trim_blocks = value.is_truthy(),
                "lstrip_blocks" => self.lstrip_blocks = value.is_truthy(),
                "keep_trailing_newline" => self.keep_trailing_newline = value.is_truthy(),
                _ => log::warn!("Jinja has no option `{name}`"),
            }
        }
    }

    pub(super) fn line_comment(&self) -> Option<&str> {
        Some(self.line_comment.as_str()).filter(|prefix| !prefix.is_empty())
    }

    pub(super) fn syntax(&self) -> Result<SyntaxConfig> {
        let Self {
            block: [block_start, block_end],
            variable: [variable_start, variable_end],
            comment: [comment_start, comment_end],
            ..
        } = self.clone();
        SyntaxConfig::builder()
            .block_delimiters(block_start, block_end)
            .variable_delimiters(variable_start, variable_end)
            .comment_delimiters(comment_start, comment_end)
            .line_statement_prefix(self.line_statement.clone())
            .line_comment_prefix(self.line_comment.clone())
            .trim_blocks(self.trim_blocks)
            .lstrip_blocks(self.lstrip_blocks)
            .keep_trailing_newline(self.keep_trailing_newline)
            .build()
            .map_err(|_| Error::new("Jinja's delimiters must differ, and none may be empty"))
    }
}
