//! Which keys a rule speaks of, without running it.

use std::ops::Range;

use nfd_rules::Rule;

use crate::names::without_prefix;

/// How a rule speaks of a key. The surer way is the greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Mention {
    /// Some text of a template starts the key, so the template may print it.
    Template,
    /// The rule lists the key, or a template spells it out.
    Named,
}

/// How the rule speaks of a label, var, annotation, resource or taint (`key:Effect`), if it does.
/// The default prefix makes no difference.
pub fn mention(rule: &Rule, key: &str) -> Option<Mention> {
    let key = without_prefix(key);
    let maps = [&rule.labels, &rule.vars, &rule.annotations, &rule.extended_resources];
    if maps.iter().flat_map(|map| map.keys()).any(|name| without_prefix(name) == key)
        || rule.taints.iter().any(|taint| without_prefix(&taint.name()) == key)
    {
        return Some(Mention::Named);
    }
    let ends_word = |c: char| c.is_whitespace() || "{}=\"`%".contains(c);
    let pieces = rule.templates().flat_map(|(_, template)| template.split_inclusive(ends_word));
    let mentions = pieces.filter_map(|piece| {
        let word = without_prefix(piece.trim_end_matches(ends_word));
        if piece.ends_with('=') {
            (word == key).then_some(Mention::Named)
        } else {
            (word.len() > 1 && key.starts_with(word)).then_some(Mention::Template)
        }
    });
    mentions.max()
}

/// Where a template of `key=value` lines spells out keys, or parts of them.
pub fn key_texts(template: &str) -> impl Iterator<Item = Range<usize>> {
    let mut ranges = Vec::new();
    let (mut start, mut is_value) = (0, false);
    while start < template.len() {
        let rest = &template[start..];
        let text = rest.split("{{").next().unwrap_or(rest);
        let mut line_start = start;
        for line in text.split_inclusive('\n') {
            let key = line.split('=').next().unwrap_or(line);
            if !is_value && !key.trim().is_empty() {
                let first = line_start + key.len() - key.trim_start().len();
                ranges.push(first..first + key.trim().len());
            }
            is_value = (is_value || key.len() < line.len()) && !line.ends_with('\n');
            line_start += line.len();
        }
        let action = &rest[text.len()..];
        start = line_start + action.find("}}").map_or(action.len(), |end| end + 2);
    }
    ranges.into_iter()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_spelled_parts_of_keys_are_found_outside_actions_and_values() {
        for (template, expected) in [
            ("a=1\n  b = {{ $x := 2 }}c\n", &["a", "b"][..]),
            ("{{ range .a.b }}é-{{ .v }}.present=x{{ .w }}y\n{{ end }}", &["é-", ".present"]),
            ("{{ .Name }}={{ .Value }}", &[]),
            ("a={{ len .pci.device }", &["a"]),
        ] {
            assert_eq!(Vec::from_iter(key_texts(template).map(|at| &template[at])), expected);
        }
    }

    #[test]
    fn a_key_is_named_guessed_from_a_template_or_not_spoken_of() {
        let rule = serde_json::json!({
            "labels": {"gpu": "true"},
            "taints": [{"key": "a.io/t", "effect": "NoSchedule"}],
            "labelsTemplate": "gpus={{ len .pci.device }}\n{{ range .pci.device }}nic-{{ .vendor }}=1{{ end }}",
        });
        let rule = serde_json::from_value(rule).unwrap();
        for (key, expected) in [
            ("feature.node.kubernetes.io/gpu", Some(Mention::Named)),
            ("gpus", Some(Mention::Named)),
            ("a.io/t:NoSchedule", Some(Mention::Named)),
            ("nic-15b3", Some(Mention::Template)),
            ("gpus-old", None),
            ("a.io/t:NoExecute", None),
            ("a.io/gpu", None),
        ] {
            assert_eq!(mention(&rule, key), expected, "{key}");
        }
    }
}
