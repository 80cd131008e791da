//! Adds the names that the configuration gives to models to an upstream's list of them.

use super::json::{Value, quoted, span};

/// `list` with an entry for each of `names` that it lacks. `None` if it lacks none, or is not a list of models.
pub fn add_models<'a>(list: &[u8], names: impl IntoIterator<Item = &'a str>) -> Option<Vec<u8>> {
    let root = Value::of(list);
    // Together answers with a bare array.
    let entries = if root.is_array() { root } else { root.pick(["data"])[0] };
    let inside = span(list, entries.bytes().strip_prefix(b"[")?.strip_suffix(b"]")?)?;
    let mut listed: Vec<_> = entries.items().filter_map(|entry| entry.get("id").str().to_name()).collect();

    let mut longer = list[..inside.end].to_vec();
    for name in names {
        if !listed.iter().any(|id| id == name) {
            let comma = if entries.is_set() || longer.len() > inside.end { "," } else { "" };
            let entry =
                format!(r#"{comma}{{"id":{},"object":"model","created":0,"owned_by":"firstlight"}}"#, quoted(name));
            longer.extend_from_slice(entry.as_bytes());
            listed.push(name.into());
        }
    }
    (longer.len() > inside.end).then(|| [&longer, &list[inside.end..]].concat())
}

#[cfg(test)]
mod tests;
