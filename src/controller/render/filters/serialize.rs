//! Filters that write and read YAML and JSON.

use super::Table;
use crate::render::error::{Error, Result, fail};
use crate::render::eval::Module;
use crate::render::limits::{self, costs};
use crate::render::object::{Arg, Args, Dict, Object, double_quoted};
use crate::render::syntax::Source;
use crate::value::text::{UTF_8, decode_as};
use crate::value::{json, yaml};

pub const FILTERS: Table = &[
    ("yaml", |value, args| unless_undefined(value, args, to_yaml)),
    ("json", |value, args| unless_undefined(value, args, to_json)),
    ("tojson", |value, args| {
        unless_undefined(value, args, to_html_safe_json)
    }),
    ("load_yaml", |text, args| {
        unless_undefined(text, args, |text, _| Format::Yaml.read_object(text))
    }),
    ("load_json", |text, args| {
        unless_undefined(text, args, |text, _| Format::Json.read_object(text))
    }),
    ("load_text", load_text),
    ("dict_to_sls_yaml_params", to_state_arguments),
    ("yaml_dquote", |text, _| {
        Ok(ascii_quoted(&text.text()?).into())
    }),
    ("yaml_squote", single_quoted),
    ("yaml_encode", encode_scalar),
];

/// Far more than anyone indents by, and little enough that nesting cannot exhaust memory.
const WIDEST_INDENT: usize = 64;

#[derive(Clone, Copy)]
pub enum Format {
    Yaml,
    Json,
}

impl Format {
    pub fn named(name: &str) -> Result<Self> {
        match name {
            "yaml" | "yamlex" => Ok(Self::Yaml),
            "json" => Ok(Self::Json),
            _ => fail!("salina has no serializer `{name}` here; it has yaml and json"),
        }
    }

    fn load(self, text: &str) -> Result<Object, (Option<usize>, String)> {
        match self {
            Self::Yaml => yaml::load(text).map_err(|error| (error.line, error.to_string())),
            Self::Json => json::load(text).map_err(|error| (error.line, error.to_string())),
        }
        .map(Object::from)
    }

    /// Comes before `source` is read. `written` is the length of the file that printed it.
    pub fn check_size(self, source: &Source, written: usize) -> Result<()> {
        let checked = self.costs(&source.text, written);
        checked.map_err(|(line, error)| source.place(error.at(line)))
    }

    fn costs(self, text: &str, written: usize) -> Result<(), (Option<usize>, Error)> {
        match self {
            Self::Yaml => costs::reading_yaml(text, written),
            Self::Json => costs::reading_json(text, written),
        }
    }

    pub fn read(self, source: &Source) -> Result<Object> {
        self.load(&source.text)
            .map_err(|(line, cause)| source.misread(line, cause))
    }

    /// Reads a text, or what an imported template printed.
    pub fn read_object(self, text: &Object) -> Result<Object> {
        if let Some(module) = text.downcast::<Module>() {
            let source = module.source.rendered_as(text.text()?.to_string());
            self.check_size(&source, module.source.text.len())?;
            return self.read(&source);
        }
        let text = decode_as(UTF_8, text.bytes()?).map_err(Error::new)?;
        limits::spend(text.len() / 16)?;
        limits::exert(4 * text.len())?;
        self.costs(&text, 0).map_err(|(_, error)| error)?;
        self.load(&text).map_err(|(line, cause)| {
            let quoted = line.and_then(|line| text.lines().nth(line.checked_sub(1)?));
            let quoted = quoted.map(|line| format!("\nin the line `{:.120}`", line.trim()));
            Error::new(cause + &quoted.unwrap_or_default())
        })
    }

    /// `options` are those of PyYAML's `dump` or of Python's `json.dumps`.
    pub fn write(self, value: &Object, options: Args) -> Result<String> {
        match self {
            Self::Yaml => {
                let (value, style) = (value.to_value()?, yaml_style(options)?);
                costs::writing_yaml(&value, style.indent)?;
                Ok(without_end(&yaml::dump(&value, &style)).into())
            }
            Self::Json => json_text(value, &json_style(options)?),
        }
    }
}

fn json_text(value: &Object, style: &json::Style) -> Result<String> {
    let value = value.to_value()?;
    costs::writing_json(&value, style.indent)?;
    json::dump_exactly(&value, style).map_err(Error::new)
}

/// Salt passes an undefined value on, so that a `default` after the filter can still replace it.
fn unless_undefined(
    value: &Object,
    args: Args,
    filter: fn(&Object, Args) -> Result<Object>,
) -> Result<Object> {
    if value.is_undefined() {
        Ok(value.clone())
    } else {
        filter(value, args)
    }
}

fn load_text(text: &Object, _: Args) -> Result<Object> {
    Ok(if text.downcast::<Module>().is_some() {
        text.text()?.into()
    } else {
        text.clone()
    })
}

fn without_end(document: &str) -> &str {
    let text = document.strip_suffix("\n...\n");
    text.or(document.strip_suffix('\n')).unwrap_or(document)
}

