//! A name as people give it: alone, or with a value as the tools print it.

use nfd_rules::Effect;

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct NameQuery {
    /// `key`, or for a taint perhaps `key:Effect`.
    pub(crate) name: String,
    pub(crate) value: Option<String>,
}

impl NameQuery {
    /// Takes `key`, `key=value`, `key:Effect` and `key=value:Effect`.
    pub(crate) fn parse(text: &str) -> Self {
        let Some((key, value)) = text.split_once('=') else {
            return Self { name: text.to_owned(), value: None };
        };
        let is_effect = |name: &str| !matches!(name.to_owned().into(), Effect::Unknown(_));
        match value.rsplit_once(':').filter(|(_, effect)| is_effect(effect)) {
            Some((value, effect)) => {
                Self { name: format!("{key}:{effect}"), value: Some(value.into()) }
            }
            None => Self { name: key.to_owned(), value: Some(value.to_owned()) },
        }
    }

    pub(crate) fn key(&self) -> &str {
        self.name.split_once(':').map_or(&self.name, |(key, _)| key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_printed_form_is_taken_apart() {
        for (text, name, value) in [
            ("a.io/k", "a.io/k", None),
            ("k=", "k", Some("")),
            ("k=http://a?b=c", "k", Some("http://a?b=c")),
            ("a.io/k:NoExecute", "a.io/k:NoExecute", None),
            ("a.io/k=v:NoExecute", "a.io/k:NoExecute", Some("v")),
        ] {
            assert_eq!(
                NameQuery::parse(text),
                NameQuery { name: name.into(), value: value.map(Into::into) }
            );
        }
    }
}
