//! A TOML file as typed values that know their line.
//!
//! serde's errors quote the offending text, which may be a key, and its maps forget the file's order.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::Duration;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::error::{Error, quote, suggest};
use super::{Env, text, units};

pub struct Document<'a> {
    pub env: Env<'a>,
    text: &'a str,
    path: Option<&'a Path>,
    root: Spanned<DeValue<'a>>,
}

/// A key with its value, or one item of a key's list.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    pub document: &'a Document<'a>,
    pub key: &'a str,
    offset: usize,
    value: &'a DeValue<'a>,
}

/// A table that holds none but known keys.
pub struct Table<'a> {
    pub whole: Value<'a>,
    entries: Vec<Value<'a>>,
}

impl<'a> Document<'a> {
    pub fn parse(text: &'a str, path: Option<&'a Path>, env: Env<'a>) -> Result<Self, Error> {
        match DeTable::parse(text) {
            Ok(root) => Ok(Self { env, text, path, root: Spanned::new(0..0, DeValue::Table(root.into_inner())) }),
            Err(error) => {
                let line = text::line_at(text.as_bytes(), error.span().map_or(0, |span| span.start));
                let fix = syntax_fix(error.message(), text.lines().nth(line - 1).unwrap_or_default());
                Err(located(path, line, &format!("this is not valid TOML: {}. {fix}", error.message())))
            }
        }
    }

    pub fn root(&'a self, known: &[&str]) -> Result<Table<'a>, Error> {
        Value { document: self, key: "", offset: 0, value: self.root.get_ref() }.table(known)
    }
}

impl<'a> Table<'a> {
    pub fn get(&self, key: &str) -> Option<Value<'a>> {
        self.entries.iter().find(|entry| entry.key == key).copied()
    }

    /// Reads a key's value, if the key is there.
    pub fn read<T>(&self, key: &str, read: impl FnOnce(Value<'a>) -> Result<T, Error>) -> Result<Option<T>, Error> {
        self.get(key).map(read).transpose()
    }

    pub fn require(&self, key: &str, example: &str) -> Result<Value<'a>, Error> {
        self.get(key)
            .ok_or_else(|| self.whole.invalid(&format!("has no `{key}`. Add a line such as {key} = {example}")))
    }

    /// A table under this one. One that is absent reads as empty.
    pub fn section(&self, key: &str, known: &[&str]) -> Result<Table<'a>, Error> {
        self.get(key).map_or(Ok(Table { whole: self.whole, entries: Vec::new() }), |value| value.table(known))
    }
}

impl<'a> Value<'a> {
    pub fn error(self, message: &str) -> Error {
        located(self.document.path, text::line_at(self.document.text.as_bytes(), self.offset), message)
    }

    /// An error whose sentence begins with this value's key.
    pub fn invalid(self, predicate: &str) -> Error {
        self.error(&format!("{} {predicate}", quote(self.key)))
    }

