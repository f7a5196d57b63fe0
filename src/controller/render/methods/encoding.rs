//! Between text and binary data.

use super::Table;
use crate::render::error::{Result, fail};
use crate::render::object::{Args, Object};

pub const TEXT: Table = &[("encode", encode)];

pub const BYTES: Table = &[
    ("decode", decode),
    ("hex", |this, _| Ok(hex::encode(this.bytes()?).into())),
];

struct Codec {
    /// The last code of an encoding that has one byte for each character; `None` for UTF-8.
    highest: Option<u8>,
    errors: String,
}

impl Codec {
    fn chosen(args: Args) -> Result<Self> {
        let [encoding, errors] = args.bind(["encoding", "errors"])?;
        let name = encoding.string_or("utf-8")?;
        let highest = match name.to_lowercase().replace(['-', '_'], "").as_str() {
            "utf8" => None,
            "ascii" | "usascii" => Some(0x7f),
            "latin1" | "iso88591" => Some(0xff),
            _ => fail!("the encoding `{name}` is not supported; UTF-8, ASCII and Latin-1 are"),
        };
        let errors = errors.string_or("strict")?.into();
        Ok(Self { highest, errors })
    }

    /// What stands in for something that the encoding cannot hold.
    fn substitute<T>(&self, replacement: T) -> Result<Option<T>> {
        match self.errors.as_str() {
            "ignore" => Ok(None),
            "replace" => Ok(Some(replacement)),
            _ => fail!("the data does not fit the encoding"),
        }
    }
}

fn encode(this: &Object, args: Args) -> Result<Object> {
    let codec = Codec::chosen(args)?;
    let Some(highest) = codec.highest else {
        return Ok(Object::Bytes(this.bytes()?.into()));
    };
    let mut bytes = Vec::new();
    for character in this.string()?.chars() {
        match u8::try_from(character).ok().filter(|byte| *byte <= highest) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(codec.substitute(b'?')?),
        }
    }
    Ok(Object::Bytes(bytes.into()))
}

fn decode(this: &Object, args: Args) -> Result<Object> {
    let (codec, mut text) = (Codec::chosen(args)?, String::new());
    if let Some(highest) = codec.highest {
        for &byte in this.bytes()? {
            match byte <= highest {
                true => text.push(byte.into()),
                false => text.extend(codec.substitute(char::REPLACEMENT_CHARACTER)?),
            }
        }
        return Ok(text.into());
    }
    for chunk in this.bytes()?.utf8_chunks() {
        text.push_str(chunk.valid());
        if !chunk.invalid().is_empty() {
            text.extend(codec.substitute(char::REPLACEMENT_CHARACTER)?);
        }
    }
    Ok(text.into())
}