fn flow(style: &Arg, default: Option<bool>) -> Result<Option<bool>> {
    match style.value {
        None => Ok(default),
        Some(_) => style.given().map(Object::is_true).transpose(),
    }
}

fn yaml_style(options: Args) -> Result<yaml::Style> {
    let [
        flow_style,
        quote,
        indent,
        width,
        unicode,
        sort_keys,
        start,
        end,
        canonical,
    ] = options.bind([
        "default_flow_style",
        "default_style",
        "indent",
        "width",
        "allow_unicode",
        "sort_keys",
        "explicit_start",
        "explicit_end",
        "canonical",
    ])?;
    let usual = yaml::Style::default();
    Ok(yaml::Style {
        flow: flow(&flow_style, None)?,
        quote: quote.string_or("")?.chars().next(),
        indent: indent.size_or(usual.indent)?.min(WIDEST_INDENT),
        width: width.size_or(usual.width)?.min(i32::MAX as usize),
        allow_unicode: unicode.flag()?,
        sort_keys: sort_keys.flag_or(true)?,
        explicit_start: start.flag()?,
        explicit_end: end.flag()?,
        canonical: canonical.flag()?,
    })
}

fn json_indent(indent: &Arg) -> Result<Option<usize>> {
    indent
        .given()
        .map(|_| Ok(indent.size()?.min(WIDEST_INDENT)))
        .transpose()
}

fn json_style(options: Args) -> Result<json::Style> {
    let [indent, sort_keys, ascii, separators] =
        options.bind(["indent", "sort_keys", "ensure_ascii", "separators"])?;
    let separators = separators.given().map(|pair| -> Result<_> {
        let [after_item, after_key] = pair.unpack()?;
        Ok((
            format!("{:.16}", after_item.string()?),
            format!("{:.16}", after_key.string()?),
        ))
    });
    Ok(json::Style {
        indent: json_indent(&indent)?,
        sort_keys: sort_keys.flag()?,
        ensure_ascii: ascii.flag()?,
        separators: separators.transpose()?,
    })
}

fn yaml_text(value: &Object, args: Args, flows: bool) -> Result<Object> {
    let [flow_style] = args.bind(["flow_style"])?;
    let style = yaml::Style {
        flow: flow(&flow_style, Some(flows))?,
        ..yaml::Style::default()
    };
    let (copy, mut origins) = (value.to_value()?, yaml::Origins::default());
    costs::writing_yaml(&copy, style.indent)?;
    value.note_origins(&copy, &mut origins)?;
    let document = yaml::dump_with_anchors(&copy, &style, &origins);
    Ok(without_end(&document).trim().into())
}

fn to_yaml(value: &Object, args: Args) -> Result<Object> {
    yaml_text(value, args, true)
}

fn to_state_arguments(mapping: &Object, args: Args) -> Result<Object> {
    let entries = mapping.dict()?.entries()?.into_iter();
    yaml_text(
        &entries
            .map(|entry| Dict::of([entry]))
            .collect::<Result<_>>()?,
        args,
        false,
    )
}

fn to_json(value: &Object, args: Args) -> Result<Object> {
    let [sort_keys, indent] = args.bind(["sort_keys", "indent"])?;
    let style = json::Style {
        indent: json_indent(&indent)?,
        sort_keys: sort_keys.flag_or(true)?,
        ensure_ascii: false,
        separators: None,
    };
    json_text(value, &style).map(Object::from)
}

fn to_html_safe_json(value: &Object, mut args: Args) -> Result<Object> {
    let ascii = args.take_named("ensure_ascii").or(true);
    args.named.push(("ensure_ascii".into(), ascii));
    let mut text = Format::Json.write(value, args)?;
    for special in ['<', '>', '&', '\''] {
        text = text.replace(special, &format!("\\u{:04x}", u32::from(special)));
    }
    Ok(text.into())
}

fn ascii_quoted(text: &str) -> String {
    let escape = |character: char| match u32::from(character) {
        0..0x80 => character.to_string(),
        0xa0 => "\\_".into(),
        code @ ..0x100 => format!("\\x{code:02X}"),
        code @ ..0x10000 => format!("\\u{code:04X}"),
        code => format!("\\U{code:08X}"),
    };
    double_quoted(text).chars().map(escape).collect()
}

fn single_quoted(text: &Object, _: Args) -> Result<Object> {
    let (mut quoted, mut previous) = (String::from('\''), None);
    for character in text.text()?.chars() {
        // A quote is doubled, and so is the first of some newlines, since YAML folds one away.
        if character == '\'' || (character == '\n' && previous != Some('\n')) {
            quoted.push(character);
        }
        quoted.push(character);
        previous = Some(character);
    }
    Ok((quoted + "'").into())
}

fn encode_scalar(value: &Object, _: Args) -> Result<Object> {
    match value {
        Object::Str(text) => Ok(ascii_quoted(text).into()),
        Object::None | Object::Bool(_) | Object::Int(_) | Object::Float(_) => {
            to_yaml(value, Args::default())
        }
        other => other.expected("text, a number, a boolean or None"),
    }
}
