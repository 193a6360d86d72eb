//! Reads an update's fields, and applies them as patches. A reader gives `None` for a value of the wrong shape, and
//! each variant reads all its fields before it changes anything.

use serde_json::Value;

use super::{Meta, MetaMerge};

/// Below this depth `_meta` is opaque, as it has to be in TypeScript.
const MAX_DEPTH: usize = 32;

/// A field of a patch.
#[derive(Clone, Copy)]
pub enum Patch<T> {
    Keep,
    Clear,
    Set(T),
}

impl<T> Patch<T> {
    pub fn value(self) -> Option<T> {
        match self {
            Self::Set(value) => Some(value),
            _ => None,
        }
    }

    /// The patch as v1 means it, where null is the same as omitted.
    pub fn unless_null(self, v1: bool) -> Self {
        match self {
            Self::Clear if v1 => Self::Keep,
            patch => patch,
        }
    }

    /// The new value of a field that cannot be null, and that null resets to `initial`.
    pub fn or_reset(self, initial: T) -> Option<T> {
        match self {
            Self::Clear => Some(initial),
            patch => patch.value(),
        }
    }

    pub fn apply(self, field: &mut Option<T>) {
        if !matches!(self, Self::Keep) {
            *field = self.value();
        }
    }

    pub fn apply_or(self, field: &mut T, initial: T) {
        if let Some(value) = self.or_reset(initial) {
            *field = value;
        }
    }
}

pub fn patch<'a, T>(fields: &'a Meta, key: &str, read: impl FnOnce(&'a Value) -> Option<T>) -> Option<Patch<T>> {
    match fields.get(key) {
        None => Some(Patch::Keep),
        Some(Value::Null) => Some(Patch::Clear),
        Some(value) => read(value).map(Patch::Set),
    }
}

pub fn str_at<'a>(fields: &'a Meta, key: &str) -> Option<&'a str> {
    fields.get(key)?.as_str()
}

pub fn text(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}

pub fn object(value: &Value) -> Option<Meta> {
    value.as_object().cloned()
}

pub fn list<T>(read: impl Fn(&Value) -> Option<T>) -> impl FnOnce(&Value) -> Option<Vec<T>> {
    move |value| value.as_array()?.iter().map(read).collect()
}

/// A member of one of ACP's open unions.
pub fn tagged(value: &Value) -> Option<Value> {
    value["type"].is_string().then(|| value.clone())
}

pub fn is_block(value: &Value) -> bool {
    value["type"].as_str().is_some_and(|tag| tag != "text" || value["text"].is_string())
}

pub fn block(value: &Value) -> Option<Value> {
    is_block(value).then(|| value.clone())
}

/// The value at `meta[namespace][key]`.
pub fn meta_field<'a>(meta: Option<&'a Meta>, namespace: &str, key: &str) -> Option<&'a Value> {
    meta?.get(namespace)?.get(key)
}

/// Whether `meta.alwith[key]` is true.
pub fn flagged(meta: Option<&Meta>, key: &str) -> bool {
    meta_field(meta, "alwith", key) == Some(&Value::Bool(true))
}

impl MetaMerge {
    /// Changes an item's `_meta` for a frame that patches the item.
    pub(super) fn patch(self, meta: &mut Option<Meta>, patch: Patch<&Meta>) {
        match patch {
            Patch::Keep => {}
            Patch::Clear => *meta = None,
            Patch::Set(patch) => {
                merge(meta.get_or_insert_default(), patch, if self == Self::Deep { MAX_DEPTH } else { 1 });
                meta.take_if(|meta| meta.is_empty());
            }
        }
    }

    /// Changes an item's `_meta` for a chunk, which cannot clear it.
    pub(super) fn chunk(self, meta: &mut Option<Meta>, patch: Patch<&Meta>) {
        if self == Self::Deep {
            self.patch(meta, patch.unless_null(true));
        }
    }
}

fn merge(base: &mut Meta, patch: &Meta, levels: usize) {
    for (key, value) in patch {
        match value {
            Value::Null => drop(base.remove(key)),
            Value::Object(patch) if levels > 1 => {
                let slot = base.entry(key).or_insert(Value::Null);
                let mut inner = match slot.take() {
                    Value::Object(inner) => inner,
                    _ => Meta::new(),
                };
                merge(&mut inner, patch, levels - 1);
                *slot = inner.into();
            }
            value => drop(base.insert(key.clone(), value.clone())),
        }
    }
}