    /// The entries of a table whose keys are the user's own names, in the file's order.
    pub fn entries(self) -> Result<Vec<Value<'a>>, Error> {
        let table = self.value.as_table().ok_or_else(|| match self.value {
            DeValue::Array(_) => {
                self.invalid("must be a table, not a list. Use single brackets, as in [upstreams.NAME]")
            }
            _ => self.invalid("must be a table: a [section] of its own, or { key = value }"),
        })?;
        let mut entries: Vec<_> = table
            .iter()
            .map(|(key, value)| Value { key: key.get_ref(), offset: key.span().start, value: value.get_ref(), ..self })
            .collect();
        entries.sort_by_key(|entry| entry.offset);
        Ok(entries)
    }

    pub fn table(self, known: &[&str]) -> Result<Table<'a>, Error> {
        let entries = self.entries()?;
        match entries.iter().find(|entry| !known.contains(&entry.key)) {
            Some(unknown) => {
                Err(unknown.error(&format!("unknown key {}. {}", quote(unknown.key), unknown.key_fix(self, known))))
            }
            None => Ok(Table { whole: self, entries }),
        }
    }

    /// A list's items. A lone value counts as a list of one.
    pub fn items(self) -> Vec<Value<'a>> {
        let Some(items) = self.value.as_array() else { return vec![self] };
        items.iter().map(|item| Value { offset: item.span().start, value: item.get_ref(), ..self }).collect()
    }

    pub fn is_text(self) -> bool {
        self.value.is_str()
    }

    /// Trimmed, and not empty.
    pub fn text(self) -> Result<&'a str, Error> {
        match self.value.as_str().map(str::trim) {
            Some("") => Err(self.invalid("is empty. Give it a value, or remove it")),
            Some(text) => Ok(text),
            None => Err(self.invalid("must be text in quotes")),
        }
    }

    pub fn flag(self) -> Result<bool, Error> {
        self.value.as_bool().ok_or_else(|| self.invalid("must be true or false, without quotes"))
    }

    pub fn number(self, range: RangeInclusive<f64>) -> Result<f64, Error> {
        let number = match self.value {
            DeValue::Float(float) => float.as_str().parse().ok(),
            _ => self.integer().map(|integer| integer as f64),
        };
        let (least, most) = (range.start(), range.end());
        number
            .filter(|number| range.contains(number))
            .ok_or_else(|| self.invalid(&format!("must be a number from {least} to {most}, without quotes")))
    }

    /// A whole number above zero.
    pub fn count(self) -> Result<u32, Error> {
        let count = self.integer().and_then(|count| u32::try_from(count).ok()).filter(|&count| count > 0);
        count.ok_or_else(|| self.invalid(&format!("must be a whole number from 1 to {}, without quotes", u32::MAX)))
    }

    pub fn duration_or_zero(self) -> Result<Duration, Error> {
        units::duration(self.value.as_str().unwrap_or_default()).map_err(|predicate| self.invalid(predicate))
    }

    pub fn duration(self) -> Result<Duration, Error> {
        let duration = Some(self.duration_or_zero()?).filter(|duration| !duration.is_zero());
        duration.ok_or_else(|| self.invalid("must be longer than zero. Remove it to get the default"))
    }

    /// Bytes, as a bare number or with a unit.
    pub fn size(self, range: RangeInclusive<u64>) -> Result<u64, Error> {
        let size = self.integer().map_or_else(|| units::size(self.value.as_str().unwrap_or_default()), Ok);
        let size = size.map_err(|predicate| self.invalid(predicate))?;
        let [least, most] = [*range.start(), *range.end()].map(bytesize::ByteSize);
        if range.contains(&size) {
            Ok(size)
        } else {
            Err(self.invalid(&format!("must be from \"{least}\" to \"{most}\"")))
        }
    }

    /// The text of the file that this value names. A relative path starts at the configuration's own directory.
    pub fn file_text(self, limit: u64) -> Result<String, Error> {
        let written = self.text()?;
        let path = match written.strip_prefix("~/").zip((self.document.env)("HOME")) {
            Some((rest, home)) => PathBuf::from(home).join(rest),
            None => self.document.path.and_then(Path::parent).unwrap_or(Path::new("")).join(written),
        };
        text::read(&path, limit).map_err(|cause| {
            let fix = "Give the path of a readable file, absolute or from the configuration's directory";
            self.invalid(&format!("names {}, which cannot be read: {cause}. {fix}", quote(written)))
        })
    }

    fn integer(self) -> Option<u64> {
        self.value.as_integer().and_then(|integer| u64::from_str_radix(integer.as_str(), integer.radix()).ok())
    }

    fn key_fix(self, parent: Value, known: &[&str]) -> String {
        let [from_env, from_file] = ["env", "file"].map(|source| format!("{}_{source}", self.key));
        let follows_dot = self.document.text.get(..self.offset).is_some_and(|before| before.ends_with('.'));
        let nearest = suggest(self.key, known);
        if known.contains(&from_env.as_str()) {
            format!("Secrets stay out of this file: name a variable with `{from_env}`, or a file with `{from_file}`.")
        } else if follows_dot && self.value.is_table() {
            let name = quote(&format!("\"{}.{}\"", parent.key, self.key));
            format!("{nearest} If it is part of a name with dots, quote the whole name, as in {name}.")
        } else if ["listen", "workers", "data_dir", "request_log"].contains(&self.key) {
            format!("Use the flag --{} or its variable.", self.key.replace('_', "-"))
        } else {
            nearest
        }
    }
}

fn located(path: Option<&Path>, line: usize, message: &str) -> Error {
    let file = path.map(|path| format!("{}, ", path.display())).unwrap_or_default();
    Error::new(format!("{file}line {line}: {message}"))
}

fn syntax_fix(message: &str, line: &str) -> &'static str {
    if line.contains(['“', '”', '‘', '’']) {
        "Replace the curly quotes with straight ones."
    } else if line.contains(|c: char| !c.is_ascii() && (c.is_whitespace() || c == '\u{200b}')) {
        "The line has a no-break or invisible space: type it again."
    } else if message.contains("duplicate") {
        "Keep only one of the two."
    } else if line.contains('\\') {
        "Put text with backslashes in single quotes."
    } else {
        "Write key = value, with text, times and sizes in quotes, as in idle_timeout = \"30s\"."
    }
}
