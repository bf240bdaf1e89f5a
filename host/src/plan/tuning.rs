//! Overrides of the planners' choices, for tests and tuning sweeps.

use super::Limits;
use crate::{Error, Result};
use std::collections::BTreeMap;
use std::str::FromStr;

/// Settings written as `key=value,key=value`. They change how a result is computed, never what it means.
///
/// `arch=80` and `shared=BYTES` narrow the device's [`Limits`]. Each planner documents its own keys.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Tuning(BTreeMap<String, String>);

impl Tuning {
    /// The value of `key`, if it is set.
    pub fn get<V: FromStr>(&self, key: &str) -> Result<Option<V>> {
        let parse = |text: &String| text.parse().map_err(|_| Error::Invalid(format!("{key} cannot be `{text}`")));
        self.0.get(key).map(parse).transpose()
    }

    /// These settings, with `others` added or put in their place.
    pub fn and(mut self, others: Tuning) -> Tuning {
        self.0.extend(others.0);
        self
    }

    /// `limits`, narrowed by these settings.
    pub fn narrow(&self, limits: Limits) -> Result<Limits> {
        Ok(Limits {
            hopper: limits.hopper && self.get("arch")? != Some(80),
            shared_bytes: limits.shared_bytes.min(self.get("shared")?.unwrap_or(usize::MAX)),
            ..limits
        })
    }
}

impl FromStr for Tuning {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let setting = |pair: &str| match pair.split_once('=') {
            Some((key, value)) => Ok((key.to_owned(), value.to_owned())),
            None => Err(Error::Invalid(format!("the setting `{pair}` is not of the form key=value"))),
        };
        text.split_terminator(',').map(setting).collect::<Result<_>>().map(Tuning)
    }
}
